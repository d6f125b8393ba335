"""Which kind of log or side table a plain table is, by its columns and a sample of its rows."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import find_column, folded
from whenwhere.inputs.formats import aware
from whenwhere.inputs.formats.table import is_qualifier
from whenwhere.inputs.parsing import app_events, calls, headers
from whenwhere.inputs.parsing.numbers import parse_numbers
from whenwhere.inputs.shapes import POSITION, REQUEST, Shape
from whenwhere.setup import columns as guessing
from whenwhere.setup import operator_logs, spans, unknown_columns
from whenwhere.setup.answers import answer_columns
from whenwhere.setup.call_tables import call_columns
from whenwhere.setup.groups import SHAPES, Group
from whenwhere.setup.options import Options
from whenwhere.setup.participants import participant_columns
from whenwhere.setup.path_words import SENSOR_WORDS
from whenwhere.setup.split_columns import join_columns, refuse_merged_cells
from whenwhere.setup.subscribers import subscriber_columns
from whenwhere.setup.zone_files import details_of_zones


def as_table(path: Path, sample: pl.DataFrame, options: Options) -> Group | str:
    """Returns the group of a plain table, still without files, or why it is of no known kind."""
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
    if not options.sensor and (listed := subscriber_columns(sample, options.columns)):
        return Group("subscribers", "table", [], listed, sample=sample)
    whole, joined = sample, join_columns(path, sample, options.columns)
    sample = joined.sample
    columns = guessing.guess_columns(sample, joined.chosen)
    is_lifelog = options.sensor or options.user or options.expected == "sensors"
    if not is_lifelog:
        columns = operator_logs.with_tower_columns(sample, columns)
    times = guessing.time_candidates(sample, columns)
    if not (times or is_lifelog) and operator_logs.may_be_operators(sample, columns):
        times = spans.session_starts(sample, columns.values())
    group: Group | str
    if not is_lifelog and (towers := _as_towers(sample, columns, times)):
        group, times = towers, {}
    elif not times:
        group = _as_side_table(sample, columns)
    elif shape := _operators_shape(sample, columns, times, options):
        group = _group("usage", columns, shape)
    else:
        group = _call_log_group(path, sample.drop(times), columns, options) or _as_log(
            path, columns, options
        )
    if isinstance(group, Group):
        group.times, group.guessed = times, columns
        group.parts, group.clock_digits = joined.parts, joined.clock_digits
        group.sample = whole.with_columns(sample)
        group.ignored += ignored
        if group.kind == "zones":
            group.columns |= details_of_zones(sample, options)
        if group.is_log and group.shape not in (shapes.CALL_LOG, shapes.TOTALS):
            _find_app_events(group, options)
        if group.kind == "usage":
            _settle_other_columns(group)
            if "location_id" not in options.columns and (cell := group.columns.get("location_id")):
                refuse_merged_cells(whole, joined.parts.get(cell, [cell]))
        is_vouched_for = options.sensor or app_events.EVENT_TYPE in group.columns
        if group.kind == "sensors" and not is_vouched_for and aware.is_unread_table(path):
            return "is a table of AWARE's that is not read. If it is a log, give --sensor"
    return group


def _operators_shape(
    sample: pl.DataFrame, columns: dict[str, str], times: dict[str, pl.DataFrame], options: Options
) -> Shape | None:
    """Returns `CALL_LOG` or `TOTALS` if a table is an operator's, and options do not deny it."""
    is_other_log = columns.keys() & {"app_id", "sensor", *REQUEST} or (
        columns.keys() >= {"category", "user_id"}
    )
    is_lifelog = options.sensor or options.user or options.expected == "sensors"
    if is_other_log or is_lifelog:
        return None
    if "location_id" not in columns:
        is_usage = operator_logs.are_towers_positions(sample, columns)
        return shapes.CALL_LOG if is_usage else None
    is_chosen = folded(options.columns.get("location_id", "")) == folded(columns["location_id"])
    clock = next(iter(times.values()))["clock"]
    return operator_logs.operators_shape(sample, columns, clock, is_chosen)


def _find_app_events(group: Group, options: Options) -> None:
    """Adds the column of event kinds to a group, if it was chosen or holds Android's codes."""
    # Words are understood wherever they stand, but a column of codes is best named.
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


def _call_log_group(
    path: Path, sample: pl.DataFrame, columns: dict[str, str], options: Options
) -> Group | None:
    """Returns how to read a table as calls or messages, or None if it is better read otherwise.

    Raises `AmbiguityError` if nothing says which of the two it holds.
    """
    # `--sensor cell` says that call records are a lifelog, and their cells are read too.
    given = options.sensor if options.sensor in calls.SENSORS else None
    if options.sensor not in (None, "cell", given):
        return None
    found = call_columns(
        sample, columns, given or named_sensor(path.name) or named_sensor(path.parent.name)
    )
    if found is None:
        return None
    own, sensor = found
    overruled = {"sensor": given, "user_id": options.user}
    group = _group("sensors", {o: n for o, n in (columns | own).items() if not overruled.get(o)})
    group.sensor, group.has_calls = given or sensor, True
    if not (group.sensor or "sensor" in group.columns):
        if "location_id" in columns:
            # Its cells can still be read, and a note names the columns that are not.
            return None
        raise guessing.AmbiguityError(
            "does not say whether it has calls or messages. Give --sensor call or --sensor sms."
        )
    group.sensor_is_in_name = bool(sensor and not given and "duration_s" not in own)
    return group


