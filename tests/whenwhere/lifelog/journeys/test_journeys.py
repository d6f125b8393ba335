"""Journeys and tours, on days that are written out leg by leg."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whenwhere as ww
from whenwhere.lifelog.journeys.consistency import count_stray_trips
from whenwhere.lifelog.journeys.summary import list_journeys
from whenwhere.tables.journeys import JOURNEYS
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENTS, PLACES

START = dt.datetime(2024, 1, 1, 7, tzinfo=dt.UTC)
DEGREE_M = 111_195
STAYS = ("home", "work", "stay")


def at(minutes):
    return START + dt.timedelta(minutes=minutes)


def steps(day):
    """Reads "walk 5 400, stay 9" as words, with their minutes and their metres northwards."""
    minute = north_m = 0
    for step in day.split(", "):
        word, minutes, metres = [*step.split(), 0][:3]
        yield word, minute, minute + int(minutes), north_m, north_m + int(metres)
        minute, north_m = minute + int(minutes), north_m + int(metres)


def tables(day, user="a", source="inferred", home_minutes=10**6):
    """Returns `events`, `legs` and `places`. A place's id is its metres north."""
    events, legs, roles = [], [], {}
    for word, start, end, from_m, to_m in steps(day):
        row = {"user_id": user, "start_time": at(start), "end_time": at(end)}
        row |= {"duration_minutes": end - start, "event_id": len(events), "is_corrected": False}
        row |= {
            f"local_{side}_time": row[f"{side}_time"].replace(tzinfo=None)
            for side in ("start", "end")
        }
        if word in STAYS:
            roles[to_m] = roles.get(to_m) if word == "stay" else word
            place = {"place_id": to_m, "latitude": to_m / DEGREE_M, "longitude": 0}
            events.append(row | place | {"state": "stationary"})
        elif word == "silence":
            events.append(row | {"state": "unknown", "distance_m": abs(to_m - from_m)})
        else:
            if not events or events[-1]["state"] != "moving":
                events.append(row | {"state": "moving"})
            events[-1]["end_time"] = at(end)
            route = [{"latitude": m / DEGREE_M, "longitude": 0.0} for m in (from_m, to_m)]
            row |= {"event_id": len(events) - 1, "leg_id": len(legs), "route": route}
            legs.append(
                row | {"mode": word, "mode_source": source, "distance_m": abs(to_m - from_m)}
            )
    periods = [{"first_date": START.date(), "last_date": at(home_minutes).date()}]
    places = [
        {
            "user_id": user,
            "place_id": place,
            "role": role,
            "home_periods": periods if role == "home" else None,
        }
        for place, role in roles.items()
    ]
    pairs = (events, EVENTS), (legs, LEGS), (places, PLACES)
    return [pl.DataFrame(rows, table.schema) for rows, table in pairs]


def journeys(day, *columns, **options):
    return list_journeys(*tables(day, **options)).select(columns).rows()


COMMUTE = (
    "home 60, cycle 12 3000, stay 8, rail 20 12000, walk 3 200, stay 11, road 14 5000, "
    "walk 4 300, work 400"
)


def test_a_visit_to_a_former_home_ends_no_tour():
    day = "home 60, walk 9 700, stay 9000, walk 9 -700, home 60"
    assert journeys(day, "tour_id") == [(0,), (0,)]
    assert journeys(day, "tour_id", home_minutes=60) == [(None,), (None,)]


def test_a_ride_by_bicycle_metro_and_bus_is_one_journey():
    (row,) = list_journeys(*tables(COMMUTE)).rows()
    assert row == ("a", 0, None, at(60), at(132), 0, 20_500, "rail", 2, 19, 20_500)


