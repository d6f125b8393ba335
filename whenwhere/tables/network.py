"""An operator's own tables. A count of one user can single them out, so all are personal."""

from whenwhere.tables.schema import INTEGER, REAL, Column, Table
from whenwhere.tables.usage import LOCATION_ID, USAGE_RECORDS

_USES = Column("uses", INTEGER, "Uses; null if the log has totals with no count.", nullable=True)
(_BYTES,) = USAGE_RECORDS.pick("bytes")

LOCATION_LOAD = Table(
    "location_load",
    "One row per location and time bin with any use or session, or with a stated total.",
    key=("location_id", "bin_start"),
    dated=True,
    columns=(
        *USAGE_RECORDS.pick("location_id", "bin_start", "local_time", "local_date"),
        Column("users", INTEGER, "Distinct users; null if totals do not tell.", nullable=True),
        _USES,
        _BYTES,
    ),
)

BUSY_HOURS = Table(
    "busy_hours",
    "One row per location and local hour of the day with any use.",
    key=("location_id", "local_hour"),
    windowed=True,
    columns=(
        LOCATION_ID,
        Column("local_hour", INTEGER, "The hour in which the bins start, from 0 to 23."),
        Column(
            "rank", INTEGER, "1 for the location's busiest hour: by uses, or else bytes or users."
        ),
        Column("bytes_rank", INTEGER, "The same by traffic; null without bytes.", nullable=True),
        _USES,
        Column("share", REAL, "Of the location's uses.", nullable=True),
        _BYTES,
        Column("peak_users", INTEGER, "The most users in one of the bins.", nullable=True),
    ),
)
