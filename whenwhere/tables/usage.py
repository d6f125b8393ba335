"""Tables of the usage graph (Wang et al. 2019)."""

import polars as pl

from whenwhere.tables.schema import (
    FILE,
    FLAG,
    INSTANT,
    INTEGER,
    LINE,
    LOCAL_DATE,
    LOCAL_TIME,
    REAL,
    TEXT,
    USER_ID,
    Column,
    Table,
    position,
)

_LOCATION_ID = Column("location_id", TEXT, "The location as in the input, or its H3 cell.")
_APP_ID = Column("app_id", TEXT, "The app, exactly as in the input.")
_COUNT = Column("count", INTEGER, "Uses of the app.")
_BYTES = Column("bytes", INTEGER, "Traffic; null if the log has none.", nullable=True)
_PATTERN_ID = Column("pattern_id", INTEGER, "The pattern, numbered from 0 by its mean hour.")
_REASON = Column("reason", TEXT, "Why the value is null.", nullable=True)
_TRACES = Column("traces", TEXT, "The table of synthetic traces that was measured.")
_METRIC = Column("metric", TEXT, "The measure; docs/methods.md defines each.")
_VALUE = Column("value", REAL, "The measure on the synthetic traces.", nullable=True)
_COUNTS = pl.List(pl.Struct({"id": TEXT, "count": INTEGER}))

USAGE_LOG = Table(
    "usage_log",
    "One row per kept row of the usage files.",
    key=("file", "line"),
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "When the app was used."),
        LOCAL_TIME,
        LOCAL_DATE,
        _LOCATION_ID,
        _APP_ID,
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
    sharded=True,
    columns=(
        USER_ID,
        Column("bin_start", INSTANT, "The start of the bin. Bins follow the local clock."),
        LOCAL_TIME,
        LOCAL_DATE,
        _LOCATION_ID,
        _APP_ID,
        _COUNT,
        _BYTES,
    ),
)

LOCATIONS = Table(
    "locations",
    "One row per location in the log or in the table of locations.",
    key=("location_id",),
    columns=(
        _LOCATION_ID,
        *position("from the table of locations, the H3 cell or the log, in that order"),
        Column("uses", INTEGER, "Uses of any app here."),
        Column("is_listed", FLAG, "Whether `usage.locations` has it; null without one.", True),
    ),
)

LOCATION_FEATURES = Table(
    "location_features",
    "One row per location and category of POI found there. Empty without `usage.pois`.",
    key=("location_id", "category"),
    columns=(
        _LOCATION_ID,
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
        _APP_ID,
        Column("category", TEXT, "Null if `usage.apps` does not list the app.", nullable=True),
        Column("uses", INTEGER, "Uses by everyone."),
    ),
)

PATTERNS = Table(
    "patterns",
    "One row per usage pattern. All users share a pattern's time of day.",
    key=("pattern_id",),
    personal=False,
    columns=(
        _PATTERN_ID,
        Column("records", INTEGER, "Records in the pattern: n_k."),
        Column("share", REAL, "Its share of all records."),
        Column("mean_hour", REAL, "The centre of its local time of day."),
        Column("spread_hours", REAL, "The standard deviation of that."),
        Column("weekend_share", REAL, "Its share on Saturday and Sunday; null for `paper`.", True),
    ),
)

FIT_SWEEPS = Table(
    "fit_sweeps",
    "One row per Gibbs sweep of the fit.",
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

PATTERN_PROFILES = Table(
    "pattern_profiles",
    "One row per pattern and hour of the day, POI category or app category.",
    key=("pattern_id", "facet", "name"),
    columns=(
        _PATTERN_ID,
        Column("facet", TEXT, "`hour`, `poi_category` or `app_category`."),
        Column("name", TEXT, "The local hour, `00` to `23`, or the category.", nullable=True),
        Column("weight", REAL, "Adds up to 1 in a facet. Categories are TF-IDF weighted.", True),
        _REASON,
    ),
)

PERSONAL_SYNTHETIC_TRACES = Table(
    "personal_synthetic_traces",
    "One row per real record, drawn from that user's own patterns. Not safe to hand out.",
    key=(),
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "The drawn time, on the real record's date."),
        LOCAL_TIME,
        LOCAL_DATE,
        _LOCATION_ID,
        _APP_ID,
    ),
)

FIDELITY_METRICS = Table(
    "fidelity_metrics",
    "One row per measure of how closely synthetic traces resemble the real log.",
    key=("traces", "metric"),
    personal=False,
    columns=(
        _TRACES,
        _METRIC,
        _VALUE,
        Column("real_value", REAL, "The real log's value, where `value` is a mean.", True),
        _REASON,
    ),
)

PRIVACY_METRICS = Table(
    "privacy_metrics",
    "One row per measure of how far synthetic traces lie from the real log.",
    key=("traces", "metric"),
    personal=False,
    columns=(_TRACES, _METRIC, _VALUE, _REASON),
)
