"""The time zone that a person is in, from their own fixes."""

import datetime as dt

import polars as pl
import tzfpy

# A shorter spell in a zone is a stray fix.
_MIN_SPELL = dt.timedelta(minutes=10)


def zones_at(positions: pl.DataFrame) -> pl.Series:
    """The IANA zone of each `latitude` and `longitude`, looked up once per 0.01°. Null at sea."""
    rounded = positions.select(pl.col("longitude", "latitude").round(2))
    cells = rounded.unique()
    names = pl.Series("timezone", [tzfpy.get_tz(*cell) for cell in cells.iter_rows()], pl.String)
    on_land = cells.with_columns(names).filter(~pl.col("timezone").str.contains("^(Etc/|$)"))
    return rounded.join(on_land, on=cells.columns, how="left", maintain_order="left")["timezone"]


def follow_zones(readings: pl.DataFrame, home: str) -> pl.Series:
    """The zone of each reading, in rows sorted by user and time. With no fix, it is `home`.

    A fix whose time is a bare wall clock says nothing: that clock is already the local one.
    """
    is_fix = pl.col("latitude").is_not_null() & ~pl.col("is_wall_clock")
    fixes = readings.with_row_index("row").filter(is_fix)
    fixes = fixes.with_columns(zones_at(fixes)).drop_nulls("timezone")
    end = pl.max_horizontal("time", "end_time").max()
    spells = (
        fixes.group_by(spell=pl.struct("user_id", "timezone").rle_id())
        .agg(pl.col("row", "user_id", "timezone").first(), length=end - pl.col("time").min())
        .filter((pl.col("length") >= _MIN_SPELL) | (pl.len().over("user_id") == 1))
    )
    starts = (
        readings.select("user_id")
        .with_row_index("row")
        .join(spells.select("row", "timezone"), on="row", how="left", maintain_order="left")
    )
    zone = pl.col("timezone").forward_fill().backward_fill().over("user_id").fill_null(home)
    return starts.select(zone).to_series()


def wall_clocks(times: pl.Series, zones: pl.Series) -> pl.Series:
    """Each instant on the clock of its own zone."""
    clocks = times.dt.replace_time_zone(None)
    for zone in zones.unique():
        rows = (zones == zone).arg_true()
        clocks.scatter(
            rows, times.gather(rows).dt.convert_time_zone(zone).dt.replace_time_zone(None)
        )
    return clocks
