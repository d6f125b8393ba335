"""Finds the files that the settings name, and works out how to read each."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from whenwhere.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.formats import FORMATS, USER_IN_NAME, table, tsinghua
from whenwhere.inputs.paths import Found, find_files
from whenwhere.inputs.reading import InputFile, Reading, about_file
from whenwhere.inputs.rules import Rule
from whenwhere.inputs.shapes import Shape
from whenwhere.inputs.small_tables import read_rules
from whenwhere.inputs.times import check_time_format
from whenwhere.settings import LogSource, SensorSource, Settings, Source

USAGE_ROLES = ("usage", "usage.locations", "usage.pois", "usage.apps")
LIFELOG_ROLES = ("lifelog.sources", "lifelog.labels", "lifelog.apps")

SHAPES = {
    "usage": shapes.USAGE_LOG,
    "usage.locations": shapes.LOCATIONS,
    "usage.pois": shapes.POI_POINTS,
    "usage.apps": shapes.APPS,
    "lifelog.sources": shapes.SENSOR_LOG,
    "lifelog.labels": shapes.LABELS,
    "lifelog.apps": shapes.APPS,
}
_LOG = logging.getLogger("whenwhere")


def sources_of(settings: Settings, role: str) -> dict[str, Source]:
    """The sources of a role, by the setting that names each, such as `lifelog.sources.2`."""
    configured = settings.lookup(role) or []
    if isinstance(configured, list):
        return {f"{role}.{number}": source for number, source in enumerate(configured, 1)}
    return {role: configured}


def find_inputs(
    folder: Path,
    settings: Settings,
    role: str,
    has_had_files: Callable[[str], bool] = lambda _: False,
) -> list[InputFile]:
    """The files of one role. Raises if one lacks a column, or a pattern has never had a file."""
    sources = {
        setting: source.model_copy(update={"path": patterns})
        for setting, source in sources_of(settings, role).items()
        if (patterns := [p for p in source.path if find_files(folder, p) or not has_had_files(p)])
    }
    if not sources:
        return []
    rules = _rules(folder, settings.lookup("usage.rules")) if role == "usage" else None
    shape = SHAPES[role] if rules is None else shapes.ACCESS_LOG
    files = []
    for setting, source in sources.items():
        if isinstance(source, LogSource) and source.time_format:
            with about_file(f"{setting}.time_format:"):
                check_time_format(source.time_format)
        for found in _files_of(folder, source, shape, setting):
            name = shown_name(found.path, folder)
            with about_file(name):
                reading = _plan(found, shape, source)
            if isinstance(source, LogSource):
                reading = _for_log(reading, source, settings, rules or ())
            files.append(InputFile(setting, name, found.path, reading))
    return files


def shown_name(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _rules(folder: Path, source: Source | None) -> tuple[Rule, ...] | None:
    if source is None:
        return None
    files = _files_of(folder, source, shapes.RULES, "usage.rules")
    return tuple(rule for found in files for rule in read_rules(found.path, source))


def _files_of(folder: Path, source: Source, shape: Shape, setting: str) -> list[Found]:
    """Of a folder, only the files in the source's format are read. The others are named."""
    files: dict[Path, Found] = {}
    for pattern in source.path:
        found = find_files(folder, pattern)
        others = {
            f.path for f in found if f.is_from_folder and not _is_in_format(f.path, source, shape)
        }
        if len(others) == len(found):
            raise UserError(f"{setting}: no file matches {pattern!r} from {folder}.")
        if others and source.format != "tsinghua":
            example = shown_name(min(others), folder)
            _LOG.warning(
                "%s: %d files are not %s files, such as %s.",
                setting,
                len(others),
                source.format,
                example,
            )
        files |= {file.path: file for file in found if file.path not in others}
    return list(files.values())


def _is_in_format(path: Path, source: Source, shape: Shape) -> bool:
    with about_file(path):
        if source.format == "tsinghua":
            return tsinghua.shape_of(path) is shape
        return FORMATS[source.format].recognises(path)


def _plan(found: Found, shape: Shape, source: Source) -> Reading:
    path = found.path
    user_id = (
        getattr(source, "user_id", None)
        or found.user_id
        or USER_IN_NAME.get(source.format, lambda _: None)(path)
    )
    constants = {"user_id": user_id} if user_id and "user_id" in shape.columns else {}
    if isinstance(source, SensorSource) and source.sensor:
        constants["sensor"] = source.sensor
    is_tsinghua_side_table = (
        not shape.is_log and not source.columns and tsinghua.shape_of(path) is shape
    )
    if source.format == "tsinghua" or is_tsinghua_side_table:
        reading = tsinghua.plan(path, shape, source)
    elif source.format == "table":
        reading = table.plan(path, shape, source, constants)
    elif path.stat().st_size and not FORMATS[source.format].recognises(path):
        raise UserError(f"is not in the format {source.format}.")
    else:
        reading = Reading(shape, source.format, constants={"user_id": table.SOLE_USER} | constants)
    return (
        reading
        if reading.layout.header
        else replace(reading, layout=Layout(encoding=source.encoding))
    )


def _for_log(
    reading: Reading, source: LogSource, settings: Settings, rules: tuple[Rule, ...]
) -> Reading:
    needs_cells = "location_id" in reading.shape.columns and "location_id" not in reading.fields
    return replace(
        reading,
        time_format=source.time_format,
        input_timezone=source.input_timezone,
        timezone=settings.timezone,
        first_date=settings.first_date,
        last_date=settings.last_date,
        h3_resolution=settings.lookup("usage.h3_resolution") if needs_cells else None,
        rules=rules,
    )
