import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.support import METRES_PER_DEGREE, fit, fitted, planted_records, records
from whenwhere.usage.aum.model import Patterns, list_user_patterns
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.record_order import main_locations, order_in_time
from whenwhere.usage.records import NO_APP

NOWHERE = pl.DataFrame(schema={"location_id": str, "latitude": float, "longitude": float})
# A kilometre apart, in a line.
LINE = pl.DataFrame(
    [(f"l{n}", 1000 * n / METRES_PER_DEGREE, 0.0) for n in range(5)], NOWHERE.schema, orient="row"
)


def test_each_user_keeps_their_number_of_records_on_each_day():
    table = planted_records(users=5).sample(fraction=0.6, seed=0).sort("user_id", "bin_start")
    traces = synthesise(*fitted(table, 30), table, NOWHERE, "UTC", 0)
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
    patterns = Patterns(
        priors, bin_counts, vocabulary, dt.date(2024, 1, 1), np.arange(bin_counts.shape[1])
    )
    time_model = pl.col("local_time").dt
    traces = synthesise(patterns, user_patterns, table, NOWHERE, "UTC", 0)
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
    traces = synthesise(*fitted(table, 30), table, NOWHERE, "UTC", 0)
    assert set(traces["user_id", "location_id"].rows()) == set(
        table["user_id", "location_id"].rows()
    )


@pytest.fixture(scope="module")
def wanderers():
    """Each morning, and each afternoon, is spent at one of five places, whatever the time."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", 24 * day + start + hour, f"l{place}", f"at {place}", 1)
        for user in range(8)
        for day in range(20)
        for start, place in zip((8, 14), rng.integers(5, size=2), strict=True)
        for hour in range(6)
    ]
    return records(rows), *fitted(records(rows), 60)


def travelled(rows):
    """The changes of location, and the kilometres, within days."""
    step = pl.col("location_id").str.slice(1).cast(int).diff().abs().over("user_id", "local_date")
    return rows.select(changes=(step > 0).sum(), km=step.sum()).row(0)


# Rows drawn alone would have 11 steps on each of 160 days, with 0.8 changes and 1.6 km a step.
ALONE = np.array([0.8, 1.6]) * 11 * 160


def test_default_traces_travel_nearly_as_little_as_their_owners_on_days_of_their_own(wanderers):
    table, *model = wanderers
    traces = synthesise(*model, table, LINE, "UTC", 0)
    real_km, km = travelled(table)[1], travelled(traces)[1]
    assert abs(km - real_km) < (ALONE[1] - real_km) / 10
    assert (traces["location_id"] == table["location_id"]).mean() < 0.35  # 0.2 by chance


def test_without_positions_traces_still_stay(wanderers):
    table, *model = wanderers
    traces = synthesise(*model, table, NOWHERE, "UTC", 0)
    real_changes, changes = travelled(table)[0], travelled(traces)[0]
    assert abs(changes - real_changes) < (ALONE[0] - real_changes) / 4


def test_a_users_trace_is_the_same_in_any_shard(wanderers):
    table, patterns, user_patterns = wanderers
    whole = synthesise(patterns, user_patterns, table, LINE, "UTC", 0)
    for users in (["u2", "u5"], []):
        is_here = pl.col("user_id").is_in(users)
        own = user_patterns.filter(is_here), table.filter(is_here)
        assert synthesise(patterns, *own, LINE, "UTC", 0).equals(whole.filter(is_here))


def test_ordering_keeps_each_drawn_row_with_its_user_type_of_day_and_hours(wanderers):
    real = main_locations(wanderers[0])
    drawn = real.with_columns(
        pl.col("location_id").shuffle(seed=0),
        second=pl.col("bin_start").dt.hour().cast(int) * 3600,
        app_id=pl.int_range(pl.len()),
    )
    ordered = order_in_time(drawn, real, LINE, 0)
    assert sorted(ordered["app_id"]) == drawn["app_id"].to_list() != ordered["app_id"].to_list()
    origin = drawn[ordered["app_id"]]
    kept = "user_id", "location_id", pl.col("local_date").dt.weekday() > 5
    assert ordered.select(kept).equals(origin.select(kept))
    assert (ordered["second"] - origin["second"]).abs().max() == 3 * 3600


def test_a_log_without_apps_gives_traces_without_apps():
    table = planted_records(users=3).with_columns(app_id=pl.lit(NO_APP))
    patterns, assigned = fit(table, 30)
    traces = synthesise(patterns, list_user_patterns(assigned), table, NOWHERE, "UTC", 0)
    assert set(traces["app_id"]) == {NO_APP}
    assert set(traces["location_id"]) == set(table["location_id"])
