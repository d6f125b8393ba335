import numpy as np
import polars as pl
import pytest

from tests.support import records
from whenwhere.usage.predict import training
from whenwhere.usage.predict.candidates import Candidates
from whenwhere.usage.predict.estimator import UsagePredictor
from whenwhere.usage.predict.ranker import Ranker


def test_a_ranker_shrunk_by_a_share_blends_the_logarithms_of_both_answers():
    rng = np.random.default_rng(0)
    shapes = [2, (2, 32), 32, 32]
    ranker = Ranker(*(rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes))
    prior = Ranker.linear_in({"a": 2.0}, ["a", "b"])
    asked = Candidates(np.array([0, 5]), np.arange(5), rng.random((5, 2), np.float32), np.zeros(1))
    odds = ranker.probabilities(asked) ** 0.75 * prior.probabilities(asked) ** 0.25
    blend = ranker.shrunk(prior, 0.25).probabilities(asked)
    assert blend == pytest.approx(odds / odds.sum(), rel=1e-4)


def test_the_prior_tempers_what_a_holiday_teaches_in_a_short_log(monkeypatch):
    """People work from Monday to Thursday, except on Wednesday. Thursday is asked about."""
    rng, rows = np.random.default_rng(0), []
    for user in range(40):
        for hour in np.flatnonzero(rng.random(96) < 0.5).tolist():
            is_working = 9 <= hour % 24 < 17 and hour // 24 != 2
            place = rng.integers(5) if rng.random() < 0.2 else int(is_working)
            rows.append((f"u{user}", hour, f"l{user + place}", "a", 1))
    log = records(rows).select("user_id", "location_id", "app_id", time="local_time")
    is_past = pl.col("time").dt.weekday() < 4
    truth = log.filter(~is_past).with_row_index("query_id")

    def log_loss():
        predictor = UsagePredictor.fit(log.filter(is_past), "UTC", bin_minutes=60)
        answers = predictor.predict_proba(truth["user_id", "time"], "location")
        return -answers.join(truth, on=["query_id", "location_id"])["probability"].log().mean()

    tempered = log_loss()
    monkeypatch.setattr(training, "_PRIOR_DAYS", 0)
    assert tempered < log_loss() - 0.1
