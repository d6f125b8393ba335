"""Finds the files that the settings name, and works out how to read each."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import idle_settings, shapes
from whenwhere.inputs.containers.layout import Layout, UnknownFileError
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.formats import FORMATS, USER_IN_NAME, USER_IN_ROWS, table, tsinghua
from whenwhere.inputs.misfits import WrongColumnsError, is_foreign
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
    "usage.rules": shapes.RULES,
    "lifelog.sources": shapes.SENSOR_LOG,
    "lifelog.labels": shapes.LABELS,
    "lifelog.apps": shapes.APPS,
}
_FILES_NAMED = 10
_LOG = logging.getLogger("whenwhere")


class Misfit(NamedTuple):
    """Why a source cannot read a file. A foreign file is left out, and any other stops a run."""

    error: UserError
    is_foreign: bool


def find_inputs(folder: Path, settings: Settings, role: str) -> list[InputFile]:
    """The files of one setting. Raises if there are none, or if one lacks a column.

    A file of another kind in its folder or glob is named in a warning, and left out.
    """
    files, left_out = _inputs(folder, settings, role)
    for sentence in left_out[:_FILES_NAMED]:
        _LOG.warning("Left out: %s", sentence)
    if len(left_out) > _FILES_NAMED:
        _LOG.warning("Left out: %d more files.", len(left_out) - _FILES_NAMED)
    return files


def check_inputs(folder: Path, settings: Settings) -> None:
    """Raises whatever would stop a run before it reads a row."""
    for role in (*USAGE_ROLES, *LIFELOG_ROLES):
        _inputs(folder, settings, role)


def _inputs(folder: Path, settings: Settings, role: str) -> tuple[list[InputFile], list[str]]:
    """The files, and a sentence on each that is left out."""
    rules: tuple[Rule, ...] = ()
    if role == "usage":
        source = settings.lookup("usage.rules")
        rule_files = find_inputs(folder, settings, "usage.rules")
        rules = tuple(rule for file in rule_files for rule in read_rules(file.path, source))
    files: list[InputFile] = []
    misfits: dict[tuple[str, Path], Misfit] = {}
    for setting, source in _sources(settings, role).items():
        readings, unread = plan_source(folder, source, _shape(settings, role), setting)
        misfits |= {(setting, path): misfit for path, misfit in unread.items()}
        if isinstance(source, LogSource):
            readings = {path: _for_log(r, source, settings, rules) for path, r in readings.items()}
        own = [InputFile(setting, shown_name(p, folder), p, r) for p, r in readings.items()]
        idle_settings.check_source(setting, source, own)
        files += own
    read = {file.path for file in files}
    if any(path not in read for _, path in misfits):
        read |= _read_by_other_roles(folder, settings, role)
    left_out = {}
    for (_, path), misfit in misfits.items():
        if path not in read:
            if not misfit.is_foreign:
                raise misfit.error
            left_out[path] = misfit.error
    if role == "usage":
        cell_resolution(files)
    if role in ("usage", "usage.pois") and settings.usage:
        idle_settings.check_locations(settings.usage, files)
    # Tables come first: they are likelier to be missed than pictures and notes.
    errors = sorted(left_out.values(), key=lambda e: isinstance(e.__cause__, UnknownFileError))
    return files, list(map(str, errors))


def plan_source(
    folder: Path, source: Source, shape: Shape, setting: str
) -> tuple[dict[Path, Reading], dict[Path, Misfit]]:
    """How to read each file of a source, and why others cannot be. Each path must have one."""
    if isinstance(source, LogSource) and source.time_format:
        with about_file(f"{setting}.time_format:"):
            check_time_format(source.time_format)
    readings: dict[Path, Reading] = {}
    errors: dict[Path, UserError] = {}
    for pattern in source.path:
        found = [
            file for file in find_files(folder, pattern) if file.path != folder / "report.html"
        ]
        if not found:
            raise UserError(f"{setting}: no file matches {pattern!r} from {folder}.")
        for file in found:
            try:
                with about_file(shown_name(file.path, folder)):
                    readings[file.path] = _plan(file, shape, source)
            except UserError as error:
                errors[file.path] = error
        failed = [errors[file.path] for file in found if file.path in errors]
        if failed and (found[0].is_named or not any(_fits(readings, f.path) for f in found)):
            # A table with other columns says more about a wrong setting than a README does.
            raise max(failed, key=lambda error: isinstance(error.__cause__, WrongColumnsError))
    fitting = {reading.layout.header: reading for reading in readings.values()}.values()
    return readings, {
        path: Misfit(error, is_foreign(error, fitting))
        for path, error in errors.items()
        if path not in readings and not tsinghua.CATEGORY_NAMES.fullmatch(path.name)
    }


def _fits(readings: dict[Path, Reading], path: Path) -> bool:
    """An empty file suits any settings, and so speaks for none."""
    reading = readings.get(path)
    return bool(reading and (reading.fields or (reading.format != "table" and path.stat().st_size)))


def _sources(settings: Settings, role: str) -> dict[str, Source]:
    configured = settings.lookup(role) or []
    if isinstance(configured, list):
        return {f"{role}.{number}": source for number, source in enumerate(configured, 1)}
    return {role: configured}


def _shape(settings: Settings, role: str) -> Shape:
    return (
        shapes.ACCESS_LOG if role == "usage" and settings.lookup("usage.rules") else _SHAPES[role]
    )


def _read_by_other_roles(folder: Path, settings: Settings, role: str) -> set[Path]:
    paths: set[Path] = set()
    for other in _SHAPES.keys() - {role}:
        for setting, source in _sources(settings, other).items():
            # Its own turn reports what is wrong with it.
            with suppress(UserError):
                paths.update(plan_source(folder, source, _shape(settings, other), setting)[0])
    return paths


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


def _is_in_format(found: Found, source: Source, shape: Shape) -> bool:
    """A table's suffix counts only in a folder, since a glob or a name may ask for any."""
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


def _plan(found: Found, shape: Shape, source: Source) -> Reading:
    path = found.path
    if not _is_in_format(found, source, shape):
        raise UnknownFileError(f"is not in the format {source.format}.")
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
        reading = replace(tsinghua.plan(path, shape, source), constants=constants)
    elif source.format == "table":
        reading = table.plan(path, shape, source, constants)
    else:
        default = {} if source.format in USER_IN_ROWS else {"user_id": table.SOLE_USER}
        reading = Reading(shape, source.format, constants=default | constants)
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
