"""What a person says outranks their sensors, through every rebuild."""

import datetime as dt
import functools
import io
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whenwhere as ww
from tests.assets.test_labels import SETTINGS, days
from tests.support import METRES_PER_DEGREE, MONDAY, actions, ask, build, write_project
from tests.whenwhere.lifelog.diaries import lived
from whenwhere.api.readings import as_side_table
from whenwhere.base.errors import UserError
from whenwhere.inputs.shapes import CORRECTIONS
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.corrections.spans import corrected_spans
from whenwhere.lifelog.events.consistency import count_contradictions
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.pipelines.commands.forget import forget
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project
from whenwhere.settings import EventSettings

pytestmark = pytest.mark.usefixtures("module_without_dagster")

HEADER = "start_time,end_time,state,mode,place_id,merge_into,latitude,longitude\n"
# Home, the office, its annex 300 m on, and home.
DAY = actions(lived((0, 8, 0), (9, 12, 6000), (12.1, 17, 6300), (18, 24, 0)))


@functools.cache
def detected():
    """It is no constant, or every worker would compile the kernels as it collects the tests."""
    return detect_events(DAY)


def id_of(place):
    home, office, annex, _ = detected()["place_id"].drop_nulls()
    return {"": "", "home": home, "office": office, "annex": annex}[place]


def span(start, end, state="", mode="", place="", north_m=None):
    position = "," if north_m is None else f"{10 + north_m / METRES_PER_DEGREE},20"
    return f"2024-01-01 {start},2024-01-01 {end},{state},{mode},{place},,{position}\n"


def table(*rows):
    return pl.read_csv(io.StringIO(HEADER + "".join(rows)), infer_schema=False)


def as_corrections(rows, timezone):
    return as_side_table(rows, CORRECTIONS, "corrections", timezone)


def corrected(*rows):
    events = correct_events(detected(), as_corrections(table(*rows), "UTC"), DAY, EventSettings())
    assert not count_contradictions(events)
    return events


def story(events):
    """Each event's state, the hour at which it starts, and its place."""
    hour = ((pl.col("start_time") - MONDAY).dt.total_minutes() / 60).round(1)
    return events.select(pl.col("state").str.head(4), hour, "place_id").rows()


def test_a_stop_on_the_way_lies_at_its_fixes_and_splits_the_distance():
    events = corrected(span("08:24", "08:36", "stay"))
    before, stop, after = events[1:4].rows(named=True)
    assert (stop["latitude"] - 10) * METRES_PER_DEGREE == pytest.approx(3000, abs=1)
    assert (before["distance_m"], after["distance_m"]) == pytest.approx((3000, 3000), abs=5)
    assert (
        before["destination_place_id"]
        == stop["place_id"]
        not in (None, id_of("home"), id_of("office"))
    )
    assert events["is_corrected"].arg_true().to_list() == [2]
    assert events["event_id"].to_list() == list(range(9))


def test_a_place_alone_is_for_the_stays_in_its_span():
    events = corrected(span("08:30", "12:03", place=id_of("annex")))
    assert story(events)[1:4] == [
        ("movi", 8, None),
        ("stat", 9, id_of("annex")),
        ("movi", 12, None),
    ]
    assert events["distance_m"][1] == pytest.approx(6300, abs=5)


def test_a_false_trip_is_undone_by_a_stay_with_rounded_times():
    events = corrected(span("12:00", "17:03", "stationary", place=id_of("office")))
    assert story(events)[2:4] == [("stat", 9, id_of("office")), ("movi", 17, None)]


def test_merged_places_are_one_with_no_trip_between_them():
    events = corrected(f",,,,{id_of('annex')},{id_of('office')},,\n")
    assert story(events)[2:4] == [("stat", 9, id_of("office")), ("movi", 17, None)]
    assert events["origin_place_id"][3] == id_of("office")


