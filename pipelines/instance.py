"""A project's own Dagster instance, which holds the history of runs, and the UI on it."""

import json
import os
import sys
from pathlib import Path
from typing import NoReturn

import dagster as dg

from resources.project import Project
from whenwhere.files import replacing

PROJECT_VARIABLE = "WHENWHERE_PROJECT"
_SEND_NOTHING = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}


def open_instance(project: Project) -> dg.DagsterInstance:
    return dg.DagsterInstance.local_temp(str(_home(project)), overrides=_SEND_NOTHING)


def _home(project: Project) -> Path:
    """Dagster reads this path as a glob, so it misses the file if a folder has [ in its name."""
    home = project.store / "dagster"
    home.mkdir(exist_ok=True)
    if not (home / "dagster.yaml").exists():
        with replacing(home / "dagster.yaml") as path:
            path.write_text(json.dumps(_SEND_NOTHING))
    return home


def serve_ui(project: Project, port: int) -> NoReturn:
    """Become `dagster dev`. In its home, no `assets/` of the user's can shadow ours."""
    home = _home(project)
    os.chdir(home)
    command = [sys.executable, "-W", "ignore", "-m", "dagster", "dev"]
    options = [
        "--module-name",
        "pipelines.definitions",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    variables = {
        "DAGSTER_HOME": str(home),
        PROJECT_VARIABLE: str(project.folder),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    os.execve(sys.executable, [*command, *options], os.environ | variables)
