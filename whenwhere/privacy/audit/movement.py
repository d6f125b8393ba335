"""Whether the people of synthetic traces move through a day as real people do."""

import math

import polars as pl

from whenwhere.geography import geo
from whenwhere.privacy.audit.comparison import Comparison, Metric
from whenwhere.privacy.core.release import OTHER
from whenwhere.usage.features import NO_POSITIONS

_LONGEST_STEP = pl.duration(hours=2)
_ZONE_KM = 8
_DAY = ("user_id", "local_date")
_NO_STEPS = "nobody has two records at known locations within two hours"
_NO_MOVES = "nobody moves between zones within two hours"


def movement_metrics(paths: Comparison) -> list[Metric]:
    """Compares steps, moves and days. Each side has one row for a record, by user and time."""
    if paths.real.is_empty():
        return []  # `fidelity_metrics` gives the reason
    has_positions = paths.real["x_m"].is_not_null().any()
    days = [
        rows.group_by(_DAY).agg(
            records=pl.len(), locations=pl.col("location_id").filter(_is_known()).n_unique()
        )
        for rows in paths
    ]
    legs = [_legs(rows, has_positions) for rows in paths]
    steps = [some.filter(pl.col("wait") <= _LONGEST_STEP) for some in legs]
    moves = [some.filter(pl.col("zone") != pl.col("zone_before")) for some in steps]
    travel = [some.group_by(_DAY).agg(pl.sum("km")) for some in legs]
    no_rows = "nobody visits a location with coordinates"
    distances = [
        _bc("step_km_bc", steps, _size_class("km"), _NO_STEPS),
        _bc("daily_km_bc", travel, _size_class("km"), no_rows),
        _mean("daily_km_mean", travel, "km", no_rows),
    ]
    return [
        *(m if has_positions else Metric(m.metric, None, reason=NO_POSITIONS) for m in distances),
        _bc("zone_moves_bc", moves, pl.struct("zone_before", "zone"), _NO_MOVES),
        _bc("daily_locations_bc", days, pl.col("locations"), "there are no records"),
        _bc("daily_records_bc", days, _size_class("records"), "there are no records"),
    ]


def _is_known() -> pl.Expr:
    """Tells whether a row's location is a named one, and not `OTHER`."""
    return pl.col("location_id") != OTHER


def _legs(rows: pl.DataFrame, has_positions: bool) -> pl.DataFrame:
    """Returns each row at a known location, with the `km` and `wait` since the last that day."""
    zone = grid_square(_ZONE_KM) if has_positions else pl.col("location_id")
    is_placed = pl.col("x_m").is_not_null() if has_positions else _is_known()
    is_same_day = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in _DAY)
    before = pl.when(is_same_day).then(pl.col("time", "zone", *geo.AXES).shift())
    return (
        rows.filter(is_placed)
        .with_columns(zone=zone)
        .with_columns(before.name.suffix("_before"))
        .with_columns(
            km=geo.distance_m("_before") / 1000, wait=pl.col("time") - pl.col("time_before")
        )
    )


def grid_square(size_km: int) -> pl.Expr:
    """Numbers squares of this size, in bands of latitude that are each cut by longitude."""
    latitude, longitude = (degrees.radians() for degrees in geo.to_degrees())
    squares_per_radian = geo.EARTH_RADIUS_M / 1000 / size_km
    band = (latitude * squares_per_radian).floor()
    along = (longitude * squares_per_radian * ((band + 0.5) / squares_per_radian).cos()).floor()
    return (band * math.ceil(math.tau * squares_per_radian + 2) + along).cast(pl.Int64)


def _size_class(name: str) -> pl.Expr:
    """Classes a column's values, with two classes for each doubling of 1 + the value."""
    return (2 * (1 + pl.col(name)).log(2)).round(6).floor()


def _missing(name: str, sides: list[pl.DataFrame], reason: str) -> Metric | None:
    """Returns a null metric with the reason if the log or the traces have no rows, else None."""
    for where, rows in zip(("log", "traces"), sides, strict=True):
        if rows.is_empty():
            return Metric(name, None, reason=f"in the {where}, {reason}")
    return None


def _bc(name: str, sides: list[pl.DataFrame], key: pl.Expr, reason_for_none: str) -> Metric:
    """Returns the Bhattacharyya coefficient of the two sides' shares of rows by `key`."""
    if missing := _missing(name, sides, reason_for_none):
        return missing
    real, synthetic = (rows.group_by(key=key).agg(share=pl.len() / rows.height) for rows in sides)
    overlap = (pl.col("share") * pl.col("share_right")).sqrt().sum()
    return Metric(name, real.join(synthetic, on="key").select(overlap).item())


def _mean(name: str, sides: list[pl.DataFrame], column: str, reason_for_none: str) -> Metric:
    """Returns the mean of a column in the traces, beside that in the log."""
    real, synthetic = (rows.select(pl.mean(column)).item() for rows in sides)
    return _missing(name, sides, reason_for_none) or Metric(name, synthetic, real)
