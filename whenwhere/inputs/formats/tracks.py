"""What the readers of GPX, KML, TCX and FIT share: a recording's points as batches of rows."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from whenwhere.base.arrays import Flags, run_starts
from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.inputs.containers.streams import File
from whenwhere.inputs.containers.texts import TEXT, equal, is_filled, is_given, only
from whenwhere.inputs.reading import ReadPlan, stamp_of

MEASURES = ("heart_rate", "cadence", "power")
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


class Stretch(NamedTuple):
    """Holds successive points of a file, and the marks among them.

    A point has a `line`, a `sensor`, a `time` and a position, and may have `MEASURES` and other
    columns of a sensor log, all as text. With no sensor it is skipped, but gives its measures.
    If it `has_own_row`, that skip is counted beside them.
    """

    points: pa.Table
    # Each with the number of the points before it.
    marks: list[tuple[int, TrackEnd | Virtual]]


_SENSOR = pl.col("sensor")
_COLUMNS = ("sensor", "time", "latitude", "longitude", "value", "end_time", "problem")


def is_on_a_machine(sport: str) -> bool:
    """Returns whether a sport is done on a trainer, a treadmill or their like."""
    return bool(_ON_A_MACHINE.search(sport))


def is_trainer_app(name: str) -> bool:
    """Returns whether a file's maker is an app that writes the positions of a virtual course."""
    return bool(_TRAINER_APP.match(name.replace("_", " ")))


def sport_name(sport: str) -> str | None:
    """Returns a sport in our spelling, or None if the word names none."""
    sport = sport.strip().lower()
    if sport in _NO_SPORT or sport.isdigit():
        return None
    return next((name for words, name in _SPORTS.items() if re.fullmatch(words, sport)), sport)


def holds_a_reading(file: File, stretches_of: Callable[[File], Iterable[Stretch]]) -> bool:
    """Returns whether a file has a timed reading. Raises at a fault before the first."""
    if isinstance(file, Path):
        return _remembered(file, stamp_of(file), stretches_of)
    return _any_is_timed(stretches_of(file))


# Both `init` and the run that follows it ask about every file.
@functools.lru_cache(maxsize=1 << 15)
def _remembered(path: Path, _stamp: str, stretches_of: Callable[[File], Iterable[Stretch]]) -> bool:
    return _any_is_timed(stretches_of(path))


def _any_is_timed(stretches: Iterable[Stretch]) -> bool:
    return any(_is_timed(_readings(points)).any() for points, _ in stretches)


