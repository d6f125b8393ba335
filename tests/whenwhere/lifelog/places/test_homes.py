import datetime as dt
import itertools
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import whenwhere as ww
from tests.support import MONDAY, actions
from tests.whenwhere.lifelog.diaries import walked
from tests.whenwhere.lifelog.routines.histories import history
from whenwhere.base.database import query
from whenwhere.lifelog.diary.macros import MACROS
from whenwhere.lifelog.diary.search import Question
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines
from whenwhere.tables.contrasts import CONTRAST_SETS
from whenwhere.tables.diary import DIARY_ACTIONS
from whenwhere.tables.lifelog import LIFELOG_ACTIONS

A, B, C, OFFICE = 2, 3, 4, 1


def events_of(stays, user="me", marked=None):
    """From (start hour, end hour, place). Place N is N km north. `marked` is an export's home."""
    stays = sorted(stays)
    rows = history(stays, 9999).filter(pl.col("place_id") > 0)
    return rows.with_columns(
        user_id=pl.lit(user),
        event_id=pl.int_range(pl.len()),
        place_name=pl.lit(None, str),
        place_category=pl.when(pl.col("place_id") == (marked or 0)).then(pl.lit("home")),
    )


def sleeping(nights):
    """At the office by day, and at each of these places from 18:00 to 08:00, or unseen."""
    days = [(24 * day + 9, 24 * day + 17, OFFICE) for day in range(len(nights))]
    return days + [(24 * day + 18, 24 * day + 32, at) for day, at in enumerate(nights) if at]


def named(**places):
    rows = [("me", label, place) for label, place in places.items()]
    return pl.DataFrame(rows, ["user_id", "label", "place_id"], orient="row").with_columns(
        **dict.fromkeys(("latitude", "longitude", "radius_m"), pl.lit(None, float)),
        cluster_id=pl.lit(None, int),
        file=pl.lit("labels.csv"),
        line=pl.int_range(pl.len()),
    )


def periods(places):
    """Each period's first and last day, and its place."""
    rows = places.drop_nulls("home_periods").select("place_id", "home_periods").rows()
    return sorted(
        (*((date - MONDAY.date()).days for date in period.values()), place)
        for place, own in rows
        for period in own
    )


LIVES = {
    "a move": ([A] * 30 + [B] * 12, [(0, 30, A), (30, 42, B)]),
    "a move too recent to tell": ([A] * 30 + [B] * 6, [(0, 30, A)]),
    "two moves": ([A] * 16 + [B] * 16 + [C] * 16, [(0, 16, A), (16, 32, B), (32, 48, C)]),
    "a fortnight away": ([A] * 20 + [B] * 15 + [A] * 20, [(0, 55, A)]),
    "a summer away": ([A] * 20 + [B] * 40 + [A] * 20, [(0, 20, A), (20, 60, B), (60, 80, A)]),
    "weekends away": (([A] * 4 + [B] * 3) * 9 + [A], [(0, 64, A)]),
    "a visit before and after a move": (
        [A] * 15 + [B] + [A] * 9 + [B] * 9 + [A] + [B] * 15,
        [(0, 25, A), (25, 50, B)],
    ),
    "one night in four": ([A, 0, 0, 0] * 9 + [B, 0, 0, 0] * 5, [(0, 33, A), (36, 53, B)]),
    "a week away, after a long silence": ([A] * 20 + [0] * 20 + [B] * 8, [(0, 20, A)]),
    "no nights at first": ([0] * 20 + [A] * 5, [(20, 25, A)]),
    "on the road": ([A] * 20 + [*range(10, 70)] + [A] * 20, [(0, 20, A), (80, 100, A)]),
    "never settled": ([*range(10, 30), A, A, *range(30, 50)], []),
}


def test_the_homes_of_many_lives_at_once():
    events = pl.concat(events_of(sleeping(nights), life) for life, (nights, _) in LIVES.items())
    places = list_places(events.sample(fraction=1, shuffle=True, seed=0))
    found = {life: periods(places.filter(user_id=life)) for life in LIVES}
    assert found == {life: expected for life, (_, expected) in LIVES.items()}
    assert places["role"].eq_missing("home").equals(places["home_periods"].is_not_null())


def test_the_homes_are_those_of_the_best_of_all_paths():
    def score(nights, homes):
        # In fifths of a night: 5 for a night at home, 1 with no home, and 25 to leave or take one.
        changes = sum((a != 0) + (b != 0) for a, b in itertools.pairwise(homes) if a != b)
        days = zip(nights, homes, strict=True)
        return sum(n * (5 * (at == home) + (home == 0)) for (at, n), home in days) - 25 * changes

    random = np.random.default_rng(3)
    lives = {
        str(user): [(int(random.choice([A, B, C])), int(random.integers(2, 26))) for _ in range(5)]
        for user in range(25)
    }
    places = list_places(
        pl.concat(
            events_of(sleeping([at for at, nights in runs for _ in range(nights)]), user)
            for user, runs in lives.items()
        )
    )
    for user, runs in lives.items():
        found, starts = periods(places.filter(user_id=user)), np.cumsum([0, *(n for _, n in runs)])
        homes = [next((at for a, b, at in found if a <= day < b), None) for day in starts[:-1]]
        # A period is cut to its stays, which leaves the rest of the path open.
        paths = itertools.product(*([home] if home else [0, A, B, C] for home in homes))
        reached = max(
            score(runs, path)
            for path in paths
            if all(home or at != on for (at, _), home, on in zip(runs, homes, path, strict=True))
        )
        assert reached == max(score(runs, p) for p in itertools.product([0, A, B, C], repeat=5))


