"""Any file that holds polygons, told apart by its suffix."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.containers import archives, streams
from whenwhere.inputs.containers.maps import geojson, geopackage, shapefiles
from whenwhere.inputs.containers.maps.layer import Layer, read_whole
from whenwhere.inputs.reading import UNREADABLE

_MAPS = (".shp", ".gpkg", ".geojson", ".json")
_RINGS = re.compile(r'"coordinates"\s*:(\s*\[){3}')
_POINTS_OR_LINES = re.compile(r'"(Multi)?(Point|LineString)"')


def is_map(path: Path) -> bool:
    """Returns whether a file is to be read as a map, if it is either that or a table."""
    suffix = streams.content_suffix(path)
    if suffix == ".json":
        return bool(re.search(r'"(FeatureCollection|coordinates)"', streams.read_sample(path)))
    return suffix in (*_MAPS, ".zip")


def seems_to_hold_polygons(file: streams.File) -> bool:
    """Returns whether a file's name or first bytes are those of polygons, and not of a track."""
    suffix = streams.content_suffix(file)
    with suppress(UserError, *UNREADABLE):
        if suffix in (".json", ".geojson"):
            start = streams.read_sample(file)
            return bool(_RINGS.search(start)) and not _POINTS_OR_LINES.search(start)
        if suffix == ".zip" and isinstance(file, Path):
            members = archives.members(file, lambda name: name.suffix.lower() in _MAPS)
            return any(map(seems_to_hold_polygons, members))
    return suffix in (".shp", ".gpkg")


def read_layers(path: Path, encoding: str) -> list[Layer]:
    """Returns a file's layers that may hold polygons. Those of a zip are named by their paths."""
    if is_zip := path.suffix.lower() == ".zip":
        wanted = {*_MAPS, *shapefiles.PARTS}
        members = archives.members(path, lambda name: name.suffix.lower() in wanted)
        files: Iterable[streams.File] = (
            m for m in members if streams.content_suffix(m) != ".json" or seems_to_hold_polygons(m)
        )
    else:
        files = shapefiles.parts_of(path)
    contents: dict[str, dict[str, bytes]] = defaultdict(dict)
    total_bytes = 0
    for file in files:
        suffix = streams.content_suffix(file).replace(".json", ".geojson")
        content = read_whole(file, encoding if suffix == ".geojson" else None)
        if (total_bytes := total_bytes + len(content)) > limits.MAP_BYTES:
            raise limits.exceeded("has", limits.MAP_BYTES, "bytes")
        contents[str(Path(file.name).with_suffix(""))][suffix] = content
    layers: list[Layer | None] = []
    for name, parts in contents.items():
        # A zip often has one map in several formats, and then one of them is enough.
        if ".gpkg" in parts:
            own = geopackage.read_layers(parts[".gpkg"])
            layers += [each._replace(name=f"{name}/{each.name}") for each in own] if is_zip else own
        elif ".shp" in parts:
            layers.append(shapefiles.read_layer(name, parts, encoding))
        elif ".geojson" in parts:
            layers.append(geojson.read_layer(name, parts[".geojson"]))
    return [layer for layer in layers if layer]
