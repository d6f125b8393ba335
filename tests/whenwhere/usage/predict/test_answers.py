import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support import planted_records, random_records, records
from tests.whenwhere.usage.aum import reference
from whenwhere.base.errors import UserError
from whenwhere.resources.compute import Threads
from whenwhere.settings import AumSettings
from whenwhere.usage.aum.chain import Chain
from whenwhere.usage.aum.gibbs import count_bins
from whenwhere.usage.aum.model import Patterns, with_patterns
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.predict.answers import answer, forecast_day, likeliest
from whenwhere.usage.predict.history import History
from whenwhere.usage.predict.predictors import MODELS, Training, paper_forecaster
from whenwhere.usage.records import read_vocabulary


def questions(*rows, known="app_id"):
    table = pl.DataFrame(rows, ["query_id", "user_id", "hour", known], orient="row")
    clock = pl.datetime(2024, 2, 1, "hour")
    return table.with_columns(
        pl.col(known).cast(str), local_time=clock, time=clock.dt.replace_time_zone("UTC")
    )


def trained(name, table, bin_minutes=60):
    history = History.of_records(table, read_vocabulary(table), bin_minutes)
    return MODELS[name].fit(Training(history, AumSettings(), 0)), history


@pytest.mark.parametrize("target", ["location", "app"])
@pytest.mark.parametrize("user", ["u0", "u2", "stranger"])
def test_the_papers_answers_follow_equations_10_and_11(target, user):
    table = random_records(1, rows=6)
    vocabulary, packed = read_vocabulary(table), pack_records(table, 60, "paper")
    z = np.random.default_rng(0).integers(0, 5, len(packed.slot))
    sizes = len(vocabulary["location"]), len(vocabulary["app"])
    chain = Chain.start(
        [count_bins(packed, z, 24, 5)], *sizes, AumSettings(app_prior=0.3), "paper", 0
    )
    history = History.of_records(with_patterns(table, chain.pattern_ids(z)), vocabulary, 60)
    forecaster, priors = (
        paper_forecaster(Patterns.of_chain(chain, vocabulary, None), history.records),
        chain.priors,
    )
    side = "app" if target == "location" else "location"
    given = np.zeros(len(vocabulary[side]))
    given[[0, 2]] = 2, 1
    asked = questions(
        *(("q", user, 10, vocabulary[side][i]) for i in (0, 0, 2)), known=f"{side}_id"
    )
    answers = answer(forecaster, history, asked, target, 99)

    dense, expected = reference.dense_records(table, vocabulary["location"], vocabulary["app"]), 0
    for pattern in set(z):
        members = [record for record, k in zip(dense, z, strict=True) if k == pattern]
        own = [member for member in members if member.user == user]
        counts = dict(zip(["location", "app"], reference.dirichlets(own, priors), strict=True))
        mass = (len(own) + priors.alpha * len(members)) * reference.time_density(
            10.5, members, priors
        )
        mass *= reference.beta_ratio(counts[side], given)
        expected += mass * counts[target] / counts[target].sum()
    by_id = dict(zip(vocabulary[target], expected / expected.sum(), strict=True))
    assert dict(answers.select(f"{target}_id", "probability").rows()) == pytest.approx(by_id)
    assert answers["probability"].is_sorted(descending=True)


def test_own_frequencies_leave_the_rate_of_firsts_to_popularity():
    rows = [("u", hour, place, "a", 1) for hour, place in enumerate("xxxy")] + [
        ("v", 1, "z", "a", 9)
    ]
    answers = answer(
        *trained("own_frequencies", records(rows)), questions(("q", "u", 5, None)), "location", 3
    )
    novelty, popularity = 1.5 / 5, np.array([3.3, 1.3, 1.3]) / 5.9
    assert answers["location_id"].to_list() == ["x", "y", "z"]
    expected = (1 - novelty) * np.array([0.75, 0.25, 0]) + novelty * popularity
    assert answers["probability"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["best", "paper"])
def test_an_app_that_the_log_lacks_counts_as_not_given_and_is_flagged(name):
    asked = questions(("new", "u0", 9, "never seen"), ("none", "u0", 9, None))
    new, none = answer(*trained(name, random_records(0)), asked, "location", 3).partition_by(
        "query_id"
    )
    assert new.drop("query_id", "unknown").equals(none.drop("query_id", "unknown"))
    assert (new["unknown"][0], none["unknown"][0]) == ("app_id", None)


def test_answers_in_pieces_on_threads_are_those_of_one_piece(monkeypatch):
    asked = questions(*((f"q{hour}", f"u{hour % 2}", hour, None) for hour in range(20)))
    model = trained("best", random_records(0))
    whole = answer(*model, asked, "location", 3)
    monkeypatch.setattr("whenwhere.usage.predict.forecast._QUESTIONS_AT_ONCE", 3)
    assert answer(*model, asked, "location", 3, Threads(2)).equals(whole)


