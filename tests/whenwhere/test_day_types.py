"""People in Iran, from Monday 1 January 2024. They are off on Fridays, and on two Mondays."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import whenwhere as ww
from tests.support import ask, build, write_project
from tests.whenwhere.lifelog.contrasts.test_action_contrasts import diary
from tests.whenwhere.lifelog.routines.histories import commuter, history
from tests.whenwhere.privacy.traces.town import release_of
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.inputs.volumes import daily_volumes
from whenwhere.lifelog.contrasts.comparisons import comparisons
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.anomalies import find_anomalies
from whenwhere.lifelog.routines.summary import find_routines, with_routines
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.release import Release
from whenwhere.report.built_tables import Tables
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables
from whenwhere.tables.usage import PATTERNS
from whenwhere.usage.aum.fitting import StoredFit

MONDAYS = (dt.date(2024, 1, 8), dt.date(2024, 1, 22))
IRAN = Calendar("IR", MONDAYS)
DAYS_OFF = (5, 8, 12, 19, 22)  # of the month, up to the 24th
KEYWORDS = {"country": "IR", "calendar": pl.DataFrame({"date": MONDAYS})}


def log(users=8):
    """Three weeks, with the office at 9 and 13 on working days, and the park at 13 on the rest."""
    rows = [
        (f"u{user}", dt.datetime(2024, 1, day, hour), place, "app")
        for user in range(users)
        for day in range(1, 22)
        for hour, place in {
            **({13: "park"} if day in DAYS_OFF else {9: "office", 13: "office"}),
            **dict.fromkeys((6, 12 if day in DAYS_OFF else 8, 21), f"home{user}"),
        }.items()
    ]
    return pl.DataFrame(rows, ["user_id", "time", "location_id", "app_id"], orient="row")


def test_a_saved_predictor_knows_a_holiday_and_a_worked_sunday(tmp_path):
    ww.UsagePredictor.fit(log(), "Asia/Tehran", **KEYWORDS).save(tmp_path / "model")
    times = [dt.datetime(2024, 1, day, 13) for day in (22, 23, 26, 28)]
    asked = pl.DataFrame({"user_id": "u0", "time": times})
    answers = ww.UsagePredictor.load(tmp_path / "model").predict_proba(asked, "location", top=1)
    assert answers["location_id"].to_list() == ["park", "office", "park", "office"]


def test_the_park_has_a_pattern_of_days_off():
    fit = ww.UsagePatterns.fit(log(), "Asia/Tehran", **KEYWORDS)
    later = fit.transform(log().filter(location_id="park")).join(fit.patterns, on="pattern_id")
    assert later["weekend_share"].min() > 0.75


def test_invented_people_rest_on_the_days_off_that_were_released():
    rows = [
        (f"c{user}", 24 * (day - 1) + hour, f"n{place}", "mail", 1)
        for user in range(300)
        for day in range(8, 15)
        for hour in range(6, 22)
        for place in [0 if 9 <= hour <= 16 and day not in DAYS_OFF else 1 + user % 5]
    ]
    stored = release_of(rows, epsilon=500, calendar=IRAN).model_dump_json()
    # As if the country's days had since been corrected.
    release = Release.model_validate_json(stored.replace('"IR"', '"FR"'))
    traces = InventedPeople(release, 0).traces(np.arange(300))
    midday = traces.filter(pl.col("local_time").dt.hour().is_between(11, 15))
    days = midday.group_by(pl.col("local_date").dt.day()).agg(
        (pl.col("location_id") == "n0").mean()
    )
    at_office = dict(days.rows())
    assert max(at_office[day] for day in (8, 12)) < 0.3
    assert min(at_office[day] for day in (9, 10, 11, 13, 14)) > 0.6


def test_a_job_on_saturdays_and_sundays_is_work_in_iran():
    visits = [(24 * day + 9, 24 * day + 17, 1) for day in range(21) if day % 7 > 4]
    events = history(visits, 21).with_columns(
        place_name=pl.lit(None, str), place_category=pl.lit(None, str)
    )
    roles = (list_places(events, calendar=c).filter(place_id=1)["role"] for c in (PLAIN_WEEK, IRAN))
    assert [role.item() for role in roles] == [None, "work"]


def test_a_holiday_spent_like_a_weekend_is_no_anomaly_and_leaves_routines_whole():
    outings = {day: [(11, 15, 2)] for day in range(112) if day % 7 > 4 or day == 21}
    events = history(commuter(112, outings), 112).with_columns(home_place_id=pl.lit(None, pl.Int64))

    def described(calendar):
        routines = find_routines(events, calendar=calendar)
        odd = find_anomalies(with_routines(events, routines), calendar=calendar)
        return routines.filter(pl.col("place_id") > 0)["times_per_week"].to_list(), odd.height

    assert described(PLAIN_WEEK) == ([4.94, 2.06], 1)
    assert described(Calendar(None, MONDAYS[1:])) == ([5, 2], 0)


def test_a_routine_of_holidays_alone_keeps_its_days():
    days = (7, 21, 35, 49)
    calendar = Calendar(None, tuple(dt.date(2024, 1, 1) + dt.timedelta(day) for day in days))
    events = history(commuter(56, {day: [(11, 15, 2)] for day in days}), 56)
    routine = find_routines(events, calendar=calendar).filter(place_id=2)
    assert routine.select("weekdays", "times_per_week").row(0) == ([1], 0.5)


def test_contrasts_compare_the_days_off():
    events = diary().head(3 * 24).with_columns(routine_text=pl.lit("stays"))
    weekend = next(comparisons(events, IRAN)).groups[0]
    assert {*events.filter(weekend.inside)["local_date"].dt.day()} == {*DAYS_OFF}


def test_a_quiet_holiday_is_usual_but_an_empty_one_is_not():
    rows = {day: 300 if day in DAYS_OFF else 1000 for day in range(1, 25)} | {22: 0}
    dates = [dt.date(2024, 1, day) for day in rows]
    counts = pl.DataFrame({"sensor": "usage", "local_date": dates, "rows": rows.values()})
    for calendar, days in ((PLAIN_WEEK, [8, 22]), (IRAN, [22])):
        unusual = daily_volumes(counts, calendar).filter("is_unusual")
        assert unusual["local_date"].dt.day().to_list() == days


@pytest.mark.usefixtures("without_dagster")
def test_a_project_follows_a_change_of_its_calendar(tmp_path):
    tables = "predictions", "hourly_flows", "home_and_work", "location_load", "synthetic_traces"
    settings = 'timezone = "Asia/Tehran"\nshards = 1\n[usage]\npath = "log.csv"\nbin_minutes = 60'
    build(write_project(tmp_path, settings, log=log().write_csv()), *tables)
    workdays = "select distinct work_days from home_and_work"
    # A day at the office is a day of work, whatever the calendar calls it.
    assert ask(tmp_path, workdays).item() == 17

    settings = f'country = "IR"\ncalendar = "days.csv"\n{settings}'
    write_project(tmp_path, settings, days=KEYWORDS["calendar"].write_csv())
    rebuilt = build(tmp_path, *tables)
    assert not rebuilt & {"usage_records", "location_load", "synthetic_traces"}
    assert "usage_stays" in rebuilt
    assert ask(tmp_path, "select is_older_than_settings from releases").item()
    assert ask(tmp_path, workdays).item() == 17
    flows = "select distinct day_type from hourly_flows where destination_id = '{}'"
    assert [ask(tmp_path, flows.format(to)).item() for to in ("park", "office")] == [
        "weekend",
        "weekday",
    ]
    project = Project(tmp_path)
    fit = StoredFit(project.warehouse.attachments(PATTERNS))
    assert (fit.patterns().calendar, fit.chain().redrawn_share) == (IRAN, 1)
    noon = "target = 'location' and rank = 1 and hour(local_time) = 13"
    assert (
        ask(tmp_path, f"select distinct location_id from predictions where {noon}").item() == "park"
    )
    with open_tables(project) as connection:
        hours = Tables(connection, project.settings, calendar=project.calendar).typical_hours
    assert hours.filter(location_id="park").select("slot", "amount").rows() == [(24 + 13, 8)]

    # Another Friday changes no date's type.
    write_project(tmp_path, settings, days=KEYWORDS["calendar"].write_csv() + "2024-01-05\n")
    assert build(tmp_path, *tables) == set()
