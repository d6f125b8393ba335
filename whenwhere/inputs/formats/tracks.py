"""What the readers of GPX, KML, TCX and FIT share: a recording's points as batches of rows."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.inputs.reading import ReadPlan

_ROWS_AT_ONCE = 100_000
# One spelling, so that the copies of a recording in several formats agree.
_SPORTS = {
    r"(?!motor)(.*(biking|cycling)|(.*bike|gravel|road|indoor|virtual)?[ _]?ride)": "cycling",
    r"(.+[ _]|trail|virtual)?run(ning)?": "running",
}
_NO_SPORT = ("", "other", "generic", "all", "multisport", "transition", "unknown")
# Sports, as FIT, Strava and Garmin Connect spell them, in which the person stays on a machine.
_ON_A_MACHINE = re.compile(
    r"virtual|treadmill|elliptical|fitness.?equipment|stair.?(climb|step)|^spin(ning)?$"
    r"|indoor.?(cycl|bik|ride|row|run|walk|ski|hand|wheelchair)",
    re.I,
)
_TRAINER_APP = re.compile(
    r"(zwift|rouvy|virtual ?training|mywhoosh|bkool|fulgaz|kinomap|tacx|trainer ?road|rgt"
    r"|(the )?sufferfest|(wahoo )?(systm|rgt)|virtugo|indievelo|ictrainer|trainingpeaks virtual)\b",
    re.I,
)


class Row(NamedTuple):
    """Holds one reading as text. A row with no `sensor` is skipped."""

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
    problem: str | None = None


class TrackEnd(NamedTuple):
    """Marks the end of a recording, whose `sport` then lasts from its first row to its last."""

    line: int
    sport: str = ""


class Virtual(NamedTuple):
    """Says that the fixes of the current recording are those of a game or a film.

    It may come after them, and may hold only from a `first` to a `last` time, in their spelling.
    """

    first: str | None = None
    last: str | None = None
    is_whole_file: bool = False


Item = Row | TrackEnd | Virtual
_SCHEMA = dict.fromkeys(Row._fields, pl.String) | {"line": pl.Int64}


def is_on_a_machine(sport: str) -> bool:
    """Returns whether a sport is done on a trainer, a treadmill or their like."""
    return bool(_ON_A_MACHINE.search(sport))


def is_trainer_app(name: str) -> bool:
    """Returns whether a file's maker is an app that writes the positions of a virtual course."""
    return bool(_TRAINER_APP.match(name.replace("_", " ")))


def measures(line: int, time: str | None, numbers: Mapping[str, str]) -> list[Row]:
    """Returns a row for each sensor's number, but for the 0 of a strap that has lost contact."""
    rows = (Row(line, name, time, value=n.removesuffix(".0")) for name, n in numbers.items() if n)
    return [row for row in rows if (row.sensor, row.value) != ("heart_rate", "0")]


def sport_row(line: int, sport: str, time: str | None, end_time: str | None) -> Row:
    """Returns a sport as an `activity`, which names a leg's mode but makes no trip of a rest."""
    sport = sport.strip().lower()
    if sport in _NO_SPORT or sport.isdigit() or not (time and end_time):
        return Row(line)
    sport = next((name for words, name in _SPORTS.items() if re.fullmatch(words, sport)), sport)
    return Row(line, "activity", time, value=sport, end_time=end_time)


def holds_a_reading(items: Iterable[Item]) -> bool:
    """Returns whether the items have a timed reading. Raises at a fault before the first."""
    return any(isinstance(item, Row) and item.sensor and item.time for item in items)


def batches(items: Iterable[Item]) -> Iterator[pl.DataFrame]:
    """Yields the items as frames. Each recording's last fix has the value `track_end`.

    Recording stops at the door. Virtual fixes are skipped, and only a file's end may say which.
    """
    marks: list[tuple[int, Virtual]] = []
    for frame in held_to_the_end(_batched_frames(_with_track_ends(items, marks))):
        is_skipped = pl.col("sensor").is_null() & pl.col("problem").is_null()
        is_virtual = pl.col("sensor").eq_missing("location") & _is_marked_virtual(marks)
        yield frame.with_columns(skipped=is_skipped | is_virtual).drop("recording")


def batches_in_utc(items: Iterable[Item], plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields `batches` for a format whose times are UTC, adding the Z that some devices omit."""
    times = pl.col("time", "end_time")
    in_utc = times if plan.input_timezone else times.str.replace(r"([T ][\d:.]+)$", "${1}Z")
    return (batch.with_columns(in_utc) for batch in batches(items))


def _batched_frames(rows: Iterator[tuple[int, Row]]) -> Iterator[pl.DataFrame]:
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        recordings, own = zip(*batch, strict=True)
        frame = pl.DataFrame(dict(zip(Row._fields, zip(*own, strict=True), strict=True)), _SCHEMA)
        yield frame.with_columns(recording=pl.Series(recordings)).sort("line", maintain_order=True)


def _is_marked_virtual(marks: list[tuple[int, Virtual]]) -> pl.Expr:
    recording, time = pl.col("recording"), pl.col("time")
    parts = (
        (recording == number) & time.is_between(pl.lit(mark.first), pl.lit(mark.last))
        for number, mark in marks
        if mark.first
    )
    return pl.any_horizontal(
        any(mark.is_whole_file for _, mark in marks),
        recording.is_in([number for number, mark in marks if not mark.first]),
        *parts,
    ).fill_null(False)


def _with_track_ends(
    items: Iterable[Item], marks: list[tuple[int, Virtual]]
) -> Iterator[tuple[int, Row]]:
    """Yields each row with the number of its recording, and adds what is `Virtual` to `marks`."""
    recording, latest_fix, first_time, last_time = 0, None, None, None
    for item in items:
        if isinstance(item, Virtual):
            marks.append((recording, item))
        elif isinstance(item, TrackEnd):
            if latest_fix:
                yield recording, latest_fix._replace(value="track_end")
            if (sport := sport_row(item.line, item.sport, first_time, last_time)).sensor:
                yield recording, sport
            if is_on_a_machine(item.sport):
                marks.append((recording, Virtual()))
            recording, latest_fix, first_time, last_time = recording + 1, None, None, None
        else:
            if item.sensor and item.time:
                first_time, last_time = first_time or item.time, item.time
            if item.sensor == "location" and item.time:
                if latest_fix:
                    yield recording, latest_fix
                latest_fix = item
            else:
                yield recording, item
    if latest_fix:
        yield recording, latest_fix
