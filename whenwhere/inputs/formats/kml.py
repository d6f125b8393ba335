"""KML and KMZ: timed points, tracks, and the visits and trips of Google Timeline's days."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from whenwhere.base.arrays import Flags, Ints, run_starts
from whenwhere.inputs import limits
from whenwhere.inputs.containers import archives, xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.texts import (
    TEXT,
    Texts,
    as_texts,
    equal,
    flags,
    is_filled,
    is_given,
    only,
    respelled,
    take,
)
from whenwhere.inputs.containers.xml_elements import Elements
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Stretch, TrackEnd
from whenwhere.inputs.reading import ReadPlan

_TEXTS = ("name", "address", "when", "begin", "end", "coordinates", "coord", "value")
_DATE_ALONE = r"^\d{4}(-\d\d){0,2}$"
_COLUMNS = (
    "sensor",
    "time",
    "position",
    "value",
    "end_time",
    "place_name",
    "category",
    "distance_m",
)
# Converters give each point of a track a span until the next, so that a map can play it.
_MIN_VISIT = dt.timedelta(minutes=5)
# As the Timeline's JSON spells them.
_MODES = {"driving": "in_passenger_vehicle", "in_taxi_or_rideshare": "in_taxi", "moving": None}


def recognises(path: File) -> bool:
    """Returns whether a file is KML with a time of day in a placemark, which a mere map lacks."""
    is_kml = content_suffix(path) in (".kml", ".kmz")
    return is_kml and tracks.holds_a_reading(path, _stretches)


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point of a track, and for each other placemark."""
    return tracks.batches(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str = "utf-8") -> Iterator[Stretch]:
    """Yields the points and track ends of a KML file, or of each one in a KMZ."""
    if isinstance(path, Path) and content_suffix(path) == ".kmz":
        for member in archives.members(path, lambda name: content_suffix(name) == ".kml"):
            yield from _stretches(member, encoding)
        return
    document = _Document()
    for elements in xml_elements.walk(path, encoding, ("Placemark", "Track"), _TEXTS):
        yield document.read(elements)


class _Column(NamedTuple):
    """Holds tracks' times, or their positions. Those of an earlier piece are `at` -1."""

    at: Ints
    lines: Ints
    texts: Texts

    def where(self, is_kept: Flags) -> "_Column":
        if is_kept.all():
            return self
        return _Column(self.at[is_kept], self.lines[is_kept], self.texts.filter(is_kept))


class _Document:
    """Turns the pieces of one document into points, and keeps what a piece leaves unfinished."""

    def __init__(self) -> None:
        self._placemarks = xml_elements.Records()
        nothing = _Column(np.zeros(0, np.int64), np.zeros(0, np.int64), as_texts([]))
        self._waiting = {"when": nothing, "coord": nothing}
        self._has_timed_track = False

    def read(self, elements: Elements) -> Stretch:
        """Returns the points of tracks and their ends, and a point for each other placemark."""
        ends = np.flatnonzero(elements.named("Placemark"))
        (times, lone_times), (positions, lone_positions) = self._pair(elements)
        at = np.maximum(times.at, positions.at)
        # A placemark is timed from the first point of its tracks that has a time.
        timed_from, timed = np.full(len(ends) + 1, len(elements.lines)), at[is_filled(times.texts)]
        np.minimum.at(timed_from, ends.searchsorted(timed), timed)
        timed_from[0] *= not self._has_timed_track
        self._has_timed_track = timed_from[-1] < len(elements.lines)
        is_fix, is_lost, is_timed = (
            timed_from[ends.searchsorted(each)] <= each for each in (at, lone_positions.at, ends)
        )
        is_fix &= is_filled(positions.texts)
        lost = lone_positions.where(is_lost)
        fields = self._fields(elements, lone_positions.where(~is_lost))
        parts = [_fixes(at, positions.lines, is_fix, time=times.texts, position=positions.texts)]
        # A time or a position without a partner is to be rejected.
        parts += [
            _fixes(lone.at, lone.lines, np.ones(len(lone.at), np.bool_), **{name: lone.texts})
            for name, lone in (("time", lone_times), ("position", lost))
            if len(lone.at)
        ]
        if not is_timed.all():
            parts.append(
                _points(ends, elements.lines[ends], **_placemarks(fields)).filter(~is_timed)
            )
        rows = pa.concat_tables(parts)
        rows = rows.sort_by("at") if len(parts) > 1 else rows
        before = rows["at"].to_numpy().searchsorted(ends[is_timed]).tolist()
        marks = map(TrackEnd, elements.lines[ends[is_timed]].tolist())
        return Stretch(rows.drop_columns("at"), [*zip(before, marks, strict=True)])

    def _pair(self, elements: Elements) -> list[tuple[_Column, _Column]]:
        """Pairs times and positions, which come in turns or with all times first.

        For each kind it returns those with a partner, and those left `at` the end of their track.
        """
        ends, columns, split = np.flatnonzero(elements.named("Track")), [], []
        for name, waiting in self._waiting.items():
            at = np.flatnonzero(elements.named(name) & elements.named("Track", up=1))
            texts = pa.concat_arrays([waiting.texts, elements.texts.take(at)])
            lines = np.append(waiting.lines, elements.lines[at])
            columns.append(_Column(np.append(np.full_like(waiting.at, -1), at), lines, texts))
        for name, own, other in zip(self._waiting, columns, columns[::-1], strict=True):
            track = ends.searchsorted(own.at)
            own_starts, starts = (np.append(0, each.at.searchsorted(ends)) for each in (own, other))
            partner = np.arange(len(track)) + (starts - own_starts)[track]
            if (partner - other.at.searchsorted(own.at)).max(initial=0) >= limits.TRACK_POINTS:
                raise limits.exceeded("has a track of", limits.TRACK_POINTS, "points")
            is_paired = partner < np.append(starts[1:], len(other.at))[track]
            self._waiting[name] = own.where(~is_paired & (track == len(ends)))
            is_lone = ~is_paired & (track < len(ends))
            split.append(
                (own.where(is_paired), own.where(is_lone)._replace(at=ends[track[is_lone]]))
            )
        return split

    def _fields(self, elements: Elements, untimed: _Column) -> dict[str, Texts]:
        """Returns each placemark's own fields. Older Timelines' `untimed` tracks are geometries."""
        named, texts = elements.named, elements.texts
        is_geometry = named("coordinates") & is_filled(texts)
        position_counts = np.bincount(untimed.at, minlength=len(texts))
        if len(untimed.at):
            firsts = untimed.texts.take(run_starts(untimed.at))
            texts = pc.replace_with_mask(texts, pa.array(position_counts > 0), firsts)
        data = np.flatnonzero(named("Data", up=1))
        is_category, is_distance = np.zeros((2, len(texts)), np.bool_)
        if len(data):
            (keys,) = elements.attributes(data, "name", up=1)
            is_category[data], is_distance[data] = equal(keys, "Category"), equal(keys, "Distance")
        # A folder has a name too, and a camera a time.
        is_own = named("Placemark", up=1)
        inner = np.flatnonzero(named("Placemark", up=2) & ~named("Data", "Track", up=1))
        is_own[inner] |= ~flags(pc.match_substring_regex(texts.take(inner), _DATE_ALONE))
        return self._placemarks.gather(
            texts,
            named("Placemark"),
            point=(is_geometry & named("Point", up=1)) | (position_counts == 1),
            path=(is_geometry & named("LineString", up=1)) | (position_counts > 1),
            category=is_category,
            metres=is_distance,
            **{name: is_own & named(name) for name in ("name", "address", "when", "begin", "end")},
        )


