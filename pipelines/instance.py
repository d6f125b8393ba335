"""A project's own Dagster instance, which holds the history of runs and no personal data."""

import datetime as dt
import json
import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg

from whenwhere.base.files import replacing
from whenwhere.resources.project import Project

PROJECT_VARIABLE = "WHENWHERE_PROJECT"
_CONFIG = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "retention": {"schedule": {"purge_after_days": 200}, "sensor": {"purge_after_days": 7}},
    # What a run prints may name people, so it goes to the terminal alone.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
}
_IMPERSONAL_MARK = "impersonal"
_DATABASES = (("history", "runs.db"), ("history", "runs/index.db"), ("schedules", "schedules.db"))
_LOG = logging.getLogger("whenwhere")


def open_instance(project: Project, *, is_for_one_run: bool = False) -> dg.DagsterInstance:
    """Returns the Dagster instance in the project's store, and makes or mends it if need be.

    One that `is_for_one_run` keeps open every database of events that it has used.
    """
    home = project.store.folder / "dagster"
    if damaged := [name for name, file in _DATABASES if not _is_intact(home / name / file)]:
        _LOG.warning("The history of runs was damaged, and starts again.")
        for name in set(damaged):
            shutil.rmtree(home / name)
    if not (home / _IMPERSONAL_MARK).exists():
        with project.lock():
            _start_history(home)
    lasting = {
        "module": "whenwhere.pipelines.event_log",
        "class": "LastingEventLog",
        "config": {"base_dir": str(home / "history" / "runs")},
    }
    return _instance(home, event_log_storage=lasting) if is_for_one_run else _instance(home)


def _is_intact(database: Path) -> bool:
    """Returns False if an SQLite database is corrupt. A missing one is fine: Dagster makes it."""
    try:
        if database.exists():
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("select count(*) from sqlite_master").fetchall()
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
    return True


def _instance(home: Path, **overrides: object) -> dg.DagsterInstance:
    # Dagster reads the path as a glob, so it misses dagster.yaml if a folder has [ in its name.
    return dg.DagsterInstance.local_temp(str(home), overrides=_CONFIG | overrides)


def _start_history(home: Path) -> None:
    """Starts a history that is marked as impersonal, unless there is one.

    A history without the mark may name people, so it is moved to where the UI does not look.
    """
    if (home / _IMPERSONAL_MARK).exists():
        return
    earlier = home.with_name(f"dagster-until-{dt.datetime.now():%Y%m%d-%H%M%S}")
    if (home / "history").exists():
        home.rename(earlier)
        _LOG.warning("The earlier history of runs may name people, so it moved to %s.", earlier)
    home.mkdir(exist_ok=True)
    with replacing(home / "dagster.yaml") as path:
        path.write_text(json.dumps(_CONFIG))
    if earlier.exists():
        _keep_choices(earlier, home)
    (home / _IMPERSONAL_MARK).touch()


def _keep_choices(earlier: Path, home: Path) -> None:
    """Copies an earlier instance's settings, and whether its schedule and sensor were off."""
    if (earlier / "dagster.yaml").exists():
        shutil.copy(earlier / "dagster.yaml", home)
    with _instance(earlier) as old, _instance(home) as new:
        for state in old.all_instigator_state():
            new.add_instigator_state(state)
