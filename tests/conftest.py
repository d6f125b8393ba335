import gc
import os

import pytest
from filelock import FileLock

from tests.support import build
from whenwhere.resources.engine.checks import run_checks
from whenwhere.resources.engine.lineage import parents_first
from whenwhere.simulator import simulate


@pytest.fixture(scope="session", autouse=True)
def without_waiting_for_the_disk():
    """No test cuts the power, and a small build spends a tenth of its time in `fsync`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture
def without_dagster(monkeypatch):
    """For a test of what the engine builds: runs make no events, plots or history."""

    def execute(build, recipes, shards):
        rebuilt = set()
        for recipe in parents_first(recipes):
            if build.is_left_out(recipe.table):
                continue
            parts = [*shards] if recipe.table.sharded else [None]
            if build.update(recipe, parts):
                rebuilt.add(recipe.table.name)
            warnings = {check.__name__ for check in recipe.warnings}
            assert run_checks(build, recipe, parts).keys() <= warnings
        return rebuilt

    monkeypatch.setattr("whenwhere.pipelines.execution.execute", execute)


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
