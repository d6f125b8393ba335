import datetime as dt

import polars as pl

from whenwhere.lifelog.study.compliance import measure_compliance, name_silent


def day(number):
    return number and dt.date(2024, 3, 1) + dt.timedelta(number - 1)


def study(sent, listed):
    """From the days of March on which each (user, sensor) sent, and each (user, from, to)."""
    rows = [(user, day(n), sensor, 5) for (user, sensor), days in sent.items() for n in days]
    names = ["user_id", "local_date", "sensor", "hours_covered"]
    coverage = pl.DataFrame(rows, names, orient="row")
    schema = {"user_id": pl.String, "first_date": pl.Date, "last_date": pl.Date}
    people = pl.DataFrame([(user, day(a), day(b)) for user, a, b in listed], schema, orient="row")
    days = coverage.group_by("sensor", "local_date").len("rows")
    return measure_compliance(coverage, people, days, None), people


def test_every_enrolled_day_has_a_row_up_to_the_studys_last():
    sent = {("ann", "gps"): [2], ("bob", "gps"): [3, 5]}
    listed = [("ann", 1, 3), ("bob", None, 30), ("cyd", 4, None), ("dee", 9, None)]
    rows = study(sent, listed)[0].select("user_id", pl.col("local_date").dt.day(), "hours_covered")
    assert rows.rows() == [
        *[("ann", 1, 0), ("ann", 2, 5), ("ann", 3, 0)],
        *[("bob", 3, 5), ("bob", 4, 0), ("bob", 5, 5)],
        *[("cyd", 4, 0), ("cyd", 5, 0)],
    ]


def test_the_silent_are_named_only_while_they_are_enrolled_in_a_running_study():
    sent = {
        ("fine", "gps"): range(1, 21),
        ("fine", "call"): [1, 3, 6, 7, 11, 14, 17],
        ("off", "gps"): range(1, 20),
        ("blind", "gps"): range(1, 19),
        ("blind", "app"): range(1, 21),
        ("done", "gps"): range(1, 5),
    }
    listed = [(user, 1, None) for user in ("fine", "off", "blind", "never")]
    tables = study(sent, [*listed, ("done", 1, 10), ("new", 21, None)])
    assert name_silent(*tables, day(21)) == [
        "blind has sent no gps since 2024-03-18",
        "never has sent nothing yet",
        "off has sent nothing since 2024-03-19",
    ]
    assert name_silent(*tables, day(24))[0] == "nobody has sent anything since 2024-03-20"
    assert name_silent(*tables, day(60)) == []
    assert name_silent(*study({("me", "gps"): range(1, 20)}, []), day(22)) == []
