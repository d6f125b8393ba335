"""The paper's records (section 2): binned from the log, and numbered."""

import warnings
from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints, run_starts
from whenwhere.base.database import Rows, as_lazy, query
from whenwhere.base.errors import UserError
from whenwhere.base.ordering import require_sorted, sorted_runs
from whenwhere.geography.timezones import from_the_wall
from whenwhere.inputs.frames import Frame, column_names, to_polars, usage_log_of, with_user
from whenwhere.tables.schema import INSTANT, WALL_CLOCK
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS

Side = Literal["location", "app"]
SIDES: tuple[Side, Side] = ("location", "app")
RECORD = ("user_id", "bin_start")
NO_APP = ""
"""The `app_id` of every row of a log without apps. No input can give an app this id."""
NO_LOCATION = ""
"""The `location_id` of a row with no position, and so of every row of a log without locations."""
WITHOUT: Mapping[str, str] = {
    "app": "The log has no app_id, so no app can be predicted. Its locations can.",
    "location": "The log has no locations, so none can be predicted. Its apps can.",
}
"""For each side, why a log that lacks it cannot answer."""


def with_both_sides(log: pl.LazyFrame) -> pl.LazyFrame:
    """Returns the log, with `NO_APP` or `NO_LOCATION` in every row that lacks one."""
    names = log.collect_schema()
    if "location_id" not in names:
        nowhere = dict.fromkeys(("latitude", "longitude"), pl.lit(None, pl.Float64))
        return log.with_columns(location_id=pl.lit(NO_LOCATION), **nowhere)
    log = log.with_columns(pl.col("location_id").fill_null(NO_LOCATION))
    return log if "app_id" in names else log.with_columns(app_id=pl.lit(NO_APP))


def targets_of(vocabulary: Mapping[Side, pl.Series]) -> tuple[Side, ...]:
    """Returns the sides, location and app, that the log has and that can so be predicted."""
    if vocabulary["location"].len() == 1 and NO_LOCATION in vocabulary["location"]:
        return ("app",)
    return ("location",) if NO_APP in vocabulary["app"] else SIDES


def other_side(side: Side) -> Side:
    """Returns the side that may be known when this one is predicted."""
    return "app" if side == "location" else "location"


def with_bins(rows: pl.DataFrame, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Adds the `bin_start` of each row's `time`, and moves its `local_time` back to that."""
    time_us, local_us = (pl.col(name).dt.epoch("us") for name in ("time", "local_time"))
    past_us = local_us % (bin_minutes * 60_000_000)
    rows = rows.with_columns(
        bin_start=(time_us - past_us).cast(INSTANT),
        local_time=(local_us - past_us).cast(WALL_CLOCK),
    )
    # Only bins that divide an hour tell the two passes through a repeated hour apart.
    if 60 % bin_minutes:
        return rows.with_columns(bin_start=from_the_wall(rows["local_time"], timezone, "latest"))
    return rows


def bin_records(usage_log: Rows, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Returns the table `usage_records`, sorted by user and bin, as its readers require."""
    log = as_lazy(usage_log)
    ids = {name: pl.Categories.random() for name in ("user_id", "location_id", "app_id")}
    coded = log.select(
        *(pl.col(name).cast(pl.String).cast(pl.Categorical(ids[name])) for name in ids),
        pl.col("count", "bytes").cast(pl.Int64),
        "time",
        "local_time",
    )
    rows = with_bins(coded.collect().rechunk(), bin_minutes, timezone).drop("time")
    minute = (pl.col("bin_start").dt.epoch("us") // 60_000_000).cast(pl.Int32)
    order, starts = sorted_runs(rows.select("user_id", minute, "location_id", "app_id"))

    def summed(values: pl.Series) -> pl.Series:
        return pl.Series(np.add.reduceat(values.fill_null(0).to_numpy()[order], starts))

    traffic = summed(rows["bytes"])
    if rows["bytes"].has_nulls():
        traffic = traffic.set(summed(rows["bytes"].is_not_null().cast(pl.Int32)) == 0, None)
    firsts = rows.drop("count", "bytes")[order[starts]]
    records = firsts.with_columns(
        *(ids[name].to_series().gather(firsts[name].to_physical()).alias(name) for name in ids),
        local_date=pl.col("local_time").dt.date(),
        count=summed(rows["count"]),
        bytes=traffic,
    )
    return USAGE_RECORDS.conform(records).collect()


def records_of_frame(log: Frame, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Returns the `usage_records` of a caller's frame. With no apps, it warns of unused columns."""
    names = column_names(log)
    if "app_id" not in names:
        rows = with_user(to_polars(log, ("time", "location_id"), USAGE_LOG.schema.names()), log)
        if unknown := [name for name in names if name not in rows]:
            warnings.warn(
                f"The frame has no column 'app_id', and these are not used: "
                f"{', '.join(map(repr, unknown))}. Rename the one that names the app, if any does.",
                stacklevel=3,
            )
        if "user_id" not in names:
            raise UserError("The frame has no column 'user_id' or 'app_id'. It needs one of them.")
        log = with_both_sides(rows.lazy())
    rows = usage_log_of(log, timezone)
    if 0 < (rows["app_id"] == NO_APP).sum() < rows.height:
        raise UserError("app_id is empty in some rows. Either every row names an app, or none.")
    return bin_records(rows, bin_minutes, timezone)


def read_vocabulary(usage_records: Rows) -> dict[Side, pl.Series]:
    """Returns the ids of every location and of every app, most used first."""
    rows = query("usage/vocabulary", {"usage_records": usage_records})
    return {side: rows.filter(side=side)["id"] for side in SIDES}


def record_number() -> pl.Expr:
    """Numbers the records from 0. Check first that the rows are sorted by `RECORD`."""
    user, start = pl.col("user_id"), pl.col("bin_start")
    is_new = user.ne_missing(user.shift()) | start.ne_missing(start.shift())
    return (is_new.cum_sum().cast(pl.Int64) - 1).alias("record")


def record_starts(usage_records: pl.DataFrame) -> Ints:
    """Returns the first row of each record. Refuses rows that are not sorted by `RECORD`."""
    user, time = usage_records["user_id"].rle_id(), usage_records["bin_start"].to_physical()
    starts = run_starts(user.to_numpy(), time.to_numpy())
    require_sorted(usage_records.select(RECORD)[starts], *RECORD)
    return starts


def bin_of_day(bin_minutes: int) -> pl.Expr:
    """Numbers each row's bin from 0 at local midnight."""
    clock = pl.col("local_time").dt
    return (clock.hour().cast(pl.Int16) * 60 + clock.minute()) // bin_minutes


def bin_hour(bin_minutes: int) -> pl.Expr:
    """Returns the middle of each row's bin in hours from local midnight, the paper's t."""
    return (bin_of_day(bin_minutes) + 0.5) * bin_minutes / 60


def encode(values: pl.Series) -> tuple[pl.Series, Ints]:
    """Returns the distinct texts in order, and each value's position among them."""
    # Arrow looks each text up once, and Polars would twice.
    coded = values.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    ids = pl.Series(values.name, coded.dictionary)
    positions = ids.rank("ordinal").to_numpy() - 1
    return ids.sort(), positions.take(pl.Series(coded.indices).to_numpy())