def test_questions_of_different_kinds_get_the_answers_that_each_gets_alone():
    asked = questions(
        (0, "new", 9, None), (1, "u0", 9, None), (2, "u1", 9, "a1"), (3, "u2", 5, None)
    )
    model = trained("best", random_records(0))
    alone = [answer(*model, row, "location", 3) for row in asked.iter_slices(1)]
    assert answer(*model, asked, "location", 3).equals(pl.concat(alone))


def test_a_location_is_no_answer_after_its_last_date():
    model = trained("habits", records([("u", 9, place, "a", 1) for place in "xyz"]))
    later = pl.duration(days=pl.Series([1, 0, 9, 2, 0]))
    asked = questions(*((n, "u", 9, None) for n in range(5)))
    asked = asked.with_columns(pl.col("time", "local_time") + later)
    ends = [dt.date(2024, 2, day) for day in (2, 1, 8, 1)]
    last_dates = pl.DataFrame({"location_id": [*"xyz", "unused"], "last_date": ends})
    answers = answer(*model, asked, "location", 3, last_dates=last_dates)
    assert answers["query_id"].to_list() == [0, 0, 1, 1, 1, 3, 4, 4, 4]
    assert "".join(answers["location_id"]) == "xz" + "xyz" + "z" + "xyz"
    thirds = [1 / 3] * 3
    assert answers["probability"].to_list() == pytest.approx([0.5, 0.5, *thirds, 1, *thirds])


def test_a_day_after_every_location_has_closed_has_only_forecasts_of_apps():
    model = trained("habits", records([("u", 9, place, "a", 1) for place in "xy"]))
    last_dates = pl.DataFrame({"location_id": [*"xy"], "last_date": dt.date(2024, 2, 1)})
    forecasts = forecast_day(*model, dt.date(2024, 2, 2), "UTC", 5, last_dates)
    assert forecasts["target"].to_list() == ["app"] * 24


def test_habits_weigh_rows_by_their_hour_and_type_of_day():
    # The question is about 9:00 on a Thursday. Hour 129 is 9:00 on a Saturday.
    visits = ((9, "x"), (33, "x"), (11, "y"), (35, "y"), (129, "z"), (153, "z"))
    model = trained("habits", records([("u", *visit, "a", 1) for visit in visits]))
    answers = answer(*model, questions(("q", "u", 9, None)), "location", 3)
    weights, novelty = np.array([1.02 * 1.3, 0.27 * 1.3, 1.02 * 0.3]), 0.5 / 7
    expected = (1 - novelty) * (0.9 * weights / weights.sum() + 0.1 / 3) + novelty / 3
    assert answers["probability"].to_list() == pytest.approx(expected)


def test_one_query_id_for_the_same_hour_of_two_days_is_refused():
    asked = questions(("q", "u0", 9, None), ("q", "u0", 9, None))
    asked = asked.with_columns(pl.col("time", "local_time") + pl.duration(days=pl.int_range(2)))
    with pytest.raises(UserError, match="'q' differ in user or time"):
        answer(*trained("own_frequencies", random_records(0)), asked, "location", 3)


def test_one_query_id_for_two_users_is_refused():
    asked = questions(("q", "u0", 9, None), ("q", "u1", 9, None))
    with pytest.raises(UserError, match="'q' differ in user"):
        answer(*trained("own_frequencies", random_records(0)), asked, "location", 3)


@pytest.mark.parametrize("name", ["best", "paper"])
def test_a_day_follows_each_users_planted_habits(name):
    table = planted_records(users=10)
    predictions = likeliest(forecast_day(*trained(name, table, 30), dt.date(2024, 1, 15), "UTC", 5))
    assert predictions.height == 10 * 24 * 2 * 3
    hour = pl.col("local_time").dt.hour()
    first = predictions.filter(hour == 12, rank=1, target="location")
    truth = table.filter(hour.is_between(10, 14)).select("user_id", "location_id").unique()
    assert sorted(first.select(truth.columns).rows()) == sorted(truth.rows())


@pytest.mark.parametrize(
    ("zone", "date", "hours"),
    [
        ("America/New_York", dt.date(2024, 3, 10), 23),
        ("America/New_York", dt.date(2024, 11, 3), 25),
        ("America/Santiago", dt.date(2024, 9, 8), 23),
        ("Asia/Kathmandu", dt.date(2024, 1, 1), 24),
    ],
)
def test_a_day_has_the_hours_of_its_zone(zone, date, hours):
    predictions = forecast_day(
        *trained("own_frequencies", random_records(0, users=1)), date, zone, 3
    )
    assert predictions["time"].n_unique() == hours
