"""What a block of a lifelog must know of the others: zones, devices and stated visits."""

import datetime as dt

import numpy as np
import pytest

from tests.nights.logs import LIFELOG
from tests.support import ask, assert_same_tables, build, write_project
from whenwhere.base import dates
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("without_dagster", "as_a_large_log")
# Blocks start on this date, and on every sixteenth from it.
CUT = dt.datetime(2025, 3, 18, tzinfo=dt.UTC)
HEADER = "user_id,time,sensor,latitude,longitude,value,end_time,device"
HOME, AWAY, NEW_YORK, TOKYO = (51.5, -0.1), (51.6, -0.2), (40.7, -74.0), (35.7, 139.7)


def at(hour):
    return f"{CUT + dt.timedelta(hours=float(hour)):%FT%TZ}"


def fixes(user, first_h, last_h, start, end=None, step_h=0.5, device=""):
    hours = np.arange(first_h, last_h, step_h)
    way = np.linspace(start, end or start, len(hours))
    return [
        f"{user},{at(hour)},location,{north:.6f},{east:.6f},,,{device}"
        for hour, (north, east) in zip(hours, way, strict=True)
    ]


def apps(user, first_h, last_h):
    return [f"{user},{at(hour)},app,,,mail,," for hour in range(first_h, last_h)]


def nightly_as_whole(tmp_path, monkeypatch, *nights):
    """Builds a night at a time in blocks, and compares that with one build of one block."""
    folders, tables = (tmp_path / "blocks", tmp_path / "whole"), ("lifelog_actions", "events")
    settings, files = f'timezone = "Europe/London"\nshards = 2\n{LIFELOG}', {}
    for night, lines in enumerate(nights):
        files[f"logs/{night}.csv"] = "\n".join([HEADER, *lines, ""])
        build(write_project(folders[0], settings, files=files), *tables)
    assert len(Project(folders[0]).staged_files("lifelog.sources").blocks) > 2
    monkeypatch.setattr(dates, "SMALL_LOG_ROWS", 10**6)
    build(write_project(folders[1], settings, files=files), *tables)
    assert_same_tables(*folders, tables)
    return folders[0]


def test_a_zone_holds_in_blocks_without_a_fix(tmp_path, monkeypatch):
    first = [
        *(*fixes("west", -200, -100, NEW_YORK), *apps("west", -200, 100)),
        *(*fixes("east", -200, -100, TOKYO), *apps("east", -200, 100)),
        *(*fixes("flies", -200, -100, HOME), *apps("flies", -200, 310)),
        *apps("found_later", -200, 500),
    ]
    second = [*fixes("flies", 300, 310, TOKYO), *fixes("found_later", 500, 510, TOKYO)]
    folder = nightly_as_whole(tmp_path, monkeypatch, first, second)
    zones = "select user_id, timezone, count(*) from lifelog_actions where sensor = 'app'"
    assert ask(folder, f"{zones} group by all order by all").rows() == [
        ("east", "Asia/Tokyo", 300),
        ("flies", "Asia/Tokyo", 10),
        ("flies", "Europe/London", 500),
        ("found_later", "Asia/Tokyo", 700),
        ("west", "America/New_York", 300),
    ]


def test_the_carried_device_stays_so_through_a_block_at_rest(tmp_path, monkeypatch):
    phone = {"user": "ann", "device": "phone"}
    tablet = fixes("ann", -240, 549, HOME, step_h=0.25, device="tablet")
    away = [
        *fixes(first_h=-240, last_h=-100, start=HOME, **phone),
        *fixes(first_h=-99, last_h=550, start=AWAY, **phone),
    ]
    # The way there arrives late, and shows which device was carried in all later blocks.
    way = fixes(first_h=-100, last_h=-99, start=HOME, end=AWAY, step_h=1 / 60, **phone)
    folder = nightly_as_whole(tmp_path, monkeypatch, tablet + away, way)
    states = ask(folder, "select state::text as state from events order by event_id")["state"]
    assert states.to_list() == ["stationary", "moving", "stationary"]


def test_a_phone_without_a_name_is_a_device_once_a_later_block_names_another(tmp_path, monkeypatch):
    phone = [
        *fixes("ann", -240, -100, HOME),
        *fixes("ann", -100, -99, HOME, AWAY, step_h=1 / 60),
        *fixes("ann", -99, 550, AWAY),
    ]
    tablet = fixes("ann", 100, 549, HOME, step_h=0.25, device="tablet")
    folder = nightly_as_whole(tmp_path, monkeypatch, phone, tablet)
    carried = "select distinct device, is_carried from lifelog_actions order by all"
    assert ask(folder, carried).rows() == [("tablet", False), (None, True)]


def test_a_device_that_was_left_behind_is_so_in_blocks_with_only_its_apps(tmp_path, monkeypatch):
    first = [
        *fixes("ann", -240, -91, HOME, device="tablet"),
        *(f"{line}tablet" for line in apps("ann", -200, 500)),
    ]
    late = [
        *fixes("ann", -241, -100, HOME, device="phone"),
        *fixes("ann", -100, -99, HOME, AWAY, step_h=1 / 60, device="phone"),
        *fixes("ann", -99, -90, AWAY, device="phone"),
    ]
    folder = nightly_as_whole(tmp_path, monkeypatch, first, late)
    carried = "select distinct is_carried from lifelog_actions where sensor = 'app'"
    assert ask(folder, carried).rows() == [(False,)]


def test_fixes_in_a_later_block_do_not_end_a_stated_visit(tmp_path, monkeypatch):
    seen = [*fixes("ann", 20, 22, HOME, step_h=0.1), *apps("bob", -100, 500)]
    visit = [f"ann,{at(-60)},place,{HOME[0]},{HOME[1]},Hospital,{at(400)},"]
    folder = nightly_as_whole(tmp_path, monkeypatch, seen, visit)
    minutes = ask(folder, "select duration_minutes from events where user_id = 'ann'")
    assert minutes.rows() == [(460 * 60,)]
