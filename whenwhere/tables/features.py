"""Tables of measures of behaviour, for a study's statistics."""

from whenwhere.tables.schema import INTEGER, LOCAL_DATE, REAL, USER_ID, Column, Table

_WAYS = {
    "walk": "on foot",
    "cycle": "by bicycle",
    "road": "by road",
    "rail": "by rail",
    "air": "by air",
    "unknown_mode": "in an unknown mode",
}
_BY_MODE = [
    Column(f"{mode}_{unit}", REAL, f"{measure} of the day's legs {way}.", nullable=True)
    for mode, way in _WAYS.items()
    for unit, measure in (("minutes", "Time"), ("km", "Distance"))
]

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
        Column(
            "distance_km",
            REAL,
            "Of the day's trips, and the least across its silences. "
            "Null if a silence that spans midnight hides over 1 km.",
            nullable=True,
        ),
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
        *_BY_MODE,
    ),
)
