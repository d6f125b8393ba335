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
