"""Guesses which of a table's columns are ours, from their names and their first rows."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import dates, limits
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import find_column, folded
from whenwhere.inputs.formats.table import PERSON_COLUMN
from whenwhere.inputs.numbers import parse_numbers
from whenwhere.inputs.times import parse_times

_SAMPLE_ROWS = 5000
_MIN_READABLE_SHARE = 0.5
# For each of our columns, patterns of names that tools give it, the likeliest first.
_NAMES = {
    "user_id": ("user(id)?", PERSON_COLUMN.pattern),
    "app_id": ("app(lication)?(id)?", "app(lication)?name|package(name)?|bundleid"),
    "location_id": ("location(id)?", "(tower|cell|base|basestation|bs|site|sector|antenna)(id)?"),
    "latitude": ("latitude", "lat|doublelatitude|.*latitude"),
    "longitude": ("longitude", "lon|lng|long|doublelongitude|.*longitude"),
    "count": ("count", "uses|launches"),
    "bytes": ("bytes", "traffic|(total|traffic)bytes"),
    "host": ("host", "hostname|domain|sni|url"),
    "user_agent": ("useragent", "ua|agent"),
    "destination": ("destination", "(dst|dest|destination|server)(ip|address|addr)"),
    "sensor": ("sensor", "sensor(name|type)"),
    "value": ("value", "bssid", "mac|(bt|mac)?address|activity(name|type)?|number|contact"),
    "end_time": ("endtime", "end|ended(at)?|endtimestamp|stop(time)?"),
    "duration_s": ("duration(s|sec|seconds)",),
    "accuracy_m": ("accuracy(m)?", "horizontalaccuracy|acc"),
    "rssi": ("rssi", "level|signal(strength)?"),
    "direction": ("direction",),
    "category": ("category", ".*categoryname|.*catename|.*category|genre"),
    "poi_id": ("poiid", "venueid"),
    "label": ("label",),
    "radius_m": ("radius(m)?",),
}
_TIME_NAME = re.compile(r"time|date|stamp|^ts$|^when$|^start|at$|^epoch|^utc$")
_EITHER_ORDER = (lambda: True, lambda: False)
COLUMN_NAMES = ("time", *_NAMES)
_LIKELY_IN_HEADER = (*COLUMN_NAMES, "timestamp", "date", "user", "app", "location", "lat", "lon")


def read_sample(path: Path, encoding: str) -> pl.DataFrame:
    """The first rows of the named columns, as text."""
    layout = tables.find_layout(path, _LIKELY_IN_HEADER, encoding)
    fields = {
        f"column {name.strip()}": at
        for at, name in enumerate(layout.header)
        if name.strip() and layout.header.index(name) == at
    }
    batch = next(tables.read_batches(path, layout, fields), pl.DataFrame(schema=list(fields)))
    texts = pl.col(list(fields)).cast(pl.String).str.strip_chars().replace("", None)
    return batch.head(_SAMPLE_ROWS).select(texts).rename(lambda name: name.removeprefix("column "))


def guess_columns(sample: pl.DataFrame, chosen: Mapping[str, str]) -> dict[str, str]:
    """Our name to the file's, but for `time`. What the user has `chosen` wins, if it is there."""
    guessed = {
        ours: sample.columns[at]
        for ours, name in chosen.items()
        if (at := find_column(sample.columns, name)) is not None
    }
    for ours, patterns in _NAMES.items():
        free = [name for name in sample.columns if name not in guessed.values()]
        by_pattern = ([name for name in free if re.fullmatch(p, folded(name))] for p in patterns)
        candidates = next(filter(None, by_pattern), [])
        if ours not in guessed and candidates:
            if len(candidates) > 1:
                raise _undecided(ours, candidates)
            guessed[ours] = candidates[0]
    return guessed


def time_candidates(sample: pl.DataFrame, taken: Mapping[str, str]) -> dict[str, pl.DataFrame]:
    """The columns that are named like a time and hold dates, each with its parsed times."""
    names = (
        [taken["time"]]
        if "time" in taken
        else [
            name
            for name in sample.columns
            if _TIME_NAME.search(folded(name)) and name not in taken.values()
        ]
    )
    candidates = {}
    for name in names:
        texts = sample[name]
        # The order of day and month is settled later; either shows that this is a date.
        times = max((parse_times(texts, None, order) for order in _EITHER_ORDER), key=_readable)
        if ("time" in taken and texts.count()) or _readable(times) >= max(
            _MIN_READABLE_SHARE * texts.count(), 1
        ):
            candidates[name] = times
    with_clocks = {
        name: times
        for name, times in candidates.items()
        if (times["clock"] != times["clock"].dt.truncate("1d")).any()
    }
    clocks_alone = [
        name for name in names if sample[name].str.contains(rf"^(?:{dates.CLOCK})$").any()
    ]
    if candidates and not with_clocks and clocks_alone:
        raise UserError(
            f"has its dates in {next(iter(candidates))!r} and its times of day in "
            f"{clocks_alone[0]!r}. Join them into one column."
        )
    return with_clocks or candidates


def choose_time(candidates: Mapping[str, pl.DataFrame], timezone: str) -> tuple[str, str | None]:
    """The time column and, if there was a choice, why. They must all tell the same time."""

    def tells_the_same(name: str, other: str) -> bool:
        clock, other_clock = (candidates[column]["clock"] for column in (name, other))
        from_utc = other_clock.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)
        agreeing = (clock == other_clock) | (clock == from_utc.dt.replace_time_zone(None))
        return bool(agreeing.sum() >= 0.95 * agreeing.count())

    for name in candidates:
        others = [other for other in candidates if other != name]
        if all(tells_the_same(name, other) for other in others):
            why = f"{name} is the time: {', '.join(others)} tell the same, locally or in UTC."
            return name, why if others else None
    raise _undecided("time", list(candidates))


def positions(sample: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    degrees = {
        name: parse_numbers(sample[columns[name]], comma_is_decimal=True)
        for name in ("latitude", "longitude")
    }
    return sample.with_columns(**degrees).filter(
        pl.col("latitude").abs() <= 90, pl.col("longitude").abs() <= 180
    )


def _readable(times: pl.DataFrame) -> int:
    return int(times["clock"].dt.year().is_between(limits.FIRST_YEAR, limits.LAST_YEAR).sum())


def _undecided(ours: str, candidates: list[str]) -> UserError:
    return UserError(
        f"has {len(candidates)} columns that could be the {ours}: {', '.join(candidates)}. "
        f"Choose one, as in --column {ours}={candidates[0]}."
    )
