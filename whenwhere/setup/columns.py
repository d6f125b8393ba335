"""Guesses which of a table's columns are ours, from their names and their first rows."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.geography.timezones import on_the_wall
from whenwhere.inputs import limits, shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, columns_named, find_column, folded
from whenwhere.inputs.formats.known_tables import TOWER
from whenwhere.inputs.formats.table import PERSON_COLUMN, SIDE_COLUMNS, USER_COLUMN
from whenwhere.inputs.parsing import app_events, headers
from whenwhere.inputs.parsing.joined_columns import ONLY_A_CLOCK
from whenwhere.inputs.parsing.numbers import parse_degrees
from whenwhere.inputs.parsing.stated_zones import to_stated_instants
from whenwhere.inputs.parsing.times import MAX_OFFSET_HOURS, parse_times

_SAMPLE_ROWS = 5000
_MIN_READABLE_SHARE = 0.5
# For each of our columns, patterns of names that tools give it, the likeliest first.
_NAMES = {
    "user_id": (
        "user(id)?",
        "(participant|subject|person)(id)?",
        PERSON_COLUMN.pattern,
        USER_COLUMN.pattern,
    ),
    "app_id": (
        "app(lication)?(id)?",
        "(app)?package(name|id)?|pkg(name)?|bundleid|appfullname",
        "app(lication)?(name|label)",
    ),
    "location_id": ("location(id)?", "cell(id)?", TOWER),
    "latitude": ("latitude", "lat|doublelatitude|.*latitude"),
    "longitude": ("longitude", "lon|lng|long|doublelongitude|.*longitude"),
    "count": ("count", "uses|launches"),
    "users": ("users", "(n|num|active|unique|distinct|connected)(users|subscribers)|subscribers"),
    "bytes": ("bytes", "traffic|(total|traffic|data|volume|size)bytes"),
    "host": ("host", "hostname|domain|sni|url"),
    "user_agent": ("useragent", "ua|agent"),
    "destination": ("destination", "(dst|dest|destination|server)(ip|address|addr)"),
    "sensor": ("sensor", "sensor(name|type)"),
    "value": ("value", "bssid", "mac|(bt|mac)?address|activity(name|type)?|number|contact"),
    "end_time": (
        "endtime",
        "ended(at)?|(session|call)?(end|stop|close|release)(time|datetime|timestamp|ts|at)?",
    ),
    "duration_s": (
        "durations",
        "(.*duration|length|elapsed|timespent|.*foreground(time)?|usage(time)?)s",
    ),
    "accuracy_m": ("accuracy(m)?", "(horizontalaccuracy|acc)m?"),
    "rssi": ("rssi", "level|signal(strength)?"),
    "direction": ("direction",),
    "category": ("category", ".*categoryname|.*catename|.*category|genre"),
    "poi_id": ("poiid", "venueid"),
    "zone_id": ("zoneid", "zone"),
    "label": ("label",),
    "radius_m": ("radius(m)?",),
}
_TIME_NAME = re.compile(r"time|date|stamp|^ts$|^when$|^start|^begin|at$|^epoch")
_EITHER_ORDER = (lambda: True, lambda: False)
_SOUGHT = ("time", *_NAMES, *shapes.SENSOR_LOG.columns, app_events.EVENT_TYPE)
COLUMN_NAMES = tuple(dict.fromkeys((*_SOUGHT, *shapes.ZONES.columns, *shapes.SUBSCRIBERS.columns)))
_LIKELY_IN_HEADER = (*_SOUGHT, "timestamp", "date", "user", "app", "location", "lat", "lon")


class AmbiguityError(UserError):
    """Reports a table that may be a log, but that only the user can say how to read."""


def find_layout(path: Path, encoding: str) -> Layout:
    """Finds the header of a table whose columns are not known yet."""
    return tables.find_layout(path, _LIKELY_IN_HEADER, encoding)


def read_sample(path: Path, layout: Layout) -> pl.DataFrame:
    """Returns the first rows of a table's named columns, as text."""
    nested = tables.nested_columns(path)
    fields = {
        f"column {name.strip()}": at
        for at, name in enumerate(layout.header)
        if name.strip() and layout.header.index(name) == at and name not in nested
    }
    batches = tables.read_batches(path, layout, fields, _SAMPLE_ROWS)
    batch = next(batches, pl.DataFrame(schema=list(fields)))
    texts = pl.col(list(fields)).cast(pl.String).str.strip_chars().replace("", None)
    return batch.head(_SAMPLE_ROWS).select(texts).rename(lambda name: name.removeprefix("column "))


