"""Works out what each of the user's files is, and gathers files of one kind."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats import FORMATS, tsinghua
from whenwhere.inputs.paths import files_below
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.shapes import POSITION, REQUEST, Shape
from whenwhere.setup import columns as guessing

HAS_NO_ROWS = "has no rows"
SHAPES = {
    "usage": shapes.USAGE_LOG,
    "sensors": shapes.SENSOR_LOG,
    "locations": shapes.LOCATIONS,
    "pois": shapes.POI_POINTS,
    "apps": shapes.APPS,
    "labels": shapes.LABELS,
    "rules": shapes.RULES,
}
_SENSOR_WORDS = {
    "wifi": "wi-?fi|bssid|wlan",
    "bluetooth": "bluetooth|bt",
    "call": "calls?",
    "sms": "sms|messages?",
    "cell": "cells?|towers?",
    "activity": "activity|activities",
    "app": "apps?|applications?",
    "place": "places?|buildings?",
}


@dataclass(frozen=True)
class Options:
    """What the user said, where the files cannot."""

    timezone: str | None = None
    input_timezone: str | None = None
    time_format: str | None = None
    encoding: str = "utf-8"
    sensor: str | None = None
    user: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Group:
    """Files that one source can read. `kind` is a key of `SHAPES`."""

    kind: str
    format: str
    files: list[Path]
    columns: dict[str, str] = field(default_factory=dict)
    sensor: str | None = None
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    times: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def survey(given: Sequence[Path], options: Options) -> tuple[list[Group], dict[Path, str]]:
    """The groups, and why each other file is left out."""
    groups: dict[object, Group] = {}
    left_out = {}
    for path in _files(given):
        try:
            with about_file(path):
                format_name = next(
                    (name for name, kind in FORMATS.items() if kind.recognises(path)), None
                )
        except UserError as error:
            left_out[path] = str(error).removeprefix(f"{path} ").removesuffix(".")
            continue
        with about_file(path):
            group = _identify(path, format_name, options)
        if isinstance(group, str):
            left_out[path] = group
        elif group:
            key = (group.kind, group.format, group.sensor, *group.columns.items(), *group.times)
            groups.setdefault(key, group).files.append(path)
    return list(groups.values()), left_out


def _files(given: Sequence[Path]) -> Iterator[Path]:
    for path in given:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}.")
    found = (files_below(path) if path.is_dir() else [path] for path in given)
    yield from dict.fromkeys(itertools.chain.from_iterable(found))


def _identify(path: Path, format_name: str | None, options: Options) -> Group | str | None:
    """A group with no files yet, why there is none, or None for a file that another brings in."""
    if tsinghua.CATEGORY_NAMES.fullmatch(path.name):
        return None
    if format_name is None:
        return "is in no known format"
    if format_name == "tsinghua":
        kind = next(kind for kind, shape in SHAPES.items() if shape is tsinghua.shape_of(path))
        return Group(kind, format_name, [])
    if format_name != "table":
        return Group("sensors", format_name, [])
    try:
        sample = guessing.read_sample(path, options.encoding)
    except UserError as error:
        return str(error).removesuffix(".")
    if sample.is_empty():
        return HAS_NO_ROWS
    columns = guessing.guess_columns(sample, options.columns)
    times = guessing.time_candidates(sample, columns)
    group = _as_log(path, columns, options) if times else _as_side_table(sample, columns)
    if isinstance(group, Group):
        group.sample, group.times = sample, times
    return group


def _as_log(path: Path, columns: dict[str, str], options: Options) -> Group | str:
    has_position = columns.keys() >= set(POSITION)
    is_located = has_position or "location_id" in columns
    if is_located and "sensor" not in columns and not options.sensor:
        if "app_id" in columns or columns.keys() & set(REQUEST):
            shape = shapes.USAGE_LOG if "app_id" in columns else shapes.ACCESS_LOG
            return _group("usage", columns, shape)
        if "category" in columns and "user_id" in columns:
            group = _group("usage", columns | {"app_id": columns["category"]})
            group.notes.append("These look like check-ins, so the category stands for the app.")
            return group
    is_radio = re.search("bssid|mac|address", columns.get("value", ""), re.I)
    sensor = options.sensor or ("location" if has_position and not is_radio else None)
    for stand_in, its_sensor in (("app_id", "app"), ("location_id", "cell")):
        if stand_in in columns and "value" not in columns and not has_position:
            columns["value"], sensor = columns[stand_in], sensor or its_sensor
    if "value" not in columns and not has_position:
        return "has times, but no column that looks like an app, a position or a value"
    group = _group("sensors", columns)
    if "sensor" not in columns:
        group.sensor = sensor or _named_sensor(path, columns["value"])
    return group


def _named_sensor(path: Path, value_column: str) -> str:
    for name in (value_column, path.name, path.parent.name):
        for sensor, words in _SENSOR_WORDS.items():
            if re.search(rf"(?<![a-z])({words})(?![a-z])", name.lower()):
                return sensor
    raise UserError("does not say which sensor its values are from. Give it, as in --sensor wifi.")


def _as_side_table(sample: pl.DataFrame, columns: dict[str, str]) -> Group | str:
    names, position = columns.keys(), set(POSITION)
    is_about_time = any(re.search("time|date|hour|day", folded(name)) for name in sample.columns)
    if is_about_time or ("user_id" in names and "label" not in names):
        return "has no column of dates with times. If it has, name it with --column time=NAME"
    if "app_id" in names and names & set(REQUEST):
        return _group("rules", columns)
    if "app_id" in names:
        return _group("apps", columns)
    if names >= {"label", *position}:
        return _group("labels", columns)
    if names >= {"category", *position} and "location_id" not in names:
        return _group("pois", columns)
    if names >= {"location_id", "category"}:
        return _group("pois", columns, shapes.POI_COUNTS)
    if names >= {"location_id", *position} or list(names) == ["location_id"] * sample.width:
        return _group("locations", columns)
    if "location_id" in names:
        return _group("pois", columns, shapes.WIDE_POI_COUNTS)
    return "is neither a log nor a table of locations, POIs, apps, labels or rules"


def _group(kind: str, columns: Mapping[str, str], shape: Shape | None = None) -> Group:
    ours = (shape or SHAPES[kind]).columns
    return Group(kind, "table", [], {name: columns[name] for name in ours if name in columns})
