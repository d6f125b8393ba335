"""Tables about the input files."""

from whenwhere.tables.schema import FILE, FLAG, INTEGER, LINE, TEXT, Column, Table

_ROLE = Column("role", TEXT, "The setting that names it, such as `usage` or `lifelog.sources.2`.")
_ACCOUNT = (
    _ROLE,
    FILE,
    Column("content_sha256", TEXT, "The hash of the file's bytes, as last read."),
    Column("versions", INTEGER, "How many of the contents that it has had have kept rows."),
    Column("is_gone", FLAG, "The raw file is no longer there, and its rows are kept."),
    Column("rows_read", INTEGER, "Rows of every kept version: the sum of the next five columns."),
    Column("rows_kept", INTEGER, "Rows that reached the tables."),
    Column(
        "rows_skipped", INTEGER, "Rows left out by a rule; docs/reference/inputs.md lists them."
    ),
    Column("rows_duplicate", INTEGER, "Repeats that count once."),
    Column("rows_replaced", INTEGER, "Rows whose place the rows of a later file have taken."),
    Column("rows_rejected", INTEGER, "Rows listed in `rejected_rows`."),
    Column("rows_unmatched", INTEGER, "Of the skipped rows, requests that no rule matched."),
)

USAGE_FILES = Table(
    "usage_files",
    "One row per usage log file or side table, with what became of its rows.",
    key=("role", "file"),
    columns=_ACCOUNT,
)

LIFELOG_FILES = Table(
    "lifelog_files",
    "One row per sensor file or side table, with what became of its rows.",
    key=("role", "file"),
    columns=_ACCOUNT,
)

UNMATCHED_HOSTS = Table(
    "unmatched_hosts",
    "The 1,000 commonest hosts of requests that no rule matched. Empty without `usage.rules`.",
    key=("host",),
    columns=(
        Column("host", TEXT, "Null for requests that name no host.", nullable=True),
        Column("rows", INTEGER, "Unmatched rows."),
    ),
)

REJECTED_ROWS = Table(
    "rejected_rows",
    "One row per input row that could not be used.",
    key=(),
    columns=(FILE, LINE, Column("reason", TEXT, "Why the row was rejected."), _ROLE),
)