def guess_columns(sample: pl.DataFrame, chosen: Mapping[str, str]) -> dict[str, str]:
    """Guesses the file's name for each of our columns but `time`. `chosen` names win if there."""
    guessed = {
        ours: sample.columns[at]
        for ours, name in chosen.items()
        if (at := find_column(sample.columns, name)) is not None
    }
    for ours, patterns in _NAMES.items():
        free = [name for name in sample.columns if name not in guessed.values()]
        by_pattern = ([name for name in free if _is_named(ours, name, p)] for p in patterns)
        candidates = next(filter(None, by_pattern), [])
        if ours not in guessed and candidates:
            if len(candidates) > 1:
                raise _ambiguous_column_error(ours, candidates)
            guessed[ours] = candidates[0]
    return guessed


def guess_corrections(path: Path, sample: pl.DataFrame) -> dict[str, str] | None:
    """Maps our columns to the file's if it is a table of corrections, which may look like a log."""
    found = {ours: find_column(sample.columns, ours) for ours in shapes.CORRECTIONS.columns}
    named = {ours: sample.columns[at] for ours, at in found.items() if at is not None}
    # Diaries that other programs export have such columns too, so the name must say so.
    is_titled = "correction" in path.name.lower() and len(sample) < _SAMPLE_ROWS
    has_spans = named.keys() >= {"start_time", "end_time"}
    corrects = named.keys() & {"state", "mode", "place_id", *shapes.POSITION}
    if "merge_into" not in named and not (is_titled and has_spans and corrects):
        return None
    rest = sample.drop(name for ours, name in named.items() if ours != "user_id")
    guessed = guess_columns(rest, {})
    return named | {
        ours: guessed[ours] for ours in ("user_id", *shapes.POSITION) if ours in guessed
    }


def _is_named(ours: str, name: str, pattern: str) -> bool:
    """Returns whether a column's name, without its zone or unit, fits a pattern for `ours`."""
    plain = headers.plain_name(ours, name)
    if ours == "duration_s" and headers.stated_scale(ours, name) is None:
        return plain == folded(ours)
    if ours == "duration_s" and folded(name) in ("minutes", "mins"):
        return True
    return bool(re.fullmatch(pattern, plain))


def names_readings(header: list[str]) -> bool:
    """Returns whether a header has a column for an app, a sensor's value or a call's direction."""
    patterns = (pattern for ours in ("app_id", "value", "direction") for pattern in _NAMES[ours])
    return bool(columns_named(header, *patterns))


def words_of(name: str) -> list[str]:
    """Splits a column's name into lower-case words, at separators and in camel case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def has_word(name: str, pattern: str) -> bool:
    """Returns whether any word of a column's name fits a pattern."""
    return any(re.fullmatch(pattern, word) for word in words_of(name))


def is_named_like_a_time(name: str) -> bool:
    """Returns whether a column's name speaks of a time or a date, or states a zone."""
    return bool(_TIME_NAME.search(headers.plain_name("time", name)) or headers.stated_zone(name))


def parsed_times(texts: pl.Series, *, is_chosen: bool = False) -> pl.DataFrame | None:
    """Returns a column's parsed times if most are dates, or if it was chosen and is not empty."""
    # The order of day and month is settled later; either shows that this is a date.
    times = max((parse_times(texts, None, order) for order in _EITHER_ORDER), key=_readable)
    are_dates = _readable(times) >= max(_MIN_READABLE_SHARE * texts.count(), 1)
    return times if are_dates or (is_chosen and texts.count()) else None


