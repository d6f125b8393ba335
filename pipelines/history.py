"""Fails killed runs and deletes old ones, in a project's own instance and never in a team's."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from whenwhere.base.files import make_folder
from whenwhere.pipelines.ui.materialisations import UNDER_WAY, Materialisations, latest_builds
from whenwhere.store.store import Store

KEPT_RUNS = 200
_FAILING_PAUSE_S, _PRUNING_PAUSE_S, _MATCHING_PAUSE_S = 10, 600, 1
# A run holds its mark only while it has its resources. Starting and ending take less than this.
MAX_UNMARKED_S = 300
_LOG = logging.getLogger("whenwhere")


@contextmanager
def marked_alive(project_folder: Path, run_id: str) -> Iterator[None]:
    """Marks a run as alive with a locked file, which stays, unlocked, if its process dies."""
    mark = _mark(project_folder / ".whenwhere" / "dagster", run_id)
    make_folder(mark.parent)
    with FileLock(mark.with_suffix(".lock")):
        mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)
            mark.with_suffix(".lock").unlink(missing_ok=True)


def tidy_history(instance: dg.DagsterInstance, kept_runs: int = KEPT_RUNS) -> None:
    """Marks runs that were killed as failed, and deletes all but the latest runs.

    An older run stays while it is the last that built some shard, which the UI must still show.
    """
    _fail_killed_runs(instance)
    _prune(instance, kept_runs)


@contextmanager
def keeping_tidy(instance: dg.DagsterInstance, store: Store) -> Iterator[None]:
    """Tidies the history in the background, since Dagster sees no process die or file go."""
    with (
        _repeating(lambda: _fail_killed_runs(instance), _FAILING_PAUSE_S),
        _repeating(lambda: _prune(instance, KEPT_RUNS), _PRUNING_PAUSE_S),
        _repeating(Materialisations(instance, store).match_files, _MATCHING_PAUSE_S),
    ):
        yield


@contextmanager
def _repeating(task: Callable[[], None], pause_s: float) -> Iterator[None]:
    """Repeats a task in a thread during the block, and warns when it starts to fail."""
    stopping = threading.Event()

    def repeat() -> None:
        has_failed = False
        while not stopping.is_set():
            try:
                task()
                has_failed = False
            except Exception as error:
                if not has_failed:
                    _LOG.warning("The history of runs could not be tidied: %s", error)
                has_failed = True
            stopping.wait(pause_s)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _mark(home: Path, run_id: str) -> Path:
    """Returns the path of the file that marks a run as alive."""
    return home / "alive" / run_id


def _fail_killed_runs(instance: dg.DagsterInstance) -> None:
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNDER_WAY)):
        run = record.dagster_run
        mark = _mark(Path(instance.root_directory), run.run_id)
        if mark.exists():
            try:
                with FileLock(mark.with_suffix(".lock"), blocking=False):
                    is_killed = mark.exists()
            except Timeout:
                continue
        else:
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            heard = last[0].timestamp if last else record.create_timestamp.timestamp()
            is_killed = time.time() - heard > MAX_UNMARKED_S
        if is_killed:
            instance.report_run_failed(run, "Its process was killed. What it had built is kept.")
            for path in mark.parent.glob(f"{run.run_id}*"):
                path.unlink(missing_ok=True)


def _prune(instance: dg.DagsterInstance, kept_runs: int) -> None:
    """Deletes finished runs beyond the latest `kept_runs`, but for the last to build a shard."""
    if instance.get_runs_count() <= kept_runs:
        return
    old = {run.run_id for run in instance.get_runs()[kept_runs:] if run.is_finished}
    for key in instance.get_asset_keys():
        old -= {record.run_id for record in latest_builds(instance, key).values()}
    for run_id in old:
        instance.delete_run(run_id)
        # Dagster empties a run's own file of events, and leaves it behind.
        for path in Path(instance.root_directory).glob(f"history/runs/{run_id}.db*"):
            path.unlink(missing_ok=True)
