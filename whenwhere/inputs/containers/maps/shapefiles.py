"""The one layer of a shapefile, which is several files of one name."""

import codecs
import functools
import io
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs.containers.maps.geojson import polygons_of
from whenwhere.inputs.containers.maps.layer import Layer
from whenwhere.inputs.containers.streams import MalformedError

PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
"""The endings of the files that are read."""
_COMPANIONS = (*PARTS[1:], ".sbn", ".sbx", ".qix", ".qpj", ".qmd", ".shp.xml")
_LENGTH_IN_WORDS = slice(24, 28)
# Without a .cpg, this byte of the .dbf may name its code page.
_LANGUAGE = slice(29, 30)
_HEADER_LENGTH = slice(8, 10)
_CODE_PAGES = {
    **{0x01: 437, 0x02: 850, 0x03: 1252, 0x57: 1252, 0x58: 1252, 0x59: 1252},
    **{0x13: 932, 0x4D: 936, 0x4E: 949, 0x4F: 950, 0xC8: 1250, 0xC9: 1251},
}


def is_companion(path: Path) -> bool:
    """Returns whether a file is named as one that comes with a `.shp`."""
    return path.name.lower().endswith(_COMPANIONS)


def parts_of(path: Path) -> list[Path]:
    """Returns a file and, if it is a `.shp`, those beside it that are read with it."""
    if path.suffix.lower() != ".shp":
        return [path]
    spellings = ((path.with_suffix(end), path.with_suffix(end.upper())) for end in PARTS[1:])
    found = (next((part for part in either if part.is_file()), None) for either in spellings)
    return [path, *filter(None, found)]


def read_layer(name: str, parts: Mapping[str, bytes], encoding: str) -> Layer | None:
    """Returns the layer in these files, by their endings, or None if it is not of polygons."""
    if ".dbf" not in parts:
        raise UserError(impersonal("lacks its .dbf, which has the zones' ids. Put it beside it."))
    if len(parts[".shp"]) < 2 * int.from_bytes(parts[".shp"][_LENGTH_IN_WORDS], "big"):
        raise MalformedError(impersonal("is no shapefile, or is cut short."))
    if encoding == "utf-8":
        encoding = _stated_encoding(parts) or encoding
    with _reader(parts, encoding) as reader:
        if not reader.shapeTypeName.startswith("POLYGON"):
            return None
        names = [field[0] for field in reader.fields[1:]]
        # A deleted record keeps its place, as its shape does.
        rows = list(reader.iterRecords(deleted_as_None=True))
    properties = {key: [row and row[at] for row in rows] for at, key in enumerate(names)}
    geometries = functools.partial(_geometries, parts, [row is not None for row in rows])
    crs = parts.get(".prj", b"").decode("utf-8-sig", "replace").strip()
    return Layer(name, properties, geometries, crs or None)


def _stated_encoding(parts: Mapping[str, bytes]) -> str | None:
    """Returns the encoding that the `.cpg` or the `.dbf` names, if it is a known one."""
    stated = parts.get(".cpg", b"").decode("utf-8-sig", "replace").strip()
    stated = re.sub(r"^8859-?", "iso8859-", re.sub(r"(?i)^(ansi|oem) *", "", stated))
    if not (stated or _is_utf8(parts[".dbf"])):
        stated = str(_CODE_PAGES.get(int.from_bytes(parts[".dbf"][_LANGUAGE]), ""))
    with suppress(LookupError, ValueError):
        name = codecs.lookup(f"cp{stated}" if stated.isdigit() else stated).name
        return name if b"a".decode(name) == "a" else None
    return None


def _is_utf8(table: bytes) -> bool:
    """Returns whether a `.dbf` has records in UTF-8, which writers also put under a code page."""
    records = table[int.from_bytes(table[_HEADER_LENGTH], "little") :]
    return "\ufffd" not in records.decode(errors="replace")


def _geometries(parts: Mapping[str, bytes], are_kept: list[bool]) -> list[Any]:
    with _reader(parts, "latin-1") as reader:
        geometries = []
        for shape, is_kept in zip(reader.iterShapes(), are_kept, strict=True):
            rings = shape.__geo_interface__ if is_kept and shape.points else {"coordinates": []}
            is_single = rings.get("type") == "Polygon"
            coordinates = rings["coordinates"]
            geometries.append(polygons_of([coordinates] if is_single else coordinates))
        return geometries


@contextmanager
def _reader(parts: Mapping[str, bytes], encoding: str) -> Iterator[Any]:
    """Opens the parts with PyShp, and turns its errors into ours."""
    import shapefile

    files: dict[str, Any] = {end[1:]: io.BytesIO(parts[end]) for end in PARTS[:3] if end in parts}
    errors = (shapefile.ShapefileException, shapefile.RingSamplingError, shapefile.GeoJSON_Error)
    try:
        with shapefile.Reader(encoding=encoding, encodingErrors="replace", **files) as reader:
            yield reader
    except (*errors, struct.error, ValueError, LookupError, OverflowError) as error:
        raise MalformedError(f"is no shapefile, or is cut short: {error}.") from error
