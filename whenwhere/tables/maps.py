"""The tables that come from an OpenStreetMap extract."""

import polars as pl

from whenwhere.tables.schema import REAL, TEXT, Column, Table

LINE_KINDS = ("major_road", "street", "path", "railway", "waterway", "water", "coastline")
"""The values of `map_lines.kind`."""

MAP_LINES = Table(
    "map_lines",
    "One row per line of the extract `osm` around the locations, places and routes. "
    "© OpenStreetMap contributors.",
    key=(),
    columns=(
        Column(
            "kind",
            TEXT,
            "`major_road`, `street`, `path`, `railway`, `waterway`, `coastline`, or `water` for "
            "a closed outline.",
        ),
        Column("name", TEXT, "Its name on the map.", nullable=True),
        Column("latitudes", pl.List(REAL), "Degrees north of its points, in order."),
        Column("longitudes", pl.List(REAL), "Degrees east of the same points."),
    ),
)
