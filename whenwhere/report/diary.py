"""One person's diary as a page holds it. Routes and readings are thinned to fit its size."""

import datetime as dt
import json
from functools import partial
from typing import Any

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.legs.routes import TOLERANCE_M, simplified
from whenwhere.report.blocks import packed
from whenwhere.report.built_tables import Tables
from whenwhere.report.person_places import named_places

# The scripts and the other sections take some 1.5 MB more.
_MAX_BYTES = 12_000_000
_ROUTE_POINT_BYTES, _FIX_BYTES = 10, 14
_MAX_FIXES_A_DAY, _MAX_ACTIONS = 600, 150_000
# Earlier days show few fixes beside their routes, so that a night need not read them all.
_DAYS_WITH_ALL_FIXES = 56
# In hundred-thousandths of a degree, which is about a metre.
_POSITION = (pl.col("latitude", "longitude") * 1e5).round().cast(pl.Int64)


def diary_rows(tables: Tables, user_id: str, max_bytes: int = _MAX_BYTES) -> dict[str, Any]:
    """Returns a person's diary for their page: all events and places, and what else fits."""

    ask = partial(tables.ask_of_person, user_id=user_id)
    events, legs, sensors = ask("events"), ask("legs"), ask("sensors")
    actions_of_each = min(5, max(1, _MAX_ACTIONS // len(events)))
    actions = ask("actions", max_rows=actions_of_each)
    names = actions["action"].unique().sort()
    actions = actions.with_columns(pl.col("action").rank("dense").cast(pl.Int64) - 1)
    rows = {
        "user": user_id,
        "events": packed(events, "event_id", "start", "start_s"),
        "anomalies": packed(ask("anomalies"), "event_id"),
        "places": packed(named_places(tables, user_id)),
        "legs": packed(legs.drop("leg", "route"), "event_id", "start_s"),
        "journeys": packed(ask("joined_journeys")) if tables.has("journeys") else {},
        "days": packed(ask("days"), "day"),
        "sensors": packed(sensors, "day"),
        "actions": packed(actions, "event_id", "day"),
        "actionNames": names.to_list(),
    }
    room = max(0, max_bytes - len(json.dumps(rows, separators=(",", ":"))))
    routes, tolerance_m = route_points(legs, room // 2 // _ROUTE_POINT_BYTES)
    room -= len(routes) * _ROUTE_POINT_BYTES
    days = sensors.filter(sensor="location")["day"].cast(pl.Int32).cast(pl.Date)
    fixes_a_day = min(_MAX_FIXES_A_DAY, max(1, room // _FIX_BYTES // max(1, len(days))))
    since = min(days.tail(_DAYS_WITH_ALL_FIXES), default=dt.date.max)
    fixes = ask("fixes", max_per_day=fixes_a_day, since=since).with_columns(_POSITION)
    return rows | {
        "routes": packed(routes, *routes.columns),
        "toleranceM": tolerance_m,
        "fixes": packed(fixes, *fixes.columns),
    }


def route_points(legs: pl.DataFrame, max_points: int) -> tuple[pl.DataFrame, float]:
    """Returns the legs' routes cut to `max_points` or to their ends, and the tolerance in m."""
    routes = legs.select("leg", "route").drop_nulls()
    points = routes.explode("route").unnest("route").with_columns(geo.to_axes())
    tolerance_m = TOLERANCE_M
    while len(points) > max(max_points, 2 * len(routes)):
        tolerance_m *= 3
        points = simplified(points, tolerance_m)
    return points.select("leg", _POSITION), tolerance_m
