"""Finds the files that the settings name, and works out how to read each."""

import datetime as dt
import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from whenwhere.database import query
from whenwhere.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.readers import read_header
from whenwhere.inputs.shapes import Shape, find_column, match_header
from whenwhere.settings import LogSource, SensorSource, Settings, Source

USAGE_ROLES = ("usage", "usage.locations", "usage.pois", "usage.apps")
LIFELOG_ROLES = ("lifelog.sources", "lifelog.labels", "lifelog.apps")

_USER_IN_PATH = "{user_id}"
_SOLE_USER = "me"
_SHAPES = {
    "usage": shapes.USAGE_LOG,
    "usage.locations": shapes.LOCATIONS,
    "usage.pois": shapes.POI_POINTS,
    "usage.apps": shapes.APPS,
    "lifelog.sources": shapes.SENSOR_LOG,
    "lifelog.labels": shapes.LABELS,
    "lifelog.apps": shapes.APPS,
}


@dataclass(frozen=True)
class Reading:
    """Everything but a file's bytes that decides which rows come out of it."""

    shape: Shape
    fields: dict[str, int]
    constants: dict[str, str] = field(default_factory=dict)
    # A table of POI counts may have a column for each category.
    category_fields: dict[str, int] = field(default_factory=dict)
    time_format: str | None = None
    input_timezone: str = "UTC"
    timezone: str = "UTC"
    first_date: dt.date | None = None
    last_date: dt.date | None = None
    h3_resolution: int | None = None


@dataclass(frozen=True)
class InputFile:
    role: str
    name: str
    path: Path
    reading: Reading


@contextmanager
def about_file(name: str) -> Iterator[None]:
    """Puts the file's name before the messages of the readers, which do not know it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name} {error}") from error


def find_inputs(folder: Path, settings: Settings, role: str) -> list[InputFile]:
    """The files of one setting. Raises if there are none, or if one lacks a column."""
    configured = settings.lookup(role) or []
    if isinstance(configured, list):
        sources = {f"{role}.{number}": source for number, source in enumerate(configured, 1)}
    else:
        sources = {role: configured}
    files = []
    for setting, source in sources.items():
        if isinstance(source, LogSource) and source.time_format:
            _check_time_format(source.time_format, setting)
        for path, user_id in _matches(folder, source.path, setting):
            name = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
            with about_file(name):
                reading = _plan(_SHAPES[role], read_header(path), source, user_id, settings)
            files.append(InputFile(setting, name, path, reading))
    if role == "usage":
        cell_resolution(files)
    return files


def _check_time_format(time_format: str, setting: str) -> None:
    try:
        query("inputs/check_time_format", {}, time_format=time_format)
    except duckdb.Error as error:
        raise UserError(f"{setting}.time_format: {error}") from error


def _matches(folder: Path, pattern: str, role: str) -> list[tuple[Path, str | None]]:
    expanded = str(Path(pattern).expanduser())
    if (folder / expanded).is_file():
        return [(folder / expanded, None)]
    wildcards = expanded.replace(_USER_IN_PATH, "*")
    found = sorted(glob.glob(wildcards, root_dir=folder, recursive=True))  # noqa: PTH207
    names = [name for name in found if (folder / name).is_file()]
    if not names:
        hint = " It is a folder: add /*.csv or the like." if (folder / expanded).is_dir() else ""
        raise UserError(f"{role}: no file matches {pattern!r} from {folder}.{hint}")
    return [(folder / name, _user_in(name, expanded)) for name in names]


def _user_in(name: str, pattern: str) -> str | None:
    if _USER_IN_PATH not in pattern:
        return None
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", _USER_IN_PATH: "([^/]+)"}
    parts = re.split(r"(\*\*/?|\*|\?|\{user_id\}|\[[^]]+\])", pattern)
    expression = "".join(
        "[^/]" if part.startswith("[") else wildcards.get(part, re.escape(part)) for part in parts
    )
    match = re.fullmatch(expression, name)
    if not match:
        raise UserError(f"{name} has no user id where {pattern!r} expects one.")
    return match[1]


def _plan(
    shape: Shape, header: list[str], source: Source, user_id: str | None, settings: Settings
) -> Reading:
    if not header:
        return Reading(shape, fields={})
    if shape is shapes.POI_POINTS and _holds_counts(header, source):
        return _plan_poi_counts(header, source)
    constants = {"user_id": user_id} if user_id and "user_id" in shape.columns else {}
    if isinstance(source, SensorSource) and source.sensor:
        constants["sensor"] = source.sensor
    fields = match_header(shape, header, source.columns, supplied=constants)
    if not isinstance(source, LogSource):
        return Reading(shape, fields, constants)
    if "user_id" not in fields.keys() | constants.keys():
        _refuse_unmapped_users(shape, header)
        constants["user_id"] = _SOLE_USER
    needs_cells = shape is shapes.USAGE_LOG and "location_id" not in fields
    return Reading(
        shape,
        fields,
        constants,
        time_format=source.time_format,
        input_timezone=source.input_timezone or settings.timezone,
        timezone=settings.timezone,
        first_date=settings.first_date,
        last_date=settings.last_date,
        h3_resolution=settings.lookup("usage.h3_resolution") if needs_cells else None,
    )


def _refuse_unmapped_users(shape: Shape, header: list[str]) -> None:
    """Only a personal export may lack user ids. Anything else would merge people into one."""
    person = r"(user|u|device|participant|subject|person|subscriber)[ _-]?(id|name)?|imsi|msisdn"
    if shape is shapes.USAGE_LOG or any(re.fullmatch(person, name, re.I) for name in header):
        raise UserError(
            f"has no column 'user_id'. Its columns are {', '.join(map(repr, header))}. In the "
            'settings, name the right one with `columns = { user_id = "..." }`, or put {user_id} '
            "in the path."
        )


def _holds_counts(header: list[str], source: Source) -> bool:
    def has(name: str) -> bool:
        return name in source.columns or find_column(header, name) is not None

    return has("location_id") and not (has("category") and has("latitude") and not has("count"))


def _plan_poi_counts(header: list[str], source: Source) -> Reading:
    fields = match_header(shapes.POI_COUNTS, header, source.columns)
    if "category" in fields:
        return Reading(shapes.POI_COUNTS, fields)
    others = {
        fields["location_id"],
        find_column(header, "latitude"),
        find_column(header, "longitude"),
    }
    categories = {name: at for at, name in enumerate(header) if name and at not in others}
    if not categories:
        raise UserError("has neither a column 'category' nor a column of counts for each category.")
    return Reading(shapes.POI_COUNTS, {"location_id": fields["location_id"]}, {}, categories)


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
