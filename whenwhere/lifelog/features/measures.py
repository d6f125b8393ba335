"""Defines the measures, for any spans of a user's time. See docs/reference/features.md."""

from typing import NamedTuple

import polars as pl

from whenwhere.base.database import Rows, as_lazy, query
from whenwhere.lifelog.diary.macros import ACTION_MACROS, DIARY_SPANS, IS_CONTEXT_SENSOR
from whenwhere.lifelog.features.activities import activity_kinds
from whenwhere.tables.features import LONG_MEASURES
from whenwhere.tables.lifelog import NAMING_SENSORS

COUNTED_AT = "features/counted_at"
# Each may use those before it.
_STEPS = (
    *(IS_CONTEXT_SENSOR, DIARY_SPANS, COUNTED_AT),
    *("features/degrees_east", "features/cells", "features/observation", "features/mobility"),
    *("features/trips", "features/rhythm"),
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
    tables: dict[str, Rows] = {
        **lifelog._asdict(),
        "spans": bounds.with_row_index("span_id"),
        "activity_kinds": activity_kinds(lifelog.lifelog_actions),
        "naming_sensors": pl.DataFrame({"sensor": NAMING_SENSORS}),
    }
    families = _families(lifelog.lifelog_actions)
    steps = [*_STEPS, *(ACTION_MACROS if any(families.values()) else ())]
    # Without its sensors, all of a family's measures are null, and planning it would take longest.
    for family, has_readings in families.items():
        if has_readings:
            steps.append(f"features/{family}")
        else:
            tables[family] = pl.DataFrame(schema={"span_id": pl.get_index_type()})
    measured = spans.hstack(query("features/measures", tables, macros=steps).drop("span_id"))
    return measured.with_columns(
        pl.lit(None, column.dtype).alias(column.name)
        for column in LONG_MEASURES
        if column.name not in measured
    )


def _families(lifelog_actions: Rows) -> dict[str, bool]:
    """Returns the families of measures that need certain sensors, and whether the log has any."""
    sensors = set(as_lazy(lifelog_actions).select("sensor").unique().collect().to_series())
    return {
        "contact": bool(sensors & {"call", "sms", "bluetooth"}),
        "phone_use": bool(sensors & {"app", "screen"}),
        "activity": "activity" in sensors,
        "numbers": bool(sensors - set(NAMING_SENSORS)),
    }
