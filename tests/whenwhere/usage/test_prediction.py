import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.support import planted_records, random_records, records
from tests.whenwhere.usage import reference
from whenwhere.errors import UserError
from whenwhere.settings import AumSettings
from whenwhere.usage.chain import Chain
from whenwhere.usage.fitting import fit
from whenwhere.usage.gibbs import count_bins
from whenwhere.usage.model import Patterns, count_user_patterns
from whenwhere.usage.prediction import predict, predict_next_day
from whenwhere.usage.records import pack_records, read_vocabulary


def questions(*rows, known="app_id"):
    table = pl.DataFrame(rows, ["query_id", "user_id", "hour", known], orient="row")
    return table.with_columns(pl.col(known).cast(str), local_time=pl.datetime(2024, 2, 1, "hour"))


@pytest.mark.parametrize("target", ["location", "app"])
@pytest.mark.parametrize("user", ["u0", "u2", "stranger"])
def test_answers_follow_equations_10_and_11(target, user):
    table = random_records(1, rows=6)
    vocabulary, packed = read_vocabulary(table), pack_records(table, 60)
    z = np.random.default_rng(0).integers(0, 5, len(packed.bin_of_day))
    sizes = len(vocabulary["location"]), len(vocabulary["app"])
    chain = Chain.start([count_bins(packed, z, 24, 5)], *sizes, AumSettings(app_prior=0.3), 0)
    patterns, priors = Patterns.of_chain(chain, vocabulary, None), chain.priors
    side = "app" if target == "location" else "location"
    given = np.zeros(len(vocabulary[side]))
    given[[0, 2]] = 2, 1
    asked = questions(
        *(("q", user, 10, vocabulary[side][i]) for i in (0, 0, 2)), known=f"{side}_id"
    )
    answers = predict(patterns, count_user_patterns(table, chain.pattern_ids(z)), asked, target, 99)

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


def test_own_frequencies_are_counts_with_one_use_spread_over_everything():
    table = records([("u", 1, "x", "a", 3), ("u", 2, "y", "a", 1), ("v", 1, "z", "a", 9)])
    asked = questions(("q", "u", 5, None))
    answers = predict(*fit(table, 60), asked, "location", model="own_frequencies")
    assert answers["location_id"].to_list() == ["x", "y", "z"]
    assert answers["probability"].to_list() == pytest.approx([10 / 15, 4 / 15, 1 / 15])


def test_an_app_that_the_log_lacks_counts_as_not_given():
    asked = questions(("new", "u0", 9, "never seen"), ("none", "u0", 9, None))
    answers = predict(*fit(random_records(0), 60), asked, "location")
    new, none = (part.drop("query_id") for part in answers.partition_by("query_id"))
    assert new.equals(none)


def test_one_query_id_for_two_users_is_refused():
    asked = questions(("q", "u0", 9, None), ("q", "u1", 9, None))
    with pytest.raises(UserError, match="'q' differ in user"):
        predict(*fit(random_records(0), 60), asked, "location")


def test_the_next_day_follows_each_users_planted_habits():
    table = planted_records(users=10)
    predictions = predict_next_day(*fit(table, 30), "UTC", "paper")
    assert predictions.height == 10 * 24 * 2 * 3
    assert predictions["local_date"].unique().to_list() == [dt.date(2024, 1, 13)]
    hour = pl.col("local_time").dt.hour()
    likeliest = predictions.filter(hour == 12, rank=1, target="location")
    truth = table.filter(hour.is_between(10, 14)).select("user_id", "location_id").unique()
    assert sorted(likeliest.select(truth.columns).rows()) == sorted(truth.rows())


@pytest.mark.parametrize(
    ("zone", "last_date", "hours"),
    [
        ("America/New_York", dt.date(2024, 3, 9), 23),
        ("America/New_York", dt.date(2024, 11, 2), 25),
        ("America/Santiago", dt.date(2024, 9, 7), 23),
        ("Asia/Kathmandu", dt.date(2024, 1, 1), 24),
    ],
)
def test_the_next_day_has_the_hours_of_its_zone(zone, last_date, hours):
    patterns, user_patterns = fit(random_records(0, users=1), 60)
    predictions = predict_next_day(
        replace(patterns, last_date=last_date), user_patterns, zone, "paper"
    )
    assert predictions["time"].n_unique() == hours
