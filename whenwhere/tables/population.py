"""People by zone. A count of one user can single them out, so all these tables are personal."""

from whenwhere.tables.schema import (
    DATE,
    FLAG,
    INTEGER,
    LOCAL_DATE,
    REAL,
    TEXT,
    USER_ID,
    WALL_CLOCK,
    Column,
    Table,
    position,
)

_ZONE_ID = Column("zone_id", TEXT, "The zone.")
_MONTH = Column("month", DATE, "The month's first date.")
_USERS = Column("users", INTEGER, "Distinct users, before any scaling.")
_PEOPLE = Column("people", REAL, "Those users, scaled to the populations of their home zones.")
_NEIGHBOUR_ID = Column(
    "neighbour_id", TEXT, "A second tower that often serves the same place, if any.", True
)

USAGE_STAYS = Table(
    "usage_stays",
    "One row per stay of a user at a location, and per date that it touches. Silences are filled "
    "in from the user's routine, and flips between towers are taken out. Machines have no rows.",
    key=("user_id", "local_start"),
    dated=True,
    sharded=True,
    columns=(
        USER_ID,
        LOCAL_DATE,
        Column("local_start", WALL_CLOCK, "The start of its first half hour, or midnight."),
        Column("local_end", WALL_CLOCK, "The end of its last half hour, or midnight."),
        Column("location_id", TEXT, "The location that serves the place most."),
        _NEIGHBOUR_ID,
        *position("of the location, from `usage.locations` or else from the user's own rows"),
        Column("zone_id", TEXT, "The location's zone; null if it lies in none.", nullable=True),
        Column("sightings", INTEGER, "Its half hours with a use or a session; 0 if all inferred."),
        Column("is_passing", FLAG, "Whether the user only passed by, between two stays."),
        Column("origin_id", TEXT, "The location of the last stay, if this row ends a trip.", True),
        Column("origin_zone_id", TEXT, "That location's zone.", nullable=True),
    ),
)

USER_HOMES = Table(
    "user_homes",
    "One row per user and month in which they were in the network for two fifths of the time.",
    key=("user_id", "month"),
    dated=True,
    sharded=True,
    columns=(
        USER_ID,
        _MONTH,
        Column("location_id", TEXT, "Where most of the month's hours were spent."),
        Column("zone_id", TEXT, "Its zone; null if it lies in none.", nullable=True),
        _NEIGHBOUR_ID,
        *position("of the home"),
        Column("work_location_id", TEXT, "The workplace, as in `home_and_work`, or null.", True),
    ),
)

ZONE_RESIDENTS = Table(
    "zone_residents",
    "One row per zone and month with a home in `user_homes`.",
    key=("zone_id", "month"),
    dated=True,
    columns=(_ZONE_ID, _MONTH, Column("residents", INTEGER, "Users who live there, not scaled.")),
)

RELOCATIONS = Table(
    "relocations",
    "One row per month and pair of zones between which anyone changed their home. The two may be "
    "the same.",
    key=("month", "origin_zone_id", "destination_zone_id"),
    dated=True,
    columns=(
        Column("month", DATE, "The first date of the first month at the new home."),
        Column("origin_zone_id", TEXT, "The zone of the old home."),
        Column("destination_zone_id", TEXT, "The zone of the new one."),
        Column("people", REAL, "The users, scaled to the population of the zone that they left."),
        _USERS,
    ),
)

ZONE_PRESENCE = Table(
    "zone_presence",
    "One row per zone and hour with anyone in it at half past, whether or not they used a phone.",
    key=("zone_id", "local_date", "local_hour"),
    dated=True,
    columns=(
        _ZONE_ID,
        LOCAL_DATE,
        Column("local_hour", INTEGER, "The hour of the wall clock, from 0 to 23."),
        _USERS,
        _PEOPLE,
    ),
)

ZONE_TRIPS = Table(
    "zone_trips",
    "One row per pair of zones and hour with a move from one stay to the next, however long the "
    "silence between. The two may be the same.",
    key=("origin_zone_id", "destination_zone_id", "local_date", "local_hour"),
    dated=True,
    columns=(
        Column("origin_zone_id", TEXT, "The zone of the stay before."),
        Column("destination_zone_id", TEXT, "The zone of the stay after."),
        LOCAL_DATE,
        Column("local_hour", INTEGER, "The hour of arrival, from 0 to 23."),
        Column("trips", REAL, "The trips, scaled to the populations of their users' home zones."),
        _USERS,
    ),
)

ZONE_VISITORS = Table(
    "zone_visitors",
    "One row per zone, date and other zone whose residents had a stay there. A date on which "
    "hardly any user has a home has no rows.",
    key=("zone_id", "local_date", "home_zone_id"),
    dated=True,
    columns=(
        _ZONE_ID,
        LOCAL_DATE,
        Column("home_zone_id", TEXT, "Null for those with no home in any zone.", nullable=True),
        _PEOPLE,
        Column("overnight", REAL, "Those of the people who were there at 04:00 on that date."),
        _USERS,
        Column("overnight_users", INTEGER, "Those of the users who were there at 04:00."),
    ),
)
