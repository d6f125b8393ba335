"""The span of time that a file covers, which a few late or misdated rows must not stretch."""

import datetime as dt

import polars as pl

# A stretch at either end counts while it has this share of the rate of rows in the middle.
_LEAST_DENSITY = 0.02
_SHORTEST_MIDDLE_S = 3600


def count_in_bins(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of each file in each ten minutes, with their first and last time."""
    time = pl.col("time")
    bins = rows.lazy().group_by("file_id", bin=time.dt.epoch("us") // 600_000_000)
    return bins.agg(rows=pl.len().cast(pl.Int64), first=time.min(), last=time.max()).collect()


def dense_spans(bins: pl.DataFrame) -> dict[int, tuple[dt.datetime, dt.datetime]]:
    """By file: the interval around its middle half that gains most rows for its length."""
    rows, first_s, last_s = (
        pl.col("rows"),
        *(pl.col(end).dt.epoch("s") for end in ("first", "last")),
    )
    through = rows.cum_sum()
    before = through - rows
    is_early, is_late = before <= rows.sum() / 4, through >= rows.sum() * 3 / 4
    middle_s = last_s.filter(is_late).min() - first_s.filter(is_early).max()
    cost = _LEAST_DENSITY * rows.sum() / 2 / middle_s.clip(_SHORTEST_MIDDLE_S)
    start = pl.when(is_early).then(before - cost * (first_s - first_s.min())).arg_min()
    end = pl.when(is_late).then(through - cost * (last_s - first_s.min())).arg_max()
    spans = (
        bins.group_by("file_id", "bin")
        .agg(rows.sum(), pl.min("first"), pl.max("last"))
        .sort("bin")
        .group_by("file_id")
        .agg(pl.col("first").get(start), pl.col("last").get(end))
    )
    return {file_id: (first, last) for file_id, first, last in spans.iter_rows()}
