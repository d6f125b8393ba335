import math

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from tests.support import records
from tests.whenwhere.usage.predict.habits import KEEPS_PLACE, USUAL_APP, habitual_records
from whenwhere.resources.compute import Threads
from whenwhere.settings import AumSettings
from whenwhere.usage.predict import evaluation
from whenwhere.usage.predict.calibration import calibrate, tenth_sums
from whenwhere.usage.predict.forecast import Forecast
from whenwhere.usage.predict.history import History, held_out, is_late
from whenwhere.usage.predict.predictors import MODELS, Model, Training
from whenwhere.usage.records import read_vocabulary

LOCATIONS = pl.DataFrame(
    {"location_id": [f"l{n}" for n in range(20)], "latitude": np.arange(20) / 50, "longitude": 1.0}
)


def user_sums(table, models=MODELS, splits=("forward",), locations=LOCATIONS):
    experiment = evaluation.Experiment(
        table, read_vocabulary(table), 60, AumSettings(sweeps=15), 0, locations
    )
    return evaluation.score_users(experiment, models, Threads(), splits)


def test_measures_of_a_hand_worked_answer():
    # The answer is (0.1, 0.6, 0.3); the truth is (0.25, 0, 0.75).
    forecast = Forecast(sparse.csr_array([[0, 0.6, 0.3]]), np.array([0.2]), np.full(3, 0.5))
    scores = evaluation.measures(forecast, sparse.csr_array([[1, 0, 3]]))
    assert {name: score.item() for name, score in scores.items()} == pytest.approx(
        {
            "bc": math.sqrt(0.025) + math.sqrt(0.225),
            "residual": (0.15 + 0.6 + 0.45) / 2,
            "log_loss": -0.25 * math.log(0.1) - 0.75 * math.log(0.3),
            "top1": 0,
            "top5": 1,
        }
    )


def test_top_agrees_with_a_sort_of_the_dense_answer():
    rng = np.random.default_rng(0)
    listed, scale, base = (
        rng.random((50, 8)) * (rng.random((50, 8)) < 0.4),
        rng.random(50),
        rng.random(8),
    )
    dense = np.where(listed > 0, listed, scale[:, None] * base)
    for count in (1, 3, 8):
        top = Forecast(sparse.csr_array(listed), scale, base).top(count)
        assert np.array_equal(top, np.argsort(-dense)[:, :count])


def test_a_tie_goes_to_the_first_in_the_vocabulary():
    listed = sparse.csr_array(([0.3, 0.3], [3, 1], [0, 2]), (1, 4))
    assert Forecast(listed, np.array([0.8]), np.full(4, 0.25)).top(3).tolist() == [[1, 3, 0]]


def test_a_split_scores_a_bounded_sample_that_is_the_same_for_all_models(monkeypatch):
    table, models = habitual_records(users=12), {n: MODELS[n] for n in ("mf", "own_frequencies")}
    whole = user_sums(table, models, ["five_fold"]).filter(model="mf")
    monkeypatch.setattr(evaluation, "_QUESTIONS_PER_SPLIT", 600)
    sums = user_sums(table, models, ["five_fold"]).filter(target="app").drop("target")
    one, other = sums.partition_by("model", include_key=False)
    assert one.equals(other)
    assert (one.height, one["records"].sum(), whole["records"].sum()) == (12, 600, 1800)
    assert one["top1"].sum() / 600 == pytest.approx(whole["top1"].sum() / 1800, abs=0.05)


def test_folds_are_fifths_by_time_and_forward_is_each_users_end():
    rows = [("u", hour, place, "a", 1) for hour in range(10) for place in "xy"]
    table = records(rows + [("v", hour, "x", "a", 1) for hour in range(10, 20)])
    hours = [
        (split, table.filter(is_held_out)["local_time"].dt.hour().unique().sort().to_list())
        for split, is_held_out in evaluation.held_out_rows()
    ]
    folds = [("five_fold", list(range(start, start + 4))) for start in range(0, 20, 4)]
    assert hours == [*folds, ("forward", [8, 9, 18, 19]), ("day_ahead", [])]


