import pytest

from tests.support import build, only_tables
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.simulator import simulate
from whenwhere.simulator.clock import TIMEZONE


@pytest.fixture(scope="package")
def town(tmp_path_factory):
    """A small project that `init` made of simulated files, with the tables that the API gives."""
    base = tmp_path_factory.mktemp("api")
    simulate(base / "raw", users=3, days=8, seed=2)
    folder = base / "demo"
    folder.mkdir()
    (base / "raw/inputs").rename(folder / "inputs")
    init_project(folder, [folder / "inputs"], Options(TIMEZONE))
    with only_tables():
        build(folder, "daily_features", "journeys", "record_patterns", "user_segments")
    return folder
