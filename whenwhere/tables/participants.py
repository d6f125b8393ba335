"""Tables about the people of a study."""

import polars as pl

from whenwhere.tables.schema import DATE, INTEGER, LOCAL_DATE, TEXT, USER_ID, Column, Table

PARTICIPANTS = Table(
    "participants",
    "One row per person in `lifelog.participants`. Empty without that table.",
    key=("user_id",),
    sharded=True,
    columns=(
        USER_ID,
        Column("first_date", DATE, "Their earliest `from`; null if that is open.", nullable=True),
        Column("last_date", DATE, "Their latest `to`; null alike.", nullable=True),
        Column("timezone", TEXT, "Their home zone, or else the project's."),
        Column("device_ids", pl.List(TEXT), "What the files call them."),
        Column(
            "attributes",
            pl.List(pl.Struct({"name": TEXT, "value": TEXT})),
            "The study's own columns, as text. Values that differ between rows are joined by `; `.",
        ),
    ),
)

COMPLIANCE = Table(
    "compliance",
    "One row per person, day on which they were enrolled, and sensor that anyone has.",
    key=("user_id", "local_date", "sensor"),
    sharded=True,
    columns=(
        USER_ID,
        LOCAL_DATE,
        Column("sensor", TEXT, "The sensor."),
        Column("hours_covered", INTEGER, "Hours of the clock with a reading; 0 if nothing came."),
    ),
)
