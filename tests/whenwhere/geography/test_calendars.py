import datetime as dt
import pickle

import polars as pl
import pytest

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar, country_of_zone
from whenwhere.resources.project import Project
from whenwhere.settings.loading import load_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project

DATE = pl.col("date")
LOG = "user_id,time,location_id,app_id\nu,2025-03-03 09:00,t,a\n"


@pytest.mark.parametrize(
    ("country", "date", "is_off", "like"),
    [
        (None, "2025-03-08", True, 6),
        ("IR", "2014-01-10", True, 5),
        ("IR", "2014-01-11", False, 6),
        ("IR", "2014-02-11", True, 5),  # a Tuesday, and the anniversary of the revolution
        ("IR", "1985-01-04", True, 5),
        ("IR", "2200-01-03", True, 5),
        ("AE", "2021-11-05", True, 5),
        ("AE", "2021-11-07", False, 7),
        ("AE", "2022-11-04", False, 5),
        ("AE", "2022-11-06", True, 7),
        ("CN", "2025-02-03", True, 7),  # a Monday of the Spring Festival
        ("CN", "2025-02-08", False, 3),  # the Saturday that made up for it
        ("DE", "2025-01-06", False, 1),
        ("DE-BY", "2025-01-06", True, 7),
    ],
)
def test_known_days(country, date, is_off, like):
    calendar = pickle.loads(pickle.dumps(Calendar(country)))
    dates = pl.DataFrame({"date": [dt.date.fromisoformat(date)]})
    for rows in (dates, dates.select(DATE.dt.combine(dt.time(23, 59)))):
        found = rows.select(off=calendar.is_day_off(DATE), like=calendar.like_weekday(DATE))
        assert found.row(0) == (is_off, like)
        assert calendar.are_days_off(rows["date"].to_numpy()).tolist() == [is_off]


@pytest.mark.parametrize("country", ["IR", None])
@pytest.mark.parametrize(("days", "working"), [(0, []), (7, [6])])
def test_the_expressions_work_within_groups_even_of_no_rows(country, days, working):
    calendar = Calendar(country, working_days=(dt.date(2024, 1, 6),))
    week = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 1, 7), eager=True).to_frame("date")
    is_working = ~calendar.is_day_off(DATE) & (calendar.like_weekday(DATE) > 0)
    counts = week.head(days).group_by(DATE.dt.year().alias("year")).agg(is_working.sum())
    assert counts["date"].to_list() == working


def calendar_of(folder, table, country="us"):
    settings = f'timezone = "UTC"\ncountry = "{country}"\ncalendar = "days.csv"\n'
    write_project(folder, settings + '[usage]\npath = "log.csv"', days=table, log=LOG)
    return Project(folder).calendar


def test_own_dates_overrule_the_country(tmp_path):
    table = "Date;Day type;Why\n3/7/2024;;Storm\n4/7/2024;Working;\n27/7/2024;working;Stock\n"
    swapped = calendar_of(tmp_path, table).swapped_days()
    in_july = swapped.filter(DATE.dt.truncate("1mo") == dt.date(2024, 7, 1))
    assert in_july["date"].dt.day().to_list() == [3, 27]


def test_only_a_change_of_some_date_changes_the_fingerprint():
    sunday, monday = dt.date(2025, 3, 2), dt.date(2025, 3, 3)
    assert Calendar(None, (sunday,), (monday,)).fingerprint == PLAIN_WEEK.fingerprint
    assert Calendar(None, (monday,)).fingerprint != PLAIN_WEEK.fingerprint


@pytest.mark.parametrize(
    ("table", "country", "message"),
    [
        ("date\nsoon\n", "US", "days.csv line 2: date is not one from"),
        ("date,day_type\n2025-03-03,half\n", "US", "line 2: day_type is neither"),
        ("date,day_type\n2025-03-03,\n2025-03-03,working\n", "US", "line 3: 2025-03-03 is both"),
        ("date\n3/4/2025\n", "US", "Write its dates as"),
        ("day\n2025-03-03\n", "US", "has no column 'date'"),
        ("date\n", "Iran", "country: 'IRAN' is not the ISO code"),
        ("date\n", "DE-XX", "DE has no region 'XX'. It has BB, "),
    ],
)
def test_a_mistake_is_named(tmp_path, table, country, message):
    with pytest.raises(UserError, match=message):
        calendar_of(tmp_path, table, country)


def test_init_proposes_the_country_of_the_zone(tmp_path):
    log = write_project(tmp_path, "", log=LOG) / "log.csv"
    for zone, country in (("Asia/Tehran", "IR"), ("UTC", None)):
        init_project(tmp_path / zone, [log], Options(zone))
        assert load_settings(tmp_path / zone).country == country
    # It has the same clocks as Berlin.
    assert country_of_zone("Europe/Oslo") == "NO"
