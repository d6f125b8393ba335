"""The section on a study's people: a grid of what each sent on each day."""

import datetime as dt
from collections.abc import Mapping

import polars as pl

from whenwhere.base.errors import counted
from whenwhere.lifelog.study.silence import Attendance
from whenwhere.report.blocks import Section, View, packed
from whenwhere.report.built_tables import Tables

_MAX_PEOPLE, _MAX_SENSORS, _MAX_DAYS = 10_000, 8, 366
# A cell takes one byte. A large study is shown for fewer days.
_MAX_CELLS = 3_000_000


def section(tables: Tables, links: Mapping[str, str]) -> Section:
    """Returns the section on a study's people. `links` has the address of each one's page."""
    if not (attendance := tables.attendance):
        return Section("People", [])
    share = pl.col("days_with_readings") / pl.col("days")
    people = attendance.people.sort(~pl.col("has_stopped"), share, "user_id")
    sensors = tables.ask("study/sensors", max_rows=_MAX_SENSORS)["sensor"].to_list()
    shown = people.head(_MAX_PEOPLE).with_row_index("person")
    days = min(_MAX_DAYS, _MAX_CELLS // (len(shown) * len(sensors)))
    first, last = people.select(pl.min("first_date"), pl.max("last_date")).row(0)
    since = max(first, last - dt.timedelta(days - 1))
    hours = tables.ask("study/hours", since=since, sensors=sensors)
    hours = hours.join(shown, on="user_id", maintain_order="left")
    # The days after a person's part in the study are none that they missed.
    own_days = ((pl.col("last_date") - since).dt.total_days() + 1).clip(0)
    link = pl.col("user_id").replace_strict(dict(links), default=None, return_dtype=pl.String)
    last_day = pl.col("last_reading").cast(pl.Int32)
    rows = {
        "allPeople": len(people),
        "isCut": since > first,
        "hasLinks": bool(links),
        "firstDay": (since - dt.date(1970, 1, 1)).days,
        "days": (last - since).days + 1,
        "sensors": sensors,
        "people": packed(
            shown.select("person", "user_id", "has_stopped", link=link, last=last_day)
        ),
        "hours": packed(hours.select("person", "sensor", pl.col("letters").str.head(own_days))),
    }
    span = f"has run since {first}" if attendance.is_running else f"ran from {first} to {last}"
    lead = f"The study {span}, and {_who_stopped(attendance)}."
    return Section("People", [View("compliance", rows)], lead)


def _who_stopped(attendance: Attendance) -> str:
    """Words how many people have stopped sending."""
    count, everyone = attendance.people["has_stopped"].sum(), len(attendance.people)
    who = f"{count:,} of {counted(everyone, 'participant')}" if count else "nobody"
    if not attendance.is_running:
        return f"{who} stopped sending early"
    if attendance.stalled_since:
        return f"{who} stopped sending before its latest readings, of {attendance.stalled_since}"
    return f"{who} {'have' if count > 1 else 'has'} stopped sending"
