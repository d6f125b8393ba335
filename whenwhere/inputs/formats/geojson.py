"""GeoJSON features with times, as Overland, GPSLogger and converters of tracks write them."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import json_documents
from whenwhere.inputs.containers.json_documents import DocumentShape, read_document, shape_of
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.containers.maps.files import seems_to_hold_polygons
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.reading import ReadPlan

_MACROS = ["formats/geojson_property", "formats/ios_motion"]
# A collection, a batch of Overland's, a bare array, and features one after another.
_ROOTS = ("features.item.", "locations.item.", "item.", "")
_SHAPES = [
    DocumentShape(
        (f"{root}type", rf"{root}(geometry\.coordinates|properties)"),
        {root.removesuffix("."): "formats/geojson"},
    )
    for root in _ROOTS
]
_TIMED = DocumentShape((r"(?i)(.*\.)?properties\.(time|timestamp)",), {})


def recognises(path: File) -> bool:
    """Returns whether a file is GeoJSON with a reading among its first features, unlike a map."""
    if (shape := _shape_of(path)) is None or seems_to_hold_polygons(path):
        return False
    if shape_of(path, [_TIMED]):
        return True
    first = next(read_document(path, shape, Layout(), _MACROS), None)
    return first is not None and not first["skipped"].all()


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the readings of the features. A feature's number stands for its line."""
    return read_document(path, _shape_of(path), plan.layout, _MACROS)


def _shape_of(path: File) -> DocumentShape | None:
    is_json = content_suffix(path) in (".geojson", ".geojsonl", *json_documents.SUFFIXES)
    return shape_of(path, _SHAPES) if is_json else None
