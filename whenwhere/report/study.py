"""The section on a study's people: a grid of what each sent on each day."""

import datetime as dt
from collections.abc import Mapping

import polars as pl

from whenwhere.report.blocks import Section, View, packed
from whenwhere.report.built_tables import Tables

_MAX_PEOPLE, _MAX_SENSORS, _MAX_DAYS = 10_000, 8, 366
# A cell takes one byte. A large study is shown for fewer days.
_MAX_CELLS = 3_000_000


def section(tables: Tables, links: Mapping[str, str]) -> Section:
    """Returns the section on a study's people. `links` has the address of each one's page."""
    people = tables.enrolled
    if people.is_empty():
        return Section("People", [])
    sensors = tables.ask("study/sensors", max_rows=_MAX_SENSORS)
    shown = people.head(_MAX_PEOPLE).with_row_index("person")
    days = min(_MAX_DAYS, _MAX_CELLS // (len(shown) * len(sensors)))
    last = sensors["last_date"][0]
    since = max(sensors["first_date"][0], last - dt.timedelta(days - 1))
    hours = tables.ask("study/hours", since=since, sensors=sensors["sensor"].to_list())
    hours = hours.join(shown, on="user_id", maintain_order="left")
    link = pl.col("user_id").replace_strict(dict(links), default=None, return_dtype=pl.String)
    rows = {
        "allPeople": len(people),
        "isCut": since > sensors["first_date"][0],
        "hasLinks": bool(links),
        "firstDay": (since - dt.date(1970, 1, 1)).days,
        "days": (last - since).days + 1,
        "sensors": sensors["sensor"].to_list(),
        "people": packed(shown.with_columns(link=link)),
        "hours": packed(hours.select("person", "sensor", "letters")),
    }
    return Section("People", [View("compliance", rows)])