@pytest.mark.parametrize(
    ("way", "waits"),
    [
        pytest.param("walk 9 700, stay 7, walk 9 700", [0, 0], id="a shop on a walk"),
        pytest.param("cycle 9 2000, stay 7, cycle 9 2000", [0, 0], id="a shop on a ride"),
        pytest.param("road 9 5000, stay 6, road 9 5000, walk 3 200", [0, 0], id="a drop-off"),
        pytest.param(
            "road 9 5000, walk 2 90, stay 12, walk 1 50, stay 9, walk 2 -140, road 9 5000",
            [0, 0, 0],
            id="two shops from a car park",
        ),
        pytest.param("walk 4 300, road 9 4000, stay 24, road 9 4000, walk 4 300", [24], id="buses"),
        pytest.param("walk 9 700, stay 25, rail 30 40000", [25], id="a train"),
        pytest.param("walk 9 700, stay 35, rail 30 40000", [0, 0], id="too long for a train"),
        pytest.param("walk 9 700, stay 12, road 9 4000", [12], id="a bus"),
        pytest.param("walk 9 700, stay 25, road 9 4000", [0, 0], id="too long for a first bus"),
        pytest.param("walk 9 700, stay 9, walk 2 80, stay 9, rail 9 9000", [18], id="a station"),
        pytest.param("rail 9 9000, stay 6, walk 9 700", [6], id="the way out of a station"),
        pytest.param("walk 9 700, work 10, rail 9 9000", [0, 0], id="a call at work"),
        pytest.param("rail 9 9000, stay 20, rail 9 -8500", [0, 0], id="there and back"),
        pytest.param(
            "rail 9 9000, stay 7, rail 9 9000, stay 20, road 9 -3000, stay 8, rail 15 -14000",
            [7, 8],
            id="back by another way",
        ),
        pytest.param("walk 6 -500, stay 9, rail 9 9000", [9], id="a station behind the house"),
        pytest.param(
            "road 30 20000, stay 70, walk 9 600, stay 50, air 90 900000, stay 35, rail 20 20000",
            [155],
            id="a flight",
        ),
        pytest.param("unknown 9 0, stay 7, unknown 9 0", [0, 0], id="no modes"),
    ],
)
def test_waits_and_destinations(way, waits):
    assert journeys(f"home 60, {way}, stay 300", "wait_minutes") == [(wait,) for wait in waits]


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("walk 5 400, stay 6, silence 25 9000, walk 5 400", [("unknown", 0, 9800)]),
        ("walk 5 400, silence 10 100, walk 5 400", [("walk", 0, 900)]),
        ("road 20 9000, stay 90, silence 150 999000, rail 9 7000", [("air", 2, 1_015_000)]),
        ("walk 5 400, silence 40 100, walk 5 500", [("walk", 0, 400), ("walk", 0, 500)]),
        ("walk 5 400, silence 300 50000, walk 5 500", [("walk", 0, 400), ("walk", 0, 500)]),
        ("silence 25 9000", []),
    ],
)
def test_a_silence_is_spanned_if_it_is_brief_or_a_ride(way, expected):
    assert journeys(f"home 60, {way}, work 300", "main_mode", "transfers", "distance_m") == expected


def test_a_silence_that_the_person_entered_ends_a_journey():
    events, *others = tables("home 60, walk 5 400, silence 10 100, walk 5 400, work 300")
    entered = events.with_columns(is_corrected=pl.col("state") == "unknown")
    assert list_journeys(entered, *others)["destination_place_id"].to_list() == [None, 900]


@pytest.mark.parametrize(("source", "transfers"), [("inferred", 0), ("stated", 2)])
def test_a_guess_that_wavers_between_road_and_rail_is_one_ride(source, transfers):
    day = "home 60, rail 9 5000, road 9 6000, rail 9 4000, work 300"
    assert journeys(day, "main_mode", "transfers", source=source) == [("rail", transfers)]


def test_tours_run_from_a_home_to_a_home():
    out, back = "walk 9 700, stay 60", "walk 9 -700, home 600"
    days = [
        f"stay 60, {back}",  # The log begins away from home.
        f"{out}, walk 9 900, stay 60, walk 9 -900, stay 60, {back}",
        f"{out}, silence 900 0, stay 60, {back}",  # A night is missing.
        "road 20 9000, home 600",  # The person moves house.
        f"{out}, silence 120 0, stay 60, {back}",
        out,
    ]
    tours = [None, 0, 0, 0, 0, None, None, 1, 2, 2, None]
    assert journeys(", ".join(days), "journey_id", "tour_id") == list(enumerate(tours))


