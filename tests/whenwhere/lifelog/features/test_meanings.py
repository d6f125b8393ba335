"""Apps, nights, zeros, activities and trips, by hand and as properties of random logs."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.lifelog.features.test_measures import (
    MONDAY,
    STAYS,
    at,
    awake,
    first,
    lifelog_of,
    reading,
    screen,
)
from whenwhere.lifelog.features.spans import measure_day_parts, measure_days
from whenwhere.lifelog.features.wide import spread_features
from whenwhere.tables.diary import DIARY

KEYBOARD, SHADE = "com.touchtype.swiftkey", "com.android.systemui"


def each(sensor, *rows):
    return [reading(sensor, *row.split()) for row in rows]


READINGS = {
    "typist": [
        *screen("unlock 8", "off 8:20", "unlock 9", "off 9:05"),
        *each("app", "notes 8", f"{KEYBOARD} 8:01", f"{SHADE} 8:04", "notes 8:06"),
        *each("app", "com.android.launcher 8:12", f"{KEYBOARD} 8:13", "notes 8:17", f"{SHADE} 9"),
    ],
    "timed typist": each("app", "notes 8 8:01", f"{KEYBOARD} 8:01 8:07", "notes 8:07 8:09"),
    "beside": each("app", "notes 8 8:02", "android.process.media 8:01 12", "notes 11 11:03"),
    "in pieces": each("app", "film 20 20:05", "film 20:05 20:10", "film 21 21:05"),
    "in the dark": [
        *screen("unlock 7", "off 7:10", "on 9", "off 9:30"),
        *each("app", "backup 8 8:40", "maps 9:01 9:21"),
    ],
    "two screens": [
        reading("screen", change, clock, device=device)
        for device, *clocks in (("phone", "8", "9"), ("tablet", "8:30", "10"))
        for change, clock in zip(("on", "off"), clocks, strict=True)
    ],
    "sleeper": [
        *each("sleep_minutes", "500 18 27", "30 47:40 48:20", "400 94 101", "410 93:50 101:10"),
        *each("sleep", "deep 22 30"),
        *each("notification", "mail 9", "chat 10"),
    ],
    "restless": each("sleep_minutes", "150 21 23:36", "400 24:12 31", "80 38 39:30"),
    "walker": each(
        "steps", "8000 0 24", "300 9 9:10", "500 24 48", "200 30 31", "400 40 41", "30000 72 144"
    ),
    "mover": [
        *each("activity", "STILL 8", "on_foot 8:10", "tilting 8:14", "IN_VEHICLE 8:15"),
        *each("activity", "on_bicycle 9", "still 9:08"),
        *each("activity", "Running 23:30 24:20", "walking 23:40 23:45"),
        *each("battery", "80 8", "60 9"),
        *each("light_sleep", "200 8"),
    ],
}  # fmt: skip


@pytest.fixture(scope="module")
def days():
    return spread_features(measure_days(lifelog_of(READINGS)))


def by_day(days, user, column):
    rows = days.filter(user_id=user).drop_nulls(column)
    return dict(rows.select(pl.col("local_date").dt.day(), column).iter_rows())


@pytest.mark.parametrize(
    ("user", "uses", "minutes"),
    [
        ("typist", 2, 12 + 3),
        ("timed typist", 1, 9),
        ("beside", 2, 2 + 3),
        ("in pieces", 2, 15),
        ("in the dark", 1, 20),
    ],
)
def test_what_is_one_use_of_an_app(days, user, uses, minutes):
    assert first(days, user, "app_uses", "app_minutes") == (uses, minutes)


def test_two_screens_share_their_minutes(days):
    assert first(days, "two screens", "screen_sessions", "screen_minutes") == (2, 120)


def test_each_minute_belongs_to_the_app_that_was_opened_last():
    random = np.random.default_rng(0)
    starts = np.sort(random.choice(1300, 60, replace=False))
    ends, kinds = starts + random.choice([1, 5, 20, 130], 60), random.choice(list("abc"), 60)
    clock, rows = np.full(1440, " "), []
    for n, (start, end, kind) in enumerate(zip(starts, ends, kinds, strict=True)):
        clock[start:end] = kind
        times = f"0:{start}", f"0:{end}"
        rows.append(reading("app", f"app{n}", *times, category=str(kind), device=f"d{n % 2}"))
    day = spread_features(measure_days(lifelog_of({"me": rows})))
    minutes = first(day, "me", "app_minutes", "^app_[abc]_minutes$")
    assert minutes == ((clock != " ").sum(), *((clock == kind).sum() for kind in "abc"))


def test_a_night_counts_once_on_the_date_of_waking(days):
    assert by_day(days, "sleeper", "sleep_minutes_sum") == {2: 500, 3: 30, 5: 410}
    assert by_day(days, "restless", "sleep_minutes_sum") == {2: 630}
    from_evening = measure_day_parts(lifelog_of({"me": READINGS["sleeper"]}), {"late": "20-19:59"})
    nights = spread_features(from_evening.filter(segment="late"))["sleep_minutes_sum"]
    assert nights.drop_nulls().to_list() == [500, 30, 410]


def test_no_reading_is_missing(days):
    assert by_day(days, "walker", "steps_sum") == {1: 8000, 2: 600, 6: 30000}
    assert by_day(days, "sleeper", "sleep_minutes") == {2: 480}
    assert by_day(days, "sleeper", "notification_readings") == {1: 2}


def test_minutes_of_activity(days):
    columns = "^(still|walking|running|cycling|vehicle|other_activity)_minutes$"
    assert days.filter(user_id="mover").select(columns).rows() == [
        (10 + 15, 4 + 5, 30 - 5, 8, 15, 1),
        (0, 0, 20, 0, 0, 0),
    ]
    assert first(days, "walker", columns) == (None,) * 6


def test_the_wide_form_has_no_empty_column_and_no_sum_of_a_level(days):
    assert all(column.count() for column in days)
    assert {"battery_mean", "light_sleep_sum"} <= set(days.columns)
    assert not {"battery_sum", "calls", "notification_minutes"} & set(days.columns)


def test_a_trip_counts_where_it_began():
    trips = [
        STAYS[0] | {"state": "moving", "start_time": at(start), "end_time": at(end)}
        for start, end in (("8", "9"), ("23:30", "24:30"))
    ]
    lifelog = lifelog_of({"commuter": awake([8, 60])})
    lifelog = lifelog._replace(diary=pl.DataFrame(trips, DIARY.schema))
    assert measure_days(lifelog)["trips"].to_list() == [2, 0, None]


def random_log(random):
    """Sixty days of a phone that is sometimes off, with sensors that come and go for weeks."""
    rows = [row for day in range(60) if random.random() < 0.9 for row in awake(range(25), day)]
    deeds = [
        [reading("call", "mum", "9", "9:05", direction="outgoing")],
        [reading("sms", "mum", "10", direction="incoming")],
        screen("unlock 13", "off 13:10"),
        each("app", "mail 15 15:04"),
        each("activity", "walking 17"),
    ]
    for deed in deeds:
        for day in random.choice(60, 4, replace=False):
            later = dt.timedelta(int(day))
            rows += [
                row | {name: row[name] and row[name] + later for name in ("time", "end_time")}
                for row in deed
            ]
    return rows


def test_more_data_never_turns_a_zero_into_null():
    random, logs = np.random.default_rng(1), {}
    for person in range(3):
        whole = logs[f"{person} whole"] = random_log(random)
        for day in (12, 25, 40):
            cut = MONDAY + dt.timedelta(day, hours=20)
            logs[f"{person} until {day}"] = [row for row in whole if row["time"] < cut]
            logs[f"{person} since {day}"] = [row for row in whole if row["time"] >= cut]
    rows = measure_day_parts(lifelog_of(logs), {"day": "0-24", "evening": "18-24"})
    key = ["person", "local_date", "segment"]
    cells = rows.with_columns(person=pl.col("user_id").str.head(1)).unpivot(
        pl.selectors.numeric(), index=["user_id", *key]
    )
    is_whole = pl.col("user_id").str.ends_with("whole")
    zeros = cells.filter(~is_whole, value=0).join(
        cells.filter(is_whole), [*key, "variable"], "left"
    )
    assert {"calls", "messages", "unlocks", "app_minutes"} <= set(zeros["variable"])
    assert zeros.filter(pl.col("value_right").is_null()).is_empty()
