"""The time zone that a person is in, from their own fixes."""

import datetime as dt

import polars as pl
import tzfpy

from whenwhere.geography.timezones import known_zones, on_the_wall
from whenwhere.inputs.formats.beiwe import FILE_OF_FIXES

# A shorter period in a zone is an outlier.
_MIN_PERIOD = dt.timedelta(minutes=10)


def zones_at(positions: pl.DataFrame) -> pl.Series:
    """Returns the IANA zone of each position, looked up once per 0.01°, or null at sea."""
    rounded = positions.select(pl.col("longitude", "latitude").round(2))
    cells = rounded.unique()
    names = pl.Series("timezone", [tzfpy.get_tz(*cell) for cell in cells.iter_rows()], pl.String)
    # The map may be newer than DuckDB, and name a zone whose rules are not known.
    on_land = cells.with_columns(names.cast(pl.Categorical)).filter(
        ~names.str.starts_with("Etc/") & names.is_in(known_zones())
    )
    return rounded.join(on_land, on=cells.columns, how="left", maintain_order="left")["timezone"]


def home_zones(readings: pl.LazyFrame, home: str) -> pl.Expr:
    """Returns each reading's `home_zone`, which only a participant's has, or else `home`."""
    return pl.col("home_zone") if "home_zone" in readings.collect_schema() else pl.lit(home)


def follow_zones(readings: pl.LazyFrame, home: str) -> pl.DataFrame:
    """Returns each reading's `time`, and the `timezone` that its user's fixes show then.

    A user with no fix is in their home zone. A fix whose time is a bare wall clock says nothing:
    that clock is already the local one.
    """
    user = pl.col("user_id").cast(pl.Categorical)
    at_home = home_zones(readings, home).cast(pl.Categorical)
    file = pl.col("file") if "file" in readings.collect_schema() else pl.lit("")
    fixes = (
        readings.filter(pl.col("latitude").is_not_null(), ~pl.col("is_wall_clock"))
        .select(
            *(user, "time", "latitude", "longitude"),
            end=pl.max_horizontal("time", "end_time"),
            home=at_home,
            file=file.cast(pl.Categorical),
        )
        .collect()
    )
    fixes = _without_shifted_fixes(fixes.with_columns(zones_at(fixes)).drop_nulls("timezone"))
    fixes = fixes.select("user_id", "time", "end", "timezone")
    periods = (
        fixes.sort("user_id", "time", "timezone")
        .group_by(period=pl.struct("user_id", "timezone").rle_id())
        .agg(pl.col("user_id", "time", "timezone").first(), end=pl.col("end").max())
        .filter((pl.col("end") - pl.col("time") >= _MIN_PERIOD) | (pl.len().over("user_id") == 1))
        .sort("time", "period")
    )
    moments = (
        readings.select(user, "time", home=at_home).with_row_index("row").collect().sort("time")
    )
    firsts = periods.unique("user_id", keep="first").select("user_id", first_zone="timezone")
    return (
        moments.join_asof(
            periods.drop("period", "end"), on="time", by="user_id", check_sortedness=False
        )
        .join(firsts, on="user_id", how="left")
        .sort("row")
        .select("time", pl.coalesce("timezone", "first_zone", "home"))
    )


def _without_shifted_fixes(fixes: pl.DataFrame) -> pl.DataFrame:
    """Drops a person's Beiwe fixes unless some of those are on the clock of their home.

    Beiwe may move all of a phone's fixes by 10° to 180° of longitude, and does not say so.
    """
    files = fixes["file"].unique().cast(pl.String)
    if (beiwes := files.filter(files.str.contains(FILE_OF_FIXES))).is_empty():
        return fixes
    clock, home_clock = (wall_clocks(fixes["time"], fixes[zone]) for zone in ("timezone", "home"))
    is_beiwes = pl.col("file").cast(pl.String).is_in(beiwes.implode())
    is_believed = (is_beiwes & pl.col("is_home")).any().over("user_id")
    return fixes.with_columns(is_home=clock == home_clock).filter(~is_beiwes | is_believed)


def wall_clocks(times: pl.Series, zones: pl.Series) -> pl.Series:
    """Returns each instant as the clock of its own zone shows it."""
    clocks = times.dt.replace_time_zone(None)
    for zone in zones.unique():
        rows = (zones == zone).arg_true()
        clocks.scatter(rows, on_the_wall(times.gather(rows), zone))
    return clocks
