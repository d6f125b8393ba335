"""Zones as polygons: GeoJSON, a GeoPackage or a shapefile, each of which may be in a zip."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.inputs.containers.layout import Layout, UnknownFileError
from whenwhere.inputs.containers.maps import files
from whenwhere.inputs.containers.maps.layer import Layer
from whenwhere.inputs.discovery.misfits import WrongColumnsError
from whenwhere.inputs.formats import zip_export
from whenwhere.inputs.parsing.joined_columns import last_parts
from whenwhere.inputs.parsing.projections import in_degrees
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import MAX_COLUMNS_NAMED, ZONE_OUTLINES, match_header
from whenwhere.settings import Source

FORMAT = "outlines"


def recognises(path: Path) -> bool:
    """Returns whether a file seems to hold polygons. A personal export may have a map too."""
    return not zip_export.recognises(path) and files.seems_to_hold_polygons(path)


def find_layout(path: Path, source: Source) -> Layout:
    """Returns the properties of the layer that is named, or else of the one with the columns."""
    layers = layers_of(path, source.encoding)
    names = ", ".join(repr(layer.name[:80]) for layer in layers[:MAX_COLUMNS_NAMED])
    if wanted := getattr(source, "layer", None):
        in_full = [layer for layer in layers if layer.name == wanted]
        layers = in_full or [layer for layer in layers if Path(layer.name).name == wanted]
    elif len(layers) > 1:
        layers = [layer for layer in layers if _has_columns(layer, source)]
    if len(layers) != 1:
        message = f'has the layers {names}. In the settings, `layer = "..."` must name one.'
        raise UserError(summarised(message, "needs a `layer` that names one of its layers."))
    return Layout(tuple(layers[0].properties), encoding=source.encoding, sheet=layers[0].name)


def plan_file(layout: Layout, source: Source) -> ReadPlan:
    """Returns the plan for reading a layer. Raises if it lacks a column."""
    return ReadPlan(ZONE_OUTLINES, FORMAT, layout, _fields(layout.header, source))


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each feature, whose number is its `line`. One with no area is skipped."""
    import shapely

    layout = plan.layout
    layer = next(each for each in layers_of(path, layout.encoding) if each.name == layout.sheet)
    outlines = shapely.to_wkb(in_degrees(layer.geometries(), layer.crs), hex=True, byte_order=1)
    rows = pl.DataFrame({"outline": outlines.tolist()}, {"outline": pl.String})
    if not rows["outline"].count():
        raise UserError(impersonal("has no polygons."))
    for name, at in plan.fields.items():
        values = layer.properties[layout.header[at]]
        texts = as_texts(map(_ungrouped, values) if name == "population" else values)
        if texts.str.contains("\ufffd", literal=True).any():
            raise UserError(impersonal('has text in another encoding. Set one, such as "cp1252".'))
        rows = rows.with_columns(texts.alias(name))
    yield rows.with_columns(line=pl.int_range(pl.len()) + 1, skipped=pl.col("outline").is_null())


def layers_of(path: Path, encoding: str) -> list[Layer]:
    """Returns a file's layers of polygons. Raises if it has none."""
    if layers := files.read_layers(path, encoding):
        return layers
    raise UnknownFileError(impersonal("has no polygons."))


def as_texts(values: Iterable[object]) -> pl.Series:
    """Returns a property's values as text. A whole number has no decimals, however it is stored."""

    def as_text(value: object) -> str | None:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        # JSON can spell half of a character.
        return text.encode(errors="replace").decode()

    return pl.Series([as_text(value) for value in values], dtype=pl.String)


def _ungrouped(count: object) -> object:
    """Removes the points from a count that is written as text, such as `1.200`."""
    is_grouped = isinstance(count, str) and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", count)
    return str(count).replace(".", "") if is_grouped else count


def _fields(header: Sequence[str], source: Source) -> dict[str, int]:
    try:
        return match_header(ZONE_OUTLINES, header, last_parts(source.columns), ("outline",))
    except UserError as error:
        raise WrongColumnsError(error.args[0], tuple(header)) from error


def _has_columns(layer: Layer, source: Source) -> bool:
    try:
        return bool(_fields(tuple(layer.properties), source))
    except UserError:
        return False
