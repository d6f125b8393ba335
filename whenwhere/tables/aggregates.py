"""Counts by zone, under differential privacy, which may be handed out."""

from whenwhere.tables.schema import DATE, INTEGER, LOCAL_DATE, TEXT, Column, Table

_MARGIN = Column("margin", INTEGER, "The 95% bound of the noise. It does not cover clipping.")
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
        Column("zone_id", TEXT, "The zone as in `usage.zones`, or a coarse H3 cell."),
        LOCAL_DATE,
        Column("local_hour", INTEGER, "The hour in which a record's bin starts, from 0 to 23."),
        Column("users", INTEGER, "Users with a record there in that hour, with noise."),
        _MARGIN,
    ),
)

PRIVATE_FLOWS = Table(
    "private_flows",
    "One row per pair of zones and date whose trips stand clear of the noise." + _SHARING,
    key=("origin_zone_id", "destination_zone_id", "local_date"),
    personal=False,
    from_releases=True,
    columns=(
        Column("origin_zone_id", TEXT, "The most used zone of a user's record."),
        Column("destination_zone_id", TEXT, "That of their next record, within 3 hours."),
        Column("local_date", DATE, "The local date of arrival."),
        Column("trips", INTEGER, "Such changes of zone, with noise."),
        _MARGIN,
    ),
)
