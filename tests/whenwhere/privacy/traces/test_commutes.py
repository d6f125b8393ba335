"""Invented people against planted ones, at an ε so high that the model and not the noise shows."""

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.privacy.traces.town import PUBLIC, seeded_release_of
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.release import Spending
from whenwhere.privacy.traces.datasheet import datasheet
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.release import Release

HOUR, PLACE = pl.col("local_time").dt.hour(), pl.col("location_id")
USERS = 1000


def rows():
    """Of ten people, two go from n1 to s0 by day, two from n2 to n0, and one to s5 by night.

    The other five stay at n1 or n2. Nothing but the pairs tells who goes where.
    """
    rng = np.random.default_rng(0)
    for user in range(USERS):
        home = f"n{1 + user % 2}"
        work = ["s0", "n0", "s0", "n0", "s5", *[home] * 5][user % 10]
        for hour in np.flatnonzero(rng.random(72) < 0.6).tolist():
            is_shift = hour % 24 < 4 or hour % 24 == 23 if work == "s5" else 9 <= hour % 24 < 17
            yield f"u{user}", 168 + hour, work if is_shift else home, "", 1


@pytest.fixture(scope="module", params=[{"location": PUBLIC["location"]}, {}], ids=["map", "pairs"])
def release(request):
    return seeded_release_of([*rows()], epsilon=100, public=request.param, has_apps=False)


@pytest.fixture(scope="module")
def traces(release):
    return InventedPeople(release, 0).traces(np.arange(USERS))


def test_people_keep_their_pairs_of_home_and_workplace(traces):
    def usual(first, last):
        return PLACE.filter(HOUR.is_between(first, last)).mode().min()

    people = traces.group_by("user_id").agg(
        home=usual(18, 22), day=usual(10, 15), night=usual(0, 3)
    )

    def share(**places):
        return people.filter(**places).height / USERS

    assert share(home="n1", day="s0") == pytest.approx(0.2, abs=0.06)
    assert share(home="n2", day="n0") == pytest.approx(0.2, abs=0.06)
    assert share(home="n1", day="n0") + share(home="n2", day="s0") < 0.02
    assert share(day="n1", night="s5") == pytest.approx(0.1, abs=0.05)


def test_moves_go_to_work_in_the_morning_and_home_in_the_evening(traces):
    arrivals = traces.with_columns(
        net=PLACE.is_in(["s0", "n0"]).cast(pl.Int8).diff().over("user_id", "local_date")
    )
    for hours, direction in (((7, 12), 1), ((16, 21), -1)):
        net = arrivals.filter(HOUR.is_between(*hours))["net"]
        assert (net == direction).sum() > 0.8 * 0.4 * USERS * 3
        assert (net == -direction).sum() < 0.15 * (net == direction).sum()


def test_a_release_from_before_commuting_gives_traces_and_says_what_it_lacks(release):
    stored = release.model_dump()
    for name in ("commutes", "anchors", "workplaces", "kinds", "tides", "departures", "area_times"):
        del stored["statistics"][name]
    hours = stored["statistics"]["hours"]
    hours["values"] = np.reshape(hours["values"], (3, -1)).sum(axis=0).tolist()
    hours["shape"], stored["cells"]["commute_areas"] = hours["shape"][1:], []
    earlier = Release.model_validate(stored)
    traces = InventedPeople(earlier, 0).traces(np.arange(300))
    at_work = traces.group_by(HOUR).agg(PLACE.is_in(["s0", "n0"]).mean())
    assert dict(at_work.rows())[12] > 0.2 > dict(at_work.rows())[3]
    account = Account([Spending(release.cost)])
    assert "no statistics of commuting" in datasheet(earlier, account, None)
    assert "no statistics of commuting" not in datasheet(release, account, None)
