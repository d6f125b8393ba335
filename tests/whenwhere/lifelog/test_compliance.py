import datetime as dt

import polars as pl
import pytest

from whenwhere.lifelog.study.compliance import measure_compliance
from whenwhere.lifelog.study.silence import judge_attendance, name_silent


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
    return measure_compliance(coverage, people, days, None), people, coverage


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
    assert name_silent(judge_attendance(*tables, day(21))) == [
        "blind has sent no gps since 2024-03-18",
        "never has sent nothing yet",
        "off has sent nothing since 2024-03-19",
    ]
    assert (
        name_silent(judge_attendance(*tables, day(24)))[0]
        == "nobody has sent anything since 2024-03-20"
    )
    assert name_silent(judge_attendance(*tables, day(60))) == []
    assert name_silent(judge_attendance(tables[0].clear(), *tables[1:], day(21))) == []
    assert name_silent(judge_attendance(*study({("me", "gps"): range(1, 20)}, []), day(22))) == []
    assert name_silent(judge_attendance(*tables, day(21), project_end=day(20))) == []


def test_readings_after_the_studys_last_date_are_not_called_nothing():
    sent = {(user, "gps"): range(1, 21) for user in "abc"} | {("late", "gps"): [1, 2]}
    compliance, people, _ = study(sent, [])
    *_, coverage = study(sent | {("late", "gps"): [1, 2, 30]}, [])
    attendance = judge_attendance(compliance, people, coverage, day(400))
    (silence,) = attendance.people["silence"].drop_nulls()
    assert silence.startswith("nothing since 2024-03-02, but for readings dated up to 2024-03-30")


def test_a_history_of_calls_begins_no_enrolment():
    sent = {
        ("pilot", "gps"): range(40, 91),
        ("caller", "call"): range(1, 91, 3),
        ("caller", "sms"): [2],
        ("caller", "gps"): range(80, 91),
        ("deskbound", "call"): range(5, 91),
    }
    starts = study(sent, [("never", None, None)])[0].group_by("user_id").agg(pl.min("local_date"))
    expected = {"pilot": day(40), "caller": day(80), "deskbound": day(40), "never": day(40)}
    assert dict(starts.rows()) == expected
    assert study({("ann", "call"): [3, 9]}, [])[0]["local_date"].min() == day(3)


@pytest.mark.parametrize(
    ("spans", "listed", "stopped"),
    [
        # One end for all, with phones handed in over three days, and a straggler.
        ({"a": (1, 50), "b": (20, 49), "c": (30, 48), "d": (9, 58), "e": (1, 44)}, [], {"e": 50}),
        # Four weeks for each. The last to begin drops out, later than most have finished.
        ({"a": (1, 28), "b": (9, 35), "c": (20, 47), "d": (45, 72), "e": (50, 60)}, [], {"e": 72}),
        # Most drop out.
        ({"a": (1, 5), "b": (1, 12), "c": (1, 30)}, [], {"a": 30, "b": 30}),
        # A `to` outranks what the others did.
        ({"a": (1, 9), "b": (1, 9), "c": (1, 30)}, [("a", 1, 10), ("b", 1, 20)], {"b": 20}),
        ({"a": (1, 9)}, [("never", 2, None)], {"never": 9}),
        ({"alone": (1, 9)}, [], {}),
    ],
)
def test_a_finished_study_tells_who_left_early_from_who_was_done(spans, listed, stopped):
    sent = {(user, "gps"): range(first, last + 1) for user, (first, last) in spans.items()}
    attendance = judge_attendance(*study(sent, listed), day(400))
    due = attendance.people.filter("has_stopped").select("user_id", "last_date")
    assert dict(due.rows()) == {user: day(number) for user, number in stopped.items()}
    assert name_silent(attendance) == []


def test_in_a_running_study_one_who_left_early_has_stopped_but_is_not_called():
    sent = {("left", "gps"): range(1, 4), ("fine", "gps"): range(1, 21)}
    attendance = judge_attendance(*study(sent, [("left", 1, 10), ("new", 21, None)]), day(21))
    assert attendance.people.filter("has_stopped")["user_id"].to_list() == ["left"]
    assert name_silent(attendance) == []
