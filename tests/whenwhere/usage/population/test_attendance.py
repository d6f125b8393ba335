import datetime as dt

import polars as pl
import pytest

from whenwhere.base.dates import on_dates
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.usage.population.attendance import count_attendance, find_zones
from whenwhere.usage.population.spans import Span, comparable_spans, within_the_log

ZONES = pl.DataFrame(
    {"zone_id": [*"psn"], "name": ["Port", "South", None], "population": [10.0, 60.0, None]}
)


def at(day, hour=0):
    return dt.datetime(2025, 5, day) + dt.timedelta(hours=hour)


def logged(days):
    rows = [(at(day).date(), at(day, 0.1), at(day, 23.9)) for day in days]
    return pl.DataFrame(rows, ["local_date", "first_time", "last_time"], orient="row")


def count(zones, days):
    """10 May is a Saturday. A resident of the port stands for 10 people, of the south for 30."""
    stays = [
        *(("pia", day, 0, 24, "p", False) for day in (3, 4, 10, 11, 17, 18)),
        ("sam", 3, 21, 23, "p", False),
        *(("sam", 10, 19, 24, "p", False), ("sam", 11, 0, 0.5, "p", False)),
        *(("sue", 10, 22, 23.5, "p", False), ("sue", 10, 23.5, 24, "n", False)),
        *(("guest", 10, 23, 23.5, "p", False), ("driver", 10, 23, 23.5, "p", True)),
        ("early", 10, 18, 21, "p", False),
    ]
    rows = [(u, at(d).date(), at(d, a), at(d, b), z, passes) for u, d, a, b, z, passes in stays]
    columns = ["user_id", "local_date", "local_start", "local_end", "zone_id", "is_passing"]
    month = {"month": dt.date(2025, 5, 1)}
    tables = {
        "usage_stays": pl.DataFrame(rows, columns, orient="row"),
        "user_homes": pl.DataFrame(
            {"user_id": ["pia", "sam", "sue"], "zone_id": [*"pss"], **month}
        ),
        "zone_residents": pl.DataFrame({"zone_id": [*"ps"], "residents": [1, 2], **month}),
    }
    read = set()

    def scan_shards(table, dates):
        read.update(date.day for date in dates if table.name == "usage_stays")
        return [on_dates(tables[table.name].lazy(), dates, table.date_column)]

    span = Span.between("2025-05-10 21:00", "1:00", "UTC")
    return count_attendance(zones, span, ZONES, logged(days), scan_shards, PLAIN_WEEK), read


def test_a_night_by_hand():
    found, read = count(["port"], range(1, 21))
    assert found.counts.rows() == [
        ("all", None, None, 71, 25, 46, 4, 210, 120),
        ("residents", None, None, 10, 10, 0, 1, 240, 240),
        ("visitors", None, None, 60, 15, 45, 2, 90, 120),
        ("no_home", None, None, 1, 0, 1, 1, 30, None),
        ("stayed", None, "under 1 h", 1, 0, 1, 1, 30, None),
        ("stayed", None, "1 to 2 h", 30, 0, 30, 1, 90, None),
        ("stayed", None, "2 to 4 h", 30, 15, 15, 1, 210, 120),
        ("stayed", None, "4 to 8 h", 10, 10, 0, 1, 240, 240),
        ("home", "s", "South", 60, 15, 45, 2, 90, 120),
        ("home", "p", "Port", 10, 10, 0, 1, 240, 240),
    ]
    assert [date.day for date in found.usual_dates] == [3, 17]
    assert read == {3, 4, 10, 11, 17, 18}


def test_two_zones_count_a_person_once_and_a_short_log_has_no_usual():
    found, _ = count(["p", "n", "Port"], range(8, 13))
    assert found.counts.row(2) == ("visitors", None, None, 60, None, None, 2, 120, None)
    assert any("There is no usual" in note for note in found.notes)


@pytest.mark.parametrize(
    ("day", "days", "days_off", "expected"),
    [
        (14, range(1, 32), (), [7, 21, 28]),
        (14, [*range(1, 21), *range(22, 32)], (7,), [28]),
        (14, range(1, 32), (14,), [4, 11, 18, 25]),
        (14, range(10, 20), (), [12, 13, 15, 16]),
    ],
)
def test_comparable_days_follow_the_calendar(day, days, days_off, expected):
    calendar = Calendar(days_off=tuple(at(off).date() for off in days_off))
    spans = comparable_spans(Span(at(day, 18), at(day, 22)), logged(days), calendar)
    assert spans == [Span(at(other, 18), at(other, 22)) for other in expected]


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("2025-05-10", "2025-05-11", (0, 48)),
        ("2025-05-10T9:30", "24:00", (9.5, 24)),
        ("2025-05-10 17:00Z", at(10, 23), (19, 23)),
    ],
)
def test_the_ways_to_give_a_span(start, end, hours):
    assert Span.between(start, end, "Europe/Rome") == (at(10, hours[0]), at(10, hours[1]))


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("19:00", "23:00", "needs a date"),
        ("10/05/2025", "23:00", "not a local time"),
        ("2025-05-10 19:00", "2025-05-10 01:00", "must end after"),
        ("2025-05-12 22:00", "01:00", "runs from 2025-05-08 00:00 to 2025-05-13 00:00"),
        ("2025-05-08", "2025-05-10", "no rows on 2025-05-09"),
    ],
)
def test_a_span_that_cannot_be_counted(start, end, message):
    with pytest.raises(UserError, match=message):
        within_the_log(Span.between(start, end, "UTC"), logged([8, 10, 11, 12]))


def test_a_zone_that_is_misspelt_or_ambiguous():
    with pytest.raises(UserError, match="Did you mean 'South'"):
        find_zones(["Suoth"], ZONES)
    with pytest.raises(UserError, match="Give an id: n, p"):
        find_zones(["port"], ZONES.fill_null("Port"))
