"""Tables of what sets events, and groups of them, apart."""

import polars as pl

from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS
from whenwhere.tables.schema import INTEGER, REAL, TEXT, USER_ID, Column, Table

_ACTIONS = pl.List(TEXT)

CONTRAST_SETS = Table(
    "contrast_sets",
    "One row per event whose actions differ in more than ω from another's in its routine. By "
    "default, it must also have an unusual or a missing action.",
    key=("user_id", "event_id"),
    sharded=True,
    columns=(
        USER_ID,
        *EVENT_CLUSTERS.pick("cluster_id"),
        *EVENTS.pick("event_id"),
        Column("contrasts_with", pl.List(INTEGER), "Those, of the 100 before and the 100 after."),
        Column("contrast_share", REAL, "Their share of the events compared."),
        Column("unusual_actions", _ACTIONS, "`sensor:value` done here, and in at most half."),
        Column("missing_actions", _ACTIONS, "Not done here, but in at least half of the routine."),
        Column("description", TEXT, "What differs, in a sentence."),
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
        Column(
            "comparison",
            TEXT,
            "`within_routine`, `between_routines`, `between_places`, `weekday_weekend`, "
            "`time_of_day` or `trips_stays`.",
        ),
        Column("cluster_id", INTEGER, "The routine that is split, or held against the rest.", True),
        Column("place_id", INTEGER, "The place that is held against the rest.", True),
        Column(
            "group_name", TEXT, "Such as `routine`, `place`, `evening`, `Friday` or `later half`."
        ),
        Column(
            "actions",
            pl.List(TEXT),
            "One or two of `sensor:value`, `category:name`, `app`, `call`, `sms`.",
        ),
        Column("events", INTEGER, "Events in the group, or quarters of days for `time_of_day`."),
        Column("other_events", INTEGER, "The others."),
        Column("support", REAL, "The share of the group's events with the actions."),
        Column("other_support", REAL, "The share of the others."),
        Column("difference", REAL, "The effect size: the first share less the second."),
        Column("odds_ratio", REAL, "With a half added to each count."),
        Column("corrected_p", REAL, "The p-value, corrected for all of the user's tests."),
        Column("description", TEXT, "The finding, in a sentence."),
    ),
)