def test_a_place_that_a_correction_made_can_be_named_by_its_id():
    lunch = span("13:00", "14:00", north_m=6600)
    cafe = corrected(lunch)["place_id"][5]
    events = corrected(lunch, span("15:00", "15:30", place=cafe))
    annex = id_of("annex")
    assert events["place_id"][4:9].to_list() == [annex, cafe, annex, cafe, annex]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(
            st.lists(st.integers(1, 92), min_size=2, max_size=2, unique=True).map(sorted),
            st.sampled_from(["moving", "unknown", "stationary"]),
            st.sampled_from(["", "home", "annex"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_the_last_word_on_each_moment_stands(said):
    def clock(quarter):
        return f"{quarter // 4:02}:{quarter % 4 * 15:02}"

    said = [(ends, state, id_of(at) if state == "stationary" else "") for ends, state, at in said]
    events = corrected(*(span(*map(clock, ends), state, place=at) for ends, state, at in said))
    assert events["start_time"][1:].equals(events["end_time"][:-1])
    assert events["duration_minutes"].sum() == pytest.approx(24 * 60)
    for quarter in range(96):
        moment = MONDAY + dt.timedelta(minutes=15 * quarter + 8)
        now, was = (e.filter(pl.col("start_time") <= moment)[-1] for e in (events, detected()))
        state, place = was.select("state", "place_id").row(0)
        for (first, end), true_state, true_place in said:
            if first <= quarter < end:
                state, place = true_state, true_place
        assert now["state"].item() == state
        assert not place or now["place_id"].item() == place


def test_a_time_with_no_zone_is_on_the_clock_that_the_diary_shows():
    abroad = DAY.with_columns(timezone=pl.lit("Asia/Tokyo"))
    rows = as_corrections(table(span("11:00", "12:00", "unknown")), "Europe/Paris")
    events = correct_events(detect_events(abroad), rows, abroad, EventSettings())
    assert story(events)[1] == ("unkn", 2, None)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (span("09:00", "08:00", "moving"), "end_time is not after"),
        (span("08:00", "09:00"), "gives no state, place or mode"),
        (span("08:00", "09:00", "asleep"), "state is not"),
        (span("08:00", "09:00", mode="horse"), "mode is not"),
        (span("08:00", "09:00", "moving", place=7), "only a stay has a place"),
        (span("08:00", "09:00", "stay", "bus"), "only a trip has a mode"),
        (",,,,,7,,\n", "merge_into needs"),
    ],
)
def test_a_row_that_makes_no_sense_is_named(row, reason):
    with pytest.raises(UserError, match=f"line 1: {reason}"):
        as_corrections(table(row), "UTC")


def test_rows_without_effect_are_named():
    rows = [span("08:00", "09:00", "unknown"), span("01:00", "02:00", place=7)]
    rows += [rows[0].replace("2024", "2023"), f",,,,7,{id_of('home')},,\n"]
    message = name_unused(as_corrections(table(*rows), "UTC"), corrected(*rows))
    assert message.endswith("in corrections line 2, corrections line 3, corrections line 4")


def test_a_mode_is_for_the_trips_in_its_span():
    readings = DAY.select("time", "latitude", "longitude")
    rows = table(span("07:00", "10:00", mode="Train"), span("17:30", "19:00", mode="bike"))
    diary = ww.Diary.from_readings(readings, "UTC", corrections=rows, follow_timezones=False)
    assert diary.events["state"].equals(detected()["state"])
    legs = diary.legs.filter(mode_source="corrected")
    assert legs["mode"].to_list() == ["rail", "cycle"]
    assert legs["distance_m"].to_list() == pytest.approx([6000, 3150], abs=50)


def test_a_merger_outlasts_new_data_and_retention(tmp_path):
    build(write_project(tmp_path, SETTINGS.format("", ""), gps1=days(range(1, 9), True)), "places")
    work, gym = ask(tmp_path, "from places where latitude > 48.05 order by latitude")["place_id"]
    settings = SETTINGS.format("keep_days = 7", 'corrections = "truth.csv"')
    for first in (9, 13):
        files = {f"gps{first}": days(range(first, first + 4), True)}
        write_project(tmp_path, settings, truth=f"place_id,merge_into\n{gym},{work}\n", **files)
        assert not [w for w in run(Project(tmp_path), ["places"]).warnings if "truth.csv" in w]
    assert str(ask(tmp_path, "select min(first_date) from places").item()) == "2024-01-10"
    assert ask(tmp_path, "select stays from places order by 1")["stays"].to_list() == [7, 14]


def test_a_run_names_a_row_with_a_mistyped_user_once(tmp_path):
    rows = "".join(f"{user},2024-01-01 07:00,2024-01-01 08:00,unknown\n" for user in ("me", "mee"))
    settings = SETTINGS.format("shards = 2", 'corrections = "truth.csv"')
    truth = "user_id,start_time,end_time,state\n" + rows
    write_project(tmp_path, settings, truth=truth, gps=days([1], False))
    warnings = " ".join(run(Project(tmp_path), ["events"]).warnings)
    assert re.findall(r"truth.csv line (\d)", warnings) == ["3"]


def test_the_times_of_a_leg_that_a_page_saved_are_not_rounded_to_its_trip():
    trip = detected().filter(state="moving").row(0, named=True)
    start, end = trip["start_time"] + dt.timedelta(minutes=2), trip["end_time"]
    row = {"start_time": start.isoformat(), "end_time": end.isoformat(), "mode": "rail"}
    rows = pl.DataFrame([row | {"saved_at": at} for at in (None, "2025-03-03T09:45:00.000Z")])
    given = as_corrections(rows.with_columns(user_id=pl.lit(trip["user_id"])), "UTC")
    starts = corrected_spans(given, detected())["start_us"] / 1e6
    assert starts.to_list() == [trip["start_time"].timestamp(), start.timestamp()]


@pytest.mark.parametrize("owner", ["", "me"])
def test_forgetting_a_person_erases_their_corrections(tmp_path, owner):
    settings = SETTINGS.format("shards = 1", 'corrections = "truth.csv"')
    truth = f"user_id,{HEADER}{owner},{span('07:00', '08:00', north_m=0)}"
    build(write_project(tmp_path, settings, truth=truth, gps=days([1], False)), "lifelog_files")

    def kept_rows():
        parts = tmp_path.glob(".whenwhere/*/staged.lifelog.corrections/**/*.parquet")
        return sum(pl.read_parquet(part).height for part in parts)

    assert kept_rows() == 1
    forget(tmp_path, ["me"])
    assert kept_rows() == 0
