"""Defines the measures, for any spans of a user's time. See docs/reference/features.md."""

from typing import NamedTuple

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.lifelog.diary.macros import ACTION_MACROS, DIARY_SPANS
from whenwhere.lifelog.features.activities import activity_kinds
from whenwhere.tables.lifelog import NAMING_SENSORS

COUNTED_AT = "features/counted_at"
# Each may use those before it.
_STEPS = (
    *(*ACTION_MACROS, DIARY_SPANS, COUNTED_AT),
    *("features/degrees_east", "features/cells", "features/observation", "features/mobility"),
    *("features/trips", "features/rhythm", "features/contact", "features/phone_use"),
    *("features/activity", "features/numbers"),
)


class Lifelog(NamedTuple):
    """Holds the tables that the measures come from."""

    lifelog_actions: Rows
    diary: Rows
    legs: Rows


def measure_spans(spans: pl.DataFrame, lifelog: Lifelog) -> pl.DataFrame:
    """Adds the measures to rows of `user_id`, `start_time`, `end_time` and `is_whole_days`.

    Spans may overlap. One with no length, such as an hour that the clocks skip, is left out.
    """
    spans = spans.filter(pl.col("end_time") > pl.col("start_time"))
    bounds = spans.select("user_id", "start_time", "end_time", "is_whole_days")
    tables = {
        **lifelog._asdict(),
        "spans": bounds.with_row_index("span_id"),
        "activity_kinds": activity_kinds(lifelog.lifelog_actions),
        "naming_sensors": pl.DataFrame({"sensor": NAMING_SENSORS}),
    }
    return spans.hstack(query("features/measures", tables, macros=_STEPS).drop("span_id"))
