"""The forecast of each location's load, its scores, its coming peaks, and its anomalies."""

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
from whenwhere.tables.usage import USAGE_RECORDS

MEASURES = ("uses", "bytes", "users")


def _forecast_columns(measure: str) -> tuple[Column, ...]:
    return (
        Column(measure, REAL, f"The {measure} to expect. Null if the log has none.", nullable=True),
        Column(f"{measure}_low", REAL, "The lower end of their 80% interval.", nullable=True),
        Column(f"{measure}_high", REAL, "The upper end of that interval.", nullable=True),
    )


LOAD_FORECAST = Table(
    "load_forecast",
    "One row per location and time bin, from the end of the log through the 7 days after its last "
    "day. Locations with no use in the last 8 weeks are left out.",
    key=("location_id", "bin_start"),
    columns=(
        *USAGE_RECORDS.pick("location_id", "bin_start", "local_time"),
        *(column for measure in MEASURES for column in _forecast_columns(measure)),
    ),
)

LOAD_FORECAST_SCORES = Table(
    "load_forecast_scores",
    "One row per measure and day of a backtest, which forecasts the log's last 7 days from those "
    "before, at up to 2,000 locations. A log of under 8 days has none.",
    key=("measure", "days_ahead"),
    columns=(
        Column("measure", TEXT, "`uses`, `bytes` or `users`."),
        Column("days_ahead", INTEGER, "1 for the first day that was held out."),
        Column("bins", INTEGER, "The bins that were scored, over all locations."),
        Column("error", REAL, "The forecast's root mean square error in a bin."),
        Column("last_week_error", REAL, "That of repeating the same bin of the week before."),
        Column("relative_error", REAL, "The first over the second; under 1 is better.", True),
        Column("coverage", REAL, "The share of bins that fell within the 80% interval."),
    ),
)

LOAD_OUTLOOK = Table(
    "load_outlook",
    "One row per location and each of the 13 weeks that start after the log's last day. Locations "
    "with no use in the last 8 weeks are left out.",
    key=("location_id", "week_start"),
    columns=(
        *USAGE_RECORDS.pick("location_id"),
        Column("week_start", DATE, "The week's Monday."),
        Column(
            "peak",
            REAL,
            "The uses in the week's busiest bin, which are as likely to be more as fewer. For "
            "totals with no count, its bytes or else its users.",
            nullable=True,
        ),
        Column("peak_high", REAL, "The bound that this bin passes one week in ten.", True),
        Column("capacity", REAL, "From `usage.locations`, in the unit of `peak`.", True),
        Column(
            "is_over",
            FLAG,
            "Whether `peak_high` is above `capacity`, or `peak_bytes_high` above `capacity_bytes`. "
            "Null if neither can be compared.",
            nullable=True,
        ),
        Column("peak_bytes", REAL, "As `peak`, for bytes. Null if the log has none.", True),
        Column("peak_bytes_high", REAL, "As `peak_high`, for bytes.", True),
        Column("capacity_bytes", REAL, "From `usage.locations`, in bytes for each bin.", True),
    ),
)

LOAD_ANOMALIES = Table(
    "load_anomalies",
    "One row per span of time in which a location, or the whole feed, had far from its usual load.",
    key=("rank",),
    columns=(
        Column("rank", INTEGER, "1 for the largest gap between `observed` and `expected`."),
        Column("location_id", TEXT, "The location. Null for the feed.", nullable=True),
        Column("kind", TEXT, "`drop`, `surge`, or `feed` for much of the network at once."),
        Column("start_time", INSTANT, "The start of the span's first bin."),
        Column("end_time", INSTANT, "The end of its last bin."),
        Column("local_start_time", WALL_CLOCK, "The start on the local wall clock."),
        Column("measure", TEXT, "`uses`; for totals with no count, `bytes` or else `users`."),
        Column("expected", REAL, "The usual amount of it in the span."),
        Column("observed", INTEGER, "The amount in the log."),
    ),
)
