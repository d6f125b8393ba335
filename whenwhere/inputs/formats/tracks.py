"""What the readers of GPX, KML, TCX and FIT share: a recording's points as batches of rows."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.inputs.reading import ReadPlan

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

    points: pl.DataFrame
    # Each with the number of the points before it.
    marks: list[tuple[int, TrackEnd | Virtual]]


_SENSOR, _TIME, _VALUE = pl.col("sensor"), pl.col("time"), pl.col("value")
_IS_TIMED = _SENSOR.is_not_null() & (_TIME != "")
_LATER_COLUMNS = ("value", "end_time", "problem")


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


def holds_a_reading(stretches: Iterable[Stretch]) -> bool:
    """Returns whether the points have a timed reading. Raises at a fault before the first."""
    return any(_readings(points).select(_IS_TIMED.any()).item() for points, _ in stretches)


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
            value=pl.when(is_last_fix).then(pl.lit("track_end")).otherwise(_VALUE),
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
    # The first time, the last time and the last fix of each recording that has not ended.
    _spans: dict[int, tuple[str, str, int | None]] = field(default_factory=dict)

    def add(self, stretch: Stretch) -> pl.DataFrame:
        """Returns a stretch's readings, with the numbers of their `point` and `recording`."""
        points, marks = stretch
        numbers = np.arange(points.height)
        ends = [at for at, mark in marks if isinstance(mark, TrackEnd)]
        recording = self._ended + np.searchsorted(ends, numbers, side="right")
        rows = _readings(points.with_columns(point=self._points + numbers, recording=recording))
        self._points += points.height
        self._extend_spans(rows)
        sports = []
        for _, mark in marks:
            if isinstance(mark, Virtual):
                self.virtual.append((self._ended, mark))
            else:
                sports += self._end(mark)
        return pl.concat([rows, pl.DataFrame(sports)], how="diagonal") if sports else rows

    def _extend_spans(self, rows: pl.DataFrame) -> None:
        timed = rows.lazy().filter(_IS_TIMED).group_by("recording")
        fix = pl.when(_SENSOR == "location").then("point")
        spans = timed.agg(first=_TIME.first(), last=_TIME.last(), fix=fix.max())
        for number, first, last, last_fix in spans.collect(engine="in-memory").iter_rows():
            first, _, earlier_fix = self._spans.get(number, (first, last, None))
            self._spans[number] = first, last, earlier_fix if last_fix is None else last_fix

    def _end(self, end: TrackEnd) -> list[dict[str, object]]:
        """Ends a recording, and returns its sport as a row, if it has one.

        That is an `activity`, which names a leg's mode but makes no trip of a rest.
        """
        first, last, last_fix = self._spans.pop(self._ended, (None, None, None))
        if last_fix is not None:
            self.last_fixes.append(last_fix)
        if is_on_a_machine(end.sport):
            self.virtual.append((self._ended, Virtual()))
        self._ended += 1
        sport = sport_name(end.sport)
        row = {"line": end.line, "sensor": "activity", "time": first, "end_time": last}
        return [{**row, "value": sport}] if sport and first else []


def _readings(points: pl.DataFrame) -> pl.DataFrame:
    """Returns a row for each measure of a point, and then its own. A strap's 0 is lost contact."""
    lacking = (pl.lit(None, pl.String).alias(name) for name in _LATER_COLUMNS if name not in points)
    own = points.with_columns(lacking).drop(*MEASURES, "has_own_row", strict=False)
    measured = [name for name in MEASURES if name in points and points[name].count()]
    if not measured:
        return own
    own, parts = own.with_row_index("order"), []
    is_bare = pl.repeat(True, own.height, eager=True)
    for name in measured:
        numbers = points[name].str.strip_suffix(".0")
        is_given = ((points[name] != "") & ((numbers != "0") | (name != "heart_rate"))).fill_null(
            False
        )
        rows = own.drop("latitude", "longitude").with_columns(sensor=pl.lit(name), value=numbers)
        parts.append(rows.filter(is_given))
        is_bare &= ~is_given
    stays = is_bare | own["sensor"].is_not_null() | points.get_column("has_own_row", default=False)
    rows = pl.concat([*parts, own.filter(stays)], how="diagonal")
    return rows.sort("order", maintain_order=True).select(own.columns).drop("order")


def _joined(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins small frames into batches, each in the order of its lines."""
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
            yield pl.concat(waiting).sort("line", maintain_order=True)
            waiting = []
    if any(map(len, waiting)):
        yield pl.concat(waiting).sort("line", maintain_order=True)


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
