"""From staged files to the paper's records."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.records import bin_records, with_both_sides


@builds(USAGE_LOG, graph="usage", files=["usage"], from_lifelog=False, needs_users=True)
def usage_log(step: Step) -> pl.LazyFrame:
    """Gathers a shard's rows from the staged files. Repeats within a file are real uses."""
    return with_both_sides(step.log_rows("usage"))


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
    reads=[USAGE_LOG],
    settings=["usage.bin_minutes", "timezone"],
    checks=[every_use_is_binned],
)
def usage_records(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Counts the uses by user, bin, location and app (Wang et al., section 2)."""
    return bin_records(step.paths(USAGE_LOG), bin_minutes, timezone)