def _as_log(path: Path, columns: dict[str, str], options: Options) -> Group | str:
    """Returns the group of a usage or sensor log, or why a table with times is neither."""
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
        group.sensor = sensor or named_sensor(columns["value"])
        if not group.sensor:
            group.sensor_is_in_name = True
            group.sensor = named_sensor(path.name) or named_sensor(path.parent.name)
        if not group.sensor:
            raise guessing.AmbiguityError(
                "does not say which sensor its values are from. Give it, as in --sensor wifi."
            )
    return group


def named_sensor(name: str) -> str | None:
    """Returns the sensor that a file's or a column's name speaks of, if any."""
    for sensor, words in SENSOR_WORDS.items():
        if re.search(rf"(?<![a-z])({words})(?![a-z])", name.lower()):
            return sensor
    return None


def _as_towers(
    sample: pl.DataFrame, columns: dict[str, str], times: dict[str, pl.DataFrame]
) -> Group | None:
    """Returns the group of a table of towers' positions, with any periods, if it is one."""
    columns = columns | operator_logs.tower_columns(sample, columns)
    of_others = {"time", "user_id", "app_id", "category", "label", *shapes.TOTAL_COLUMNS}
    if not columns.keys() >= {"location_id", *POSITION} or columns.keys() & of_others:
        return None
    period = spans.period_columns(sample)
    if times.keys() - period.values():
        return None
    group = _as_side_table(sample.drop(period.values()), columns | period)
    return group if isinstance(group, Group) and group.kind == "locations" else None


def _as_side_table(sample: pl.DataFrame, columns: dict[str, str]) -> Group | str:
    """Returns the group of a side table, or why a table without times is none."""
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
    """Returns a group of plain tables without files yet, with the columns that its shape has."""
    ours = (shape or SHAPES[kind]).columns
    read = {name: columns[name] for name in ours if name in columns}
    return Group(kind, "table", [], read, shape=shape)


def may_be_call_records(group: Group, options: Options) -> bool:
    """Returns whether a table of cells could be an operator's, and the user left that open."""
    has_towers = (group.sensor == "cell" or group.has_calls) and "location_id" in group.guessed
    is_open = not options.sensor and options.expected != "sensors"
    return has_towers and is_open and "user_id" in group.columns and "rssi" not in group.columns


def settle_cells(group: Group, options: Options) -> None:
    """Makes a usage log of a table of cells, if that is what it is."""
    if options.expected == "usage" or operator_logs.are_call_records(group.sample, group.guessed):
        records = _group("usage", group.guessed, shapes.CALL_LOG)
        group.kind, group.sensor, group.shape = records.kind, None, records.shape
        group.has_calls = False
        group.columns, group.notes = records.columns, records.notes
        _settle_other_columns(group)


def _settle_other_columns(group: Group) -> None:
    """Looks for a duration and an app among a usage log's other columns, and names the rest."""
    sample, columns = group.sample, group.columns

    def unread() -> list[str]:
        read = {*columns.values(), *(part for parts in group.parts.values() for part in parts)}
        return [name for name in sample.columns if name not in read and not is_qualifier(name)]

    if group.shape is not shapes.TOTALS:
        group.times = spans.without_handling_times(group.times)
        if "end_time" not in columns and (end := spans.find_end(sample, group.times, unread())):
            group.times.pop(end, None)
            columns["end_time"] = end
            group.notes.append(f"{end} is taken for the end. If it is none, ignore that column.")
    if group.shape is shapes.TOTALS:
        if columns.keys().isdisjoint(shapes.TOTAL_COLUMNS):
            raise guessing.AmbiguityError("has neither users nor totals. Name them with --column.")
        operator_logs.refuse_unread_users(unread())
        group.notes.append(
            "These are totals, with no users. They give the tables of load, and no others."
        )
    elif columns.keys().isdisjoint(shapes.SESSION) and (
        duration := unknown_columns.find_duration(sample, unread())
    ):
        columns["duration_s"] = duration
        if not headers.stated_scale("duration_s", duration):
            group.notes.append(f"{duration} states no unit, and is taken for seconds.")
    if not columns.keys().isdisjoint(shapes.SESSION):
        group.notes.append("Each row is a session: one use, with its user in every bin it covers.")
    if group.shape is shapes.CALL_LOG:
        unknown = [name for name in unread() if name not in (*group.guessed.values(), *group.times)]
        if app := unknown_columns.find_app(sample, unknown, columns):
            group.shape, columns["app_id"] = shapes.USAGE_LOG, app
            group.notes.append(f"By its values, {app} names the app. If not, ignore that column.")
        else:
            group.notes.append("These records name no app. Every table that needs none is built.")
    group.ignored += unread()
