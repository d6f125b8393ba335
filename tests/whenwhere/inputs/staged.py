"""Stages a project's files without Dagster."""

import contextlib
from unittest import mock

import polars as pl

from tests.support import write_project
from whenwhere.inputs.staging import accounting, refusals
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project

USAGE = 'timezone = "America/New_York"\nshards = 1\n[usage]\npath = "log*"\n'
SENSORS = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "log*"\n'
STATUSES = [f"rows_{status}" for status in ("read", "kept", "skipped", "duplicate", "rejected")]
HEADER = "user_id,time,location_id,app_id\n"
# A few odd rows are a whole file here, which a run would refuse. `check` asks whether it would.
UNCHECKED = dict.fromkeys(["refuse_mostly_rejected", "refuse_long_span"], lambda *_, **__: None)


class Staged:
    def __init__(self, folder, settings=USAGE, role=None, refusing=False, **files):
        project = Project(write_project(folder, settings, **files))
        role = role or ("usage" if project.settings.given_usage else "lifelog.sources")
        with contextlib.nullcontext() if refusing else mock.patch.multiple(refusals, **UNCHECKED):
            project.stage(role, Threads())
        project.store.publish()
        self.files = project.staging_area(role).files
        self.rows = kept_rows(self.files).collect()
        statuses = accounting.list_statuses(self.files).lazy()
        rejected = accounting.rejected_rows(self.files, statuses)
        self.rejected = rejected.select("line", "reason").collect().rows()
        account = accounting.account_for(self.files, statuses)
        self.account = account.select(STATUSES).rows()
        self.replaced = account["rows_replaced"].to_list()

    def readings(self, *columns):
        return self.rows.select(pl.col("time").dt.strftime("%F %T"), *columns).rows()

    def utc(self, column="time"):
        return self.rows[column].dt.strftime("%F %T").to_list()

    def check(self):
        refusals.refuse_mostly_rejected(self.files)
        refusals.refuse_long_span(self.files)
