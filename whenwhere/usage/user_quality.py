"""How much, and how varied, each user's data is (section 5.1, figure 3)."""

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.geography import geo
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.features import NO_POSITIONS

_WEIGHT = pl.col("weight")
_NO_LOCATIONS = "the log has no locations"


def measure_quality(
    usage_log: Rows,
    usage_records: pl.DataFrame,
    locations: pl.DataFrame,
    days: int,
    bin_minutes: int,
) -> pl.DataFrame:
    """Returns the table `usage_quality`. `days` counts those with a row, so a stray adds one."""
    tables = {"usage_log": usage_log, "usage_records": usage_records}
    quality = query("usage/quality", tables, log_bins=max(days, 1) * MINUTES_PER_DAY // bin_minutes)
    uses = usage_records.with_columns(weight=pl.col("count").cast(pl.Float64))
    placed = uses.filter(pl.col("location_id") != "")
    visits = placed.group_by("user_id", "location_id", maintain_order=True).agg(_WEIGHT.sum())
    points = locations.select("location_id", *geo.to_axes())
    visits = visits.join(points, on="location_id", how="left", maintain_order="left")
    for measure in (
        entropy(visits, "location"),
        entropy(uses, "app"),
        radius_of_gyration_km(visits),
    ):
        quality = quality.join(measure, on="user_id", how="left", maintain_order="left")
    is_unplaced = pl.col("radius_of_gyration_km").is_null()
    has_locations = pl.col("locations") > 0
    why = pl.when(has_locations).then(pl.lit(NO_POSITIONS)).otherwise(pl.lit(_NO_LOCATIONS))
    return quality.with_columns(
        pl.when(has_locations).then("location_entropy"), reason=pl.when(is_unplaced).then(why)
    )


# The measures are rounded, so that users who tie in truth tie in floats too.
def entropy(rows: pl.DataFrame, side: str) -> pl.DataFrame:
    """Returns each user's `location_entropy` or `app_entropy` in nats, by the rows' `weight`."""
    weights = rows.group_by("user_id", f"{side}_id").agg(_WEIGHT.sum())
    return weights.group_by("user_id").agg(
        _WEIGHT.entropy().abs().round(6).alias(f"{side}_entropy")
    )


def radius_of_gyration_km(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the RMS distance from their centre of mass, for each user who has positions."""
    share = _WEIGHT / _WEIGHT.sum()
    x, y, z = ((share * (axis - (share * axis).sum()) ** 2).sum() for axis in map(pl.col, geo.AXES))
    radius_km = ((x + y + z).sqrt() / 1000).round(6)
    return rows.drop_nulls(geo.AXES).group_by("user_id").agg(radius_of_gyration_km=radius_km)
