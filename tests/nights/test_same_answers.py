"""Any order of nights, late rows, replacements and drops gives the tables of one build."""

import random
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.nights.logs import LIFELOG, USAGE, lifelog_day, usage_day, write
from tests.support import ask, assert_same_tables, build
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.pipelines.commands import kept_files
from whenwhere.resources.project import Project
from whenwhere.tables import TABLES
from whenwhere.tables.lifelog import EVENTS

pytestmark = pytest.mark.usefixtures("without_dagster", "as_a_large_log")
COMPARED = {
    USAGE: (
        *("usage_log", "usage_records", "location_load", "locations", "app_features"),
        *("usage_days", "busy_hours", "location_flows", "home_and_work", "usage_quality"),
        *("load_anomalies", "load_outlook"),
        *("usage_stays", "user_homes", "zone_presence", "zone_trips", "zone_visitors"),
    ),
    LIFELOG: (
        *("lifelog_actions", "events", "legs", "journeys"),
        *("daily_features", "lifelog_coverage"),
    ),
}


def live_through(folder, kind, day_of, seed, days, nights):
    """Returns the files whose rows should count at the end."""
    rng, counting, shards = random.Random(seed), {}, 2
    waiting = {}
    for day in range(days):
        lines = day_of(day)
        late = set(rng.sample(range(len(lines)), 3)) if rng.random() < 0.3 else set()
        waiting[f"{day:02}.csv"] = [line for n, line in enumerate(lines) if n not in late]
        if late:
            waiting[f"{day:02}-late.csv"] = [lines[n] for n in sorted(late)]
    names = sorted(waiting, key=lambda name: int(name[:2]) + rng.gauss(0, 4))
    size = -(-len(names) // nights)
    for night in range(nights):
        new = {name: waiting[name] for name in names[night * size : (night + 1) * size]}
        whole = sorted(n for n in counting if len(n) == 6 and f"{n[:2]}-late.csv" not in waiting)
        untouched = [n for n in whole if counting[n] is waiting[n]]
        if untouched and night % 2:
            name = rng.choice(untouched)
            new[name] = day_of(int(name[:2]), version=1)
        elif untouched:
            kept_files.drop(Project(folder), [f"logs/{(name := rng.choice(untouched))}"])
            del counting[name]
        for path in sorted(folder.glob("logs/*")):
            if rng.random() < 0.5:
                path.unlink()
        shards = rng.choice([shards, shards, 1, 3])
        counting |= new
        # Some nights build only a part, and leave the rest for later.
        tables = COMPARED[kind] if night == nights - 1 or night % 3 else COMPARED[kind][:1]
        build(write(folder, kind, new, shards), *tables)
    return counting


@pytest.mark.parametrize("seed", range(3))
def test_a_usage_log(tmp_path, seed):
    files = live_through(tmp_path / "nightly", USAGE, usage_day, seed, days=24, nights=6)
    build(write(tmp_path / "once", USAGE, files, shards=4), *COMPARED[USAGE])
    assert_same_tables(tmp_path / "nightly", tmp_path / "once", COMPARED[USAGE])
    uses = Counter(tuple(line.split(",")[2:4]) for lines in files.values() for line in lines)
    counted = "select location_id, app_id, sum(count)::int from usage_records group by all"
    assert {(place, app): n for place, app, n in ask(tmp_path / "nightly", counted).rows()} == uses


@pytest.mark.parametrize("seed", range(2))
def test_a_lifelog(tmp_path, seed):
    files = live_through(tmp_path / "nightly", LIFELOG, lifelog_day, seed, days=36, nights=5)
    build(write(tmp_path / "once", LIFELOG, files, shards=1), *COMPARED[LIFELOG])
    assert_same_tables(tmp_path / "nightly", tmp_path / "once", COMPARED[LIFELOG])


def assert_blocks_change_nothing(folder):
    build(folder, "legs")
    assert len(Project(folder).staged_files("lifelog.sources").blocks) > 2
    actions = ask(folder, "from lifelog_actions").with_columns(
        pl.col("time", "end_time").dt.convert_time_zone("UTC")
    )
    whole = EVENTS.conform(detect_events(actions)).collect()
    for name, rows in (("events", whole), ("legs", cut_legs(actions, whole))):
        stored = Project(folder).warehouse.scan(TABLES[name]).collect()
        assert_frame_equal(stored.sort(TABLES[name].key), TABLES[name].conform(rows).collect())
    return whole


def test_the_diary_of_blocks_is_that_of_the_whole_log(tmp_path):
    days = {f"{day}.csv": lifelog_day(day) for day in range(40)}
    events = assert_blocks_change_nothing(write(tmp_path, LIFELOG, days))
    assert set(events["state"]) == {"stationary", "moving", "unknown"}


def test_a_stated_visit_that_outlasts_a_block_stays_whole(tmp_path):
    days = {f"{day}.csv": lifelog_day(day) for day in (0, 1, 2, 3, 20, 44, 45, 46)}
    visit = "user_id,time,end_time,sensor,value,latitude,longitude\n"
    visit += "cyd,2024-01-02T10:00:00Z,2024-02-10T10:00:00Z,place,Cabin,60,10\n"
    visit += "cyd,2024-02-14T10:00:00Z,2024-02-14T12:00:00Z,place,Shop,60.1,10\n"
    (write(tmp_path, LIFELOG, days) / "logs/visits.csv").write_text(visit)
    events = assert_blocks_change_nothing(tmp_path).filter(user_id="cyd")
    assert events["duration_minutes"].to_list() == [39 * 1440, 4 * 1440, 120]
