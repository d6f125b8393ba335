"""The one layer of a GeoJSON file."""

import json
from typing import Any

import numpy as np

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.layout import UnknownFileError
from whenwhere.inputs.containers.maps.layer import Layer


def read_layer(name: str, content: bytes) -> Layer:
    """Returns the features of a collection. A feature's own `id` counts among its properties."""
    try:
        # Geometries are packed as they are met, since lists of numbers take ten times the memory.
        document = json.loads(content, object_hook=_with_geometry)
        if not isinstance(document, dict) or not document.keys() & {"features", "geometry"}:
            raise UnknownFileError(impersonal("is not a collection of GeoJSON features."))
        features = document.get("features", [document])
        rows = [{"id": f.get("id")} | (f.get("properties") or {}) for f in features]
        geometries = [f["geometry"] if _is_geometry(f.get("geometry")) else None for f in features]
        crs = _crs_of(document.get("crs") or {})
    except RecursionError as error:
        raise streams.too_deep() from error
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise streams.MalformedError(f"is not valid GeoJSON, or is cut short: {error}.") from error
    names = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
    properties = {key: [row.get(key) for row in rows] for key in names}
    return Layer(name, properties, lambda: geometries, crs)


def _crs_of(crs: dict[str, Any]) -> str | None:
    """Returns the code in a `crs`, which only the first version of GeoJSON has."""
    details = crs.get("properties") or {}
    if "href" in details:
        raise UserError(
            impersonal("only links to its coordinate system, and no link is followed. Name it.")
        )
    return f"EPSG:{details['code']}" if "code" in details else str(details.get("name", "")) or None


def _is_geometry(value: object) -> bool:
    return hasattr(value, "geom_type")


def _with_geometry(entry: dict[str, Any]) -> object:
    """Returns a JSON object as it is or, if it is a geometry, as Shapely's."""
    import shapely

    kind, coordinates = entry.get("type"), entry.get("coordinates")
    if kind == "GeometryCollection":
        return shapely.GeometryCollection([*filter(_is_geometry, entry["geometries"])])
    if kind not in ("Polygon", "MultiPolygon") or not coordinates:
        return entry
    return polygons_of([coordinates] if kind == "Polygon" else coordinates)


def polygons_of(coordinates: list[Any]) -> object:
    """Returns GeoJSON's multipolygon as Shapely's, without rings too short to hold anything."""
    import shapely

    def flat(ring: list[Any]) -> Any:  # noqa: ANN401
        points = np.array([point[:2] for point in ring], dtype=np.float64)
        if not np.isfinite(points).all():
            raise ValueError("a coordinate is no number")
        return points

    return shapely.MultiPolygon(
        [
            shapely.Polygon(flat(rings[0]), [flat(hole) for hole in rings[1:] if len(hole) > 2])
            for rings in coordinates
            if rings and len(rings[0]) > 2
        ]
    )
