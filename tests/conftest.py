import gc
import os
from unittest import mock

import pytest
from filelock import FileLock

from tests.support import build
from whenwhere.base import dates
from whenwhere.pipelines import execution
from whenwhere.pipelines.execution import execute
from whenwhere.pipelines.graph.factory import build_and_check
from whenwhere.resources.engine.lineage import parents_first
from whenwhere.simulator import simulate


@pytest.fixture(scope="session", autouse=True)
def without_waiting_for_the_disk():
    """No test cuts the power, and a small build spends a tenth of its time in `fsync`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


def execute_directly(build, recipes, shards):
    """Does the assets' work with no events, plots or history, which take most of a small run."""
    rebuilt = set()
    for recipe in parents_first(recipes):
        own = [*shards] if recipe.table.sharded else [None]
        built, problems = build_and_check(
            build, recipe, [] if build.is_left_out(recipe.table) else own
        )
        assert problems.keys() <= {check.__name__ for check in recipe.warnings}
        rebuilt |= {recipe.table.name} if built else set()
    return rebuilt


@pytest.fixture
def without_dagster(monkeypatch):
    monkeypatch.setattr(execution, "execute", execute_directly)


@pytest.fixture
def as_a_large_log(monkeypatch):
    """Gives a log of a few hundred rows the window and the blocks of one of millions."""
    monkeypatch.setattr(dates, "SMALL_LOG_ROWS", 100)
    monkeypatch.setattr(dates, "BLOCK_ROWS", 50)


@pytest.fixture(scope="module")
def module_without_dagster():
    with mock.patch.object(execution, "execute", execute_directly):
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """Holds what is built once for all the workers."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session")
def city(shared_folder):
    """A simulated project with every table built. Tests must not change it."""
    folder = shared_folder / "o'brien's [city]"
    with FileLock(shared_folder / "city.lock"):
        if not folder.exists():
            simulate(folder, users=12, days=14, seed=1)
            with mock.patch.object(execution, "execute", execute):
                build(folder)
    return folder


def pytest_collection_finish():
    """As the command does. Searching every imported module for cycles took an eighth of a run."""
    gc.freeze()
    gc.set_threshold(700_000)


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and every worker must collect the same names."""
    return argname if isinstance(val, bytes) else None