def _fixes(at: Ints, lines: Ints, is_fix: Flags, **columns: Texts) -> pa.Table:
    """Returns points that are fixes where `is_fix`, and are skipped elsewhere."""
    kept = {name: only(texts, is_fix) for name, texts in columns.items()}
    return _points(at, lines, sensor=only("location", is_fix), **kept)


def _points(at: Ints, lines: Ints, **columns: Texts) -> pa.Table:
    """Returns points with every column, and with a `position` such as `13.4,52.5,34` split up."""
    columns = dict.fromkeys(_COLUMNS, pa.nulls(len(at), TEXT)) | columns
    longitude, latitude = _first_two(columns.pop("position"))
    return pa.table(
        {"at": at, "line": lines, "latitude": latitude, "longitude": longitude, **columns}
    )


def _first_two(positions: Texts) -> tuple[Texts, Texts]:
    """Returns the first two numbers of each position, whether commas or spaces part them."""
    plain = pc.replace_substring(positions, " ", ",")
    is_odd = pc.match_substring_regex(plain, "[^!-~]|,,").fill_null(False)
    if is_odd.true_count:
        tidied = respelled(positions.filter(is_odd), lambda text: re.sub(r"\s*,\s*|\s+", ",", text))
        plain = pc.replace_with_mask(plain, is_odd, tidied)
    parts = pc.split_pattern(plain, ",", max_splits=2)
    bounds = parts.offsets.to_numpy()
    first, second = (np.where(np.diff(bounds) > n, bounds[:-1] + n, -1) for n in range(2))
    return take(parts.values, first), take(parts.values, second)


def _placemarks(fields: dict[str, Texts]) -> dict[str, Texts]:
    """Returns the columns of placemarks, each a trip, a visit, a fix or a skipped row."""
    has = {name: is_filled(texts) for name, texts in fields.items()}
    begin, end, category = fields["begin"], fields["end"], fields["category"]
    is_timelines, has_span = is_given(category), has["begin"] & has["end"]
    is_trip = has["path"] & is_timelines & has_span
    is_visit = has["point"] & has_span & ~is_trip
    in_doubt = np.flatnonzero(is_visit & ~is_timelines)
    spans = (texts.take(in_doubt).to_pylist() for texts in (begin, end))
    is_visit[in_doubt] = [not is_brief for is_brief in map(_is_brief, *spans)]
    is_fix = has["point"] & (has["when"] | has["begin"]) & ~is_trip & ~is_visit
    kinds = np.select([is_trip, is_visit, is_fix], range(3), -1)
    return {
        "sensor": take(as_texts(["trip", "place", "location"]), kinds),
        "time": only(pc.if_else(is_fix & has["when"], fields["when"], begin), kinds >= 0),
        "position": only(fields["point"], is_visit | is_fix),
        "value": respelled(only(category, is_trip), _mode),
        "end_time": only(end, is_trip | is_visit),
        "place_name": only(pc.if_else(has["name"], fields["name"], fields["address"]), is_visit),
        "category": respelled(only(category, is_visit), _snake_case),
        "distance_m": only(fields["metres"], is_trip & ~equal(fields["metres"], "0")),
    }


def _is_brief(begin: str, end: str) -> bool:
    """Returns whether a span is too short for a visit. A bad time is left for the validation."""
    with suppress(ValueError, TypeError):
        length = dt.datetime.fromisoformat(end) - dt.datetime.fromisoformat(begin)
        return dt.timedelta(0) <= length < _MIN_VISIT
    return False


def _snake_case(category: str) -> str:
    return "_".join(category.lower().split())


def _mode(category: str) -> str | None:
    """Returns the Timeline's code for a way of travel, such as `in_bus` for `On a bus`."""
    code = re.sub("^(on|in)_(a|the)_", "in_", _snake_case(category))
    return _MODES.get(code, code)
