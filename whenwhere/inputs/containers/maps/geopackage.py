"""The layers of a GeoPackage, which is an SQLite database."""

import functools
import sqlite3
from contextlib import closing
from typing import Any

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs.containers.maps.layer import Layer
from whenwhere.inputs.containers.streams import MalformedError

_CATALOGS = {"gpkg_geometry_columns", "gpkg_spatial_ref_sys"}
# A view or a virtual table would run the file's own SQL.
_PLAIN_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
_LAYERS = """
    SELECT table_name, column_name, organization, organization_coordsys_id, definition
    FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)
    WHERE geometry_type_name NOT LIKE '%POINT' AND geometry_type_name NOT LIKE '%STRING'
    ORDER BY table_name
"""
_HEADER_BYTES = 8
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


def read_layers(content: bytes) -> list[Layer]:
    """Returns the layers that may hold polygons."""
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            # These bytes may ask for a write-ahead log, which a database in memory cannot have.
            database.deserialize(content[:18] + b"\x01\x01" + content[20:])
            database.execute("PRAGMA trusted_schema = OFF")
            database.text_factory = lambda text: text.decode(errors="replace")
            tables = {name.lower() for (name,) in database.execute(_PLAIN_TABLES)}
            if not tables >= _CATALOGS:
                raise MalformedError(impersonal("is no GeoPackage of features."))
            layers = database.execute(_LAYERS).fetchall()
            return [_layer(database, *row) for row in layers if str(row[0]).lower() in tables]
    except (sqlite3.Error, KeyError) as error:
        raise MalformedError(f"is no GeoPackage, or is cut short: {error}.") from error


def _layer(
    database: sqlite3.Connection, name: str, geometry: str, authority: str, code: int, wkt: str
) -> Layer:
    cursor = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
    rows = cursor.fetchall()
    columns = {column[0]: [row[at] for row in rows] for at, column in enumerate(cursor.description)}
    blobs = columns.pop({key.lower(): key for key in columns}[str(geometry).lower()])
    crs = f"EPSG:{code}" if str(authority).upper() == "EPSG" else str(wkt)
    # Such as `undefined`, and `Undefined SRS`.
    is_named = wkt is not None and (crs.startswith("EPSG") or "undefined" not in crs[:30].lower())
    return Layer(name, columns, functools.partial(_geometries, blobs), crs if is_named else None)


def _geometries(blobs: list[bytes | None]) -> list[Any]:
    """Parses the WKB that follows each geometry's header and envelope."""
    import shapely

    try:
        wkb = [b[_HEADER_BYTES + _ENVELOPE_BYTES[b[3] >> 1 & 7] :] if b else None for b in blobs]
        geometries = list(shapely.from_wkb(wkb, on_invalid="fix"))
        if any(blob and geometry is None for blob, geometry in zip(wkb, geometries, strict=True)):
            raise ValueError("it is not WKB")
        if any("Curve" in g.geom_type or "Surface" in g.geom_type for g in geometries if g):
            raise NotImplementedError
    except NotImplementedError as error:
        message = "has curves. Save it with plain polygons, as `ogr2ogr -nlt MULTIPOLYGON` does."
        raise UserError(impersonal(message)) from error
    except (shapely.errors.ShapelyError, LookupError, TypeError, ValueError) as error:
        raise MalformedError(f"has a damaged geometry: {error}.") from error
    return geometries
