"""What the readers of GPX, KML, TCX and FIT share: a recording's points as batches of rows."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from whenwhere.inputs.containers.streams import MalformedError
from whenwhere.inputs.reading import Reading

_ROWS_AT_ONCE = 100_000
# One spelling, so that the copies of a recording in several formats agree.
_SPORTS = {
    r"(?!motor)(.*(biking|cycling)|(.*bike|gravel|road|indoor|virtual)?[ _]?ride)": "cycling",
    r"(.+[ _]|trail|virtual)?run(ning)?": "running",
}
_NO_SPORT = ("", "other", "generic", "all", "multisport", "transition", "unknown")


class Row(NamedTuple):
    """One reading as text. A row with no `sensor` is skipped."""

    line: int
    sensor: str | None = None
    time: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    value: str | None = None
    end_time: str | None = None
    place_name: str | None = None
    category: str | None = None
    distance_m: str | None = None


class TrackEnd(NamedTuple):
    """Follows the rows of one recording, whose `sport` then lasts from the first to the last."""

    line: int
    sport: str = ""


Item = Row | TrackEnd
_SCHEMA = dict.fromkeys(Row._fields, pl.String) | {"line": pl.Int64}


def measures(line: int, time: str | None, numbers: Mapping[str, str]) -> list[Row]:
    """A row for each sensor's number. A strap that has lost contact gives a heart rate of 0."""
    rows = (Row(line, name, time, value=n.removesuffix(".0")) for name, n in numbers.items() if n)
    return [row for row in rows if (row.sensor, row.value) != ("heart_rate", "0")]


def sport_row(line: int, sport: str, time: str | None, end_time: str | None) -> Row:
    """An `activity`, which names the mode of a leg but does not make a trip of a rest."""
    sport = sport.strip().lower()
    if sport in _NO_SPORT or sport.isdigit() or not (time and end_time):
        return Row(line)
    sport = next((name for words, name in _SPORTS.items() if re.fullmatch(words, sport)), sport)
    return Row(line, "activity", time, value=sport, end_time=end_time)


def holds_a_reading(items: Iterable[Item]) -> bool:
    """Whether a timed reading comes before any fault, which reading the file then reports."""
    with suppress(MalformedError):
        return any(isinstance(item, Row) and item.sensor and item.time for item in items)
    return False


def batches(items: Iterable[Item]) -> Iterator[pl.DataFrame]:
    """The last fix of each recording has the value `track_end`: recording stops at the door."""
    rows = _with_track_ends(items)
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        frame = pl.DataFrame(dict(zip(Row._fields, zip(*batch, strict=True), strict=True)), _SCHEMA)
        yield frame.sort("line", maintain_order=True).with_columns(
            skipped=pl.col("sensor").is_null()
        )


def batches_in_utc(items: Iterable[Item], reading: Reading) -> Iterator[pl.DataFrame]:
    """For a format whose times are UTC, though some devices leave out the Z."""
    times = pl.col("time", "end_time")
    in_utc = times if reading.input_timezone else times.str.replace(r"([T ][\d:.]+)$", "${1}Z")
    return (batch.with_columns(in_utc) for batch in batches(items))


def _with_track_ends(items: Iterable[Item]) -> Iterator[Row]:
    latest_fix = first_time = last_time = None
    for item in items:
        if isinstance(item, TrackEnd):
            if latest_fix:
                yield latest_fix._replace(value="track_end")
            if (sport := sport_row(item.line, item.sport, first_time, last_time)).sensor:
                yield sport
            latest_fix = first_time = last_time = None
            continue
        if item.sensor and item.time:
            first_time, last_time = first_time or item.time, item.time
        if item.sensor == "location" and item.time:
            if latest_fix:
                yield latest_fix
            latest_fix = item
        else:
            yield item
    if latest_fix:
        yield latest_fix
