"""Tables about how good the logs are."""

from whenwhere.tables.schema import FLAG, INTEGER, LOCAL_DATE, REAL, TEXT, USER_ID, Column, Table

_SENSOR = Column("sensor", TEXT, "The sensor.")
_VOLUME = (
    LOCAL_DATE,
    Column("rows", INTEGER, "Everyone's rows on that date."),
    Column("expected_rows", REAL, "The median of the seven days on each side.", nullable=True),
    Column(
        "is_unusual", FLAG, "Far from that, and from the same weekday in the next and last week."
    ),
    Column(
        "doubt",
        TEXT,
        "Null up to the log's last date. Later dates have too few users: they are `thin` if they "
        "follow on from it or end at present, and otherwise `apart`.",
        nullable=True,
    ),
)

USAGE_DAYS = Table(
    "usage_days",
    "One row per date that has usage rows, or should have had some.",
    key=("local_date",),
    columns=_VOLUME,
)

LIFELOG_DAYS = Table(
    "lifelog_days",
    "One row per sensor and date that has readings, or should have had some.",
    key=("sensor", "local_date"),
    columns=(_SENSOR, *_VOLUME),
)

USAGE_QUALITY = Table(
    "usage_quality",
    "One row per user of the usage log.",
    key=("user_id",),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("rows", INTEGER, "Their rows in the log."),
        Column("records", INTEGER, "The bins in which they have a row."),
        Column("missing_ratio", REAL, "The share of the bins of the log's days that they lack."),
        Column("median_gap_s", REAL, "Between one row and their next.", nullable=True),
        Column("mean_gap_s", REAL, "The same; both are null with one row.", nullable=True),
        Column("locations", INTEGER, "Distinct locations."),
        Column("apps", INTEGER, "Distinct apps."),
        Column(
            "location_entropy", REAL, "Of their uses over any locations, in nats.", nullable=True
        ),
        Column("app_entropy", REAL, "Of their uses over apps, in nats."),
        Column("radius_of_gyration_km", REAL, "Of their uses.", nullable=True),
        Column("reason", TEXT, "Why the radius is null.", nullable=True),
    ),
)

LIFELOG_COVERAGE = Table(
    "lifelog_coverage",
    "One row per user, day on which they have a reading, and sensor that anyone has.",
    key=("user_id", "local_date", "sensor"),
    sharded=True,
    columns=(
        USER_ID,
        LOCAL_DATE,
        _SENSOR,
        Column("readings", INTEGER, "Null if the user's phone lacks the sensor.", nullable=True),
        Column("hours_covered", INTEGER, "Hours of the clock with a reading; null alike.", True),
    ),
)
