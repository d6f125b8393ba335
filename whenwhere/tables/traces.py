"""Synthetic traces of both kinds, the private releases, and the audit.

Private traces are of invented people, and may be handed out. Personal ones are of real users, and
must not be.
"""

from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.schema import (
    DATE,
    FLAG,
    INSTANT,
    INTEGER,
    LOCAL_DATE,
    LOCAL_TIME,
    REAL,
    TEXT,
    USER_ID,
    Column,
    Table,
)
from whenwhere.tables.usage import APP_ID, LOCATION_ID, REASON

_TRACES = Column(
    "traces",
    TEXT,
    "The table that was measured: `synthetic_traces`, which may be handed out, or "
    "`personal_synthetic_traces`, which must not be.",
)
_METRIC = Column("metric", TEXT, "The measure; docs/methods/audit.md defines each.")
_VALUE = Column("value", REAL, "The measure on the synthetic traces.", nullable=True)

PERSONAL_SYNTHETIC_TRACES = Table(
    "personal_synthetic_traces",
    "Personal traces, which must not be handed out: one row per real record, drawn from that "
    "user's own patterns. `synthetic_traces` are the ones to share.",
    key=(),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("time", INSTANT, "The drawn time, on the real record's date."),
        LOCAL_TIME,
        LOCAL_DATE,
        LOCATION_ID,
        APP_ID,
    ),
)

RELEASES = Table(
    "releases",
    "One row per draw of private statistics. It shows the ledger, which no rebuild touches.",
    key=("release",),
    personal=False,
    from_releases=True,
    columns=(
        Column("release", INTEGER, "From 1. Tables come from the latest of their kind."),
        Column("kind", TEXT, "`traces` or `aggregates`."),
        Column("drawn_at", INSTANT, "When the budget was spent."),
        Column("first_date", DATE, "The start of its window, if stated or chosen.", nullable=True),
        Column("last_date", DATE, "The end of that.", nullable=True),
        Column("epsilon", REAL, "Its ε."),
        Column("delta", REAL, "Its δ."),
        Column("total_epsilon", REAL, "The ε of it and all earlier releases together."),
        Column("total_delta", REAL, "Their δ."),
        Column("users", INTEGER, "The noisy count of users."),
        Column(
            "users_needed", INTEGER, "Of the latest traces: a noisy guess at enough users.", True
        ),
        Column("dates_are_invented", FLAG, "Whether too few users left the dates to stand-ins."),
        Column("is_older_than_input", FLAG, "Whether the usage files have changed since."),
        Column("is_older_than_settings", FLAG, "Of a kind's latest: whether its terms have.", True),
        Column("period_epsilon", REAL, "With `privacy.period`: the total so far in its own.", True),
        Column("period_delta", REAL, "The δ of that.", nullable=True),
    ),
)

SYNTHETIC_TRACES = Table(
    "synthetic_traces",
    "Private traces, which may be handed out with `whenwhere export`: one row per record of an "
    "invented person, under differential privacy. They count as personal data, and must not be "
    "handed out, if the releases' total ε is above 10 or their total δ is large.",
    key=(),
    sharded=True,
    personal=False,
    from_releases=True,
    columns=(
        Column("user_id", TEXT, "An invented person, such as `invented-042`."),
        Column("time", INSTANT, "The drawn time."),
        LOCAL_TIME,
        LOCAL_DATE,
        Column(
            "location_id", TEXT, "A public or selected location, a tower's district, or `other`."
        ),
        Column("app_id", TEXT, "A public or selected app, or `other`; empty if the log has none."),
    ),
)

FIDELITY_METRICS = Table(
    "fidelity_metrics",
    "One row per kind of traces and measure of how closely they resemble the real log.",
    key=("traces", "metric"),
    personal=False,
    columns=(
        _TRACES,
        _METRIC,
        _VALUE,
        Column("real_value", REAL, "The real log's value, where `value` is a mean.", True),
        REASON,
    ),
)

FIDELITY_CURVES = Table(
    "fidelity_curves",
    "The distributions behind `fidelity_metrics`, as points to draw.",
    key=(),
    columns=(
        Column("source", TEXT, "`usage_records`, or a table of traces."),
        Column("measure", TEXT, "Such as `hour`, `app_rank` or `location_entropy`."),
        Column(
            "is_cumulative", FLAG, "Whether `share` is of people up to the value, or of records."
        ),
        Column("value", REAL, "The measure's value. Apps are ranked by their real use."),
        Column("share", REAL, "See `is_cumulative`."),
    ),
)

PRIVACY_METRICS = Table(
    "privacy_metrics",
    "One row per kind of traces and measure of what they give away.",
    key=("traces", "metric"),
    personal=False,
    columns=(
        _TRACES,
        _METRIC,
        _VALUE,
        Column("chance_value", REAL, "What traces that give nothing away would score.", True),
        REASON,
    ),
)

RELEASE_TABLES = (
    *(RELEASES, SYNTHETIC_TRACES, FIDELITY_METRICS, PRIVACY_METRICS),
    *COUNTED,
)
"""The tables that rest on the releases. They are personal data once those have spent too much."""
