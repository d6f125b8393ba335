"""What needs attention: each item once, with a link to where the page shows it."""

import datetime as dt
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, urlencode

import polars as pl

from whenwhere.base.errors import counted
from whenwhere.report.blocks import anchor
from whenwhere.report.built_tables import Tables
from whenwhere.report.load import RECENT_DAYS
from whenwhere.report.location_names import location_labels

_MAX_NAMED, _MAX_WARNING_CHARACTERS = 5, 220
# The anomalies that this check counts are listed one by one.
_LISTED_CHECK = "last_day_has_usual_load"
# By how a table's name begins. A warning on any other table is about the input.
_SECTIONS: dict[str, tuple[str, ...]] = {
    "Privacy": ("release", "private_"),
    "Prediction": ("prediction",),
    "Patterns": ("pattern",),
}


class Problem(NamedTuple):
    """Holds what one of a table's checks has found."""

    table: str
    check: str
    message: str


class Item(NamedTuple):
    """Holds a sentence, and the fragment of the page's address that leads to its subject."""

    sentence: str
    link: str


def items(tables: Tables, problems: Iterable[Problem]) -> list[Item]:
    """Returns the last week's anomalies, the people who send too little, and the run's warnings."""
    warnings = (_warning(problem) for problem in problems if problem.check != _LISTED_CHECK)
    return [*dict.fromkeys([*_anomalies(tables), *_people(tables), *warnings])]


def _link(**parts: str) -> str:
    return "#" + urlencode(parts, quote_via=quote)


def _anomalies(tables: Tables) -> Iterator[Item]:
    if not (tables.has_usage_log and tables.load_span and tables.has("load_anomalies")):
        return
    since = tables.load_span["last_date"] - dt.timedelta(RECENT_DAYS - 1)
    spans, table = tables.ask("recent_anomalies", since=since), "#anomalies"
    largest = spans.head(_MAX_NAMED)
    labels = location_labels(tables, largest["location_id"].drop_nulls().unique())
    for span in largest.to_dicts():
        location, start, hours = span["location_id"], span["local_start_time"], span["hours"]
        length = f"{hours:.3g} h" if hours < 48 else f"{round(hours / 24, 1):g} days"
        what = f"{labels[location]} had a {span['kind']}" if location else "The feed had a fault"
        yield Item(
            f"{what} on {start:%Y-%m-%d at %H:%M}, for {length}: {span['observed']:,} "
            f"{span['measure']}, where about {span['expected']:,.0f} are usual.",
            _link(location=location, time=f"{start:%Y-%m-%dT%H:%M}") if location else table,
        )
    if (more := len(spans) - _MAX_NAMED) > 0:
        noun = "anomaly" if more == 1 else "anomalies"
        yield Item(f"The log's last {RECENT_DAYS} days have {more:,} smaller {noun}.", table)


def _people(tables: Tables) -> Iterator[Item]:
    if tables.sole_user is not None or not (attendance := tables.attendance):
        return
    section = f"#{anchor('People')}"
    if attendance.stalled_since:
        yield Item(f"Nobody has sent anything since {attendance.stalled_since}.", section)
    days, sent = pl.col("days"), pl.col("days_with_readings")
    scant = pl.format("something on only {} of their {} days", sent, days)
    # Whoever has sent nothing is either named as silent, or has only just been enrolled.
    is_scant = (2 * sent < days) & (sent > 0)
    named = (
        attendance.people.with_columns(pl.col("silence").fill_null(pl.when(is_scant).then(scant)))
        .drop_nulls("silence")
        .sort(~pl.col("is_expected"), ~pl.col("has_stopped"), "last_reading", "user_id")
    )
    for user_id, what in named.select("user_id", "silence").head(_MAX_NAMED).rows():
        yield Item(f"{user_id[:60]} has sent {what}.", _link(person=user_id))
    if (more := len(named) - _MAX_NAMED) > 0:
        yield Item(f"Readings are missing from {counted(more, 'more participant')}.", section)


def _warning(problem: Problem) -> Item:
    """Cuts a warning, whose many cases the run prints, to a short sentence. Ids keep their case."""
    text = f"{problem.message}."
    short = textwrap.shorten(text, _MAX_WARNING_CHARACTERS, placeholder=" …")
    if short.endswith(" …"):
        # Neither half a case nor half a command is of use.
        short = re.sub(r"; [^;]*$", "; …", short)
        short = short.rpartition("`")[0] + "…" if short.count("`") % 2 else short
    titles = (title for title, starts in _SECTIONS.items() if problem.table.startswith(starts))
    return Item(re.sub("^the ", "The ", short), f"#{anchor(next(titles, 'The input'))}")
