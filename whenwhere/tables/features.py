"""Tables of measures of behaviour, for a study's statistics."""

import polars as pl

from whenwhere.tables.schema import (
    FLAG,
    INSTANT,
    INTEGER,
    LOCAL_DATE,
    LOCAL_TIME,
    NAMED_TEXTS,
    REAL,
    TEXT,
    USER_ID,
    Column,
    Table,
)


def _measure(name: str, dtype: pl.DataType, description: str) -> Column:
    """Declares the column of a measure, which is null where it was not observed."""
    return Column(name, dtype, description, nullable=True)


_WAYS = {
    "walk": "on foot",
    "cycle": "by bicycle",
    "road": "by road",
    "rail": "by rail",
    "air": "by air",
    "unknown_mode": "in an unknown mode",
}
_BY_MODE = [
    _measure(f"{mode}_{unit}", REAL, f"{measure} of the legs {way}.")
    for mode, way in _WAYS.items()
    for unit, measure in (("minutes", "Time"), ("km", "Distance"))
]
_EXCHANGES = {
    "incoming_call": "Calls that were taken.",
    "outgoing_call": "Calls that were made.",
    "missed_call": "Calls that were missed or rejected.",
    "incoming_message": "Messages that were received.",
    "outgoing_message": "Messages that were sent.",
}
_BY_DIRECTION = [
    column
    for kind, description in _EXCHANGES.items()
    for column in (
        _measure(f"{kind}s", INTEGER, description),
        _measure(f"{kind}_contacts", INTEGER, "Their distinct numbers."),
    )
]
_COUNTS = {
    "calls": "call",
    "messages": "message",
    "screen": "session",
    "apps": "use of an app",
}
_DOUBTS = [
    _measure(f"{name}_in_doubt", FLAG, f"No {one} for so long that the logger may have stopped.")
    for name, one in _COUNTS.items()
]
_ACTIVITIES = {
    "still": "still",
    "walking": "walking",
    "running": "running",
    "cycling": "cycling",
    "vehicle": "in a vehicle",
    "other_activity": "of any other kind, or unknown",
}
_BY_ACTIVITY = [
    _measure(f"{kind}_minutes", REAL, f"Time in which `activity` was {words}.")
    for kind, words in _ACTIVITIES.items()
]
_OTHER_SENSOR = pl.Struct({"sensor": TEXT, "count": INTEGER, "minutes": REAL})
_CATEGORY = pl.Struct({"category": TEXT, "uses": INTEGER, "minutes": REAL})
_SENSOR = pl.Struct(
    {"sensor": TEXT, "count": INTEGER} | dict.fromkeys(("sum", "mean", "min", "max", "range"), REAL)
)

_MEASURES = (
    _measure("home_minutes", REAL, "Time at the home of that time; null if none is known."),
    _measure("places_visited", INTEGER, "Distinct places of the stays."),
    _measure(
        "distance_km",
        REAL,
        "Of the trips, and the least across silences. "
        "Null if a silence that crosses the start or end hides over 1 km.",
    ),
    _measure("radius_of_gyration_km", REAL, "Of the stays, weighted by time."),
    _measure("location_entropy", REAL, "Of the time over places, in nats."),
    _measure(
        "regularity",
        REAL,
        "The share of other days spent at the same place at the same hour, over the hours.",
    ),
    _measure("calls", INTEGER, "Calls that began, except voicemail and blocked ones."),
    _measure("call_minutes", REAL, "Their length."),
    _measure("messages", INTEGER, "Readings of `sms`."),
    _measure("contacts", INTEGER, "Distinct numbers of both."),
    _measure("nearby_devices", INTEGER, "Distinct Bluetooth devices; null without a scan."),
    _measure("stationary_minutes", REAL, "Time in stays."),
    _measure("moving_minutes", REAL, "Time on trips."),
    Column("observed_share", REAL, "Of the span: its stays' and trips' observed minutes."),
    Column("hours_with_readings", INTEGER, "Hours of the clock with any reading."),
    *_BY_MODE,
    Column("span_minutes", REAL, "The span's real length."),
    Column("sensed_share", REAL, "Of the span: between phone readings at most an hour apart."),
    _measure("normalized_entropy", REAL, "`location_entropy` over the log of `places_visited`."),
    _measure(
        "location_variance", REAL, "Of the stays' latitude plus longitude, in square degrees."
    ),
    *_BY_DIRECTION,
    _measure("incoming_call_minutes", REAL, "The length of incoming calls."),
    _measure("outgoing_call_minutes", REAL, "That of outgoing calls."),
    _measure("unlocks", INTEGER, "Times that the screen was unlocked."),
    _measure("screen_sessions", INTEGER, "Sessions that began, and whose end was logged."),
    _measure("screen_minutes", REAL, "Time in sessions."),
    _measure("first_use_minutes", REAL, "From the span's start until a session first began."),
    _measure("last_use_minutes", REAL, "From the span's start to the last moment of use."),
    _measure("app_uses", INTEGER, "Uses of apps, except system apps and on an idle screen."),
    _measure("app_minutes", REAL, "Time in those apps; null unless half the uses were timed."),
    _measure("timed_app_share", REAL, "The share of uses whose end is known."),
    _measure("app_categories", pl.List(_CATEGORY), "The uses and minutes of each category."),
    _measure("numeric_sensors", pl.List(_SENSOR), "A summary of each sensor that has numbers."),
    _measure("other_sensors", pl.List(_OTHER_SENSOR), "The readings of each remaining sensor."),
    _measure("trips", INTEGER, "Trips that began."),
    *_BY_ACTIVITY,
    *_DOUBTS,
)
LONG_MEASURES = (
    *_MEASURES,
    _measure(
        "circadian_movement",
        REAL,
        "The log of the position's power at periods near 24 hours. It needs 72 hours of stays.",
    ),
)
_START = Column("start_time", INSTANT, "The start of the span.")
_NULLS = "A [measure](features.md) that was not observed is null."

DAILY_FEATURES = Table(
    "daily_features",
    f"One row per user and day with a reading or a known state. {_NULLS}",
    key=("user_id", "local_date"),
    sharded=True,
    columns=(USER_ID, LOCAL_DATE, *_MEASURES),
)

SEGMENT_FEATURES = Table(
    "segment_features",
    f"One row per user and part of a day of `daily_features`, and per user and week. {_NULLS}",
    key=("user_id", "local_date", "segment"),
    sharded=True,
    columns=(
        USER_ID,
        Column("local_date", LOCAL_DATE.dtype, "The local date of the start."),
        Column("segment", TEXT, "A name from `lifelog.segments`, or `week`: Monday to Sunday."),
        _START,
        Column("end_time", INSTANT, "Its end."),
        *LONG_MEASURES,
    ),
)

SURVEY_FEATURES = Table(
    "survey_features",
    f"One row per row of `lifelog.surveys`, about the hours before it; empty without. {_NULLS}",
    key=(),
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "When the answers were given, which is the end of the span."),
        LOCAL_TIME,
        LOCAL_DATE,
        _START,
        _measure("answers", NAMED_TEXTS, "The survey's other columns."),
        *LONG_MEASURES,
    ),
)

FEATURE_TABLES = (DAILY_FEATURES, SEGMENT_FEATURES, SURVEY_FEATURES)
