"""Stages a project's files without Dagster."""

import polars as pl

from resources.compute import Threads
from resources.project import Project
from tests.support import write_project
from whenwhere.inputs import accounting
from whenwhere.inputs.repeats import kept_rows

USAGE = 'timezone = "America/New_York"\nshards = 1\n[usage]\npath = "log*"\n'
SENSORS = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "log*"\n'
FATES = [f"rows_{fate}" for fate in ("read", "kept", "skipped", "duplicate", "rejected")]
HEADER = "user_id,time,location_id,app_id\n"


class Staged:
    def __init__(self, folder, settings=USAGE, role=None, **files):
        project = Project(write_project(folder, settings, **files))
        role = role or ("usage" if project.settings.given_usage else "lifelog.sources")
        self.files = project.staged_files(role)
        project.staging_area(role).stage(self.files, Threads())
        self.rows = kept_rows(self.files).collect()
        self.rejected = (
            accounting.rejected_rows(self.files).select("line", "reason").collect().rows()
        )
        self.account = accounting.account_for(self.files, Threads()).select(FATES).rows()

    def readings(self, *columns):
        return self.rows.select(pl.col("time").dt.strftime("%F %T"), *columns).rows()

    def utc(self, column="time"):
        return self.rows[column].dt.strftime("%F %T").to_list()

    def check(self):
        accounting.refuse_mostly_rejected(self.files)
        accounting.refuse_long_span(self.files)