def random_day(random):
    speeds = {"walk": 80, "cycle": 250, "road": 500, "rail": 900, "unknown": 200, "silence": 300}
    words = []
    for _ in range(40):
        for word in random.choice(list(speeds), random.integers(1, 3)):
            minutes = random.integers(2, 25)
            words.append(f"{word} {minutes} {minutes * speeds[word] * random.choice([1, 1, -1])}")
        words.append(f"{random.choice(STAYS, p=[0.2, 0.05, 0.75])} {random.integers(5, 40)}")
    return ", ".join(words[:-1])


def test_journeys_hold_each_trip_once_whoever_else_is_in_the_log():
    random = np.random.default_rng(0)
    people = [tables(random_day(random), user) for user in "abcd"]
    together = [
        pl.concat(rows).sample(fraction=1, shuffle=True, seed=0)
        for rows in zip(*people, strict=True)
    ]
    found = list_journeys(*together)
    assert_frame_equal(found, pl.concat(list_journeys(*own) for own in people))
    events, legs, _ = together
    held = legs.join(found, on="user_id").filter(
        pl.col("start_time").is_between("start_time_right", "end_time_right", "left")
    )
    assert sorted(held.select(LEGS.key).rows()) == sorted(legs.select(LEGS.key).rows())
    assert (found["wait_minutes"] > 0).sum() > 10
    assert count_stray_trips(events, found) == 0


def test_the_check_finds_trips_that_are_lost_cut_or_held_twice():
    events, *others = tables(f"{COMMUTE}, walk 9 700, stay 60")
    found = list_journeys(events, *others)
    assert count_stray_trips(events, found.tail(1)) == 3
    assert (
        count_stray_trips(events, found.with_columns(pl.col("end_time").dt.offset_by("-1m"))) == 2
    )
    assert count_stray_trips(events, found.with_columns(pl.col("end_time").max())) == 1


def fixes(day):
    _, starts, ends, from_m, to_m = zip(*steps(day), strict=True)
    minutes = np.arange(0, ends[-1], 0.25)
    north_m = np.interp(minutes, [*starts, ends[-1]], [*from_m, to_m[-1]])
    return pl.DataFrame(
        {"time": map(at, minutes), "latitude": north_m / DEGREE_M, "longitude": 20.0}
    )


BY_TRAIN = "home 60, walk 10 800, stay 11, rail 20 36000, stay 200"


@pytest.mark.parametrize(("method", "first_minute"), [("best", 60), ("paper", 81)])
def test_a_diary_has_the_journey_by_train(method, first_minute):
    """The paper's method does not see a walk, which is too slow for it."""
    (found,) = ww.Diary.from_readings(fixes(BY_TRAIN), "UTC", method=method).journeys.to_dicts()
    minutes = [(found[end] - START).total_seconds() / 60 for end in ("start_time", "end_time")]
    assert minutes == pytest.approx([first_minute, 101], abs=5)
    assert found["distance_m"] == pytest.approx(36_800, rel=0.03)


def test_a_corrected_mode_turns_a_destination_into_a_wait():
    readings = fixes("home 60, walk 10 800, stay 22, walk 20 1600, stay 200")
    assert len(ww.Diary.from_readings(readings, "UTC").journeys) == 2
    tram = pl.DataFrame({"start_time": [at(92)], "end_time": [at(112)], "mode": "tram"})
    (found,) = ww.Diary.from_readings(readings, "UTC", corrections=tram).journeys.to_dicts()
    assert (found["main_mode"], found["wait_minutes"]) == ("rail", pytest.approx(22, abs=2))


def test_wifi_alone_gives_a_journey_for_each_trip():
    heard = ["flat"] * 30 + ["kiosk"] * 6 + ["office"] * 30
    scans = pl.DataFrame({"time": map(at, range(0, 132, 2)), "sensor": "wifi", "value": heard})
    found = ww.Diary.from_readings(scans, "UTC").journeys
    assert (
        found.select("main_mode", "transfers", "distance_m").rows() == [("unknown", None, None)] * 2
    )


def test_a_log_with_no_trips_has_no_journeys():
    found = ww.Diary.from_readings(fixes("home 300"), "UTC").journeys
    assert_frame_equal(found, JOURNEYS.schema.to_frame())
