"""Hand-worked days. Each user is one case, so that all are measured at once."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from scipy.signal import lombscargle

from whenwhere.lifelog.actions.listing import reading_numbers
from whenwhere.lifelog.actions.zones import wall_clocks
from whenwhere.lifelog.features.measures import Lifelog, measure_spans
from whenwhere.lifelog.features.spans import measure_day_parts, measure_days, measure_surveys
from whenwhere.lifelog.features.wide import spread_features
from whenwhere.settings.day_parts import QUARTERS, minutes_of
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import LIFELOG_ACTIONS

MONDAY = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)


def at(clock, day=0):
    hours, minutes, seconds = map(int, [*clock.split(":"), 0, 0][:3])
    return MONDAY + dt.timedelta(day, hours=hours, minutes=minutes, seconds=seconds)


def reading(sensor, value, clock, until=None, day=0, **more):
    end = until and at(until, day)
    return {"sensor": sensor, "value": value, "time": at(clock, day), "end_time": end, **more}


def awake(hours, day=0, **more):
    return [reading("wifi", "x", str(hour), day=day, **more) for hour in hours]


def screen(*changes):
    return [reading("screen", *change.split()) for change in changes]


READINGS = {
    "caller": [
        *awake(range(19)),
        reading("call", "mum", "9", "9:10", direction="incoming"),
        reading("call", "mum", "10", "10:05", direction="outgoing"),
        reading("call", "dad", "11:58", "12:01", direction="outgoing"),
        reading("call", "aunt", "13", "13:01", direction="missed"),
        reading("call", "spam", "14", "14:02", direction="voicemail"),
        reading("call", "spam", "15", direction="blocked"),
        reading("sms", "15550100", "9", direction="incoming"),
        reading("sms", "15550100", "9:01", direction="incoming"),
        *(reading("bluetooth", device, clock) for device, clock in ("a7", "a8", "b8")),
    ],
    "stopped": [*awake(range(24 * 20)), *(reading("call", "mum", "9", day=d) for d in (0, 2))],
    "user": [
        *awake(range(25)),
        *screen("on 7", "unlock 7:01", "off 7:11", "lock 7:11:05", "on 9", "off 9:01"),
        *screen("unlock 11:50", "on 11:50:01", "lock 12:20", "unlock 19", "on 21", "off 21:01"),
        reading("app", "chess", "7:00:58", category="Games"),
        reading("app", "com.android.launcher", "7:05"),
        reading("app", "mail", "7:06"),
        reading("app", "alarm", "9:00:10"),
        reading("app", "chess", "11:55", "13", category="Games"),
        reading("app", "mail", "19:01"),
    ],
    "no lock": screen("on 8", "off 8:30"),
    "polled": [
        *awake(range(25)),
        reading("screen", "locked", "0", "8"),
        *(reading("app", "chess", clock) for clock in ("7", "9", "9:20")),
    ],
    "wearer": [
        reading("steps", "9000", "0", "24"),
        *(reading("pulse", *pair.split()) for pair in ("60 1", "90.0 2", "nan 3", "120 13")),
        reading("floors", "7", "0", "24"),
        reading("floors", "7", "13", "13:01"),
    ],
    # Paris's clocks go forward on day 90, and back on day 300.
    "paris": [row for day in (90, 300) for row in awake([12], day, timezone="Europe/Paris")],
    "flier": [
        *awake([8], timezone="Europe/Paris"),
        *awake([16, 40], timezone="America/New_York"),
    ],
    # Lands in New York at 20:00, which is past midnight in Paris, and calls an hour later.
    "late flier": [
        *awake([8], timezone="Europe/Paris"),
        *awake([25], timezone="America/New_York"),
        reading("call", "mum", "26", timezone="America/New_York"),
    ],
    "commuter": awake([0]),
}  # fmt: skip
# At home, and from 9 to 15 at a place 0.2° to the east, which is across the date line.
STAYS = [
    {
        **{"user_id": "commuter", "state": "stationary", "timezone": "UTC", "latitude": 0.0},
        **{"start_time": at(str(start), day), "end_time": at(str(end), day)},
        **dict.fromkeys(("duration_minutes", "observed_minutes"), 60 * (end - start)),
        "local_date": at("0", day).date(),
        "place_id": int(start == 9),
        "longitude": -179.9 if start == 9 else 179.9,
        "is_at_home": start != 9,
    }
    for day in range(7)
    for start, end in ((0, 9), (9, 15), (15, 24))
]


def lifelog_of(readings, stays=()):
    rows = [
        {"user_id": user, "timezone": "UTC", **row} for user in readings for row in readings[user]
    ]
    actions = pl.DataFrame(rows, LIFELOG_ACTIONS.schema)
    clocks = wall_clocks(actions["time"], actions["timezone"])
    actions = actions.with_columns(
        reading_numbers(), local_time=clocks, local_date=clocks.dt.date()
    )
    return Lifelog(actions, pl.DataFrame(stays, DIARY.schema), pl.DataFrame(schema=LEGS.schema))


@pytest.fixture(scope="module")
def lifelog():
    return lifelog_of(READINGS, STAYS)


@pytest.fixture(scope="module")
def days(lifelog):
    return spread_features(measure_days(lifelog))


@pytest.fixture(scope="module")
def parts(lifelog):
    return spread_features(measure_day_parts(lifelog, QUARTERS | {"late": "22-7:05", "gap": "2-3"}))


def first(rows, user, *columns):
    return rows.filter(user_id=user).select(columns).row(0)


def quarters(parts, user, column):
    return [first(parts.filter(segment=name), user, column)[0] for name in QUARTERS]


def test_calls_and_messages_by_direction(days):
    assert first(days, "caller", "calls", "call_minutes", "messages", "contacts") == (4, 18, 2, 4)
    assert first(days, "caller", "^incoming_call.*$") == (1, 1, 10)
    assert first(days, "caller", "^outgoing_call.*$") == (2, 2, 8)
    assert first(days, "caller", "^missed_call.*$") == (1, 1)
    assert first(days, "caller", "^.*_message.*$") == (2, 1, 0, 0)
    assert first(days, "stopped", "calls", "call_minutes", "incoming_calls") == (1, None, None)


def test_what_was_not_observed_is_null(days, parts):
    assert quarters(parts, "caller", "sensed_share") == [1, 1, 1, 0]
    assert quarters(parts, "caller", "calls") == [0, 3, 1, None]
    assert quarters(parts, "caller", "nearby_devices") == [None, 2, None, None]
    assert first(days, "caller", "stationary_minutes", "moving_minutes", "unlocks") == (None,) * 3


def test_someone_who_stops_calling_has_no_calls_and_a_flag(days):
    stopped = days.filter(user_id="stopped")
    assert stopped["calls"].to_list() == [1, 0, 1, *[0] * 17]
    assert stopped["calls_in_doubt"].to_list() == [False] * 3 + [True] * 17
    assert first(stopped, "stopped", "messages", "messages_in_doubt") == (None, None)


def test_the_screen(days, parts):
    columns = ("unlocks", "screen_sessions", "screen_minutes", "^(first|last)_use_minutes$")
    assert first(days, "user", *columns) == (3, 2, 40, 7 * 60 + 1, 19 * 60)
    assert first(days, "no lock", *columns) == (None, 1, 30, 480, 510)
    assert first(days, "polled", *columns) == (None,) * 5
    assert quarters(parts, "user", "screen_minutes") == [0, 20, 20, None]


def test_the_screen_bounds_apps(days, parts):
    assert first(days, "user", "app_uses", "app_minutes", "timed_app_share") == (4, 34, 0.75)
    assert first(days, "user", "^app_Games_.*$", "^app_unknown_.*$") == (2, 4 + 25, 2, 5)
    assert quarters(parts, "user", "app_Games_minutes") == [0, 9, 20, None]
    assert first(days, "polled", "app_uses", "app_minutes") == (2, None)
    assert quarters(parts, "polled", "app_minutes") == [None] * 4


def test_numbers(days, parts):
    assert first(days, "wearer", "^pulse_.*$") == (3, 90, 60, 120, 60)
    assert first(days, "wearer", "steps_sum", "floors_sum", "sensed_share") == (9000, 7, 0)
    assert quarters(parts, "wearer", "steps_sum") == [None] * 4
    assert quarters(parts, "wearer", "pulse_mean") == [75, None, 120, None]
    assert first(parts.filter(segment="week"), "wearer", "steps_sum") == (9000,)
    assert "sms_sum" not in days


def test_spans_follow_clocks_and_zones(days, parts):
    assert days.filter(user_id="paris")["span_minutes"].to_list() == [23 * 60, 25 * 60]
    assert days.filter(user_id="flier")["span_minutes"].to_list() == [30 * 60, 24 * 60]
    assert parts.filter(user_id="paris", segment="gap")["span_minutes"].to_list() == [120]
    assert quarters(parts, "flier", "span_minutes") == [360, 360, 720, 360]
    assert days.filter(user_id="late flier")["span_minutes", "calls"].rows() == [(30 * 60, 1)]
    assert first(parts.filter(segment="evening"), "late flier", "calls") == (1,)
    late = first(parts.filter(segment="late"), "commuter", "end_time", "home_minutes")
    assert late == (at("7:05", 1), 545)


def test_mobility(days, parts):
    entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    columns = ("home_minutes", "location_entropy", "normalized_entropy", "location_variance")
    assert first(days, "commuter", *columns, "regularity") == pytest.approx(
        (18 * 60, entropy, entropy / math.log(2), 0.2**2 * 0.25 * 0.75, 1), abs=1e-6
    )
    assert quarters(parts, "commuter", "home_minutes") == [360, 180, 180, 360]
    assert quarters(parts, "commuter", "circadian_movement") == [None] * 4
    hours = np.arange(7 * 24) + 0.5
    east = 0.2 * ((hours % 24 > 9) & (hours % 24 < 15))
    power = lombscargle(hours, east - east.mean(), 2 * np.pi / np.linspace(23.5, 24.5, 5))
    assert first(parts.filter(segment="week"), "commuter", "circadian_movement") == pytest.approx(
        (math.log(2 * power.mean() / len(hours)),), abs=1e-3
    )


def test_the_hours_before_answers_may_overlap(lifelog):
    asked = [("caller", at("10")), ("caller", at("12")), ("flier", at("20")), ("nobody", at("9"))]
    surveys = pl.DataFrame(asked, ["user_id", "time"], orient="row").with_columns(
        local_time=pl.col("time").dt.replace_time_zone(None),
        is_wall_clock=pl.col("user_id") == "flier",
        attributes=pl.concat_list(pl.struct(name=pl.lit("Calls"), value=pl.lit("3"))),
    )
    rows = spread_features(measure_surveys(lifelog, surveys, 3, "UTC"))
    assert rows["calls"].to_list() == [1, 3, None, None]
    assert rows["answer_Calls"].to_list() == [3] * 4
    assert first(rows, "flier", "time") == (at("25"),)


def test_the_participants_columns_come_along():
    features = pl.DataFrame({"user_id": ["b", "c", "a"]})
    own = [[{"name": "*", "value": code}] for code in ("007", "12", "12")]
    people = pl.DataFrame({"user_id": ["a", "b", "b"], "attributes": own})
    assert spread_features(features, people).rows() == [("b", "12"), ("c", None), ("a", "007")]


@pytest.mark.parametrize("hours", ["9", "9-25", "24-3", "9:60-11", "nine-ten"])
def test_hours_that_are_no_part_of_a_day(hours):
    with pytest.raises(ValueError, match="is not a part of the day"):
        minutes_of(hours)


@pytest.mark.parametrize(
    ("written", "exported"),
    [
        (["3", "NA"], [3, None]),
        (["1.5E+01", "NaN"], [15.0, None]),
        (["EU", "NA"], ["EU", "NA"]),
        (["1,3", "2"], ["1,3", "2"]),
    ],
)
def test_a_mark_for_no_answer_does_not_turn_numbers_into_text(written, exported):
    features = pl.DataFrame({"answers": [[{"name": "q", "value": text}] for text in written]})
    assert spread_features(features)["q"].to_list() == exported


def test_a_span_spent_travelling_has_no_places_and_an_unseen_one_has_null(lifelog):
    trip = STAYS[1] | {"state": "moving", "place_id": None, "latitude": None, "longitude": None}
    travelling = lifelog._replace(diary=pl.DataFrame([trip], DIARY.schema))
    rows = measure_day_parts(travelling, {"away": "10-11", "unseen": "16-17"})
    assert rows.filter(user_id="commuter")["places_visited"].to_list() == [0, 0, None]


@pytest.mark.parametrize("minutes", [7, 45, 200])
def test_coverage_of_any_span_is_what_each_reading_gives(lifelog, minutes):
    waits = np.random.default_rng(0).choice([1, 3, 20, 60, 61, 150], 150)
    read = np.cumsum(waits)
    starts = np.arange(0, read[-1], 13)
    times = pl.Series([MONDAY + dt.timedelta(minutes=int(minute)) for minute in read])
    readings = pl.DataFrame({"time": times, "local_time": times.dt.replace_time_zone(None)})
    readings = readings.with_columns(user_id=pl.lit("me"), sensor=pl.lit("wifi"))
    spans = pl.DataFrame({"minute": starts}).select(
        user_id=pl.lit("me"),
        start_time=MONDAY + pl.duration(minutes="minute"),
        end_time=MONDAY + pl.duration(minutes=pl.col("minute") + minutes),
        is_whole_days=False,
    )
    readings = pl.concat([lifelog.lifelog_actions.clear(), readings], how="diagonal_relaxed")
    measured = measure_spans(spans, lifelog._replace(lifelog_actions=readings))
    is_on = np.repeat(np.append(False, waits[1:] <= 60), waits)
    shares = [is_on[start : start + minutes].sum() / minutes for start in starts]
    hours = [len(set(read[(start <= read) & (read < start + minutes)] // 60)) for start in starts]
    assert measured["sensed_share"].to_list() == pytest.approx(shares, abs=1e-6)
    assert measured["hours_with_readings"].to_list() == hours


@pytest.mark.parametrize("user", READINGS)
def test_measures_do_not_depend_on_which_sensors_other_people_have(lifelog, user):
    alone = Lifelog(*(rows.filter(user_id=user) for rows in lifelog))
    own, among_all = (
        DAILY_FEATURES.conform(measure_days(log)).filter(user_id=user).collect()
        for log in (alone, lifelog)
    )
    assert own.equals(among_all)
