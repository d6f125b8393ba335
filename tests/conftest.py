import gc

import pytest
from filelock import FileLock

from tests.support import build
from whenwhere.simulator import simulate


@pytest.fixture(scope="session")
def city(tmp_path_factory, worker_id):
    """A simulated project with every table built. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    folder = shared / "o'brien's [city]"
    with FileLock(shared / "city.lock"):
        if not folder.exists():
            simulate(folder, users=12, days=14, seed=1)
            build(folder)
    return folder


def pytest_collection_finish():
    """As the command does. Searching every imported module for cycles took an eighth of a run."""
    gc.freeze()
    gc.set_threshold(700_000)


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and every worker must collect the same names."""
    return argname if isinstance(val, bytes) else None
