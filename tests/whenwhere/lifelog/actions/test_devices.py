"""With several devices, the diary is the one that the carried device gives by itself."""

import polars as pl
import pytest

from tests.support import actions, ask, build, write_project
from tests.whenwhere.inputs.staged import SENSORS, Staged
from tests.whenwhere.lifelog.diaries import spans, track, walked
from whenwhere.lifelog.actions.devices import with_carried
from whenwhere.lifelog.actions.listing import list_actions

pytestmark = pytest.mark.usefixtures("module_without_dagster")

DAY = 1440
OFFICE_M = 5000


def commuting(days, step=4, office_m=OFFICE_M):
    day = [(0, 0), (480, 0), (500, office_m), (1020, office_m), (1040, 0), (DAY, 0)]
    way = [(DAY * number + minute, metres) for number in range(days) for minute, metres in day]
    return walked(way, step, noise_m=8)


def idle(start, end, metres=20):
    return walked([(start + 0.5, metres), (end, metres)], step=1, noise_m=8, seed=1)


def during(rows, *periods):
    return [row for row in rows if any(start <= row[0] < end for start, end in periods)]


def owned(**devices):
    parts = (actions(rows).with_columns(device=pl.lit(name)) for name, rows in devices.items())
    return with_carried(pl.concat(parts).drop("is_carried").lazy()).collect()


def assert_same_diary(readings, rows, method="best"):
    """To within ten minutes, and but for the moments before the first fix and after the last."""
    found, expected = (
        [
            span
            for span in spans(log, method=method)
            if span[0] != "unknown" or span[2] > span[1] + 5
        ]
        for log in (readings, rows)
    )
    assert found == [
        (state, pytest.approx(start, abs=10), pytest.approx(end, abs=10))
        for state, start, end in expected
    ]


@pytest.mark.parametrize("method", ["best", "paper"])
@pytest.mark.parametrize("office_m", [400, OFFICE_M])
def test_a_busy_tablet_at_home_changes_nothing(method, office_m):
    phone = commuting(2, office_m=office_m)
    assert_same_diary(owned(phone=phone, tablet=idle(0, 2 * DAY)), phone, method)


def test_a_tablet_whose_position_flips_changes_nothing():
    tablet = [
        (at, sensor, metres + 3000 * (at % 90 < 20)) for at, sensor, metres in idle(0, 2 * DAY)
    ]
    assert_same_diary(owned(phone=commuting(2), tablet=tablet), commuting(2))


def test_a_tablets_jitter_does_not_outweigh_a_short_walk():
    phone, tablet = commuting(2, step=1, office_m=300), walked([(0.5, 0), (2 * DAY, 0)], 3, 80)
    assert_same_diary(owned(phone=phone, tablet=tablet), phone)


@pytest.mark.parametrize("silence", [(600, 900), (400, 700), (700, 1300)])
def test_the_tablet_does_not_speak_for_a_phone_that_is_silent_elsewhere(silence):
    phone = during(commuting(2), (0, silence[0]), (silence[1], 2 * DAY))
    assert_same_diary(owned(phone=phone, tablet=idle(0, 2 * DAY)), phone)


def test_the_tablet_speaks_while_it_is_the_only_device():
    phone = during(commuting(6), (2 * DAY, 3 * DAY), (5 * DAY, 6 * DAY))
    tablet = idle(0, 7 * DAY)
    alone = during(tablet, (0, 2 * DAY), (3 * DAY, 5 * DAY), (6 * DAY, 7 * DAY))
    assert_same_diary(owned(phone=phone, tablet=tablet), phone + alone)


@pytest.mark.parametrize("change", [DAY + 100, DAY + 700])
@pytest.mark.parametrize("stays_on", [False, True])
def test_a_new_phone_takes_over(change, stays_on):
    life = commuting(3)
    old = during(life, (0, change))
    old += idle(change, 3 * DAY, old[-1][2]) * stays_on
    readings = owned(old=old, new=during(life, (change, 4 * DAY)), tablet=idle(0, 3 * DAY))
    assert_same_diary(readings, life)


def test_a_tablet_is_followed_when_it_goes_out_long_after_the_phone_was_lost():
    phone = during(commuting(1), (0, 700))
    tablet = idle(0, 4 * DAY) + during(commuting(5), (4 * DAY, 5 * DAY))
    life = phone + during(tablet, (DAY + 705, 5 * DAY))
    assert_same_diary(owned(phone=phone, tablet=tablet), life)


