"""Turns a map's geometries into valid polygons in degrees of WGS 84, with no download."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from whenwhere.base.errors import UserError, impersonal

# A second code is that of the heights.
_CODE = re.compile(r"(?i)\b(EPSG|ESRI)\b.*?(\d+)(?:$|[,+])")
_CODE_OF_WKT = re.compile(r'(?:AUTHORITY|ID)\["EPSG", *"?(\d+)"?\]\s*\]$')
_WKT = re.compile(r"[A-Z_]+\s*\[.*\]", re.DOTALL)
# With any of these, WKT can name a file or a URL for PROJ to open.
_LINK = re.compile(r'(?i)EXTENSION|PARAMETERFILE|GEOIDMODEL|MODEL\s*[\[(]|"PROJ[ -]|[={]')
# An edge that is straight on the map is curved in degrees, by centimetres over this many metres.
_LONGEST_EDGE = 1000.0
_MAX_PIECES_OF_AN_EDGE = 1000
_MAX_COORDINATE = 1e9
_SAVE_AGAIN = "Save it again in WGS 84 (EPSG:4326)."


def in_degrees(geometries: list[Any], crs: str | None) -> Any:  # noqa: ANN401
    """Returns an array with a valid multipolygon for each geometry, or None if it has no area."""
    import shapely

    shapes = shapely.force_2d(np.array(geometries, dtype=object))
    points = shapely.get_coordinates(shapes)
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise UserError(impersonal("has coordinates that are on no map."))
    shapes = _valid_polygons(shapes)
    if crs and len(points):
        to_degrees, is_projected = _transformer(crs)
        if is_projected:
            longest = max(_LONGEST_EDGE, np.ptp(points, axis=0).max() / _MAX_PIECES_OF_AN_EDGE)
            if np.abs(points).max() <= 180:
                raise UserError(impersonal(f"has degrees, but names a projection. {_SAVE_AGAIN}"))
            shapes = shapely.segmentize(shapes, longest)
        shapes = shapely.transform(shapes, to_degrees, interleaved=False)
        points = shapely.get_coordinates(shapes)
    # Some maps of the Pacific go on past 180°.
    if not (np.abs(points) <= (360 if crs else 180.001, 90.001)).all():
        unnamed = (
            "names no coordinate system, and its coordinates are not degrees. Put a shapefile's "
            ".prj beside it, or save the map again with its system."
        )
        unfit = f"has coordinates that do not fit its coordinate system. {_SAVE_AGAIN}"
        raise UserError(impersonal(unfit if crs else unnamed))
    if crs and len(points):
        west, _, east, _ = shapely.bounds(shapes).T
        is_past = np.maximum(east, -west) > 180.001
        for at in np.flatnonzero(is_past | (is_projected & (east - west > 180))):
            shapes[at] = _cut_at_the_date_line(shapes[at])
    return _valid_polygons(shapes)


def _valid_polygons(shapes: Any) -> Any:  # noqa: ANN401
    """Mends rings that cross or overlap, and drops the points and lines."""
    import shapely

    is_invalid = ~shapely.is_valid(shapes)
    parts, owners = shapes.copy(), np.arange(len(shapes))
    parts[is_invalid] = shapely.make_valid(parts[is_invalid], method="structure")
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    has_area = shapely.area(parts) > 0
    polygons = np.full(len(shapes), None)
    if has_area.any():
        shapely.multipolygons(parts[has_area], indices=owners[has_area], out=polygons)
    return polygons


def _cut_at_the_date_line(shape: Any) -> Any:  # noqa: ANN401
    """Returns a shape that may cross 180° as its pieces on either side."""
    import shapely.affinity

    whole = shapely.transform(shape, lambda x, y: (np.unwrap(x, period=360), y), interleaved=False)
    first, last = (round(longitude / 360) for longitude in whole.bounds[::2])
    whole = shapely.make_valid(whole, method="structure")
    turned = [shapely.affinity.translate(whole, -360 * turn) for turn in range(first, last + 1)]
    return shapely.geometrycollections(
        shapely.intersection(turned, shapely.box(-180, -90, 180, 90))
    )


def _transformer(crs: str) -> tuple[Callable[..., Any], bool]:
    """Returns a function from x and y to longitude and latitude, and whether it unprojects."""
    import pyproj

    # Otherwise PROJ_NETWORK=ON would have it download grids.
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        if crs.upper().endswith("CRS84"):
            system = pyproj.CRS.from_epsg(4326)
        elif code := _CODE.search(crs[:200] if "[" not in crs else ""):
            system = pyproj.CRS.from_authority(code[1].upper(), code[2])
        elif code := _CODE_OF_WKT.search(crs):
            system = pyproj.CRS.from_epsg(code[1])
        elif _WKT.fullmatch(crs) and not _LINK.search(crs):
            system = pyproj.CRS.from_wkt(crs)
        else:
            raise pyproj.exceptions.CRSError(crs)
        transformer = pyproj.Transformer.from_crs(system, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        message = f"has a coordinate system that is unknown, or needs another file. {_SAVE_AGAIN}"
        raise UserError(impersonal(message)) from error
    return transformer.transform, system.is_projected
