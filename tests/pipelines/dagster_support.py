"""What the tests of the UI, the history and the sensor share."""

import re
import uuid
from pathlib import Path

import dagster as dg

from tests.support import command
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.resources.project import Project

SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "log*.csv"\n'
LOG = "user_id,time,location_id,app_id\n" + "".join(f"u{n},2024-01-01,l,a\n" for n in range(9))


def stale_by_status(folder):
    return set(re.findall(r"(\w+) [\d,]+ rows? (?:stale|not built)", command("status", folder)))


def sensor_tick(folder, cursor):
    defs = build_defs(Project(folder))
    context = dg.build_sensor_context(cursor=cursor, definitions=defs)
    return defs.resolve_sensor_def("changed_inputs").evaluate_tick(context)


def add_run(instance, status):
    run = dg.DagsterRun("by_hand", str(uuid.uuid4()), status=dg.DagsterRunStatus(status))
    return instance.add_run(run).run_id


def killed_run(instance):
    """As a process leaves it when it dies: started, and with a mark that nobody holds."""
    run_id = add_run(instance, "STARTED")
    (marks := Path(instance.root_directory, "alive")).mkdir(exist_ok=True)
    (marks / run_id).touch()
    return run_id
