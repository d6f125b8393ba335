"""Works out what each of the user's files is, and gathers files of one kind."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from whenwhere.errors import UserError, suggest
from whenwhere.inputs import shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, find_column, folded
from whenwhere.inputs.containers.streams import first_lines
from whenwhere.inputs.discovery.paths import files_below
from whenwhere.inputs.formats import FORMATS, aware, beiwe, tsinghua
from whenwhere.inputs.parsing import app_events
from whenwhere.inputs.parsing.numbers import parse_numbers
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.shapes import POSITION, REQUEST, Shape
from whenwhere.settings import check_encoding
from whenwhere.setup import columns as guessing
from whenwhere.setup import operator_logs
from whenwhere.setup.answers import answer_columns, is_named_as_survey
from whenwhere.setup.participants import participant_columns
from whenwhere.setup.path_words import SENSOR_WORDS
from whenwhere.timezones import check_zone

HAS_NO_ROWS = "has no rows"
_NOT_ANSWERS = "Named as a survey, but read as a log. If these are answers, move them to `surveys`."
# After so many tables of one header that agree, the others are known by that header.
_TABLES_SAMPLED = 30
_ALSO_PLAIN_TABLES = ("beiwe", "fitbit", "android_events")
SHAPES = {
    "usage": shapes.USAGE_LOG,
    "sensors": shapes.SENSOR_LOG,
    "locations": shapes.LOCATIONS,
    "pois": shapes.POI_POINTS,
    "apps": shapes.APPS,
    "zones": shapes.ZONES,
    "labels": shapes.LABELS,
    "corrections": shapes.CORRECTIONS,
    "participants": shapes.PARTICIPANTS,
    "surveys": shapes.SURVEYS,
    "rules": shapes.RULES,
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
    ignore: tuple[str, ...] = ()
    # What the caller expects of a table that may be a lifelog's cells or call records.
    expected: Literal["usage", "sensors"] | None = None

    def check(self) -> None:
        """Raises if an option is wrong whatever the files hold."""
        for name, value in vars(self).items():
            if value == "":
                raise UserError(
                    f"--{name.replace('_', '-')} is empty. Give a value, or leave it out."
                )
        for ours, theirs in self.columns.items():
            if ours not in guessing.COLUMN_NAMES:
                raise UserError(
                    f"--column: {ours!r} is not one of ours. {suggest(ours, guessing.COLUMN_NAMES)}"
                )
            if not theirs:
                raise UserError(f"--column needs the file's name too, as in {ours}=NAME.")
        if both := set(map(folded, self.ignore)) & set(map(folded, self.columns.values())):
            raise UserError(f"--column and --ignore both name {min(both)!r}. Give one.")
        for option, value, ours in (
            ("user", self.user, "user_id"),
            ("sensor", self.sensor, "sensor"),
        ):
            if value and ours in self.columns:
                raise UserError(f"--{option} and --column {ours} say the same thing. Give one.")
        try:
            check_encoding(self.encoding)
            for zone in filter(None, (self.timezone, self.input_timezone)):
                check_zone(zone)
        except ValueError as error:
            raise UserError(str(error)) from error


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
    time_format: str | None = None
    notes: list[str] = field(default_factory=list)
    # Only the files' names say which sensor it is.
    sensor_is_in_name: bool = False
    # Of a usage log in a plain table, which may lack apps or users.
    shape: Shape | None = None
    ignored: list[str] = field(default_factory=list)
    # Every column that was recognised, whether or not this kind reads it.
    guessed: dict[str, str] = field(default_factory=dict)

    @property
    def is_log(self) -> bool:
        """Not a side table."""
        return self.kind in ("usage", "sensors")

    @property
    def renamed(self) -> dict[str, str]:
        """The `columns` that the settings must give."""
        return {
            ours: name
            for ours, name in self.columns.items()
            if folded(ours) != folded(name) or ours == app_events.EVENT_TYPE
        }

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for groups that one source can read."""
        needed = sorted(self.columns.keys() - SHAPES[self.kind].optional)
        return (self.kind, self.format, self.sensor, *self.renamed.items(), *self.times, *needed)


_Samples = dict[object, list[tuple[Layout, Group]]]
"""By name, numbers apart: the latest tables that had one header and were taken for one log."""


def survey(given: Sequence[Path], options: Options) -> tuple[list[Group], dict[Path, str]]:
    """The groups, and why each other file is left out. A doubt about a file `given` raises."""
    groups: dict[object, Group] = {}
    left_out = {}
    samples: _Samples = defaultdict(list)
    for path in _files(given):
        try:
            with about_file(path):
                group = _identify(path, options, samples)
        except UserError as error:
            if path in given and isinstance(error.__cause__, guessing.AmbiguityError):
                raise
            group = reason_of(error, path)
        if isinstance(group, str):
            left_out[path] = group
        elif group:
            first = groups.setdefault(group.key, group)
            first.files.append(path)
            if group.is_log and is_named_as_survey(path) and _NOT_ANSWERS not in first.notes:
                first.notes.append(_NOT_ANSWERS)
            first.ignored = list(dict.fromkeys([*first.ignored, *group.ignored]))
    logs = [group for group in groups.values() if group.is_log]
    if len(logs) == 1 and _may_be_call_records(logs[0], options):
        with about_file(logs[0].files[0]):
            _settle_cells(logs[0], options)
    return list(groups.values()), left_out


