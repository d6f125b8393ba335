import pytest

from tests.support import build
from whenwhere.simulator import simulate


@pytest.fixture(scope="session")
def city(tmp_path_factory):
    """A simulated project with every table built. Tests must not change it."""
    folder = tmp_path_factory.mktemp("city") / "o'brien's [city]"
    simulate(folder, users=12, days=14, seed=1)
    build(folder)
    return folder
