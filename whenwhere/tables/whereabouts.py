"""The tables of a person's towns and holidays."""

import polars as pl

from whenwhere.tables.schema import (
    COUNTRY,
    DATE,
    INTEGER,
    LOCAL_DATE,
    REAL,
    TEXT,
    TOWN,
    USER_ID,
    Column,
    Table,
)

TOWN_DAYS = Table(
    "town_days",
    "One row per user, local date and town in which they stayed on that date.",
    key=("user_id", "local_date", "country", "town"),
    sharded=True,
    columns=(
        USER_ID,
        LOCAL_DATE,
        COUNTRY,
        TOWN,
        Column("stay_minutes", REAL, "The length of the stays there on that date."),
    ),
)

HOLIDAYS = Table(
    "holidays",
    "One row per [holiday](../how-to/diary.md#holidays): a user's run of nights 50 km or more "
    "from home.",
    key=("user_id", "holiday_id"),
    sharded=True,
    columns=(
        USER_ID,
        Column("holiday_id", INTEGER, "The user's holidays are numbered from 0 in time order."),
        Column("first_date", DATE, "The local date of the departure."),
        Column("last_date", DATE, "The local date of the return."),
        Column("nights", INTEGER, "The times that it was 04:00 between the two."),
        Column("nights_known", INTEGER, "Those on which a stay with a position covered 04:00."),
        Column("towns", pl.List(TEXT), "The towns of those nights, in order."),
        Column("countries", pl.List(TEXT), "The ISO codes of all its stays' countries, in order."),
        Column("farthest_km", REAL, "The straight distance from home of its farthest stay."),
    ),
)
