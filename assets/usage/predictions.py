"""What the model expects, and how often it is right."""

import polars as pl

from assets.registry import builds
from assets.usage.patterns import stored_fit
from resources.recipes import Step
from whenwhere.settings import AumSettings
from whenwhere.tables.usage import (
    PATTERNS,
    PREDICTION_SCORES,
    PREDICTIONS,
    USAGE_RECORDS,
    USER_PATTERNS,
)
from whenwhere.usage.evaluation import SCORED_USERS, score_predictors
from whenwhere.usage.prediction import predict_next_day
from whenwhere.usage.records import read_vocabulary, sample_users


@builds(
    PREDICTIONS,
    graph="usage",
    reads=[PATTERNS, USER_PATTERNS],
    settings=["timezone", "usage.method"],
)
def predictions(step: Step, timezone: str, method: str) -> pl.DataFrame:
    """Predicts from the hour alone (Wang et al., equations 10 and 11)."""
    return predict_next_day(stored_fit(step).patterns(), step.read(USER_PATTERNS), timezone, method)


@builds(
    PREDICTION_SCORES,
    graph="usage",
    reads=[USAGE_RECORDS],
    settings=["usage.bin_minutes", "usage.aum", "seed"],
)
def prediction_scores(step: Step, bin_minutes: int, aum: AumSettings, seed: int) -> pl.DataFrame:
    """Fits again without some records, and scores the answers for them (sections 5.3 and 5.4)."""
    shards = step.paths(USAGE_RECORDS)
    sample = sample_users(shards, SCORED_USERS, seed)
    return score_predictors(sample, read_vocabulary(shards), bin_minutes, aum, seed, step.compute)
