"""Counts by zone, under differential privacy, which may be handed out."""

from whenwhere.tables.schema import DATE, FLAG, INTEGER, LOCAL_DATE, REAL, TEXT, Column, Table

_ZONE = Column("zone_id", TEXT, "The zone as in `usage.zones`, or a coarse H3 cell.")
_ORIGIN = Column("origin_zone_id", TEXT, "The zone of the stay that was left.")
_MARGIN = Column("margin", INTEGER, "The 95% bound of the noise. It does not cover clipping.")
_PERIOD = (
    Column("first_date", DATE, "The first date that the release counts."),
    Column("last_date", DATE, "The last date that the release counts."),
)
_SHARING = (
    " It comes from the latest release of aggregates, and may be handed out with `whenwhere "
    "export` unless the releases' total ε is above 10 or their total δ is large."
)

PRIVATE_PRESENCE = Table(
    "private_presence",
    "One row per zone, date and hour whose users stand clear of the noise." + _SHARING,
    key=("zone_id", "local_date", "local_hour"),
    personal=False,
    from_releases=True,
    columns=(
        _ZONE,
        LOCAL_DATE,
        Column("local_hour", INTEGER, "The hour of the wall clock, from 0 to 23."),
        Column("users", INTEGER, "Users who are there at half past that hour, with noise."),
        _MARGIN,
    ),
)

PRIVATE_POOLED_PRESENCE = Table(
    "private_pooled_presence",
    "One row per zone and set of hours that `private_presence` lacks, if together they stand clear "
    "of the noise. No hour of a zone is in two rows." + _SHARING,
    key=("grain", "zone_id", "is_day_off", "local_hour"),
    personal=False,
    from_releases=True,
    columns=(
        Column("grain", TEXT, "`typical_hour` of a type of day, or `period` for all other hours."),
        _ZONE,
        *_PERIOD,
        Column("is_day_off", FLAG, "The type of day of a `typical_hour`.", nullable=True),
        Column("local_hour", INTEGER, "The hour of a `typical_hour`, from 0 to 23.", nullable=True),
        Column("hours", INTEGER, "How many hours are pooled."),
        Column("users", REAL, "The mean of the users in those hours, with noise."),
        _MARGIN._replace(dtype=REAL),
    ),
)

PRIVATE_FLOWS = Table(
    "private_flows",
    "One row per pair of zones and date whose trips stand clear of the noise." + _SHARING,
    key=("origin_zone_id", "destination_zone_id", "local_date"),
    personal=False,
    from_releases=True,
    columns=(
        _ORIGIN,
        Column("destination_zone_id", TEXT, "That of the next stay, which is another zone."),
        Column("local_date", DATE, "The local date of arrival."),
        Column("trips", INTEGER, "Such moves from stay to stay, with noise."),
        _MARGIN,
    ),
)

PRIVATE_POOLED_FLOWS = Table(
    "private_pooled_flows",
    "One row per pair of zones, or per origin, whose trips that `private_flows` lacks together "
    "stand clear of the noise. No trip is in two rows." + _SHARING,
    key=("grain", "origin_zone_id", "destination_zone_id"),
    personal=False,
    from_releases=True,
    columns=(
        Column("grain", TEXT, "`pair` of zones, or `origin` for all other trips out of a zone."),
        _ORIGIN,
        Column("destination_zone_id", TEXT, "That of the next stay, for a `pair`.", nullable=True),
        *_PERIOD,
        Column("days", INTEGER, "How many dates a `pair` pools.", nullable=True),
        Column("trips", INTEGER, "The total of those trips, with noise."),
        _MARGIN,
    ),
)

PRIVATE_RESIDENTS = Table(
    "private_residents",
    "One row per zone whose residents stand clear of the noise." + _SHARING,
    key=("zone_id",),
    personal=False,
    from_releases=True,
    columns=(
        _ZONE,
        *_PERIOD,
        Column("residents", INTEGER, "Users whose home is there, with noise."),
        _MARGIN,
    ),
)

PRIVATE_COMMUTERS = Table(
    "private_commuters",
    "One row per zone of home and zone of work, or per zone of home, whose users stand clear of "
    "the noise. No user is in two rows." + _SHARING,
    key=("grain", "home_zone_id", "work_zone_id"),
    personal=False,
    from_releases=True,
    columns=(
        Column("grain", TEXT, "`pair` of zones, or `home` for a zone's other commuters."),
        Column("home_zone_id", TEXT, "The zone of the home."),
        Column("work_zone_id", TEXT, "That of a `pair`'s work, which may be the same.", True),
        *_PERIOD,
        Column("commuters", INTEGER, "Residents who have such a workplace, with noise."),
        _MARGIN,
    ),
)

COUNTED = {
    PRIVATE_PRESENCE: "users",
    PRIVATE_POOLED_PRESENCE: "users",
    PRIVATE_FLOWS: "trips",
    PRIVATE_POOLED_FLOWS: "trips",
    PRIVATE_RESIDENTS: "residents",
    PRIVATE_COMMUTERS: "commuters",
}
"""The tables of a release of aggregates, each with the column that holds its count."""
