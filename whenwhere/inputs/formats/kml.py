"""KML and KMZ: timed points, tracks, and the visits and trips of Google Timeline's days."""

import datetime as dt
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from whenwhere.inputs import limits
from whenwhere.inputs.containers import archives, xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.xml_elements import Element
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Item, Row, TrackEnd
from whenwhere.inputs.reading import ReadPlan

_TEXTS = ("name", "address", "when", "begin", "end", "coordinates", "coord", "value")
_DATE_ALONE = re.compile(r"\d{4}(-\d\d){0,2}")
# Converters give each point of a track a span until the next, so that a map can play it.
_MIN_VISIT = dt.timedelta(minutes=5)
# As the Timeline's JSON spells them.
_MODES = {"driving": "in_passenger_vehicle", "in_taxi_or_rideshare": "in_taxi", "moving": None}


def recognises(path: File) -> bool:
    """Returns whether a file is KML with a time of day in a placemark, which a mere map lacks."""
    is_kml = content_suffix(path) in (".kml", ".kmz")
    return is_kml and tracks.holds_a_reading(_items(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point of a track, and for each other placemark."""
    return tracks.batches(_items(path, plan.layout.encoding))


def _items(path: File, encoding: str) -> Iterator[Item]:
    """Yields the rows and track ends of a KML file, or of each one in a KMZ."""
    if isinstance(path, Path) and content_suffix(path) == ".kmz":
        for member in archives.members(path, lambda name: content_suffix(name) == ".kml"):
            yield from _items(member, encoding)
        return
    placemark = _Placemark()
    for element in xml_elements.walk(path, encoding, ("Placemark", "Track"), _TEXTS):
        if element.name == "Placemark":
            yield placemark.finish(element.line)
            placemark = _Placemark()
        elif element.name == "Track":
            yield from placemark.end_track()
        elif element.parent.name == "Track":
            yield from placemark.add_to_track(element)
        else:
            placemark.add(element)


class _Placemark:
    """Gathers the elements of one placemark, and turns them into rows."""

    def __init__(self) -> None:
        self._fields: dict[str, str] = {}
        self._times: deque[tuple[int, str]] = deque()
        self._positions: deque[tuple[int, str]] = deque()
        self._has_timed_track = False

    def add(self, element: Element) -> None:
        """Keeps the text of an element, if it is one of the placemark's own fields."""
        parent = element.parent
        if element.name == "coordinates" and parent.name in ("Point", "LineString"):
            if element.text:
                self._fields[parent.name] = element.text
        elif parent.name == "Data":
            if parent.attributes.get("name") in ("Category", "Distance"):
                self._fields[parent.attributes["name"]] = element.text
        # A folder has a name too, and a camera a time.
        elif parent.name == "Placemark" or (
            parent.parent.name == "Placemark" and not _DATE_ALONE.fullmatch(element.text)
        ):
            self._fields[element.name] = element.text

    def add_to_track(self, element: Element) -> Iterator[Row]:
        """Yields a fix once a time and a position pair up, in turns or with all times first."""
        if element.name in ("when", "coord"):
            waiting = self._times if element.name == "when" else self._positions
            waiting.append((element.line, element.text))
            if len(waiting) > limits.TRACK_POINTS:
                raise limits.exceeded("has a track of", limits.TRACK_POINTS, "points")
        if self._times and self._positions:
            (_, time), (line, position) = self._times.popleft(), self._positions.popleft()
            self._has_timed_track |= bool(time)
            is_fix = position and self._has_timed_track
            yield Row(line, "location", time, *_degrees(position)) if is_fix else Row(line)

    def end_track(self) -> Iterator[Row]:
        """Yields the times and positions that have no partner, to be rejected."""
        # Older Timelines give a track no times at all.
        yield from (Row(line, "location", time) for line, time in self._times)
        if self._has_timed_track:
            yield from (Row(line, "location", None, *_degrees(at)) for line, at in self._positions)
        elif self._positions:
            geometry = "Point" if len(self._positions) == 1 else "LineString"
            self._fields[geometry] = self._positions[0][1]
        self._times.clear()
        self._positions.clear()

    def finish(self, line: int) -> Item:
        """Returns the placemark as a trip, a visit, a fix, a track's end or a skipped row."""
        if self._has_timed_track:
            return TrackEnd(line)
        field = self._fields.get
        begin, end, is_timelines = field("begin"), field("end"), "Category" in self._fields
        if field("LineString") and is_timelines and begin and end:
            metres = field("Distance") if field("Distance") != "0" else None
            mode = _mode(self._fields["Category"])
            return Row(line, "trip", begin, value=mode, end_time=end, distance_m=metres)
        if not (point := field("Point")):
            return Row(line)
        if begin and end and (is_timelines or not _is_brief(begin, end)):
            visit = Row(line, "place", begin, *_degrees(point), end_time=end)
            return visit._replace(
                place_name=field("name") or field("address"),
                category=_snake_case(field("Category", "")),
            )
        time = field("when") or begin
        return Row(line, "location", time, *_degrees(point)) if time else Row(line)


def _degrees(position: str) -> tuple[str | None, str | None]:
    """Returns the latitude and longitude of `13.4,52.5,34` or `13.4 52.5 34`."""
    longitude, latitude, *_ = *re.split(r"\s*,\s*|\s+", position, maxsplit=2), None
    return latitude, longitude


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