@pytest.mark.parametrize("shifts_a_week", [5, 7])
def test_a_night_worker_moves(shifts_a_week):
    stays = []
    for day in range(56):
        home, works = A if day < 28 else B, day % 7 < shifts_a_week
        stays.append((24 * day + 6.5, 24 * day + (21.5 if works else 30.5), home))
        stays += [(24 * day + 22, 24 * day + 30, OFFICE)] * works
    # Someone who spends every night at one workplace seems to live there, unless they say so.
    places = list_places(events_of(stays), named(Work=OFFICE) if shifts_a_week == 7 else None)
    (_, left, old), (came, _, new) = periods(places)
    assert (old, new) == (A, B)
    assert (left, came) == pytest.approx((28, 28), abs=1)


@pytest.mark.parametrize(
    ("labels", "marked", "expected"),
    [
        ({"Bedsit": A, "Loft": B, "Desk": OFFICE}, None, [(0, 28, A), (28, 49, B)]),
        ({"Home": A, "home": B}, None, [(0, 28, A), (28, 49, B)]),
        ({"Home": A}, None, [(0, 28, A), (28, 49, B)]),
        ({}, B, [(0, 28, A), (28, 49, B)]),
        ({"Home": B}, None, [(0, 28, B), (28, 49, B)]),
        ({"Work": A}, None, [(2, 49, B)]),
        ({"Home": OFFICE}, None, [(0, 28, OFFICE), (28, 49, OFFICE)]),
        ({"Home": C}, None, [(0, 28, A), (28, 49, B), (40, 41, C)]),
    ],
)
def test_what_labels_and_marks_do_to_homes(labels, marked, expected):
    nights = [A, A, B, B, A, A, A] * 4 + [B] * 12 + [C] + [B] * 8
    events = events_of(sleeping(nights), marked=marked)
    assert periods(list_places(events, named(**labels) if labels else None)) == expected


def test_a_far_place_is_far_from_the_home_of_its_time():
    events = events_of(
        (24 * day + 18, 24 * day + 32, at)
        for day, at in enumerate([A] * 40 + [900] * 10 + [A + 1] + [900] * 14)
    )
    places = list_places(events)
    routines = label_routines(find_routines(events), events, places, None).clear()
    diary = write_diary(events, places, routines)
    (reason,) = diary.filter("is_anomaly")["anomaly_reason"]
    assert reason.startswith("Stayed 897 km from home")


def test_the_diary_and_its_measures_follow_the_home_of_the_time():
    # Five nights in hotels, 14 at 0 m and 28 at 3 km. The last 21 days have an hour at 0 m.
    beds = [9000, 10_000, 11_000, 12_000, 13_000] + [0] * 14 + [3000] * 28
    turns = []
    for day, bed in enumerate(beds):
        stays = [(9, 16, 6000), *[(16.5, 17.5, 0)] * (day >= 26), (18, 32.5, bed)]
        turns += [(60 * (24 * day + hour), at) for *hours, at in stays for hour in hours]
    readings = actions(walked(turns, step=10)).select("time", "latitude", "longitude")
    diary = ww.Diary.from_readings(readings, timezone="UTC")
    minutes = diary.days["home_minutes"].to_list()
    assert minutes[:5] == [None] * 5
    assert minutes[6:47] == pytest.approx([14.5 * 60] * 41, abs=25)

    old = diary.places.filter(role="home").sort("first_date")["place_id"][0]
    at_old = diary.routines.filter(place_id=old).sort("start_hour")
    assert at_old["label"].to_list() == [None, "Home"]
    rows = write_diary(diary.events, diary.places, diary.routines)
    visits = rows.filter(place_id=old).select(
        pl.col("labels").list.contains("home"), pl.col("place_label").is_not_null(), "is_at_home"
    )
    assert visits.rows() == [(True,) * 3] * 14 + [(False,) * 3] * 21

    tables = {"places": diary.places, "events": diary.events, "diary": rows, "legs": diary.legs}
    tables |= {"daily_features": diary.days}
    empty = (LIFELOG_ACTIONS, DIARY_ACTIONS, CONTRAST_SETS)
    tables |= {table.name: table.schema.to_frame() for table in empty}
    for question in (Question(place="Home"), Question(destination="Home"), Question(origin="Home")):
        answer = query("lifelog/search", tables, macros=MACROS, **asdict(question))
        assert answer["count"].item() == 14 + 28 - bool(question.origin)

    names = query("report/person/places", tables, user_id=rows["user_id"][0])["name"]
    first, moved, last = (MONDAY.date() + dt.timedelta(days) for days in (5, 19, 47))
    assert {f"Home ({first} to {moved})", f"Home ({moved} to {last})"} <= set(names)
