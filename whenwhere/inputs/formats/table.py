"""Any table whose columns are ours, or are mapped to ours."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.inputs import shapes, usage_kinds
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, UnknownFileError, find_column, folded
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.discovery.misfits import WrongColumnsError
from whenwhere.inputs.formats.known_tables import PERSON, TOWER
from whenwhere.inputs.parsing import app_events, attributes, calls, headers, joined_columns, marks
from whenwhere.inputs.parsing.stated_zones import OFFSET_COLUMN, ZONE_COLUMN
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import Shape, match_header
from whenwhere.settings import Source

SOLE_USER = "me"
PERSON_COLUMN = re.compile(f"{PERSON}(id|name)?|uid|pid|device(id)?|imsi|imei|msisdn")


_OTHER_ID = re.compile(
    r"(?!b?ssid|cell|tower|antenna|place|poi|row|record|event|track|val|timezone|tz).+id"
)
_PROSE = re.compile(r"(readme|licen[cs]e)(\..*)?|.*\.md", re.I)
SIDE_COLUMNS = {
    "latitude": re.compile(r"n/?s|(gps)?lat(itude)?(ref|dir|direction|hemisphere)"),
    "longitude": re.compile(r"e/?w|(gps)?lon(gitude)?(ref|dir|direction|hemisphere)"),
}
USER_COLUMN = re.compile(f"{PERSON}(id|name|hash|key)?|uid|(imsi|imei|msisdn)(hash)?")
# A log that has a column of such a name does not lack its users, or its locations.
_NAMES_OF_LACKING = {
    shapes.TOTALS: USER_COLUMN,
    shapes.APP_LOG: re.compile(f"{TOWER}|location|lat"),
}
# Columns that qualify one of ours, as fields: the column that each needs, and its own name.
_QUALIFIERS = {
    "utc_offset": ("time", OFFSET_COLUMN),
    "zone": ("time", ZONE_COLUMN),
    **{f"{name}_side": (name, pattern) for name, pattern in SIDE_COLUMNS.items()},
}


def recognises(path: Path) -> bool:
    """Returns whether a file has a table's suffix, and is not prose such as a README."""
    return content_suffix(path) in tables.SUFFIXES and not _PROSE.fullmatch(path.name)


