"""Days, labels, search and the usage log made from a lifelog, on one hand-made project."""

import datetime as dt
import math
import shutil
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support import actions, ask, build, write_project
from tests.whenwhere.lifelog.diaries import lived, working_weeks
from whenwhere.base.errors import UserError
from whenwhere.lifelog.diary import search
from whenwhere.pipelines.cli import app
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "Europe/Paris"
shards = 2
[lifelog]
follow_timezones = false
labels = "labels.csv"
apps = "apps.csv"
corrections = "truth.csv"
[[lifelog.sources]]
path = "log.csv"
"""
PARIS = ZoneInfo("Europe/Paris")
# The log runs on the wall clock from Monday 14 October 2024. Sunday the 27th has 25 hours.
FIRST_DAY = dt.date(2024, 10, 14)
GYM = "label,latitude,longitude\no'Gym,10.018,20\n"
TRUTH = "user_id,start_time,end_time,mode\nann,2024-10-14 08:40,2024-10-14 08:50,train\n"


def log(days=16):
    deeds = [
        (1440 * day + minute, sensor, value)
        for day in range(days)
        for minute, sensor, value in [
            (600, "sms", "mum"), (1100, "activity", "running" if day % 7 == 1 else "still"),
            (1270, "app", "chess"), (1280, "app", "mail"), (1435 - day, "app", "go"),
        ]
    ]  # fmt: skip
    rows = pl.concat(
        [actions(working_weeks(days) + deeds, "ann"), actions(working_weeks(2), "bob")]
    )
    clock = pl.col("time").dt.replace_time_zone(None) + (FIRST_DAY - dt.date(2024, 1, 1))
    direction = pl.when(sensor="sms").then(pl.lit("incoming")).alias("direction")
    return rows.select(
        "user_id", clock, "sensor", "value", "latitude", "longitude", direction
    ).write_csv()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diary")
    apps = "app_id,category\nchess,Games\ngo,Games\n"
    write_project(folder, SETTINGS, log=log(), labels=GYM, apps=apps, truth=TRUTH)
    build(folder, "daily_features", "diary_actions", "usage_records")
    return folder


@pytest.fixture(scope="module")
def connection(folder):
    with open_tables(Project(folder)) as connection:
        yield connection


def answer(connection, **question):
    return search.ask(connection, search.Question(**question)).pl()


def test_a_day_by_hand(folder):
    days = ask(folder, "from daily_features where user_id = 'ann' order by local_date")
    monday, sunday = days.row(7, named=True), days.row(13, named=True)
    share = 15 / 23
    assert monday["home_minutes"] == pytest.approx(15 * 60, abs=2)
    assert (monday["places_visited"], monday["distance_km"]) == (2, 10)
    by_mode = [monday[name] or 0 for name in days[:, "walk_minutes":"unknown_mode_km"].columns]
    assert sum(by_mode[::2]) == pytest.approx(monday["moving_minutes"], abs=0.01)
    assert sum(by_mode[1::2]) == pytest.approx(10, abs=0.01)
    assert (sunday["walk_minutes"], sunday["road_km"]) == (0, 0)
    assert monday["radius_of_gyration_km"] == pytest.approx(
        5 * (share * (1 - share)) ** 0.5, abs=0.01
    )
    entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)
    assert monday["location_entropy"] == pytest.approx(entropy, abs=0.01)
    assert (monday["messages"], monday["contacts"], monday["calls"]) == (1, 1, None)
    assert (sunday["home_minutes"], sunday["distance_km"]) == (25 * 60, 0)
    # At home all day: 8 hours like 3 of the 15 other days, and the 2 at the gym like 12.
    assert sunday["regularity"] == pytest.approx((14 + 8 * 3 / 15 + 2 * 12 / 15) / 24, abs=0.02)


def test_the_manuals_questions(connection):
    games = answer(connection, user_id="ann", place="home", value=["games"], hours="21-24")
    assert games.select("count", "days").row(0) == (32, 16)
    messages = answer(connection, place="Work", sensor="sms", direction="incoming")
    assert messages.select("user_id", "count").rows() == [("ann", 12)]
    ran = answer(connection, sensor="activity", value=["Running"])["last_time"].item()
    assert ran == dt.datetime(2024, 10, 29, 18, 20, tzinfo=PARIS)
    october = {"first_date": dt.date(2024, 10, 1), "last_date": dt.date(2024, 10, 31)}
    gym = answer(connection, user_id="ann", place="O'GYM", **october).row(0, named=True)
    assert (gym["count"], gym["days"], gym["period_days"]) == (3, 3, 31)
    assert gym["mean_minutes"] == pytest.approx(90, abs=3)
    assert gym["observed_share"] == pytest.approx(16 / 31, abs=0.01)


def test_trips_are_found_by_their_ends_their_routine_and_their_mode(connection):
    def times(**question):
        return answer(connection, user_id="ann", **question).select("count", "total_minutes").row(0)

    assert times(origin="home", destination="Work") == times(place="Home to Work")
    assert times(origin="home", destination="Work") == pytest.approx((12, 12 * 30), rel=0.1)
    assert [times(origin="Work")[0], times(origin="Work", destination="o'gym")[0]] == [12, 3]
    assert answer(connection, destination="Work")["user_id"].to_list() == ["ann"]
    # The corrections give ten minutes of one commute to the train.
    assert times(mode="rail") == times(mode="Rail", origin="Home") == (1, 10)
    assert times(mode="air") == times(mode="rail", destination="Home") == (0, 0)
    assert times(mode="rail", hours="8:45-12") == (1, 5)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"origin": "Home to Work"}, "no place 'Home to Work'"),
        ({"destination": "Wrok"}, "no place 'Wrok'. Did you mean 'Work'"),
        ({"town": "Pariss"}, "no town 'Pariss' among the places"),
        ({"country": "Peru"}, "no country 'PE' among the places. Some are: 'TD'"),
        ({"mode": "horse"}, "The mode is walk"),
        ({"origin": "Home", "state": "stationary"}, "A stay has no origin"),
        ({"place": "Hoem"}, "no label 'Hoem'. Did you mean 'Home'"),
        ({"place": "Work", "user_id": "bob"}, "no label 'Work'"),
        ({"user_id": "an"}, "no user 'an'. Did you mean 'ann'"),
        ({"sensor": "call"}, "no sensor 'call'"),
        ({"value": ["chess", "game"]}, "no value 'game'. Did you mean 'Games'"),
        ({"hours": "21-25"}, "Give hours such as"),
        ({"first_date": FIRST_DAY, "last_date": dt.date(2024, 1, 1)}, "ends before it starts"),
    ],
)
def test_a_mistake_is_an_error_and_not_a_zero(connection, question, message):
    with pytest.raises(UserError, match=message):
        answer(connection, **question)


def by_brute_force(events, readings, place, state, deed, first_date, last_date, hours):
    """Count, days and, for events, minutes. Events are tried every minute."""
    start, end = hours

    def is_in_period(time):
        clock = time.astimezone(PARIS)
        is_in_hours = start <= clock.hour < end if start < end else not end <= clock.hour < start
        return is_in_hours and first_date <= clock.date() <= last_date

    chosen = [
        e for e in events if place in (None, e["place_label"]) and state in (None, e["state"])
    ]
    if deed:
        times = [
            r["time"] for r in readings
            if deed in (r["value"], r["category"]) and is_in_period(r["time"])
            and any(e["start_time"] <= r["time"] < e["end_time"] for e in chosen)
        ]  # fmt: skip
        return len(times), len({time.astimezone(PARIS).date() for time in times}), None
    tick = dt.timedelta(minutes=1)
    ticks = []
    for event in chosen:
        first, last = (event[name].astimezone(dt.UTC) for name in ("start_time", "end_time"))
        times = [first + n * tick for n in range((last - first) // tick + 1)]
        times = [*(time for time in times if time < last), last - dt.timedelta(microseconds=1)]
        ticks += [(event["event_id"], time) for time in times if is_in_period(time)]
    days = {time.astimezone(PARIS).date() for _, time in ticks}
    return len({event for event, _ in ticks}), len(days), len(ticks)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    place=st.sampled_from([None, "Home", "Work", "o'Gym"]),
    state=st.sampled_from([None, None, "stationary", "moving"]),
    deed=st.sampled_from([None, None, "Games", "go", "mum", "still"]),
    days=st.lists(st.integers(-2, 17), min_size=2, max_size=2).map(sorted),
    hours=st.tuples(st.integers(0, 23), st.integers(1, 24)).filter(
        lambda h: h[0] != h[1] and 2 not in h
    ),
)
def test_the_index_answers_as_a_full_scan_and_brute_force_do(
    connection, place, state, deed, days, hours
):
    dates = [FIRST_DAY + dt.timedelta(day) for day in days]
    question = {"user_id": "ann", "place": place, "state": state, "value": deed and [deed]}
    question |= {"first_date": dates[0], "last_date": dates[1], "hours": "{}-{}".format(*hours)}
    indexed = answer(connection, **question)
    assert indexed.equals(answer(connection, **question, full_scan=True))
    tables = (
        connection.sql(f"from {table} where user_id = 'ann' {rows}").pl().rows(named=True)
        for table, rows in (("diary", ""), ("lifelog_actions", "and value is not null"))
    )
    count, distinct_days, minutes = by_brute_force(*tables, place, state, deed, *dates, hours)
    assert indexed.select("count", "days").row(0) == (count, distinct_days)
    assert deed or indexed["total_minutes"].item() == pytest.approx(minutes, abs=2 * count)


def test_stays_and_trips_are_found_by_town_and_country(tmp_path):
    # Lyon, a second place in Lyon, Geneva, and back. `lived` counts metres north of 10° N 20° E.
    hours = [(0, 8, 0), (8.5, 12, 2000), (14, 20, 50_000), (22, 30, 0)]
    north = pl.col("latitude") - 10
    way = ((north - 0.018) / (0.4497 - 0.018)).clip(0)
    rows = actions(lived(*hours), "ann").select(
        "user_id", "time", "sensor", latitude=45.75 + north, longitude=4.84 + 1.3 * way
    )
    settings = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "log.csv"\n'
    build(
        write_project(tmp_path, settings, log=rows.write_csv()), "daily_features", "diary_actions"
    )
    with open_tables(Project(tmp_path)) as connection:

        def found(**question):
            count, minutes = answer(connection, **question).select("count", "total_minutes").row(0)
            return count, round(minutes / 30) / 2

        assert found(town="ŁYØN") == found(country="fr") == (3, 19.5)
        assert found(town="Geneva") == found(country="Switzerland") == (1, 6)
        assert found(town="Lyon", state="moving") == (1, 0.5)
        assert found(country="CH", state="moving") == found(town="Lyon", country="CH") == (0, 0)


def test_the_macro_is_in_the_catalog(folder):
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as client:
        assert client.sql("select count from search_diary(value := 'mum')").fetchall() == [(16,)]


def test_a_list_of_routines_becomes_labels_that_outlast_new_data(folder, tmp_path):
    listed = CliRunner().invoke(
        app, ["places", str(folder), "--user", "ann", "--routines", "--csv"]
    )
    routines = pl.read_csv(listed.stdout.encode())
    commute = pl.when(label="Home to Work").then(pl.lit("Commute"))
    labels = routines.with_columns(label=commute).write_csv() + "ann,5,Lost" + "," * 6 + "\n"
    copy = write_project(
        shutil.copytree(folder, tmp_path / "p"), SETTINGS, log=log(23), labels=labels
    )
    (warning,) = run(Project(copy), ["diary"]).warnings
    assert f"labels.csv line {routines.height + 2}" in warning
    assert ask(copy, "select count(*) from diary where routine_label = 'Commute'").item() == 17


def test_apps_at_places_make_a_usage_log(folder):
    uses = ask(
        folder,
        "select label, app_id, count(*) from usage_log join places on location_id = "
        "places.user_id || '/' || place_id group by all order by all",
    )
    assert uses.rows() == [("Home", app, 16) for app in ("chess", "go", "mail")]


def test_without_apps_the_usage_tables_are_left_out(tmp_path):
    fixes = "time,sensor,latitude,longitude\n2024-01-01,location,1,1\n"
    write_project(tmp_path, SETTINGS, log=fixes, labels=GYM, apps="app_id\n", truth=TRUTH)
    assert {"diary", "usage_log", "patterns"} & build(tmp_path) == {"diary"}
    with pytest.raises(UserError, match="patterns needs a usage log, or apps"):
        build(tmp_path, "patterns")
