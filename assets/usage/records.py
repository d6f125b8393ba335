"""From staged files to the paper's records."""

import polars as pl

from whenwhere.base.dates import Block
from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import SESSION_BINS, USAGE_STATUSES
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.records import bin_records
from whenwhere.usage.sessions import session_blocks, spread_sessions


@builds(
    USAGE_LOG,
    graph="usage",
    kind=Kind.STAGED_LOG,
    reads=[USAGE_STATUSES],
    files=["usage"],
    from_lifelog=False,
    needs_users=True,
)
def usage_log(step: Step) -> pl.LazyFrame:
    """Shows the staged rows that are kept. Repeats within a file are real uses."""
    return step.staged_log()


def every_use_is_binned(step: Step) -> str | None:
    """The records hold as many uses as the log."""
    logged, binned = (
        step.scan(table).select(pl.col("count").sum()).collect().item()
        for table in (USAGE_LOG, USAGE_RECORDS)
    )
    return None if logged == binned else impersonal(f"{logged} uses logged, {binned} binned")


@builds(
    USAGE_RECORDS,
    graph="usage",
    kind=Kind.BY_DATE,
    reads=[USAGE_LOG],
    settings=["usage.bin_minutes", "timezone"],
    checks=[every_use_is_binned],
)
def usage_records(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Counts the uses by user, bin, location and app (Wang et al., section 2)."""
    return bin_records(step.scan(USAGE_LOG), bin_minutes, timezone)


def dates_of_sessions(step: Step) -> list[Block]:
    """Returns a block for each date that a session may cover. A log with no ends has none."""
    files = step.files("usage")
    return session_blocks((file.contents for file in files.originals), files.dates)


@builds(
    SESSION_BINS,
    graph="usage",
    kind=Kind.BY_DATE,
    blocks=dates_of_sessions,
    from_lifelog=False,
    reads=[USAGE_LOG],
    files=["usage"],
    settings=["usage.bin_minutes", "timezone"],
)
def session_bins(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Puts each session's user, and its share of the bytes, in every bin that it covers."""
    return spread_sessions(step.scan(USAGE_LOG), bin_minutes, timezone, step.own_dates)
