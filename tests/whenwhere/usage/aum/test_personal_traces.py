import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.support import fitted, planted_records, records
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.aum.priors import Priors


def test_each_user_keeps_their_number_of_records_on_each_day():
    table = planted_records(users=5).sample(fraction=0.6, seed=0).sort("user_id", "bin_start")
    traces = synthesise(*fitted(table, 30), table, "UTC", 0)
    day = ["user_id", "local_date"]
    real = table.group_by(day).agg(pl.col("bin_start").n_unique())
    assert sorted(traces.group_by(day).len().rows()) == sorted(real.rows())
    assert (traces["time"].dt.date() == traces["local_date"]).all()


@pytest.fixture(scope="module")
def drawn():
    """One user with 3 records in the noon pattern. A pattern at 23:30 has a shared weight of 1."""
    bin_counts = np.zeros((24, 2), int)
    bin_counts[11, 0], bin_counts[23, 1] = 10**6, 10**6
    priors = Priors(1e-6, 50, 12, 0.1, 0.5e9, 1e9, 0.5, 1.0, 2, 2)
    vocabulary = {"location": pl.Series(["x", "y"]), "app": pl.Series(["a", "b"])}
    user_patterns = pl.DataFrame(
        {
            "user_id": ["u"],
            "pattern_id": [0],
            "records": [3],
            "locations": [[{"id": "y", "count": 4}]],
            "apps": [[{"id": "a", "count": 5}, {"id": "b", "count": 1}]],
        }
    )
    table = records([("u", hour, "x", "a", 1) for hour in range(20_000)])
    patterns = Patterns(priors, bin_counts, vocabulary, dt.date(2024, 1, 1))
    time_model = pl.col("local_time").dt
    traces = synthesise(patterns, user_patterns, table, "UTC", 0)
    return traces.with_columns(
        hour=time_model.hour() + time_model.minute() / 60 + time_model.second() / 3600
    )


def test_draws_follow_algorithm_3(drawn):
    cells = drawn.group_by(pl.col("hour").is_between(6, 18), "location_id", "app_id").len()
    expected = {
        (noon, location, app): pattern * at * using
        for noon, pattern, locations, apps in [
            (True, 4 / 5, (0.5 / 5, 4.5 / 5), (6 / 8, 2 / 8)),
            (False, 1 / 5, (0.5, 0.5), (0.5, 0.5)),
        ]
        for location, at in zip("xy", locations, strict=True)
        for app, using in zip("ab", apps, strict=True)
    }
    assert {row[:3]: row[3] / 20_000 for row in cells.rows()} == pytest.approx(expected, abs=0.01)


def test_times_are_normal_and_wrap_at_midnight(drawn):
    late = drawn.filter(~pl.col("hour").is_between(6, 18))["hour"].to_numpy()
    unwrapped = np.where(late < 6, late + 24, late)
    assert stats.kstest(unwrapped, stats.norm(23.5, 0.5**0.5).cdf).pvalue > 0.01


def test_backed_off_traces_keep_to_each_users_own_places():
    table = planted_records(users=10)
    traces = synthesise(*fitted(table, 30), table, "UTC", 0)
    assert set(traces["user_id", "location_id"].rows()) == set(
        table["user_id", "location_id"].rows()
    )