def _may_be_call_records(group: Group, options: Options) -> bool:
    has_towers = group.sensor == "cell" and "location_id" in group.guessed
    is_open = not options.sensor and options.expected != "sensors"
    return has_towers and is_open and "user_id" in group.columns and "rssi" not in group.columns


def _settle_cells(group: Group, options: Options) -> None:
    """Makes a usage log of a table of cells, if that is what it is."""
    if options.expected == "usage" or operator_logs.are_call_records(group.sample, group.columns):
        records = _operators_group(shapes.CALL_LOG, group.sample, group.guessed, group.times)
        group.kind, group.sensor, group.shape = records.kind, None, records.shape
        group.columns, group.notes = records.columns, records.notes
        group.ignored += records.ignored


def _operators_group(
    shape: Shape, sample: pl.DataFrame, columns: dict[str, str], times: Collection[str]
) -> Group:
    group = _group("usage", columns, shape)
    group.ignored = operator_logs.columns_to_ignore(shape, sample, columns, times)
    group.notes.append(
        "These are totals, with no users. They give the tables of load, and no others."
        if shape is shapes.TOTALS
        else "These records name no app. Every table that needs none is built."
    )
    return group


def reason_of(error: UserError, path: Path) -> str:
    """An error from `about_file`, without the file's name."""
    return str(error).removeprefix(f"{path} ").removesuffix(".")


def _files(given: Sequence[Path]) -> Iterator[Path]:
    for path in given:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}.")
    found = (files_below(path) if path.is_dir() else [path] for path in given)
    yield from dict.fromkeys(itertools.chain.from_iterable(found))


def _identify(path: Path, options: Options, samples: _Samples) -> Group | str | None:
    """A group with no files yet, why there is none, or None for a file that another brings in."""
    if tsinghua.CATEGORY_NAMES.fullmatch(path.name):
        return None
    if not options.sensor and (why := beiwe.why_unread(path)):
        return why
    unnumbered = re.sub(r"[^\W_]*\d[^\W_]*", "", path.name)
    earlier = samples[unnumbered, _named_sensor(path.name), _named_sensor(path.parent.name)]
    if len(earlier) >= _TABLES_SAMPLED and _has_rows_in(path, earlier[0][0], options.encoding):
        return earlier[0][1]
    format_name = next((name for name, kind in FORMATS.items() if kind.recognises(path)), None)
    if format_name is None:
        return "is in no known format"
    if format_name in _ALSO_PLAIN_TABLES and _is_described(path, options):
        format_name = "table"
    if format_name == "tsinghua":
        kind = next(kind for kind, shape in SHAPES.items() if shape is tsinghua.shape_of(path))
        return Group(kind, format_name, [])
    if format_name != "table":
        return Group("sensors", format_name, [])
    layout = guessing.find_layout(path, options.encoding)
    sample = guessing.read_sample(path, layout)
    if sample.is_empty():
        return HAS_NO_ROWS
    group = _as_table(path, sample, options)
    if isinstance(group, Group) and group.is_log:
        if earlier and (earlier[0][0], earlier[0][1].key) != (layout, group.key):
            earlier.clear()
        earlier.append((layout, group))
    return group


def _is_described(path: Path, options: Options) -> bool:
    """Whether the user says how to read the file, which only a plain table allows."""
    if options.sensor or not options.columns:
        return bool(options.sensor)
    header = guessing.find_layout(path, options.encoding).header
    return all(find_column(header, name) is not None for name in options.columns.values())


def _has_rows_in(path: Path, layout: Layout, encoding: str) -> bool:
    has_rows = tables.is_text(path) and len(first_lines(path, encoding)) > layout.lines_before_rows
    return has_rows and guessing.find_layout(path, encoding) == layout


def _as_table(path: Path, sample: pl.DataFrame, options: Options) -> Group | str:
    ignored = [name for name in sample.columns if folded(name) in map(folded, options.ignore)]
    sample = sample.drop(ignored)
    if corrections := guessing.guess_corrections(path, sample):
        return Group("corrections", "table", [], corrections, sample=sample)
    answers = answer_columns(path, sample, options.columns, bool(options.sensor))
    if answers is not None:
        if "user_id" not in answers:
            return "is named as a survey, but has no column of users. Give --column user_id=NAME"
        times = guessing.time_candidates(sample, answers)
        return Group("surveys", "table", [], answers, sample=sample, times=times)
    if not options.sensor and (listed := participant_columns(path, sample)):
        return Group("participants", "table", [], listed, sample=sample)
    columns = guessing.guess_columns(sample, options.columns)
    times = guessing.time_candidates(sample, columns)
    group: Group | str
    if not times:
        group = _as_side_table(sample, columns)
    elif shape := _operators_shape(sample, columns, times, options):
        group = _operators_group(shape, sample, columns, times)
    else:
        group = _as_log(path, columns, options)
    if isinstance(group, Group):
        group.sample, group.times, group.guessed = sample, times, columns
        group.ignored += ignored
        if group.is_log and group.shape not in (shapes.CALL_LOG, shapes.TOTALS):
            _find_app_events(group, options)
        is_vouched_for = options.sensor or app_events.EVENT_TYPE in group.columns
        if group.kind == "sensors" and not is_vouched_for and aware.is_unread_table(path):
            return "is a table of AWARE's that is not read. If it is a log, give --sensor"
    return group


