"""Any table whose columns are ours, or are mapped to ours."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, find_column, folded
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.reading import Reading
from whenwhere.inputs.shapes import Shape, match_header
from whenwhere.settings import Source

SOLE_USER = "me"
PERSON_COLUMN = re.compile(
    r"(user|participant|subject|person|subscriber|customer|student|patient|member|respondent)(id|name)?"
    r"|uid|pid|device(id)?|imsi|imei|msisdn"
)


_OTHER_ID = re.compile(r"(?!b?ssid|cell|place|poi|row|record|event|track|val).+id")


def recognises(path: Path) -> bool:
    return content_suffix(path) in tables.SUFFIXES


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    return tables.read_batches(path, reading.layout, reading.fields)


def plan(path: Path, shape: Shape, source: Source, constants: dict[str, str]) -> Reading:
    """Finds the header and matches it to the shape."""
    wanted = [*shape.columns, *source.columns.values(), "location_id"]
    layout = tables.find_layout(path, wanted, source.encoding, source.sheet)
    if not layout.header:
        return Reading(shape)
    if shape is shapes.POI_POINTS:
        shape = _poi_shape(layout, source)
    if shape is shapes.SENSOR_LOG:
        if _is_one_persons(layout, source):
            constants = {"user_id": SOLE_USER} | constants
        if tables.has_rows_with_own_keys(path):
            layout = _with_keys_of_later_rows(layout, source)
    fields = match_header(shape, layout.header, source.columns, supplied=constants)
    reading = Reading(shape, layout=layout, fields=fields, constants=constants)
    return _with_category_columns(reading) if shape is shapes.WIDE_POI_COUNTS else reading


def _is_one_persons(layout: Layout, source: Source) -> bool:
    """Any column that may name people must be mapped, or they would be merged into one."""
    unmapped = {folded(name) for name in layout.header} - set(map(folded, source.columns.values()))
    names_people = any(
        PERSON_COLUMN.fullmatch(name) or _OTHER_ID.fullmatch(name) for name in unmapped
    )
    return "user_id" not in source.columns and not names_people


def _with_keys_of_later_rows(layout: Layout, source: Source) -> Layout:
    """A sensor that first reports late in the file brings keys that the first rows lack."""
    some_sensors = ("value", *shapes.POSITION, *shapes.SENSOR_LOG.optional)
    keys = [source.columns.get(name, name) for name in some_sensors]
    unseen = [key for key in keys if find_column(layout.header, key) is None]
    return replace(layout, header=(*layout.header, *unseen))


def _poi_shape(layout: Layout, source: Source) -> Shape:
    def has(name: str) -> bool:
        return name in source.columns or find_column(layout.header, name) is not None

    if not has("location_id") or (has("category") and has("latitude") and not has("count")):
        return shapes.POI_POINTS
    return shapes.POI_COUNTS if has("category") else shapes.WIDE_POI_COUNTS


def _with_category_columns(reading: Reading) -> Reading:
    others = {
        at: name.strip()
        for at, name in enumerate(reading.layout.header)
        if name.strip() and at not in reading.fields.values()
    }
    if not others:
        raise UserError("has neither a column 'category' nor a column of counts for each category.")
    return replace(
        reading,
        fields=reading.fields | {f"count_{at}": at for at in others},
        categories={f"count_{at}": name for at, name in others.items()},
    )
