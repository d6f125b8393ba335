"""Works out how to read one file of a source."""

import functools
from dataclasses import replace
from pathlib import Path

from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.inputs.app_rules.matching import Rule
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, UnknownFileError
from whenwhere.inputs.containers.maps.files import is_map
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.discovery.known_layouts import KnownLayouts
from whenwhere.inputs.discovery.paths import Found
from whenwhere.inputs.formats import (
    FORMATS,
    USER_IN_NAME,
    USER_IN_ROWS,
    beiwe,
    outlines,
    table,
    tsinghua,
)
from whenwhere.inputs.parsing.joined_columns import PATH_DATE, date_in_path
from whenwhere.inputs.reader_versions import reader_version
from whenwhere.inputs.reading import (
    ReadPlan,
)
from whenwhere.inputs.shapes import Shape
from whenwhere.settings import DATE_IN_PATH, LogSource, SensorSource, Settings, Source


def is_in_format(found: Found, source: Source, shape: Shape) -> bool:
    """Returns whether a file is in its source's format."""
    # A table's suffix counts only in a folder, since a glob or a name may ask for any.
    path = found.path
    if source.format == "table":
        return not found.is_from_folder or table.recognises(path)
    if not (found.is_from_folder or path.stat().st_size):
        return True
    if source.format == "tsinghua":
        # Only a trace in a .txt file can be told by its lines, and a side table only by its name.
        is_tested = shape is shapes.USAGE_LOG and content_suffix(path) in (".txt", ".md")
        is_trusted = found.is_named or not (found.is_from_folder or is_tested)
        return is_trusted or tsinghua.shape_of(path) is shape
    return FORMATS[source.format].recognises(path)


class Planner:
    """Plans the files of one source. Those with one header share most of the work."""

    def __init__(self, shape: Shape, source: Source, layouts: KnownLayouts) -> None:
        self._shape, self._source, self._layouts = shape, source, layouts
        settings = source.model_dump(include={"format", "columns", "encoding", "sheet", "layer"})
        self._method = digest([shape.name, settings, reader_version(source.format)])
        self._match = functools.cache(functools.partial(table.match_layout, shape, source))

    def plan(self, found: Found) -> ReadPlan:
        """Returns the plan for reading a file. Raises if the file does not fit the source."""
        method = f"{self._method} {found.is_from_folder} {found.is_named}"
        look = functools.partial(_find_layout, found, self._shape, self._source)
        with self._layouts.layout_of(found.path, method, look) as layout:
            return self._plan_with_layout(found, layout)

    def _plan_with_layout(self, found: Found, layout: Layout) -> ReadPlan:
        path, shape, source = found.path, self._shape, self._source
        user_id = owner_of(found, source)
        constants = {"user_id": user_id} if user_id and "user_id" in shape.columns else {}
        if isinstance(source, SensorSource) and source.sensor:
            constants["sensor"] = source.sensor
        if shape is shapes.ZONES and is_map(path):
            return outlines.plan_file(layout, source)
        if source.format == "tsinghua" or _is_tsinghua_side_table(path, shape, source):
            plan = replace(tsinghua.plan_file(path, shape, source), constants=constants)
        elif source.format == "table":
            plan = self._match(layout, tables.has_rows_with_own_keys(path), tuple(constants))
            if layout.header:
                plan = replace(plan, constants=plan.constants | constants | _dated(path, source))
        else:
            default = {} if source.format in USER_IN_ROWS else {"user_id": table.SOLE_USER}
            plan = ReadPlan(shape, source.format, constants=default | constants)
        if plan.layout.header:
            return plan
        return replace(plan, layout=Layout(encoding=source.encoding))


def owner_of(found: Found, source: Source) -> str | None:
    """Returns the user that the settings or the file's name give to all its rows, if any."""
    in_name = USER_IN_NAME.get(source.format, lambda _: None)
    return getattr(source, "user_id", None) or found.user_id or in_name(found.path)


def _dated(path: Path, source: Source) -> dict[str, str]:
    """Returns the date in a file's path as a constant, if the source takes its dates from there."""
    if DATE_IN_PATH not in source.mapped_columns:
        return {}
    if date := date_in_path(path):
        return {PATH_DATE: date}
    raise UserError(impersonal(f"has no date in its path, which {DATE_IN_PATH} stands for."))


def _is_tsinghua_side_table(path: Path, shape: Shape, source: Source) -> bool:
    return not shape.is_log and not source.columns and tsinghua.shape_of(path) is shape


def _find_layout(found: Found, shape: Shape, source: Source) -> Layout:
    """Opens a file to find its layout, which only a table or a map has. Raises for a misfit."""
    if shape is shapes.ZONES and is_map(found.path):
        return outlines.find_layout(found.path, source)
    is_beiwes = isinstance(source, SensorSource) and source.format == "beiwe"
    if is_beiwes and (why := beiwe.why_unread(found.path)):
        raise UnknownFileError(impersonal(f"{why}."))
    if not is_in_format(found, source, shape):
        raise UnknownFileError(impersonal(f"is not in the format {source.format}."))
    if source.format != "table" or _is_tsinghua_side_table(found.path, shape, source):
        return Layout()
    return table.find_layout(found.path, shape, source)


def for_log(
    plan: ReadPlan, source: LogSource, settings: Settings, rules: tuple[Rule, ...]
) -> ReadPlan:
    """Adds a log's settings to a plan: the format and zones of times, dates, cells and rules."""
    needs_cells = "location_id" in plan.shape.columns and "location_id" not in plan.fields
    return replace(
        plan,
        time_format=source.time_format,
        input_timezone=source.input_timezone,
        timezone=settings.timezone,
        first_date=settings.first_date,
        last_date=settings.last_date,
        h3_resolution=settings.lookup("usage.h3_resolution") if needs_cells else None,
        rules=rules,
    )