def is_qualifier(name: str) -> bool:
    """Returns whether a column gives the zone of a time or the side of a coordinate."""
    return any(pattern.fullmatch(folded(name)) for _, pattern in _QUALIFIERS.values())


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the columns that the plan names, from whichever container holds them."""
    fields, header = plan.fields, plan.layout.header
    if plan.shape is shapes.SENSOR_LOG and (nested := tables.nested_columns(path)):
        # Nobody asked for a column that is only named like a mark, so it is no cause to refuse.
        ours = plan.shape.columns
        fields = {
            name: at for name, at in fields.items() if name in ours or header[at] not in nested
        }
    return tables.read_batches(path, plan.layout, fields)


def plan_file(path: Path, shape: Shape, source: Source) -> ReadPlan:
    """Returns the plan for reading a table: finds its header, and matches it to the shape."""
    layout = find_layout(path, shape, source)
    return match_layout(shape, source, layout, tables.has_rows_with_own_keys(path))


def find_layout(path: Path, shape: Shape, source: Source) -> Layout:
    """Opens a table to find its header. Raises for prose such as a README."""
    if _PROSE.fullmatch(path.name):
        raise UnknownFileError(impersonal("is not a table."))
    wanted = [*shape.columns, *source.mapped_columns, "location_id"]
    return tables.find_layout(path, wanted, source.encoding, source.sheet)


def match_layout(
    shape: Shape, source: Source, layout: Layout, has_own_keys: bool, supplied: Iterable[str] = ()
) -> ReadPlan:
    """Returns the plan for reading a table with this header. Raises if it lacks a column.

    With `has_own_keys`, a later row may bring a new column. The `supplied` columns become empty
    `constants`, for the caller to fill in.
    """
    if not layout.header:
        return ReadPlan(shape)
    constants = dict.fromkeys(supplied, "")
    if shape is shapes.POI_POINTS:
        shape = _poi_shape(layout, source)
    ignored = set(map(folded, getattr(source, "ignore_columns", ())))
    header = tuple("" if folded(name) in ignored else name for name in layout.header)
    mapped = joined_columns.last_parts(source.columns)
    if shape is shapes.USAGE_LOG:
        given = _qualified_columns(shape, replace(layout, header=header)) | mapped
        shape = usage_kinds.choose_kind(header, given | constants)
    columns = _qualified_columns(shape, replace(layout, header=header)) | mapped
    if shape is shapes.SENSOR_LOG:
        if _is_one_persons(layout, source):
            constants = {"user_id": SOLE_USER} | constants
        if has_own_keys:
            layout = _with_keys_of_later_rows(layout, columns)
            header = layout.header
    has_events = shape.is_log and shape not in (shapes.CALL_LOG, shapes.TOTALS)
    events = columns.pop(app_events.EVENT_TYPE, None) if has_events else None
    try:
        fields = match_header(
            _relaxed_for_calls(shape, header, source), header, columns, supplied=constants
        )
        fields |= joined_columns.leading_fields(header, source.columns)
        if shape is shapes.SENSOR_LOG:
            fields |= _sensor_fields(header, fields)
        if has_events:
            fields |= _event_fields(header, fields, events)
    except UserError as error:
        raise WrongColumnsError(error.args[0], layout.header) from error
    plan = ReadPlan(shape, layout=layout, fields=fields, constants=constants)
    if shape is shapes.WIDE_POI_COUNTS:
        plan = _with_category_columns(plan)
    plan = _with_stated_zones_and_units(plan, header)
    if shape in _NAMES_OF_LACKING:
        _refuse_unmapped_column(plan, header)
    return attributes.with_other_columns(plan) if shape.keeps_others else plan


def _relaxed_for_calls(shape: Shape, header: tuple[str, ...], source: Source) -> Shape:
    """Returns the shape, relaxed so that calls stripped of contacts need only a `direction`."""
    has_cells = any(calls.CELL_COLUMN.fullmatch(folded(name)) for name in header)
    sensor = getattr(source, "sensor", None)
    is_calls = sensor in calls.SENSORS if sensor else has_cells
    if shape is not shapes.SENSOR_LOG or not is_calls:
        return shape
    optional = tuple(name for name in shape.optional if name != "direction")
    return replace(shape, choices=((*shape.choices[0], ("direction",)),), optional=optional)


def _sensor_fields(header: tuple[str, ...], fields: dict[str, int]) -> dict[str, int]:
    """Returns the columns that have the marks of a fix, and the cell of a call."""
    free = {at: folded(name) for at, name in enumerate(header) if at not in fields.values()}
    cells = [at for at, name in free.items() if calls.CELL_COLUMN.fullmatch(name)]
    found = {"cell": cells[0]} if cells else {}
    for at, name in free.items() if "latitude" in fields else ():
        if marks.SENT_COLUMN.fullmatch(name):
            found.setdefault("sent_time", at)
        found |= {f"{mark}_{at}": at for mark, p in marks.MARK_COLUMNS.items() if p.fullmatch(name)}
    return found


def _refuse_unmapped_column(plan: ReadPlan, header: tuple[str, ...]) -> None:
    """Raises if a log without users or locations has a column that is plainly named for them."""
    lacking, names = usage_kinds.LACKING[plan.shape], _NAMES_OF_LACKING[plan.shape]
    for name in plan.unread_columns(header).values():
        if names.fullmatch(folded(name)):
            message = (
                f"has no column {lacking!r}, but it has {name!r}. In the settings, add `columns = "
                f'{{ {lacking} = "{name}" }}`. To do without it, add `ignore_columns = ["{name}"]`.'
            )
            summary = shapes.lacks_column(lacking)
            raise WrongColumnsError(summarised(message, summary), plan.layout.header)


def _qualified_columns(shape: Shape, layout: Layout) -> dict[str, str]:
    """Returns the file's name for each of our columns that it has only with a zone or a unit."""
    found = {}
    for ours in shape.columns:
        names = [name for name in layout.header if headers.plain_name(ours, name) == folded(ours)]
        if len(names) == 1 and folded(ours) not in map(folded, layout.header):
            found[ours] = names[0]
    return found


