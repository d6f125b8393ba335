"""The table of how trips were made."""

import polars as pl

from whenwhere.tables.lifelog import EVENTS
from whenwhere.tables.schema import INSTANT, INTEGER, REAL, TEXT, Column, Table

MODES = ("walk", "cycle", "road", "rail", "air", "unknown")
"""The values of `legs.mode`."""

LEGS = Table(
    "legs",
    "One row per stretch of a trip in one mode of travel. A trip's legs tile it.",
    key=("user_id", "event_id", "leg_id"),
    sharded=True,
    columns=(
        *EVENTS.pick("user_id", "event_id"),
        Column("leg_id", INTEGER, "The trip's legs are numbered from 0 in time order."),
        Column("mode", TEXT, "`walk`, `cycle`, `road`, `rail`, `air` or `unknown`."),
        Column(
            "mode_source",
            TEXT,
            "`corrected` or `stated` if `lifelog.corrections` or the input's own labels give this "
            "mode for half of the leg or more, or else `inferred`.",
        ),
        Column("start_time", INSTANT, "The start, which is the end of the trip's leg before."),
        Column("end_time", INSTANT, "The end."),
        *EVENTS.pick("duration_minutes"),
        Column("distance_m", REAL, "Its part of the trip's distance, if that is known.", True),
        Column(
            "route",
            pl.List(pl.Struct({"latitude": REAL, "longitude": REAL})),
            "A simplified line of the way, in degrees; null with fewer than two positions.",
            nullable=True,
        ),
    ),
)
