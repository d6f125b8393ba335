"""The one definition of the measures, for any spans of a user's time. See docs/features.md."""

from typing import NamedTuple

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.lifelog.diary.macros import (
    APP_USES,
    DIARY_SPANS,
    IS_CONTEXT_SENSOR,
    IS_SYSTEM_APP,
    SCREEN_STATES,
)

# Each may use those before it.
_STEPS = (
    *(IS_CONTEXT_SENSOR, IS_SYSTEM_APP, DIARY_SPANS, SCREEN_STATES, APP_USES),
    *("features/degrees_east", "features/cells", "features/observation", "features/mobility"),
    *("features/rhythm", "features/contact", "features/phone_use", "features/numbers"),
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
    tables = {**lifelog._asdict(), "spans": bounds.with_row_index("span_id")}
    return spans.hstack(query("features/measures", tables, macros=_STEPS).drop("span_id"))
