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
    "One row per record or later bin of a session, with where the user was. A move is a change of "
    "this location from one row to the user's next, if that is the next bin or within 3 hours.",
    key=("user_id", "bin_start"),
    windowed=True,
    sharded=True,
    columns=(
        *USAGE_RECORDS.pick("user_id", "bin_start", "local_time"),
        Column("location_id", TEXT, "The most used one, or the neighbour that it flipped from."),
        Column("is_flip", FLAG, "Whether a neighbour took the place of the most used location."),
        Column("origin_id", TEXT, "The location before, if this record ends a move.", True),
    ),
)

HOURLY_FLOWS = Table(
    "hourly_flows",
    "One row per pair of locations, type of day and hour with a move in `record_locations`.",
    key=("origin_id", "destination_id", "day_type", "local_hour"),
    windowed=True,
    columns=(
        *_PAIR,
        Column("day_type", TEXT, "`weekday`, or `weekend` for an arrival on any day off."),
        Column("local_hour", INTEGER, "The hour in which the bin of arrival starts, from 0 to 23."),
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
    "One row per user. A home or workplace needs two nights or days, and a third of those seen.",
    key=("user_id",),
    windowed=True,
    sharded=True,
    columns=(
        USER_ID,
        Column("home_location_id", TEXT, "Where most nights were spent, or null.", nullable=True),
        Column("home_nights", INTEGER, "Nights with a record there from 20:00 to 07:00.", True),
        Column("work_location_id", TEXT, "Where else most working days were spent, or null.", True),
        Column("work_days", INTEGER, "Working days with 3 hours there from 08:00 to 18:00.", True),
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