def _event_fields(
    header: tuple[str, ...], fields: dict[str, int], name: str | None
) -> dict[str, int]:
    """Returns the columns that hold the kind of event: the one `name`d, or any named like it."""
    if name is None:
        return app_events.event_fields(header, list(fields.values()))
    if (at := find_column(header, name)) is None:
        message = f"has no column {name!r}, which `columns` gives as the event_type."
        raise UserError(summarised(message, shapes.lacks_column(app_events.EVENT_TYPE)))
    return {app_events.EVENT_TYPE: at}


def _with_stated_zones_and_units(plan: ReadPlan, header: tuple[str, ...]) -> ReadPlan:
    """Adds what the header and the other columns say of our columns' zones and units."""
    names = {ours: header[at] for ours, at in plan.fields.items()}
    zones = {
        ours: zone
        for ours, name in names.items()
        if ours.endswith("time") and (zone := headers.stated_zone(name))
    }
    if "time" in zones and "local" not in names.get("end_time", "local").casefold():
        zones.setdefault("end_time", zones["time"])
    scales = {
        ours: scale
        for ours, name in names.items()
        if (scale := headers.stated_scale(ours, name)) not in (None, 1)
    }
    qualifiers = {
        field: at
        for field, (qualified, pattern) in _QUALIFIERS.items()
        for at, name in enumerate(header)
        if qualified in names and pattern.fullmatch(folded(name))
    }
    return replace(plan, fields=plan.fields | qualifiers, zones=zones, scales=scales)


def _is_one_persons(layout: Layout, source: Source) -> bool:
    """Returns whether no column may name people. Any that may must be mapped, lest they merge."""
    unmapped = {folded(name) for name in layout.header} - set(map(folded, source.mapped_columns))
    names_people = any(
        PERSON_COLUMN.fullmatch(name) or _OTHER_ID.fullmatch(name) for name in unmapped
    )
    return "user_id" not in source.columns and not names_people


def _with_keys_of_later_rows(layout: Layout, columns: dict[str, str]) -> Layout:
    """Adds the keys that a sensor would bring if it first reported late in the file."""
    some_sensors = ("value", *shapes.POSITION, *shapes.SENSOR_LOG.optional)
    keys = [columns.get(name, name) for name in some_sensors]
    unseen = [key for key in keys if find_column(layout.header, key) is None]
    return layout if unseen == keys else replace(layout, header=(*layout.header, *unseen))


def _poi_shape(layout: Layout, source: Source) -> Shape:
    """Returns the shape of a table of POIs: points, counts in rows or counts in columns."""
    given = _qualified_columns(shapes.POI_POINTS, layout) | source.columns

    def has(name: str) -> bool:
        return name in given or find_column(layout.header, name) is not None

    if not has("location_id") or (has("category") and has("latitude") and not has("count")):
        return shapes.POI_POINTS
    return shapes.POI_COUNTS if has("category") else shapes.WIDE_POI_COUNTS


def _with_category_columns(plan: ReadPlan) -> ReadPlan:
    others = plan.unread_columns(plan.layout.header)
    if not others:
        raise UserError(
            impersonal("has neither a column 'category' nor a column of counts for each category.")
        )
    return replace(
        plan,
        fields=plan.fields | {f"count_{at}": at for at in others},
        categories={f"count_{at}": name for at, name in others.items()},
    )
