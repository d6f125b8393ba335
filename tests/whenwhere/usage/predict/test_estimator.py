import datetime as dt
import math

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.usage.predict.habits import KEEPS_PLACE, USUAL_APP, habitual_records
from whenwhere.base.errors import UserError
from whenwhere.usage.predict.estimator import UsagePredictor
from whenwhere.usage.predict.history import History

LOG = habitual_records(hours=200).select("user_id", "location_id", "app_id", time="local_time")
IS_EARLY = pl.col("time") < dt.datetime(2024, 1, 7, 16)
LATER = LOG.with_columns(
    pl.col("time", "location_id", "app_id").shift().over("user_id").name.prefix("previous_")
).filter(~IS_EARLY)


@pytest.fixture(scope="module")
def predictor():
    return UsagePredictor.fit(LOG.filter(IS_EARLY), "UTC", bin_minutes=60)


def test_the_log_loss_is_near_the_planted_entropy(predictor):
    entropy = -USUAL_APP * math.log(USUAL_APP) - (1 - USUAL_APP) * math.log(1 - USUAL_APP)
    assert predictor.score(LOG.filter(~IS_EARLY), "app")["log_loss"] == pytest.approx(
        entropy, abs=0.06
    )


def test_probabilities_are_calibrated(predictor):
    for asked, chance in ((LATER.drop("app_id"), KEEPS_PLACE), (LATER, None)):
        best = predictor.predict_proba(asked, "location", top=1)
        is_right = best["location_id"] == LATER["location_id"]
        assert best["probability"].mean() == pytest.approx(chance or is_right.mean(), abs=0.04)


def test_a_stranger_gets_the_populations_answer(predictor):
    asked = pl.DataFrame({"user_id": ["x", "y"], "time": dt.datetime(2024, 1, 9, 12)})
    x, y = predictor.predict_proba(asked, "location").sort("location_id").partition_by("query_id")
    shares = LOG["location_id"].value_counts(normalize=True).sort("location_id")["proportion"]
    assert (x["probability"].equals(y["probability"]), x["unknown"][0]) == (True, "user_id")
    assert np.abs(x["probability"] - shares).sum() / 2 < 0.1


def test_a_stranger_is_expected_to_stay_where_their_previous_record_was(predictor):
    asked = LATER.drop("app_id").with_columns(user_id=pl.lit("stranger"))
    best = predictor.predict_proba(asked, "location", top=1)
    assert best["location_id"].to_list() == LATER["previous_location_id"].to_list()
    assert best["probability"].mean() == pytest.approx(KEEPS_PLACE, abs=0.08)


def test_a_saved_model_with_only_the_general_ranker_answers_every_kind(predictor, tmp_path):
    predictor.save(tmp_path / "model")
    with np.load(path := tmp_path / "model" / "weights.npz") as file:
        arrays = {n: a for n, a in file.items() if not n.endswith(("day_ahead", "new_user"))}
    np.savez(path, **arrays)
    older, asked = UsagePredictor.load(tmp_path / "model"), LATER[:20]
    assert older.predict_proba(asked, "app").equals(predictor.predict_proba(asked, "app"))
    bare = older.predict_proba(asked["user_id", "time"], "location", top=4)
    assert set(bare["location_id"]) == set(LOG.filter(user_id="u0")["location_id"])
    stranger = asked.drop("app_id").with_columns(user_id=pl.lit("stranger"))
    first = older.predict_proba(stranger, "location", top=1)
    assert first["location_id"].to_list() == asked["previous_location_id"].to_list()


def test_weights_follow_their_items_into_another_vocabulary(predictor):
    fitted = predictor.history.vocabulary
    vocabulary = {side: pl.Series(["new", *ids[::-1]]) for side, ids in fitted.items()}
    history = History.of_records(predictor.history.records, vocabulary, 60)
    renumbered = UsagePredictor(predictor.model.renumbered(fitted, vocabulary), history, "UTC")
    for asked in (LATER[:50], LATER[:50]["user_id", "time"]):
        old, new = (p.predict_proba(asked, "location") for p in (predictor, renumbered))
        both = old.join(new, on=["query_id", "location_id"])
        assert (both.height, new.height) == (old.height, old.height + 50)
        assert (both["probability"] - both["probability_right"]).abs().max() < 0.02


def test_samples_follow_the_answers(predictor):
    moments = pl.DataFrame({"user_id": ["u0"] * 4000, "time": dt.datetime(2024, 1, 9, 12)})
    drawn = predictor.sample(moments)["location_id"].value_counts(normalize=True)
    expected = predictor.predict_proba(moments[0], "location").join(drawn, on="location_id")
    assert expected["proportion"].to_list() == pytest.approx(
        expected["probability"].to_list(), abs=0.025
    )


def test_a_saved_model_gives_the_same_answers_without_pickle(predictor, tmp_path, monkeypatch):
    expected = predictor.predict_proba(LATER[:50], "app")
    predictor.save(tmp_path / "model")
    monkeypatch.delattr("pickle.load")
    assert UsagePredictor.load(tmp_path / "model").predict_proba(LATER[:50], "app").equals(expected)


def test_a_log_without_real_times_is_refused():
    with pytest.raises(UserError, match="Datetime"):
        UsagePredictor.fit(LOG.cast({"time": str}), "UTC")


@pytest.mark.parametrize("top", [0, -1])
def test_a_top_of_nothing_is_refused(predictor, top):
    with pytest.raises(UserError, match="top must be at least 1"):
        predictor.predict_proba(LATER[:1], "app", top)
