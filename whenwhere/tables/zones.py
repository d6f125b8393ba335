"""The zones by which people are counted."""

from whenwhere.tables.schema import REAL, TEXT, Column, Table

ZONES = Table(
    "zones",
    "One row per zone of `usage.zones` or, without that, per H3 cell that holds a location.",
    key=("zone_id",),
    columns=(
        Column("zone_id", TEXT, "As given; or else an H3 cell, or a location with no position."),
        Column("name", TEXT, "Its name, if `usage.zones` gives it one.", nullable=True),
        Column("population", REAL, "Its inhabitants, if `usage.zones` gives them.", nullable=True),
    ),
)

ZONE_OUTLINES = Table(
    "zone_outlines",
    "One row per zone that is a polygon of `usage.zones` or an H3 cell, for drawing it.",
    key=("zone_id",),
    columns=(
        Column("zone_id", TEXT, "As in `zones`."),
        Column("outline", TEXT, "Its polygons as WKT, in degrees east and north (WGS 84)."),
    ),
)
