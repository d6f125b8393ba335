"""What Dagster's UI and daemon load: the project in WHENWHERE_PROJECT, or the current folder."""

import os
from pathlib import Path

import dagster as dg

from assets.failures import summarising_errors
from pipelines.graph import build_defs
from pipelines.instance import PROJECT_VARIABLE
from resources.project import Project


@dg.definitions
def defs() -> dg.Definitions:
    """Loaded anew at each Reload, so that changed settings take effect."""
    with summarising_errors("The project could not be loaded", "whenwhere status"):
        return build_defs(Project(Path(os.environ.get(PROJECT_VARIABLE, "."))))
