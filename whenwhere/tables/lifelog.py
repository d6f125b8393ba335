"""Tables of the lifelog graph (Rawassizadeh et al. 2019)."""

import polars as pl

from whenwhere.tables.schema import (
    COUNTRY,
    DATE,
    FILE,
    FLAG,
    INSTANT,
    INTEGER,
    LINE,
    LOCAL_DATE,
    LOCAL_TIME,
    REAL,
    TEXT,
    TOWN,
    USER_ID,
    WALL_CLOCK,
    Column,
    Table,
    position,
)

_EVENT_ID = Column("event_id", INTEGER, "The user's events are numbered from 0 in time order.")
_CLUSTER_ID = Column(
    "cluster_id", INTEGER, "The routine. A label given to this id outlasts new data."
)
_DATES = (
    Column("first_date", DATE, "The first local date."),
    Column("last_date", DATE, "The last."),
)
_ROUTE = (
    Column("origin_place_id", INTEGER, "The place of the stay before a trip.", nullable=True),
    Column("destination_place_id", INTEGER, "That of the stay after it.", nullable=True),
)
_STATE = Column("state", TEXT, "`moving`, `stationary` or `unknown`.")

NAMING_SENSORS = (
    *("location", "wifi", "cell", "bluetooth", "place", "trip"),
    *("call", "sms", "app", "screen", "activity"),
)
"""The sensors whose values name something, even where they are all digits."""

LIFELOG_ACTIONS = Table(
    "lifelog_actions",
    "One row per distinct sensor reading.",
    dated=True,
    key=(
        *("user_id", "time", "sensor", "value", "latitude", "longitude", "end_time"),
        *("direction", "device"),
    ),
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "When the reading was taken, or the action began."),
        LOCAL_TIME,
        LOCAL_DATE,
        Column("timezone", TEXT, "The zone of that clock, which follows the user's fixes."),
        Column("sensor", TEXT, "The sensor's name, in lower case."),
        Column("value", TEXT, "The app, access point, number or other value.", nullable=True),
        Column("category", TEXT, "An app's category, or a visit's type.", nullable=True),
        *position("of the reading"),
        Column("end_time", INSTANT, "When the action ended.", nullable=True),
        Column("accuracy_m", REAL, "The stated error of a fix.", nullable=True),
        Column("rssi", REAL, "Signal strength in dBm.", nullable=True),
        Column("direction", TEXT, "Of a call or message.", nullable=True),
        Column("place_name", TEXT, "What the input calls the place of a visit.", nullable=True),
        Column("distance_m", REAL, "The length that the input states for a trip.", nullable=True),
        Column("device", TEXT, "The device that took the reading.", nullable=True),
        Column("is_carried", FLAG, "False if events follow another device at that time."),
        FILE,
        LINE,
        Column("number", REAL, "The value, of a sensor that measures something.", nullable=True),
    ),
)

EVENTS = Table(
    "events",
    "One row per stretch of a user's time in one state. They tile the first to the last reading.",
    key=("user_id", "event_id"),
    sharded=True,
    columns=(
        USER_ID,
        _EVENT_ID,
        _STATE,
        Column("start_time", INSTANT, "The start, which is the end of the event before."),
        Column("end_time", INSTANT, "The end."),
        Column("local_start_time", WALL_CLOCK, "The start on the user's wall clock."),
        Column("local_end_time", WALL_CLOCK, "The end on the user's wall clock."),
        Column("local_date", LOCAL_DATE.dtype, "The local date of the start."),
        Column("timezone", TEXT, "The user's zone at the start."),
        Column("duration_minutes", REAL, "Real elapsed time."),
        Column(
            "observed_minutes", REAL, "The part between readings that came at their usual rhythm."
        ),
        Column(
            "inferred_minutes", REAL, "The rest: silences, and ends between readings. 0 if unknown."
        ),
        *position("of a stay: the median of its fixes, or else its building's or place's"),
        Column("place_id", INTEGER, "The place of a stay.", nullable=True),
        Column(
            "place_name",
            TEXT,
            "Its stated name, or else the `place` reading that held for longest.",
            nullable=True,
        ),
        Column("place_category", TEXT, "The type of a visit that the input gives.", nullable=True),
        Column(
            "origin_place_id", INTEGER, "The place of the stay before a trip or unknown time.", True
        ),
        _ROUTE[1],
        Column(
            "distance_m",
            REAL,
            "Of a trip: as stated, or else along its fixes, if it has any. "
            "Of unknown time: the least that was travelled in it.",
            True,
        ),
        Column("is_corrected", FLAG, "Whether `lifelog.corrections` changed its state or place."),
    ),
)

PLACES = Table(
    "places",
    "One row per user and place: their stays, clustered by name, Wi-Fi, position or cell.",
    key=("user_id", "place_id"),
    sharded=True,
    columns=(
        USER_ID,
        Column("place_id", INTEGER, "The place. A label given to this id outlasts new data."),
        Column("rank", INTEGER, "A user's places from 0, most time first."),
        Column("label", TEXT, "From `lifelog.labels`, or else its role, or else its name.", True),
        Column("label_source", TEXT, "`given`, `role` or `name`.", nullable=True),
        Column(
            "role",
            TEXT,
            "`home` if it has ever been one, or `work`, as stated or inferred; else null.",
            nullable=True,
        ),
        Column("name", TEXT, "The `place_name` with most time here.", nullable=True),
        *position("of the place: the median of its stays"),
        Column("stays", INTEGER, "Stays here."),
        Column("duration_minutes", REAL, "Their total length."),
        Column("nights", INTEGER, "Nights on which a stay here covered 04:00."),
        *_DATES,
        Column(
            "home_periods",
            pl.List(pl.Struct({"first_date": DATE, "last_date": DATE})),
            "The local dates between which it was home, in order; null if it never was.",
            nullable=True,
        ),
        TOWN,
        COUNTRY,
        Column("guessed_name", TEXT, "Without a label: the likely POI here, from `osm`.", True),
        Column("guessed_kind", TEXT, "That POI's kind, such as `cafe` or `park`.", nullable=True),
    ),
)

EVENT_CLUSTERS = Table(
    "event_clusters",
    "One row per routine: a user's stays at a place, or trips on a route, at similar times.",
    key=("user_id", "cluster_id"),
    sharded=True,
    columns=(
        USER_ID,
        _CLUSTER_ID,
        Column("rank", INTEGER, "A user's routines from 0, largest first."),
        Column("label", TEXT, "From `lifelog.labels`, or else its place's, or its route's.", True),
        _STATE,
        Column("start_hour", REAL, "The mean local start, from 0 to 24."),
        Column("start_spread_minutes", REAL, "The standard deviation of that."),
        Column("end_hour", REAL, "The mean local end, from 0 to 24."),
        Column("end_spread_minutes", REAL, "The standard deviation of that."),
        Column("duration_minutes", REAL, "The mean length."),
        Column("place_id", INTEGER, "The commonest place of its stays.", nullable=True),
        *_ROUTE,
        Column("weekdays", pl.List(INTEGER), "Its usual days. Monday is 1."),
        Column("days", INTEGER, "Days on which it happened."),
        Column(
            "times_per_week",
            REAL,
            "Summed over the days of the week: the share of observed ones on which it happened.",
        ),
        *_DATES,
        Column("events", INTEGER, "Events in the routine."),
        Column("event_ids", pl.List(INTEGER), "Those events. `diary` marks the others."),
    ),
)
