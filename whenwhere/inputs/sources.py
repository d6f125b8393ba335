"""Finds the files that the settings name, and works out how to read each."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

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
from whenwhere.shards import user_keys

USAGE_ROLES = ("usage", "usage.locations", "usage.pois", "usage.apps")
LIFELOG_ROLES = ("lifelog.sources", "lifelog.labels", "lifelog.apps")

_SHAPES = {
    "usage": shapes.USAGE_LOG,
    "usage.locations": shapes.LOCATIONS,
    "usage.pois": shapes.POI_POINTS,
    "usage.apps": shapes.APPS,
    "lifelog.sources": shapes.SENSOR_LOG,
    "lifelog.labels": shapes.LABELS,
    "lifelog.apps": shapes.APPS,
}
_LOG = logging.getLogger("whenwhere")


def find_inputs(folder: Path, settings: Settings, role: str) -> list[InputFile]:
    """The files of one setting. Raises if there are none, or if one lacks a column."""
    configured = settings.lookup(role) or []
    if isinstance(configured, list):
        sources = {f"{role}.{number}": source for number, source in enumerate(configured, 1)}
    else:
        sources = {role: configured}
    rules = _rules(folder, settings.lookup("usage.rules")) if role == "usage" else None
    shape = _SHAPES[role] if rules is None else shapes.ACCESS_LOG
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
    if role == "usage":
        cell_resolution(files)
    return files


def without_users(files: list[InputFile], keys: tuple[int, ...]) -> list[InputFile]:
    """A file that is one user's is left out whole, since its name may hold their id."""
    if not keys:
        return files
    owners = pl.Series([file.reading.constants.get("user_id") for file in files], dtype=pl.String)
    is_theirs = user_keys(owners.fill_null("")).is_in(keys) & owners.is_not_null()
    return [
        replace(file, reading=replace(file.reading, forgotten=keys))
        if "user_id" in file.reading.shape.columns
        else file
        for file, is_left_out in zip(files, is_theirs, strict=True)
        if not is_left_out
    ]


def shown_name(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def cell_resolution(usage_files: list[InputFile]) -> int | None:
    """The H3 resolution if the log's locations are cells; None if they are ids."""
    by_resolution = {
        file.reading.h3_resolution: file for file in usage_files if file.reading.fields
    }
    if len(by_resolution) > 1:
        with_ids = by_resolution.pop(None)
        raise UserError(
            f"{with_ids.name} has a column of location ids, but {by_resolution.popitem()[1].name} "
            "has only coordinates. All usage files must give locations in one way."
        )
    return next(iter(by_resolution), None)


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
