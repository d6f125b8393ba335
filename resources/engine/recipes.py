"""How a table is built."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import polars as pl

from whenwhere.base.code_versions import code_version, installed_source
from whenwhere.base.dates import Block
from whenwhere.base.fingerprints import digest
from whenwhere.tables.schema import Table
from whenwhere.tables.usage import USAGE_LOG

Builder = Callable[..., pl.DataFrame | pl.LazyFrame]
"""Takes a `Step` and the declared settings, and returns a shard's rows on the step's dates."""
Check = Callable[..., str | None]
"""Takes a `Step`, and returns what is wrong with a shard's rows on its dates, or None."""
Blocks = Callable[..., list[Block]]
"""Takes a `Step`, and returns the blocks of dates in which its shard is built, in order."""


class Kind(StrEnum):
    """Says how much of its inputs a table is built from, when it is stale."""

    # All of them, so they must be small, as sums that are kept by date are.
    WHOLE = "whole"
    # The dates that have changed, or the `blocks` that see them.
    BY_DATE = "by date"
    # The usage log's latest dates.
    WINDOW = "window"
    # The window and its own last result, so each build is a new version, whatever its inputs.
    FIT = "fit"
    # The window, but only every so many nights, when enough of the log is new.
    PERIODIC = "periodic"
    # Its files, which are staged before it is built.
    FILES = "files"
    # Nothing is written: its rows are the staged ones, whose changed dates are counted.
    STAGED_LOG = "staged log"
    # Every other table, less those that are left out. It writes the report.
    REPORT = "report"

    @property
    def has_window(self) -> bool:
        """Tells whether the builder sees only the window of the dated tables."""
        return self in (Kind.WINDOW, Kind.FIT, Kind.PERIODIC)


@dataclass(frozen=True)
class Recipe:
    """A recipe names a table, the function that builds it, and all that the function may read.

    The builder sees only the tables, files and settings named here, so all are fingerprinted.
    It is called with a `Step`, and with each of its `arguments` under the last part of its name.
    """

    table: Table
    builder: Builder
    # The section or setting that it needs; None, or "report", if it needs none. Tables that read
    # it do without it where that is not set.
    graph: str | None
    kind: Kind = Kind.WHOLE
    # For a table by date. Without it, each date is made from the same date of the inputs.
    blocks: Blocks | None = None
    reads: tuple[Table, ...] = ()
    # The recipes of the internal tables that it reads. They are brought up to date as a part of
    # it, so whatever they read counts as read by it.
    sums: tuple["Recipe", ...] = ()
    # The tables that it hands to its next build, which may include its own.
    carries: tuple[Table, ...] = ()
    # The roles whose staged rows it reads, such as `usage.pois`.
    files: tuple[str, ...] = ()
    # `calendar` stands for `country` and that side table together, and gives a `Calendar`.
    # `osm` stands for the bytes of that file, and gives an `Extract`.
    settings: tuple[str, ...] = ()
    # Those of them that the builder is called with.
    arguments: tuple[str, ...] = ()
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

    @property
    def inputs(self) -> tuple[Table, ...]:
        """Returns every table that the builder may read, internal ones included."""
        return *self.reads, *(sums.table for sums in self.sums)

    @property
    def is_log_of_lifelog(self) -> bool:
        """Tells whether it makes the usage log out of a lifelog's apps."""
        return bool(self.from_lifelog) and self.table is USAGE_LOG

    @property
    def needs_traces(self) -> bool:
        """Tells whether the table cannot be built without a release of traces."""
        return self.uses_release and not self.uses_aggregates

    @cached_property
    def code_version(self) -> str:
        """Returns a digest of the table's columns, its builders, and the engine that calls them."""
        engine = installed_source().version("whenwhere.resources.engine.build")
        own = code_version(*filter(None, (self.builder, self.blocks)))
        return digest([own, engine, self.table.sql_types, [s.code_version for s in self.sums]])
