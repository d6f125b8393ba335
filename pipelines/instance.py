"""A project's own Dagster instance, which holds the history of runs, and the UI on it."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from resources.project import Project

PROJECT_VARIABLE = "WHENWHERE_PROJECT"
_CONFIG = """\
telemetry:
  enabled: false
nux:
  enabled: false
"""


def dagster_home(project: Project) -> Path:
    home = project.store / "dagster"
    home.mkdir(exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_CONFIG)
    return home


def serve_ui(project: Project, port: int) -> NoReturn:
    """Become `dagster dev`. In its home, no `assets/` of the user's can shadow ours."""
    home = dagster_home(project)
    os.chdir(home)
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "pipelines.definitions"]
    options = ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    variables = {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.folder)}
    os.execve(sys.executable, [*command, *options], os.environ | variables)