def test_day_ahead_asks_only_who_and_when_about_known_users_after_one_date():
    days = [("u", range(19)), ("gone", range(5)), ("late", range(18, 20)), ("v", range(15, 20))]
    table = records([(user, 24 * day, "x", "a", 1) for user, own in days for day in own])
    last_dates, asked = [], []

    def fit(training):
        last_dates.append(training.history.records["local_date"].max().day)
        forecaster = MODELS["habits"].fit(training)
        return lambda questions, target: asked.append(questions) or forecaster(questions, target)

    sums = user_sums(table, {"spy": Model(fit, ("app",))}, ["day_ahead"])
    assert last_dates == [18]
    assert sums["user_id", "records"].rows() == [("u", 1), ("v", 2)]
    assert (asked[0].known.nnz, asked[0].previous.max(), asked[0].gap_h.max()) == (0, -1, -1)


def test_the_default_beats_habits_a_day_ahead_where_people_have_moved():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", 24 * day + hour, f"l{(user + hour // 12 + 5 * (day >= move)) % 20}", "a", 1)
        for user, move in enumerate(rng.integers(5, 28, 30))
        for day in range(30)
        for hour in rng.permutation(24)[:4]
    ]
    sums = user_sums(records(rows), {n: MODELS[n] for n in ("best", "habits")}, ["day_ahead"])
    top1 = dict(
        evaluation.summarise(sums, 0)
        .filter(split="day_ahead", target="location")["model", "top1"]
        .rows()
    )
    assert top1["best"] > 0.85 > 0.7 > top1["habits"]


def test_no_held_out_row_reaches_a_fit():
    """A fit gets the same from two logs that differ in every held-out row."""
    table, seen = habitual_records(users=3, hours=30), []
    vocabulary = read_vocabulary(table)
    spy = {
        "spy": Model(lambda training: seen.append(training.history) or MODELS["mm"].fit(training))
    }
    for trial in evaluation.held_out_rows():
        changed = table.with_columns(
            pl.when(trial[1]).then(pl.lit(ids[-1])).otherwise(f"{side}_id").alias(f"{side}_id")
            for side, ids in vocabulary.items()
        )
        for log in (table, changed):
            evaluation.score_trial(
                evaluation.Experiment(log, vocabulary, 60, AumSettings(), 0), spy, trial
            )
        one, other = seen[-2:]
        assert one.records.height == table.filter(~trial[1]).height < table.height
        assert one.records.equals(other.records)
        assert all(np.array_equal(a, b) for a, b in zip(one.rows, other.rows, strict=True))
        assert all(one.vocabulary[side].equals(other.vocabulary[side]) for side in vocabulary)


@pytest.fixture(scope="module")
def sums():
    return user_sums(habitual_records(users=12))


@pytest.fixture(scope="module")
def scores(sums):
    rows = evaluation.summarise(sums, 0).filter(split="forward").iter_rows(named=True)
    return {(row["target"], row["model"]): row for row in rows}


@pytest.mark.parametrize(
    ("target", "model", "top1"),
    [
        *(("location", name, KEEPS_PLACE) for name in ("repeat_previous", "law", "nn", "hmm")),
        *(("app", name, USUAL_APP) for name in ("best", "nb", "rf", "tan")),
        ("app", "mm", KEEPS_PLACE * USUAL_APP**2 + 0.05),
        ("location", "single", USUAL_APP),
        ("location", "own_frequencies", 0.25),
    ],
)
def test_each_model_finds_what_its_inputs_allow(scores, target, model, top1):
    assert scores[target, model]["top1"] == pytest.approx(top1, abs=0.12)


def test_pred_tells_a_destination_by_the_time_taken():
    """From home, the shop is an hour away and work is six."""
    days = [(24 * day, 1 if day % 2 else 6) for day in range(40)]
    rows = [
        ("u", *visit, "a", 1)
        for at, way in days
        for visit in ((at, "home"), (at + way, f"{way} h"))
    ]
    sums = user_sums(records(rows), {"pred": MODELS["pred"]})
    assert sums["top1"].item() == sums["records"].item()


def test_the_default_has_the_lowest_log_loss_for_locations(scores):
    losses = {
        model: row["log_loss"] for (target, model), row in scores.items() if target == "location"
    }
    assert min(losses, key=losses.get) == "best"


@pytest.mark.parametrize("name", MODELS)
def test_every_models_probabilities_add_up_to_1_also_for_a_stranger(name):
    table = habitual_records(users=3, hours=30)
    history = History.of_records(
        table.filter(~is_late(0.8), user_id="u0"), read_vocabulary(table), 60
    )
    forecaster = MODELS[name].fit(Training(history, AumSettings(sweeps=5), 0, LOCATIONS))
    for target in MODELS[name].targets:
        forecast = forecaster(history.encode(held_out(table, is_late(0.8)), target), target)
        question, item = np.indices(forecast.listed.shape).reshape(2, -1)
        chances = forecast.probabilities(question, item)
        assert np.bincount(question, chances) == pytest.approx(1)
        assert chances.min() > 0


def test_the_interval_is_that_of_a_mean_over_users():
    values = np.random.default_rng(0).normal(0.5, 0.1, 400)
    sums = pl.DataFrame(dict.fromkeys(evaluation.MEASURES, values)).with_columns(
        target=pl.lit("app"),
        model=pl.lit("mm"),
        split=pl.lit("forward"),
        user_id=pl.int_range(400),
        records=1.0,
        reason=None,
    )
    row = evaluation.summarise(sums, 0).drop_nulls("bc").row(0, named=True)
    margin = 1.96 * values.std() / 20
    assert (row["bc_low"], row["bc_high"]) == pytest.approx(
        (values.mean() - margin, values.mean() + margin), abs=0.002
    )


def test_quarters_of_users_add_up_to_the_whole(sums, scores):
    traits = dict.fromkeys(
        ("records", "location_entropy", "app_entropy", "missing_ratio", "apps"), range(12)
    )
    quality = pl.DataFrame({"user_id": [f"u{n}" for n in range(12)], **traits})
    rows = evaluation.break_down(sums, quality).filter(target="app", model="mm", trait="entropy")
    assert rows.select("lowest", "highest", "users").rows() == [(n, n + 2, 3) for n in (0, 3, 6, 9)]
    assert rows["bc"].mean() == pytest.approx(scores["app", "mm"]["bc"])


def test_what_was_not_scored_is_null_with_the_reason():
    sums = user_sums(habitual_records(users=1, hours=10), {"law": MODELS["law"]}, locations=None)
    reasons = dict(evaluation.summarise(sums, 0).filter(split="forward")["model", "reason"].rows())
    assert "coordinates" in reasons["law"]
    assert "slow_baselines" in reasons["hmm"]
    nothing = evaluation.summarise(user_sums(records([("u", 9, "l", "a", 1)])), 0)
    assert nothing["bc", "reason"].unique().rows() == [(None, "too few records to hold any out")]


def test_calibration_by_hand():
    listed = sparse.csr_array([[0.65, 0.35], [0.31, 0.69], [0.05, 0.95]])
    sums = tenth_sums(Forecast(listed, np.zeros(3), np.full(2, 0.5)), np.array([1, 0, 0.5]))
    table = calibrate(pl.DataFrame(sums).with_columns(target=1, model=1, split=1))
    rows = table.select("tenth", "records", "probability", "top1").rows()
    assert rows == [(6, 2, 0.67, 0.5), (9, 1, 0.95, 0.5)]
