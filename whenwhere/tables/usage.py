"""Tables of the usage graph (Wang et al. 2019)."""

import polars as pl

from whenwhere.tables.schema import (
    COUNTRY,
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
    Column,
    Table,
    position,
)

LOCATION_ID = Column("location_id", TEXT, "The location's latest id in the input, or its H3 cell.")
APP_ID = Column("app_id", TEXT, "The app, exactly as in the input; empty if the log has no apps.")
_COUNT = Column("count", INTEGER, "Uses of the app.")
_BYTES = Column("bytes", INTEGER, "Traffic; null if the log has none.", nullable=True)
_PATTERN_ID = Column("pattern_id", INTEGER, "The pattern. Its id lasts, and is never used again.")
REASON = Column("reason", TEXT, "Why the value is null.", nullable=True)
_COUNTS = pl.List(pl.Struct({"id": TEXT, "count": INTEGER}))

USAGE_LOG = Table(
    "usage_log",
    "One row per kept row of the usage files.",
    key=("file", "line", "user_id", "time"),
    dated=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "When the app was used."),
        Column("end_time", INSTANT, "When the session ended, if the row is one.", nullable=True),
        LOCAL_TIME,
        LOCAL_DATE,
        Column("location_id", TEXT, "The location as in the input, or its H3 cell."),
        APP_ID,
        _COUNT,
        _BYTES,
        *position("as in the log, if it has them"),
        FILE,
        LINE,
    ),
)

USAGE_RECORDS = Table(
    "usage_records",
    "One row per user, time bin, location and app. The rows of a user and bin are one record.",
    key=("user_id", "bin_start", "location_id", "app_id"),
    dated=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("bin_start", INSTANT, "The start of the bin. Bins follow the local clock."),
        LOCAL_TIME,
        LOCAL_DATE,
        LOCATION_ID,
        APP_ID,
        _COUNT,
        _BYTES,
    ),
)

LOCATIONS = Table(
    "locations",
    "One row per location in the log or in the table of locations.",
    key=("location_id",),
    columns=(
        LOCATION_ID,
        *position("from the table of locations, the H3 cell or the log, in that order"),
        Column("uses", INTEGER, "Uses of any app here."),
        Column("is_listed", FLAG, "Whether `usage.locations` has it; null without one.", True),
        Column("site_id", TEXT, "Its site, if `usage.locations` gives one.", nullable=True),
        Column("is_retired", FLAG, "Whether it closed or moved before the log's last date."),
        TOWN,
        COUNTRY,
    ),
)

LOCATION_FEATURES = Table(
    "location_features",
    "One row per location and category of POI found there. Empty without `usage.pois` or `osm`.",
    key=("location_id", "category"),
    columns=(
        LOCATION_ID,
        Column("category", TEXT, "The category of POI."),
        Column("pois", REAL, "POIs of this category at the location."),
        Column("tfidf", REAL, "The paper's H_l. A location's values add up to 1."),
    ),
)

APP_FEATURES = Table(
    "app_features",
    "One row per app in the log.",
    key=("app_id",),
    columns=(
        APP_ID,
        Column("category", TEXT, "Null if `usage.apps` does not list the app.", nullable=True),
        Column("uses", INTEGER, "Uses by everyone."),
    ),
)

PATTERNS = Table(
    "patterns",
    "One row per usage pattern. All users share a pattern's time of day.",
    key=("pattern_id",),
    windowed=True,
    personal=False,
    columns=(
        _PATTERN_ID,
        Column("records", INTEGER, "Records in the pattern: n_k."),
        Column("share", REAL, "Its share of all records."),
        Column("mean_hour", REAL, "The centre of its local time of day."),
        Column("spread_hours", REAL, "The standard deviation of that."),
        Column("weekend_share", REAL, "Its share on days off; null for `paper`.", True),
        Column("name", TEXT, "Unique: its days and hour, and any place or app that marks it."),
    ),
)

FIT_SWEEPS = Table(
    "fit_sweeps",
    "One row per Gibbs sweep of the latest fit. A night's fit has few.",
    key=("sweep",),
    personal=False,
    columns=(
        Column("sweep", INTEGER, "The sweep, from 1."),
        Column("log_likelihood", REAL, "Of all records given their patterns, in nats."),
        Column("patterns", INTEGER, "Patterns that hold a record."),
    ),
)

USER_PATTERNS = Table(
    "user_patterns",
    "One row per user and pattern that holds one of their records.",
    key=("user_id", "pattern_id"),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        _PATTERN_ID,
        Column("records", INTEGER, "The user's records in the pattern: n_k^u."),
        Column("share", REAL, "Its share of the user's records."),
        Column("locations", _COUNTS, "Uses per location, most used first: b_k^u without β."),
        Column("apps", _COUNTS, "Uses per app, most used first: c_k^u without γ."),
    ),
)

RECORD_PATTERNS = Table(
    "record_patterns",
    "One row per record, with its pattern. It joins to `usage_records` on its key. A record that "
    "has left the window of `patterns` keeps its pattern, even if that later ends.",
    key=("user_id", "bin_start"),
    dated=True,
    sharded=True,
    columns=(
        *USAGE_RECORDS.pick("user_id", "bin_start"),
        _PATTERN_ID,
        Column("probability", REAL, "The chance of this pattern, given the other records."),
        LOCAL_DATE,
    ),
)

USER_SEGMENTS = Table(
    "user_segments",
    "One row per user, machines left out. A segment is a kind of people, such as night workers, or "
    "those of them with like hours or apps.",
    key=("user_id",),
    windowed=True,
    columns=(
        USER_ID,
        Column("segment_id", INTEGER, "The segment. Its id lasts, and is never used again."),
        Column("name", TEXT, "Unique to the segment, after its kind of people and what marks it."),
    ),
)

PATTERN_PROFILES = Table(
    "pattern_profiles",
    "One row per pattern and hour of the day, POI category or app category.",
    key=("pattern_id", "facet", "name"),
    windowed=True,
    columns=(
        _PATTERN_ID,
        Column("facet", TEXT, "`hour`, `poi_category` or `app_category`."),
        Column("name", TEXT, "The local hour, `00` to `23`, or the category.", nullable=True),
        Column("weight", REAL, "Adds up to 1 in a facet. Categories are TF-IDF weighted.", True),
        REASON,
    ),
)
