"""Invented people against planted ones, at an ε so high that the model and not the noise shows."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.whenwhere.privacy.traces.town import PUBLIC, seeded_release_of, town_rows
from whenwhere.base.shards import all_shards
from whenwhere.privacy.traces.denoising import joint_shares, nearest_with_margins, rake, shrink
from whenwhere.privacy.traces.invented_people import InventedPeople

HOUR = pl.col("local_time").dt.hour()
PLANTED_HOUR = pl.col("app_id").replace_strict({"alarm": 6, "mail": 12, "video": 21}, default=-1)


@pytest.fixture(scope="module", params=[PUBLIC, {}], ids=["by distance", "by pairs"])
def invented(request):
    return InventedPeople(seeded_release_of(town_rows(3000), epsilon=60, public=request.param), 0)


@pytest.fixture(scope="module")
def traces(invented):
    return pl.concat(invented.batches())


def share(traces, condition):
    return traces.select(condition.mean()).item()


def test_size_dates_and_uneven_activity(traces):
    rows = traces.group_by("user_id").len()["len"]
    assert len(rows) == pytest.approx(3000, abs=10)
    assert (rows > 12).mean() == pytest.approx(1 / 3, abs=0.04)
    assert share(traces, pl.col("local_date").dt.day().is_between(8, 14)) > 0.99


def test_times_places_and_apps_go_together(traces):
    assert share(traces, PLANTED_HOUR == HOUR) > 0.95
    assert share(traces, pl.col("location_id").str.ends_with("0") == (HOUR == 12)) > 0.95
    assert share(traces, pl.col("app_id") == "mail") == pytest.approx(1 / 3, abs=0.05)


def test_noise_in_idle_hours_does_not_undo_the_busy_ones():
    # This noise puts apps at hours in which only places without them are used.
    release = seeded_release_of(town_rows(3000), seed=21, epsilon=60)
    assert share(InventedPeople(release, 0).traces(np.arange(500)), PLANTED_HOUR == HOUR) > 0.99


def test_a_person_has_a_few_locations_near_each_other(traces):
    people = traces.group_by("user_id").agg(
        locations=pl.col("location_id").n_unique(),
        districts=pl.col("location_id").str.head(1).n_unique(),
    )
    assert 1.7 < people["locations"].mean() < 3
    assert share(people, pl.col("districts") == 1) > 0.97


def test_people_do_not_depend_on_shards(invented, traces):
    parts = [batch for shard in all_shards(3) for batch in invented.batches(shard)]
    assert_frame_equal(pl.concat(parts).sort(pl.all()), traces.sort(pl.all()))
    some = np.arange(9)
    assert not InventedPeople(invented.release, 1).traces(some).equals(invented.traces(some))


@pytest.mark.parametrize("public", [PUBLIC, {}])
@pytest.mark.parametrize("bin_minutes", [45, 1440])
def test_one_user_still_gives_a_hundred_people_in_the_given_window(public, bin_minutes):
    days = {"first_date": dt.date(2024, 1, 6), "last_date": dt.date(2024, 1, 9)}
    release = seeded_release_of(town_rows(1), public=public, bin_minutes=bin_minutes, **days)
    traces = pl.concat(InventedPeople(release, 0).batches())
    assert traces["user_id"].n_unique() >= 100
    assert traces["local_date"].is_between(*days.values()).all()
    assert public or set(traces["location_id"]) | set(traces["app_id"]) == {"other"}


@pytest.mark.parametrize("day", [6, 8], ids=["a Saturday", "a Monday"])
def test_a_window_may_lack_one_type_of_day(day):
    window = dict.fromkeys(["first_date", "last_date"], dt.date(2024, 1, day))
    rows = [(user, 24 * (day - 1) + hour % 24, *rest) for user, hour, *rest in town_rows(300)]
    traces = InventedPeople(seeded_release_of(rows, epsilon=500, **window), 0).traces(
        np.arange(300)
    )
    assert share(traces, pl.col("location_id").str.ends_with("0") == (HOUR == 12)) > 0.9


def test_denoising_beats_clipping_and_keeps_the_margins():
    rng = np.random.default_rng(0)
    truth = rng.gamma(0.05, 10, (60, 40))
    noisy = truth + rng.normal(size=truth.shape)
    error = np.abs(shrink(noisy, np.ones_like(truth)) - truth).mean()
    assert error < 0.7 * np.abs(noisy.clip(0) - truth).mean()
    rows, columns = truth.sum(axis=1), truth.sum(axis=0)
    shares = joint_shares(noisy, rows, columns)
    np.testing.assert_allclose([*shares.sum(axis=1), *shares.sum(axis=0)], [*rows, *columns], 0.02)


def test_the_nearest_table_with_given_margins_is_that_of_a_search():
    table, rows, columns = np.array([[8, 1], [0.1, 2]]), np.array([0.3, 0.7]), np.array([0.6, 0.4])
    every = [np.array([[x, 0.3 - x], [0.6 - x, 0.1 + x]]) for x in np.linspace(0, 0.3, 3001)]
    best = max(every, key=lambda shares: np.sqrt(shares * table).sum())
    assert nearest_with_margins(table, rows, columns) == pytest.approx(best, abs=2e-4)
    assert rake(table, rows, columns) != pytest.approx(best, abs=2e-4)
