"""How a table is built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whenwhere.base.code_versions import code_version, installed_source
from whenwhere.base.fingerprints import digest
from whenwhere.tables.schema import Table

Builder = Callable[..., pl.DataFrame | pl.LazyFrame]
"""Takes a `Step` and the declared settings, and returns one part of a table."""
Check = Callable[..., str | None]
"""Takes a `Step`, and returns what is wrong with one part of a table, or None."""


@dataclass(frozen=True)
class Recipe:
    """A recipe names a table, the function that builds it, and all that the function may read.

    The builder sees only the tables, files and settings named here, so all are fingerprinted.
    It is called with a `Step`, and with each setting under the last part of its name.
    """

    table: Table
    builder: Builder
    # The section of the settings that it needs; None, or "report", if it needs neither.
    graph: str | None
    reads: tuple[Table, ...] = ()
    # The roles whose staged rows it reads, such as `usage.pois`.
    files: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    # Checks of our own work. A failure stops the run.
    checks: tuple[Check, ...] = ()
    # Checks of the user's data. They are reported, and do not stop a run.
    warnings: tuple[Check, ...] = ()
    # Tables that must be current first, because they stage files or draw a release. Not read.
    after: tuple[Table, ...] = ()
    # It reads the latest release of traces, and is stale once another is drawn.
    uses_release: bool = False
    # The same for aggregates, which no builder draws. With both, it needs only one of the two.
    uses_aggregates: bool = False
    # If set, it is only for projects whose usage log does, or does not, come from a lifelog.
    from_lifelog: bool | None = None
    # What the usage log must have. Whatever rests on the table needs the same.
    needs_users: bool = False
    needs_apps: bool = False
    needs_locations: bool = False
    # In a log without apps, or locations, it does without the tables in `reads` that need them.
    apps_are_optional: bool = False
    locations_are_optional: bool = False
    # It takes the place of the table's other recipe where the usage log has only totals.
    from_totals: bool = False
    # A whole table that a cluster builds on one worker. Others are built where the run is.
    on_worker: bool = False
    # It reads every other table, does without those that are left out, and writes the report.
    is_report: bool = False
    # Its files are staged before it is built.
    stages: bool = False
    # It goes on from its last result, so each build of it is a new version, whatever its inputs.
    is_fit: bool = False
    # It is built only every so many nights, when enough of the log is new. It cannot be sharded.
    is_periodic: bool = False

    @property
    def needs_traces(self) -> bool:
        """Tells whether the table cannot be built without a release of traces."""
        return self.uses_release and not self.uses_aggregates

    @cached_property
    def code_version(self) -> str:
        """Returns a digest of the table's columns, its builder, and the engine that calls it."""
        engine = installed_source().version("whenwhere.resources.engine.build")
        return digest([code_version(self.builder), engine, self.table.sql_types])
