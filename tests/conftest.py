import gc
import os
import re
import sqlite3
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock
from sqlalchemy import Engine, event

from tests.cores import keep_to_one_core, on_all_cores
from tests.noise import seeded_noise
from tests.support import build, only_tables
from whenwhere.base import dates
from whenwhere.pipelines import execution
from whenwhere.pipelines.execution import execute
from whenwhere.resources import project
from whenwhere.resources.catalog import CATALOG_FILE, refresh_catalog
from whenwhere.resources.engine import build as building
from whenwhere.simulator import simulate


@pytest.fixture(scope="session", autouse=True)
def without_waiting_for_the_disk():
    """No test cuts the power, and a small build spends a tenth of its time in `fsync`."""

    @event.listens_for(Engine, "connect")
    def nor_for_the_history(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("pragma synchronous = off")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def without_giving_memory_back():
    """A small table frees next to nothing, and the next would only ask for it again."""
    with mock.patch.object(building, "release_freed_memory"):
        yield


@pytest.fixture(scope="module", autouse=True)
def noise(request):
    """The tests of privacy and of releases have the product's own noise."""
    is_about_noise = re.search("privacy|release|neighbouring_logs", request.node.nodeid)
    with nullcontext() if is_about_noise else seeded_noise():
        yield


@pytest.fixture(scope="module", autouse=True)
def without_catalog(request):
    """It takes half a second for each project, so only a file of tests that speaks of it has it."""
    is_wanted = re.search(f"(?i)catalog|{CATALOG_FILE}", request.path.read_text())
    with nullcontext() if is_wanted else mock.patch.object(project, "refresh_catalog"):
        yield


@pytest.fixture
def without_dagster(request):
    """A file of tests that names the catalog keeps it."""
    with only_tables(has_catalog=CATALOG_FILE in request.path.read_text()):
        yield


@pytest.fixture
def with_catalog():
    """Leaves out only Dagster."""
    with only_tables(has_catalog=True):
        yield


@pytest.fixture
def as_a_large_log(monkeypatch):
    """Gives a log of a few hundred rows the window and the blocks of one of millions."""
    monkeypatch.setattr(dates, "SMALL_LOG_ROWS", 100)
    monkeypatch.setattr(dates, "BLOCK_ROWS", 50)


@pytest.fixture(scope="module")
def module_without_dagster(request):
    with only_tables(has_catalog=CATALOG_FILE in request.path.read_text()):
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
            with (
                mock.patch.object(execution, "execute", execute),
                mock.patch.object(project, "refresh_catalog", refresh_catalog),
                on_all_cores(),
            ):
                build(folder)
    return folder


def pytest_configure():
    """The workers, and all that they start, run `startup/sitecustomize.py`."""
    paths = [*filter(None, [os.getenv("PYTHONPATH")]), str(Path(__file__).with_name("startup"))]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    keep_to_one_core()


def pytest_collection_finish():
    """As the command does. Searching every imported module for cycles took an eighth of a run."""
    gc.freeze()
    gc.set_threshold(700_000)


def pytest_sessionfinish():
    """Pytest would now search all that the tests have left for cycles, five times."""
    gc.freeze()


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and every worker must collect the same names."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Gives each of two workers its slow tests first, so that neither waits long at the end.

    Each takes one half of the list. The second begins with the readers, which need no kernel and
    no `city`, and so neither compiles what the first does nor waits for it.
    """
    first, second = (
        [item for start in starts for item in items if item.nodeid.startswith(f"tests/{start}")]
        for starts in (
            ("resources", "nights", "assets", "test_"),
            ("whenwhere/inputs", "pipelines"),
        )
    )
    placed = {*first, *second}
    quick = [item for item in items if item not in placed]
    room = max(len(items) // 2 - len(first), 0)
    items[:] = [*first, *quick[:room], *second, *quick[room:]]
