"""The table of travel from one destination to the next."""

from whenwhere.tables.schema import INSTANT, INTEGER, REAL, TEXT, USER_ID, Column, Table

JOURNEYS = Table(
    "journeys",
    "One row per journey: a user's trips from one destination to the next, joined across waits.",
    key=("user_id", "journey_id"),
    sharded=True,
    columns=(
        USER_ID,
        Column("journey_id", INTEGER, "The user's journeys are numbered from 0 in time order."),
        Column(
            "tour_id",
            INTEGER,
            "The user's tours from home to home are numbered likewise. Null if the log does not "
            "follow this one from end to end.",
            nullable=True,
        ),
        Column("start_time", INSTANT, "The departure."),
        Column("end_time", INSTANT, "The arrival."),
        Column("origin_place_id", INTEGER, "The place of the stay before it.", nullable=True),
        Column("destination_place_id", INTEGER, "That of the stay after it.", nullable=True),
        Column("main_mode", TEXT, "The `mode` of `legs` in which it covers the most distance."),
        Column(
            "transfers",
            INTEGER,
            "Changes from one vehicle to another. A bicycle is one. Null if no mode is known.",
            nullable=True,
        ),
        Column("wait_minutes", REAL, "The length of the stays within it."),
        Column(
            "distance_m",
            REAL,
            "That of its trips and of any unknown time within it. Null if a trip has none.",
            nullable=True,
        ),
    ),
)