def batches(stretches: Iterable[Stretch], plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the points' readings. Each recording's last fix has the value `track_end`.

    Recording stops at the door. Virtual fixes are skipped, and only a file's end may say which.
    """
    recordings = _Recordings()
    frames = _joined(map(recordings.add, stretches))
    for frame in itertools.islice(frames, 1) if plan.is_sample else held_to_the_end(frames):
        is_last_fix = _SENSOR.eq_missing("location") & pl.col("point").is_in(recordings.last_fixes)
        is_skipped = _SENSOR.is_null() & pl.col("problem").is_null()
        is_virtual = _SENSOR.eq_missing("location") & _is_marked_virtual(recordings.virtual)
        yield frame.with_columns(
            value=pl.when(is_last_fix).then(pl.lit("track_end")).otherwise("value"),
            skipped=is_skipped | is_virtual,
        ).drop("recording", "point")


def batches_in_utc(stretches: Iterable[Stretch], plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields `batches` for a format whose times are UTC, adding the Z that some devices omit."""
    times = pl.col("time", "end_time")
    in_utc = times if plan.input_timezone else times.str.replace(r"([T ][\d:.]+)$", "${1}Z")
    return (batch.with_columns(in_utc) for batch in batches(stretches, plan))


@dataclass
class _Recordings:
    """Follows a file's recordings from stretch to stretch. They are numbered from 0."""

    last_fixes: list[int] = field(default_factory=list)
    virtual: list[tuple[int, Virtual]] = field(default_factory=list)
    _ended: int = 0
    _points: int = 0
    # The first time, the last time and the last fix or -1 of each recording that has not ended.
    _spans: dict[int, tuple[str, str, int]] = field(default_factory=dict)

    def add(self, stretch: Stretch) -> pa.Table:
        """Returns a stretch's readings, with the numbers of their `point` and `recording`."""
        points, marks = stretch
        numbers = np.arange(len(points))
        ends = [at for at, mark in marks if isinstance(mark, TrackEnd)]
        recording = self._ended + np.searchsorted(ends, numbers, side="right")
        points = points.append_column("point", [self._points + numbers])
        rows = _readings(points.append_column("recording", [recording]))
        self._points += len(points)
        self._extend_spans(rows)
        sports = []
        for _, mark in marks:
            if isinstance(mark, Virtual):
                self.virtual.append((self._ended, mark))
            else:
                sports += self._end(mark)
        return pa.concat_tables([rows, pa.Table.from_pylist(sports, rows.schema)])

    def _extend_spans(self, rows: pa.Table) -> None:
        timed = np.flatnonzero(_is_timed(rows))
        if not len(timed):
            return
        recordings, times = rows["recording"].to_numpy()[timed], rows["time"]
        fixes = np.where(equal(rows["sensor"], "location"), rows["point"], -1)[timed]
        starts = run_starts(recordings)
        firsts, lasts = (
            times.take(timed[at]).to_pylist()
            for at in (starts, np.append(starts[1:], len(timed)) - 1)
        )
        last_fixes = np.maximum.reduceat(fixes, starts).tolist()
        for number, first, last, fix in zip(
            recordings[starts], firsts, lasts, last_fixes, strict=True
        ):
            first, _, earlier_fix = self._spans.get(number, (first, last, -1))
            self._spans[number] = first, last, max(fix, earlier_fix)

    def _end(self, end: TrackEnd) -> list[dict[str, object]]:
        """Ends a recording, and returns its sport as a row, if it has one.

        That is an `activity`, which names a leg's mode but makes no trip of a rest.
        """
        first, last, last_fix = self._spans.pop(self._ended, (None, None, -1))
        if last_fix >= 0:
            self.last_fixes.append(last_fix)
        if is_on_a_machine(end.sport):
            self.virtual.append((self._ended, Virtual()))
        self._ended += 1
        sport = sport_name(end.sport)
        row = {"line": end.line, "sensor": "activity", "time": first, "end_time": last}
        return [{**row, "value": sport}] if sport and first else []


def _is_timed(rows: pa.Table) -> Flags:
    return is_given(rows["sensor"]) & is_filled(rows["time"].combine_chunks())


def _readings(points: pa.Table) -> pa.Table:
    """Returns a row for each measure of a point, and then its own. A strap's 0 is lost contact."""
    nothing = pa.nulls(len(points), TEXT)
    own = dict.fromkeys(_COLUMNS, nothing) | {name: points[name] for name in points.column_names}
    has_own_row = np.asarray(own.pop("has_own_row", False))
    parts, is_bare = [], np.ones(len(points), np.bool_)
    for name, written in [(name, own.pop(name, nothing)) for name in MEASURES]:
        if written.null_count < len(written):
            numbers = pc.replace_substring_regex(written, r"\.0$", "")
            is_lost = equal(numbers, "0") & (name == "heart_rate")
            is_read = is_filled(written.combine_chunks()) & ~is_lost
            measure = own | {"sensor": only(name, is_read), "value": numbers}
            parts.append((measure | {"latitude": nothing, "longitude": nothing}, is_read))
            is_bare &= ~is_read
    if not parts:
        return pa.table(own)
    parts.append((own, is_bare | is_given(own["sensor"]) | has_own_row))
    point, part = np.nonzero(np.column_stack([stays for _, stays in parts]))
    rows = pa.concat_tables(pa.table({name: each[name] for name in own}) for each, _ in parts)
    return rows.take(part * len(points) + point)


def _joined(tables: Iterable[pa.Table]) -> Iterator[pl.DataFrame]:
    """Joins small tables into batches, each in the order of its lines."""
    waiting: list[pa.Table] = []
    for table in (table for table in tables if len(table)):
        waiting.append(table)
        if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
            yield _by_line(waiting)
            waiting = []
    if waiting:
        yield _by_line(waiting)


def _by_line(tables: list[pa.Table]) -> pl.DataFrame:
    rows = pl.DataFrame(pa.concat_tables(tables))
    return rows if rows["line"].is_sorted() else rows.sort("line", maintain_order=True)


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
