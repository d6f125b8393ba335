"""The time zone that a person is in, from their own fixes."""

import datetime as dt

import polars as pl

from whenwhere.base.ordering import in_order
from whenwhere.geography.timezones import on_the_wall
from whenwhere.geography.zone_map import zones_at
from whenwhere.inputs.formats.beiwe import FILE_OF_FIXES
from whenwhere.tables.schema import INSTANT

BEFORE_ALL = pl.lit(-(2**60)).cast(INSTANT)
"""An instant that no reading precedes."""
# A shorter period in a zone is an outlier.
_MIN_PERIOD = dt.timedelta(minutes=10)
_USER = pl.col("user_id").cast(pl.Categorical)


def home_zones(readings: pl.LazyFrame, home: str) -> pl.Expr:
    """Returns each reading's `home_zone`, which only a participant's has, or else `home`."""
    return pl.col("home_zone") if "home_zone" in readings.collect_schema() else pl.lit(home)


def list_zone_runs(actions: pl.LazyFrame, home: str) -> pl.DataFrame:
    """Returns the runs of each user's own fixes in one `timezone`, cut at each midnight in UTC.

    A fix whose time is a bare wall clock says nothing: that clock is already the local one.
    """
    file = pl.col("file") if "file" in actions.collect_schema() else pl.lit("")
    fixes = (
        actions.filter(pl.col("latitude").is_not_null(), ~pl.col("is_wall_clock"), "is_carried")
        .select(
            *(_USER, "time", "latitude", "longitude"),
            end_time=pl.max_horizontal("time", "end_time"),
            home=home_zones(actions, home).cast(pl.Categorical),
            file=file.cast(pl.Categorical),
            local_date=pl.col("time").dt.date(),
        )
        .collect()
    )
    fixes = fixes.with_columns(zones_at(fixes)).drop_nulls("timezone")
    fixes = fixes.with_columns(is_at_home=_beiwes_at_home(fixes))
    return _runs(fixes, "local_date", "is_at_home").cast({pl.Categorical: pl.String})


def zone_changes(zone_runs: pl.DataFrame) -> pl.DataFrame:
    """Returns from which `time` each user is in each `timezone`. The first holds before its fixes.

    Beiwe may move all of a phone's fixes by 10° to 180° of longitude, and does not say so. They
    therefore count only if some of them are on the clock of the person's home.
    """
    is_at_home, time = pl.col("is_at_home"), pl.col("time")
    runs = zone_runs.drop_nulls("timezone")
    periods = _runs(runs.filter(is_at_home.is_null() | is_at_home.any().over("user_id")))
    is_long = pl.col("end_time") - time >= _MIN_PERIOD
    return periods.filter(is_long | (pl.len().over("user_id") == 1)).select(
        "user_id",
        "timezone",
        time=pl.when(pl.col("user_id").is_first_distinct()).then(BEFORE_ALL).otherwise(time),
    )


def follow_zones(readings: pl.LazyFrame, changes: pl.DataFrame, home: str) -> pl.DataFrame:
    """Returns each reading's `time`, and its user's `timezone` then, or else their home zone."""
    at_home = home_zones(readings, home).cast(pl.Categorical)
    changes = changes.cast({pl.String: pl.Categorical}).sort("time", maintain_order=True)
    return (
        readings.select(_USER, "time", home=at_home)
        .with_row_index("row")
        .collect()
        .sort("time")
        .join_asof(changes, on="time", by="user_id", check_sortedness=False)
        .sort("row")
        .select("time", pl.coalesce("timezone", "home"))
    )


def _runs(spans: pl.DataFrame, *also_equal: str) -> pl.DataFrame:
    """Joins each user's successive spans of time that have the same zone and other columns."""
    equal = "user_id", "timezone", *also_equal
    return (
        in_order(spans.select(*equal, "time", "end_time"), "user_id", "time", *equal[1:])
        .group_by(run=pl.struct(equal).rle_id(), maintain_order=True)
        .agg(pl.col(*equal, "time").first(), pl.col("end_time").max())
        .drop("run")
    )


def _beiwes_at_home(fixes: pl.DataFrame) -> pl.Expr:
    """Returns whether each of Beiwe's fixes is on the clock of its home, and null for any other."""
    files = fixes["file"].unique().cast(pl.String)
    if (beiwes := files.filter(files.str.contains(FILE_OF_FIXES))).is_empty():
        return pl.lit(None, pl.Boolean)
    clock, home_clock = (wall_clocks(fixes["time"], fixes[zone]) for zone in ("timezone", "home"))
    return pl.when(pl.col("file").cast(pl.String).is_in(beiwes.implode())).then(clock == home_clock)


def wall_clocks(times: pl.Series, zones: pl.Series) -> pl.Series:
    """Returns each instant as the clock of its own zone shows it."""
    if times.is_empty():
        return times.dt.replace_time_zone(None)
    clocks = on_the_wall(times, zones[0])
    for zone in zones.filter(zones != zones[0]).unique():
        rows = (zones == zone).arg_true()
        clocks.scatter(rows, on_the_wall(times.gather(rows), zone))
    return clocks
