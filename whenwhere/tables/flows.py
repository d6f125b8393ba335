"""Where users move, live and work. A count of one user can single them out, so all are personal."""

from whenwhere.tables.schema import FLAG, INTEGER, REAL, TEXT, USER_ID, Column, Table
from whenwhere.tables.usage import LOCATION_ID, USAGE_RECORDS

_PAIR = (
    Column("origin_id", TEXT, "The location before."),
    Column("destination_id", TEXT, "The location after."),
)
_MOVES = (
    Column("moves", INTEGER, "Such moves."),
    Column("users", INTEGER, "Distinct users who made them."),
)

LOCATION_NEIGHBOURS = Table(
    "location_neighbours",
    "One row per two locations between which phones flip without moving, in both orders.",
    key=("location_id", "neighbour_id"),
    windowed=True,
    columns=(
        LOCATION_ID,
        Column("neighbour_id", TEXT, "The other location."),
        Column("changes", INTEGER, "Times that a phone went from either to the other in 3 hours."),
        Column("flips", INTEGER, "Those of them that began a run of A, B, A, B within 3 hours."),
        Column("distance_m", REAL, "Between the two; null without positions.", nullable=True),
    ),
)

RECORD_LOCATIONS = Table(
    "record_locations",
    "One row per record or later bin of a session, with the location of its stay in `usage_stays`.",
    key=("user_id", "bin_start"),
    windowed=True,
    sharded=True,
    columns=(
        *USAGE_RECORDS.pick("user_id", "bin_start", "local_time"),
        Column("location_id", TEXT, "The location of the stay."),
        Column("is_flip", FLAG, "Whether that is not the record's most used location."),
        Column("origin_id", TEXT, "The location before, in the first record after a move.", True),
    ),
)

HOURLY_FLOWS = Table(
    "hourly_flows",
    "One row per pair of locations, type of day and hour with a move from stay to stay.",
    key=("origin_id", "destination_id", "day_type", "local_hour"),
    windowed=True,
    columns=(
        *_PAIR,
        Column("day_type", TEXT, "`weekday`, or `weekend` for an arrival on any day off."),
        Column("local_hour", INTEGER, "The hour of arrival, from 0 to 23."),
        *_MOVES,
    ),
)

LOCATION_FLOWS = Table(
    "location_flows",
    "One row per pair of locations between which anyone moved: the total of `hourly_flows`. "
    "A flip between neighbours is not a move.",
    key=("origin_id", "destination_id"),
    windowed=True,
    columns=(*_PAIR, *_MOVES),
)

HOME_AND_WORK = Table(
    "home_and_work",
    "One row per user with a stay. The places are those of the log's last 28 days, and only "
    "somebody who was in the network for two fifths of that time has any.",
    key=("user_id",),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("home_location_id", TEXT, "Where most hours were spent, or null.", nullable=True),
        Column("home_nights", INTEGER, "Dates on which the user was there at 04:00.", True),
        Column("work_location_id", TEXT, "Where else they often spend 4 hours, or null.", True),
        Column("work_days", INTEGER, "Dates with 4 hours there, by day or by night.", True),
    ),
)

LOCATION_POPULATION = Table(
    "location_population",
    "One row per location that is a user's home or workplace.",
    key=("location_id",),
    windowed=True,
    columns=(
        LOCATION_ID,
        Column("residents", INTEGER, "Users whose home it is."),
        Column("workers", INTEGER, "Users whose workplace it is."),
    ),
)
