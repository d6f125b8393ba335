"""The real log and synthetic traces of the same users, in one form for measuring (section 5.5)."""

from typing import NamedTuple, Self

import polars as pl

from whenwhere import geo
from whenwhere.database import Rows, query
from whenwhere.usage.records import RECORD, bin_records, sample_users

COMPARED_USERS = 10_000
NO_POSITIONS = "no location has coordinates: set usage.locations"


class Metric(NamedTuple):
    metric: str
    value: float | None
    real_value: float | None = None
    reason: str | None = None


class Comparison(NamedTuple):
    """Both frames have the columns of `usage_records`, a `weight` and `geo.AXES`.

    A synthetic row stands for a whole record, so the real rows of a record share a weight of 1.
    """

    real: pl.DataFrame
    synthetic: pl.DataFrame

    @classmethod
    def of_sample(
        cls,
        usage_records: Rows,
        traces: Rows,
        locations: pl.DataFrame,
        bin_minutes: int,
        timezone: str,
        seed: int,
    ) -> Self:
        real = sample_users(usage_records, COMPARED_USERS, seed)
        tables = {"traces": traces, "users": real.select("user_id").unique()}
        synthetic = bin_records(query("usage/traces_as_log", tables), bin_minutes, timezone)
        positions = locations.select("location_id", *geo.to_axes())
        count = pl.col("count")
        weighted = (
            real.with_columns(weight=count / count.sum().over(RECORD)),
            synthetic.with_columns(weight=count.cast(pl.Float64)),
        )
        return cls(
            *(
                rows.join(positions, on="location_id", how="left", maintain_order="left")
                for rows in weighted
            )
        )


def metrics_table(traces: str, metrics: list[Metric]) -> pl.DataFrame:
    """Values are rounded, because sums of floats repeat only to about 15 digits."""
    schema = dict(zip(Metric._fields, (pl.String, pl.Float64, pl.Float64, pl.String), strict=True))
    table = pl.DataFrame(metrics, schema, orient="row")
    return table.with_columns(pl.col(pl.Float64).round(9), traces=pl.lit(traces))
