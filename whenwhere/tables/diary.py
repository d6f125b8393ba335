"""Tables that put the lifelog's events, places and routines to use."""

import polars as pl

from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS
from whenwhere.tables.schema import FLAG, INTEGER, REAL, TEXT, Column, Table

_ROUTINE = Column("cluster_id", INTEGER, "The event's routine.", nullable=True)

DIARY = Table(
    "diary",
    "One row per event, with its labels and its routine.",
    key=("user_id", "event_id"),
    sharded=True,
    columns=(
        *EVENTS.pick("user_id", "event_id", "state", "start_time", "end_time", "local_start_time"),
        *EVENTS.pick("local_end_time", "local_date", "timezone", "duration_minutes"),
        *EVENTS.pick("observed_minutes", "latitude", "longitude", "distance_m", "place_id"),
        Column("place_label", TEXT, "The label of that place at that time.", nullable=True),
        _ROUTINE,
        Column("routine_label", TEXT, "The label of that routine.", nullable=True),
        Column(
            "is_anomaly",
            FLAG,
            "Whether it is rare for this person, or by the paper's method fits no routine; null "
            "for unknown time.",
            nullable=True,
        ),
        Column("anomaly_reason", TEXT, "Why it is an anomaly, in a sentence.", nullable=True),
        Column(
            "labels",
            pl.List(TEXT),
            "Both labels, and the place's role at that time and its name, in lower case.",
        ),
        Column(
            "is_at_home",
            FLAG,
            "Whether it is a stay at the home of that time; null if no home is known then.",
            nullable=True,
        ),
    ),
)

DIARY_ACTIONS = Table(
    "diary_actions",
    "One row per thing that a user did, stored by routine. It is the index of `search_diary`.",
    key=(),
    sharded=True,
    columns=(
        *LIFELOG_ACTIONS.pick("user_id", "time", "local_time", "local_date", "sensor", "value"),
        *LIFELOG_ACTIONS.pick("category", "direction"),
        Column(
            "duration_minutes",
            REAL,
            "To its end. An app with none is timed only within a session of the screen. An "
            "activity with none lasts until the next, for at most 15.",
            nullable=True,
        ),
        Column("event_id", INTEGER, "The event in which it began."),
        _ROUTINE,
    ),
)