def time_candidates(sample: pl.DataFrame, taken: Mapping[str, str]) -> dict[str, pl.DataFrame]:
    """Returns the columns that are named like a time and hold dates, with their parsed times."""
    names = (
        [taken["time"]]
        if "time" in taken
        else [n for n in sample.columns if is_named_like_a_time(n) and n not in taken.values()]
    )
    candidates = {}
    for name in names:
        if (times := parsed_times(sample[name], is_chosen="time" in taken)) is not None:
            candidates[name] = times
    with_clocks = {
        name: times
        for name, times in candidates.items()
        if (times["clock"] != times["clock"].dt.truncate("1d")).any()
    }
    clocks_alone = [name for name in names if sample[name].str.contains(ONLY_A_CLOCK).any()]
    if candidates and not with_clocks and clocks_alone:
        raise AmbiguityError(
            f"has its dates in {next(iter(candidates))!r} and its times of day in "
            f"{clocks_alone[0]!r}. Give both, as in --column time=DATE+TIME."
        )
    return {name: _as_stated(name, times) for name, times in (with_clocks or candidates).items()}


def _as_stated(name: str, times: pl.DataFrame) -> pl.DataFrame:
    """Converts parsed times to UTC if their column's name states a zone."""
    if not (zone := headers.stated_zone(name)):
        return times
    instants = to_stated_instants(times, pl.repeat(zone, times.height, eager=True), "UTC", [])
    return instants.select(clock=pl.col("instant").dt.replace_time_zone(None), is_utc="is_certain")


def is_zoned(times: pl.DataFrame) -> bool:
    """Returns whether the file itself says which instants its parsed times are."""
    return bool(times.drop_nulls("clock")["is_utc"].all())


def choose_time(candidates: Mapping[str, pl.DataFrame], timezone: str) -> tuple[str, str | None]:
    """Returns the time column and, if there was a choice, why. Raises unless all tell one time."""

    def tells_the_same(name: str, other: str) -> bool:
        clock, other_clock = (candidates[column]["clock"] for column in (name, other))
        from_utc = on_the_wall(other_clock, timezone)
        agreeing = (clock == other_clock) | (clock == from_utc)
        if is_zoned(candidates[name]) and not is_zoned(candidates[other]):
            # The other is the clock of wherever the person was.
            apart_s = (other_clock - clock).dt.total_seconds()
            agreeing |= ((apart_s + 1) % 900 <= 2) & (apart_s.abs() <= MAX_OFFSET_HOURS * 3600)
        return bool(agreeing.sum() >= 0.95 * agreeing.count())

    # An instant is certain, even in the hour that the clocks repeat.
    for name in sorted(candidates, key=lambda name: not is_zoned(candidates[name])):
        others = [other for other in candidates if other != name]
        if all(tells_the_same(name, other) for other in others):
            why = f"{name} is the time: {', '.join(others)} tell the same, locally or in UTC."
            return name, why if others else None
    raise _ambiguous_column_error("time", list(candidates))


def positions(sample: pl.DataFrame, columns: Mapping[str, str], *others: str) -> pl.DataFrame:
    """Returns the `latitude` and `longitude` and any `others` of the rows that have a position."""
    side_of = {
        name: next((c for c in sample.columns if pattern.fullmatch(folded(c))), "")
        for name, pattern in SIDE_COLUMNS.items()
    }
    degrees = {
        name: parse_degrees(
            sample[columns[name]],
            name,
            headers.stated_scale(name, columns[name]),
            sample.get_column(side_of[name], default=None),
        )
        for name in ("latitude", "longitude")
    }
    return (
        pl.DataFrame(degrees)
        .hstack(sample.select(others).get_columns())
        .filter(pl.col("latitude").abs() <= 90, pl.col("longitude").abs() <= 180)
    )


def _readable(times: pl.DataFrame) -> int:
    """Counts the parsed times that lie in the years that we accept."""
    return int(times["clock"].dt.year().is_between(limits.FIRST_YEAR, limits.LAST_YEAR).sum())


def _ambiguous_column_error(ours: str, candidates: list[str]) -> AmbiguityError:
    return AmbiguityError(
        f"has {len(candidates)} columns that could be the {ours}: {', '.join(candidates)}. "
        f"Choose one, as in --column {ours}={candidates[0]}."
    )
