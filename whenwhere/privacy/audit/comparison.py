"""The real log and synthetic traces, in one form for measuring (section 5.5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.geography import geo
from whenwhere.privacy.traces.release import Release
from whenwhere.usage.aum.record_order import main_locations
from whenwhere.usage.records import NO_LOCATION, RECORD, bin_records, record_number

# A release counts no row without a location, and such rows tell of no home, move or meeting.
_HAS_LOCATION = pl.col("location_id") != NO_LOCATION


class Metric(NamedTuple):
    """A metric is one row of `fidelity_metrics` or `privacy_metrics`. `reason` explains a null."""

    metric: str
    value: float | None
    real_value: float | None = None
    chance_value: float | None = None
    reason: str | None = None


class Comparison(NamedTuple):
    """Holds real and synthetic rows in one form, such as that of `visits` or `real_path`."""

    real: pl.DataFrame
    synthetic: pl.DataFrame


def real_rows(usage_records: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows that have a location, with weights that sum to 1 for each record.

    That is because a synthetic row stands for a whole record.
    """
    usage_records = usage_records.filter(_HAS_LOCATION)
    record = usage_records.select(record_number()).to_series().to_numpy()
    count = usage_records["count"].to_numpy()
    return usage_records.with_columns(weight=count / np.bincount(record, count)[record])


def synthetic_rows(
    traces: Rows, user_ids: pl.Series, bin_minutes: int, timezone: str
) -> pl.DataFrame:
    """Bins these users' traces as the real log is binned, and gives each row a weight of 1."""
    records = bin_records(_as_log(traces, user_ids), bin_minutes, timezone)
    return records.with_columns(weight=pl.col("count").cast(pl.Float64))


def visits(rows: pl.DataFrame, locations: pl.DataFrame) -> pl.DataFrame:
    """Sums weighted rows, which are sorted by user, bin and location, over their apps."""
    keys = pl.col(*RECORD, "location_id")
    is_first = pl.any_horizontal(keys.ne_missing(keys.shift()))
    first = rows.select(is_first.arg_true()).to_series().to_numpy()
    sums = {name: np.add.reduceat(rows[name].to_numpy(), first) for name in ("count", "weight")}
    summed = rows.select(keys, "local_time", "local_date")[first].with_columns(**sums)
    return _placed(summed, locations)


def real_path(usage_records: pl.DataFrame, locations: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each record, by user and `time`, at its most used location."""
    return _placed(main_locations(usage_records).rename({"bin_start": "time"}), locations)


def synthetic_path(traces: Rows, user_ids: pl.Series, locations: pl.DataFrame) -> pl.DataFrame:
    """Returns these users' traces by user and `time`, unbinned so that no move is hidden."""
    rows = _as_log(traces, user_ids).select(
        "user_id", "time", "location_id", local_date=pl.col("local_time").dt.date()
    )
    return _placed(rows.sort("user_id", "time", "location_id"), locations)


def with_released(locations: pl.DataFrame, release: Release) -> pl.DataFrame:
    """Adds the districts and the unused cells that a release lists, and that the log lacks."""
    listed = release.cells.listings["location"].table("location_id")
    return pl.concat(
        [locations, listed.join(locations, on="location_id", how="anti")], how="diagonal"
    )


def _as_log(traces: Rows, user_ids: pl.Series) -> pl.DataFrame:
    """Returns these users' traces that have a location, with the columns of a usage log."""
    tables = {"traces": traces, "users": user_ids.unique().to_frame("user_id")}
    return query("privacy/traces_as_log", tables).filter(_HAS_LOCATION)


def _placed(rows: pl.DataFrame, locations: pl.DataFrame) -> pl.DataFrame:
    """Adds the position of each row's location, in metres along `geo.AXES`."""
    positions = locations.select("location_id", *geo.to_axes())
    return rows.join(positions, on="location_id", how="left", maintain_order="left")


def metrics_table(kinds: Sequence[str], by_kind: Sequence[list[Metric]]) -> pl.DataFrame:
    """Returns each kind's metrics as rows, rounded since float sums repeat to only 15 digits."""
    names = ("traces", *Metric._fields)
    schema = {name: pl.Float64 if name.endswith("value") else pl.String for name in names}
    rows = [(kind, *row) for kind, metrics in zip(kinds, by_kind, strict=True) for row in metrics]
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.col(pl.Float64).round(9))
