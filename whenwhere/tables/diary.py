"""Tables that put the lifelog's events, places and routines to use."""

import polars as pl

from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS
from whenwhere.tables.schema import FLAG, INTEGER, LOCAL_DATE, REAL, TEXT, USER_ID, Column, Table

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
        Column("place_label", TEXT, "The label of that place.", nullable=True),
        _ROUTINE,
        Column("routine_label", TEXT, "The label of that routine.", nullable=True),
        Column("is_anomaly", FLAG, "Whether it fits no routine; null for unknown time.", True),
        Column(
            "labels", pl.List(TEXT), "Both labels, and the place's role and name, in lower case."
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
            "To its end. An app or activity with none lasts until the next, for at most 15.",
            nullable=True,
        ),
        Column("event_id", INTEGER, "The event in which it began."),
        _ROUTINE,
    ),
)

DAILY_FEATURES = Table(
    "daily_features",
    "One row per user and day with a reading or a known state. "
    "A measure is null if the phone lacks its sensor, or that day saw nothing to base it on.",
    key=("user_id", "local_date"),
    sharded=True,
    columns=(
        USER_ID,
        LOCAL_DATE,
        Column("home_minutes", REAL, "Time at home; null without a home.", nullable=True),
        Column("places_visited", INTEGER, "Distinct places of the day's stays.", nullable=True),
        Column("distance_km", REAL, "Of the day's trips.", nullable=True),
        Column("radius_of_gyration_km", REAL, "Of its stays, weighted by time.", nullable=True),
        Column("location_entropy", REAL, "Of its time over places, in nats.", nullable=True),
        Column(
            "regularity",
            REAL,
            "The share of other days spent at the same place at the same hour, over its hours.",
            nullable=True,
        ),
        Column("calls", INTEGER, "Calls that began that day.", nullable=True),
        Column("call_minutes", REAL, "Their length.", nullable=True),
        Column("messages", INTEGER, "Readings of `sms`.", nullable=True),
        Column("contacts", INTEGER, "Distinct numbers of both.", nullable=True),
        Column("nearby_devices", INTEGER, "Distinct Bluetooth devices.", nullable=True),
        Column("stationary_minutes", REAL, "Time in stays."),
        Column("moving_minutes", REAL, "Time on trips."),
        Column("observed_share", REAL, "Of the day: its events' observed minutes, pro rata."),
        Column("hours_with_readings", INTEGER, "Hours of the clock with any reading."),
    ),
)

ACTION_CONTRASTS = Table(
    "action_contrasts",
    "One row per action, or pair of actions, that is significantly commoner in a group of a "
    "user's events than in the others compared.",
    key=(),
    sharded=True,
    columns=(
        USER_ID,
        Column("comparison", TEXT, "`within_routine`, `between_routines` or `weekday_weekend`."),
        Column("cluster_id", INTEGER, "The routine that is split, or held against the rest.", True),
        Column("group_name", TEXT, "Such as `routine`, `weekend`, `Friday` or `later half`."),
        Column(
            "actions",
            pl.List(TEXT),
            "One or two of `sensor:value`, `category:name`, `call`, `sms`.",
        ),
        Column("events", INTEGER, "Events in the group."),
        Column("other_events", INTEGER, "The others."),
        Column("support", REAL, "The share of the group's events with the actions."),
        Column("other_support", REAL, "The share of the others."),
        Column("difference", REAL, "The effect size: the first share less the second."),
        Column("odds_ratio", REAL, "With a half added to each count."),
        Column("corrected_p", REAL, "The p-value, corrected for all of the user's tests."),
    ),
)