def test_a_watch_is_followed_on_a_run_without_the_phone():
    run = walked([(1100, 0), (1120, 0), (1140, -3000), (1160, 0), (1180, 0)], step=1)
    life = during(commuting(2), (0, 1100), (1180, 3 * DAY)) + run
    assert_same_diary(owned(phone=commuting(2), watch=run), life)


def test_of_two_devices_that_travel_together_one_counts():
    late = [(minute + 3, sensor, metres + 60) for minute, sensor, metres in commuting(2, step=3)]
    readings = owned(phone=commuting(2), tablet=late)
    assert readings.filter("is_carried")["device"].n_unique() == 1
    assert_same_diary(readings, commuting(2))


@pytest.mark.parametrize("sensor", ["wifi", "cell", "place"])
def test_what_the_idle_device_hears_does_not_count(sensor):
    tablet = track(sensor, ["home"] * 1440, step=2)
    assert_same_diary(owned(phone=commuting(2), tablet=tablet), commuting(2))


def test_movement_shows_in_wifi_alone():
    heard = ["home"] * 96 + ["a", "b", "c"] + ["office"] * 100 + ["c", "b", "a"] + ["home"] * 86
    phone, tablet = track("wifi", heard), track("wifi", ["home"] * 718, step=2)
    assert_same_diary(owned(phone=phone, tablet=tablet), phone)


def test_people_are_judged_apart_and_one_device_is_always_carried():
    fixes, scans = actions(commuting(1), "a"), actions(track("wifi", ["x"] * 9), "a")
    single = pl.concat([fixes.with_columns(device=pl.lit("tablet")), scans])
    double = owned(phone=commuting(1), tablet=idle(0, DAY))
    both = pl.concat([single, double]).sample(fraction=1, shuffle=True, seed=0)
    judged = with_carried(both.drop("is_carried").lazy()).collect()
    assert judged["is_carried"].equals(both["is_carried"])
    assert not double["is_carried"].all()


def test_the_clock_follows_the_carried_device():
    # 1,800 km north of Chad is Libya.
    phone = walked([(0, 0), (60, 0), (240, 1_800_000), (600, 1_800_000)], step=4)
    readings = owned(phone=phone, tablet=idle(0, 600)).drop("is_carried", "timezone")
    readings = readings.with_columns(is_wall_clock=False, local_time=None, local_date=None)
    listed = list_actions(readings.lazy(), None, "UTC", follow_timezones=True).collect()
    assert set(listed.sort("time").tail(300)["timezone"]) == {"Africa/Tripoli"}


@pytest.mark.parametrize(
    ("header", "setting", "expected"),
    [
        ("user_id,device", "", ("a", "b")),
        ("user_id,Device ID", "", ("a", "b")),
        ("device,other", 'columns = { user_id = "device" }', ("a", None)),
        ("device_id,device", 'columns = { user_id = "device_id" }', ("a", "b")),
        ("other,device", 'user_id = "me"', ("me", "b")),
        ("user_id,serial", 'columns = { device = "serial" }', ("a", "b")),
    ],
)
def test_a_device_column_that_is_the_person_is_no_device(tmp_path, header, setting, expected):
    log = f"{header},time,sensor,value\na,b,2024-01-01 10:00,wifi,x\n"
    staged = Staged(tmp_path, SENSORS + setting, log=log)
    assert staged.rows.select("user_id", "device").rows() == [expected]


def test_what_two_devices_both_hear_is_no_repeat(tmp_path):
    rows = "".join(f"me,{device},2024-01-01 10:00,wifi,x\n" for device in "aab")
    staged = Staged(tmp_path, SENSORS, log="user_id,device,time,sensor,value\n" + rows)
    assert staged.rows["device"].to_list() == ["a", "b"]


def test_an_idle_devices_stillness_is_not_its_owners(tmp_path):
    rows = ["user_id,device,time,sensor,value,latitude,longitude"]
    for minute in range(0, 60, 2):
        time = f"2024-01-01 10:{minute:02}"
        rows += [
            f"me,phone,{time}:00,location,,{10 + minute / 700},20",
            f"me,phone,{time}:00,activity,running,,",
            f"me,tablet,{time}:30,location,,10,20",
            f"me,tablet,{time}:30,activity,still,,",
        ]
    build(write_project(tmp_path, SENSORS, log="\n".join(rows)), "diary_actions")
    done = ask(tmp_path, "select value, sum(duration_minutes) from diary_actions group by all")
    assert done.rows() == [("running", 58 + 15)]