def _operators_shape(
    sample: pl.DataFrame, columns: dict[str, str], times: dict[str, pl.DataFrame], options: Options
) -> Shape | None:
    is_other_log = columns.keys() & {"app_id", "sensor", *REQUEST} or (
        columns.keys() >= {"category", "user_id"}
    )
    is_lifelog = options.sensor or options.user or options.expected == "sensors"
    if "location_id" not in columns or is_other_log or is_lifelog:
        return None
    is_chosen = folded(options.columns.get("location_id", "")) == folded(columns["location_id"])
    clock = next(iter(times.values()))["clock"]
    return operator_logs.operators_shape(sample, columns, clock, is_chosen)


def _find_app_events(group: Group, options: Options) -> None:
    """Words are understood wherever they stand, but a column of codes is best named."""
    header = group.sample.columns
    chosen = find_column(header, options.columns.get(app_events.EVENT_TYPE, ""))
    has_apps = group.kind == "usage" or group.sensor in ("app", None)
    taken = [header.index(name) for name in group.columns.values()]
    for at in app_events.event_fields(header, taken).values() if has_apps else ():
        if chosen is None and app_events.holds_android_codes(group.sample[header[at]]):
            chosen = at
    if chosen is not None and has_apps:
        group.columns[app_events.EVENT_TYPE] = header[chosen]
        group.notes.append(
            f"{header[chosen]} is the kind of event. Only an app's opening is a use."
        )


def _as_log(path: Path, columns: dict[str, str], options: Options) -> Group | str:
    overruled = {"sensor": options.sensor, "user_id": options.user}
    columns = {ours: name for ours, name in columns.items() if not overruled.get(ours)}
    has_position = columns.keys() >= set(POSITION)
    is_located = has_position or "location_id" in columns
    if is_located and "sensor" not in columns and not options.sensor:
        if "app_id" in columns or columns.keys() & set(REQUEST):
            shape = shapes.USAGE_LOG if "app_id" in columns else shapes.ACCESS_LOG
            return _group("usage", columns, shape)
        if "category" in columns and ("user_id" in columns or options.user):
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
        group.sensor = sensor or _named_sensor(columns["value"])
        if not group.sensor:
            group.sensor_is_in_name = True
            group.sensor = _named_sensor(path.name) or _named_sensor(path.parent.name)
        if not group.sensor:
            raise guessing.AmbiguityError(
                "does not say which sensor its values are from. Give it, as in --sensor wifi."
            )
    return group


def _named_sensor(name: str) -> str | None:
    for sensor, words in SENSOR_WORDS.items():
        if re.search(rf"(?<![a-z])({words})(?![a-z])", name.lower()):
            return sensor
    return None


def _as_side_table(sample: pl.DataFrame, columns: dict[str, str]) -> Group | str:
    names, position = columns.keys(), set(POSITION)
    others = set(sample.columns) - {columns.get("location_id")}
    is_about_time = any(re.search("time|date|hour|day", folded(name)) for name in sample.columns)
    if is_about_time or ("user_id" in names and "label" not in names):
        return "has no column of dates with times. If it has, name it with --column time=NAME"
    if "app_id" in names and names & set(REQUEST):
        return _group("rules", columns)
    if names >= {"app_id", "category"} or list(names) == ["app_id"] * sample.width:
        return _group("apps", columns)
    if names >= {"label", *position}:
        return _group("labels", columns)
    if names >= {"category", *position} and "location_id" not in names:
        return _group("pois", columns)
    if names >= {"location_id", "category"}:
        return _group("pois", columns, shapes.POI_COUNTS)
    if names >= {"location_id", *position} or list(names) == ["location_id"] * sample.width:
        return _group("locations", columns)
    if names >= {"location_id", "zone_id"}:
        return _group("zones", columns)
    if "location_id" in names and any(parse_numbers(sample[name]).count() for name in others):
        return _group("pois", columns, shapes.WIDE_POI_COUNTS)
    return "is neither a log nor a table of locations, POIs, apps, zones, labels or rules"


def _group(kind: str, columns: Mapping[str, str], shape: Shape | None = None) -> Group:
    ours = (shape or SHAPES[kind]).columns
    read = {name: columns[name] for name in ours if name in columns}
    return Group(kind, "table", [], read, shape=shape)
