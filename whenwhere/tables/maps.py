"""The tables that come from an OpenStreetMap extract."""

import polars as pl

from whenwhere.tables.schema import INTEGER, REAL, TEXT, Column, Table

OSM_EXTRACT = Table(
    "osm_extract",
    "One row for the extract that `osm` names: what it holds, and where.",
    key=(),
    columns=(
        Column("pois", INTEGER, "Its POIs, stations included."),
        Column("lines", INTEGER, "Its streets, railways and lines of water."),
        Column("west", REAL, "Their least longitude."),
        Column("south", REAL, "Their least latitude."),
        Column("east", REAL, "Their greatest longitude."),
        Column("north", REAL, "Their greatest latitude."),
    ),
)

OSM_POIS = Table(
    "osm_pois",
    "One row per POI of the extract `osm` around the locations, unless `usage.pois` is set. "
    "© OpenStreetMap contributors.",
    key=(),
    columns=(
        Column("osm_id", TEXT, "Such as `node/25`, `way/7` or `relation/3`."),
        Column("name", TEXT, "Its name on the map.", nullable=True),
        Column("kind", TEXT, "The value of its tag, such as `cafe` or `school`."),
        Column(
            "category", TEXT, "One of the first paper's [seven](../how-to/openstreetmap.md#pois)."
        ),
        Column("latitude", REAL, "Degrees north of the node, or of a point inside the area."),
        Column("longitude", REAL, "Degrees east of the same point."),
    ),
)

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
