"""Tables that users never see: sums that are kept by date, and what one night hands to the next."""

from collections.abc import Mapping

import polars as pl

from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.load import LOAD_ANOMALIES
from whenwhere.tables.prediction import PREDICTION_HISTORY
from whenwhere.tables.schema import (
    DATE,
    FLAG,
    INSTANT,
    INTEGER,
    REAL,
    TEXT,
    WALL_CLOCK,
    Column,
    Table,
)

INTERNAL_TABLES: dict[str, Table] = {}
_Types = Mapping[str, pl.DataType]


def _internal(
    name: str, grain: str, *columns: _Types, sharded: bool = False, dated: bool = False
) -> Table:
    """Declares an internal table, any of whose columns may be null. A dated one gets its date."""
    types = {name: dtype for more in columns for name, dtype in more.items()}
    types = ({"local_date": DATE} if dated else {}) | types
    declared = tuple(Column(column, dtype, "", nullable=True) for column, dtype in types.items())
    INTERNAL_TABLES[name] = Table(name, grain, (), declared, sharded, dated=dated, internal=True)
    return INTERNAL_TABLES[name]


def _each(dtype: pl.DataType, *names: str) -> _Types:
    return dict.fromkeys(names, dtype)


_USER_AND_TIME = {"user_id": TEXT, "time": INSTANT}
_AXES = _each(REAL, "x_m", "y_m", "z_m")

USAGE_STATUSES, LIFELOG_STATUSES = (
    _internal(
        f"{log}_statuses",
        "How many `rows` of each staged file and date are kept, skipped, duplicate or rejected. A "
        "rejected row, and a duplicate in a usage log, is listed by itself with its `line`.",
        _each(INTEGER, "file_id", "rows", "line"),
        _each(TEXT, "role", "file", "status", "reason"),
        _USER_AND_TIME,
        dated=True,
    )
    for log in ("usage", "lifelog")
)
DAY_SPANS = _internal(
    "day_spans",
    "The first and the last time of the usage log on each date.",
    _each(WALL_CLOCK, "first_time", "last_time"),
    dated=True,
)
DAY_SUMS = _internal(
    "day_sums",
    "The usage log's rows on each date, and the users or locations that they are from.",
    _each(INTEGER, "clocks", "rows"),
    dated=True,
)
LOCATION_SUMS = _internal(
    "location_sums",
    "Each location's uses on each date, and the sum of its logged `positions` as vectors.",
    {"location_id": TEXT, "uses": REAL},
    _each(INTEGER, "positions", "x", "y", "z"),
    dated=True,
)
APP_SUMS = _internal(
    "app_sums", "Each app's uses on each date.", {"app_id": TEXT, "uses": INTEGER}, dated=True
)
SESSION_BINS = _internal(
    "session_bins",
    "Each user and location in every bin of a session that covers several. `bytes` is what the bin "
    "gains over `usage_records`, so it is negative where the session begins.",
    _each(TEXT, "user_id", "location_id"),
    {"bin_start": INSTANT, "local_time": WALL_CLOCK, "bytes": INTEGER},
    sharded=True,
    dated=True,
)
LOAD_SPANS = _internal(
    "load_spans",
    "The anomalies of the load, in pieces that each lie within one stretch of some weeks.",
    {name: dtype for name, dtype in LOAD_ANOMALIES.schema.items() if name != "rank"},
    dated=True,
)
DAILY_PEAKS = _internal(
    "daily_peaks",
    "Each location's largest load in one bin of each date.",
    {"location_id": TEXT},
    _each(INTEGER, "uses", "bytes", "users"),
    dated=True,
)
SENSOR_DAYS = _internal(
    "sensor_days",
    "Each user's sensors that report on each date in UTC, and whether they name a device. A log of "
    "one block has no rows here.",
    {"user_id": TEXT, "sensor": TEXT, "names_devices": FLAG},
    sharded=True,
    dated=True,
)
DEVICE_SLOTS = _internal(
    "device_slots",
    "Each device's position and `movement` in every five minutes in which it reports, and the "
    "number of its `readings` on each date in UTC. A log of one block has no rows here.",
    _USER_AND_TIME,
    _AXES,
    {"device": TEXT, "movement": REAL, "readings": INTEGER},
    sharded=True,
    dated=True,
)
ZONE_RUNS = _internal(
    "zone_runs",
    "The runs of a user's fixes in one `timezone`. A log of one block has no rows here.",
    _USER_AND_TIME,
    {"end_time": INSTANT, "timezone": TEXT, "is_at_home": FLAG},
    sharded=True,
    dated=True,
)
CONDENSED_ACTIONS = _internal(
    "condensed_actions",
    "`lifelog_actions` with only the first and last fix, or scan, of each quarter hour. Each row "
    "has the number of `readings` that it stands for.",
    LIFELOG_ACTIONS.schema,
    {"readings": INTEGER},
    sharded=True,
    dated=True,
)
EVENT_EVIDENCE = _internal(
    "event_evidence",
    "All that `events` needs of the fixes and scans. A row with a `state` is an event that has no "
    "place yet, or a piece of one. Any other is a fix on the way.",
    _USER_AND_TIME,
    _AXES,
    {"error_m": REAL, "state": INTEGER, "end_time": INSTANT, "observed_us": INTEGER},
    _each(FLAG, "is_continued", "is_stated"),
    _each(TEXT, "building", "place_name", "stated_name", "place_category"),
    {"transmitters": pl.List(pl.Struct({"source": INTEGER, "name": TEXT, "weight": REAL}))},
    sharded=True,
    dated=True,
)
TRIP_FIXES = _internal(
    "trip_fixes",
    "The thinned fixes during and before trips, with the motion from each to the next.",
    _USER_AND_TIME,
    _AXES,
    _each(REAL, "wait_s", "speed_m_per_s", "usual_wait_s", "speed_change_m_per_s", "turn_radians"),
    sharded=True,
    dated=True,
)

FITTED_RECORDS = _internal(
    "fitted_records",
    "The records of the last fit with their patterns, from which the next fit starts.",
    {"user_id": TEXT, "bin_start": INSTANT, "checksum": pl.Int32(), "pattern_id": INTEGER},
    sharded=True,
)
SEGMENT_MEMBERS = _internal(
    "segment_members", "Each user's last segment.", {"user_id": TEXT, "segment_id": INTEGER}
)
KEPT_FORECASTS = _internal(
    "kept_forecasts",
    "Each night's forecasts, until their day has arrived and has been scored.",
    _USER_AND_TIME,
    {"local_time": WALL_CLOCK, "target": TEXT, "unlisted": REAL},
    {"ids": pl.List(TEXT), "probabilities": pl.List(pl.Float32)},
    sharded=True,
    dated=True,
)
CLOSED_SCORES = _internal(
    "closed_scores",
    "The rows of `prediction_history` whose forecasts are no longer kept.",
    PREDICTION_HISTORY.schema,
)
ANCHOR_TABLES = STAY_ANCHORS, PLACE_ANCHORS, ROUTINE_ANCHORS = tuple(
    _internal(
        f"{owner}_anchors",
        f"Where each id that `{owner}` has ever had is now, so that labels and corrections follow.",
        {"user_id": TEXT, "id": INTEGER, "minute": INTEGER, "latitude": REAL, "longitude": REAL},
        sharded=True,
    )
    for owner in ("events", "places", "event_clusters")
)
STATE_TABLES = (FITTED_RECORDS, SEGMENT_MEMBERS, KEPT_FORECASTS, CLOSED_SCORES, *ANCHOR_TABLES)
"""The tables that one night hands to the next. They cannot be built again from the log."""
