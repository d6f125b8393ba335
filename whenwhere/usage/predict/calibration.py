"""Measures whether a first guess is right as often as its probability says, in tenths."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats
from whenwhere.usage.predict.forecast import Forecast

_SUMS = ("records", "probability", "top1")
TENTH_COLUMNS = tuple(f"{name}_{tenth}" for tenth in range(10) for name in _SUMS)


def tenth_sums(forecast: Forecast, top1: Floats) -> dict[str, Floats]:
    """Returns each question's terms of `TENTH_COLUMNS`, by its first guess's probability."""
    probability = forecast.probabilities(np.arange(len(top1)), forecast.top(1)[:, 0])
    tenth = np.minimum(10 * probability, 9).astype(int)
    terms = [(tenth == at) * term for at in range(10) for term in (1.0, probability, top1)]
    return dict(zip(TENTH_COLUMNS, terms, strict=True))


def calibrate(user_sums: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `prediction_calibration`, from the sums that `score_users` gives."""
    key = ("target", "model", "split")
    sums = user_sums.group_by(key).agg(pl.col(TENTH_COLUMNS).sum())
    tenths = pl.concat(
        sums.select(*key, tenth=tenth, **{name: f"{name}_{tenth}" for name in _SUMS})
        for tenth in range(10)
    )
    means = (pl.col("probability", "top1") / pl.col("records")).round(9)
    return tenths.filter(pl.col("records") > 0).with_columns(means).sort(*key, "tenth")
