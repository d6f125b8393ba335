import math

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from resources.compute import Threads
from tests.support import planted_records, records
from whenwhere.settings import AumSettings
from whenwhere.usage.evaluation import held_out_rows, score_predictors, total_scores
from whenwhere.usage.forecast import Forecast
from whenwhere.usage.records import read_vocabulary


def scores_of(table, bin_minutes):
    settings = AumSettings(sweeps=15)
    return score_predictors(table, read_vocabulary(table), bin_minutes, settings, 0, Threads())


def test_measures_of_a_hand_worked_answer():
    # The answer is (0.1, 0.6, 0.3); the truth is (0.25, 0, 0.75).
    forecast = Forecast(sparse.csr_array([[0, 0.5, 0.2]]), np.array([0.1]))
    assert total_scores(forecast, sparse.csr_array([[1, 0, 3]])) == pytest.approx(
        {
            "records": 1,
            "bc": math.sqrt(0.025) + math.sqrt(0.225),
            "residual": (0.15 + 0.6 + 0.45) / 2,
            "log_loss": -0.25 * math.log(0.1) - 0.75 * math.log(0.3),
            "top1": 0,
            "top5": 1,
        }
    )


def test_top_agrees_with_a_stable_sort_of_the_dense_answer():
    rng = np.random.default_rng(0)
    dense = rng.integers(0, 3, (50, 8)) * (rng.random((50, 8)) < 0.4) / 10
    top = Forecast(sparse.csr_array(dense), np.ones(50)).top(6)
    assert np.array_equal(top, np.argsort(-dense, kind="stable")[:, :6])


def test_folds_are_fifths_by_time_and_forward_is_each_users_end():
    rows = [("u", hour, place, "a", 1) for hour in range(10) for place in "xy"]
    table = records(rows + [("v", hour, "x", "a", 1) for hour in range(10, 20)])
    hours = [
        (split, table.filter(held_out)["local_time"].dt.hour().unique().sort().to_list())
        for split, held_out in held_out_rows()
    ]
    folds = [("five_fold", list(range(start, start + 4))) for start in range(0, 20, 4)]
    assert hours == [*folds, ("forward", [8, 9, 18, 19])]


def test_held_out_records_do_not_reach_the_fit():
    """Every record has a location of its own, so only a leak could name it."""
    table = records([("u", hour, f"l{hour:03}", "a", 50) for hour in range(100)])
    scores = scores_of(table, 60).filter(target="location")
    assert scores["top5"].to_list() == [0, 0, 0, 0]


def test_the_model_beats_own_frequencies_where_time_decides():
    top1 = scores_of(planted_records(users=15), 30).group_by("model").agg(pl.col("top1").mean())
    assert dict(top1.rows())["paper"] > 0.95
    assert dict(top1.rows())["own_frequencies"] < 0.4  # one of three places


def test_one_record_gives_nulls_with_the_reason():
    scores = scores_of(records([("u", 9, "l", "a", 1)]), 60)
    assert scores.select("bc", "reason").unique().rows() == [
        (None, "too few records to hold any out")
    ]
