"""Garmin's Training Center XML: the fixes, measures and sport of each recorded activity."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Item, Row, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

# By the element and its parent, since a lap's summary uses some of the same names.
_FIELDS = {
    ("Trackpoint", "Time"): "time",
    ("Position", "LatitudeDegrees"): "latitude",
    ("Position", "LongitudeDegrees"): "longitude",
    ("HeartRateBpm", "Value"): "heart_rate",
    ("Trackpoint", "Cadence"): "cadence",
    ("TPX", "RunCadence"): "cadence",
    ("TPX", "Watts"): "power",
}


def recognises(path: File) -> bool:
    """Returns whether a file is TCX with a recorded point. A course's timed points are not."""
    return content_suffix(path) == ".tcx" and tracks.holds_a_reading(_items(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point's position and each of its measures. A bare point is skipped."""
    return tracks.batches_in_utc(_items(path, plan.layout.encoding), plan)


def _items(path: File, encoding: str) -> Iterator[Item]:
    """Yields the rows of a file's points, each activity's end, and which fixes are virtual."""
    fields: dict[str, str] = {}
    names = ("Trackpoint", "CoursePoint", "Activity")
    texts = ["Name", *(name for _, name in _FIELDS)]
    for element in xml_elements.walk(path, encoding, names, texts):
        if element.name == "Activity":
            yield TrackEnd(element.line, element.attributes.get("Sport", ""))
        elif element.name in names:
            is_recorded = element.parent.parent.name == "Lap"
            yield from (is_recorded and _rows_of_point(element.line, fields)) or [Row(element.line)]
            fields = {}
        elif element.name == "Name" and element.parent.name in ("Creator", "Author"):
            # An activity has a creator, and the file an author. Both follow the points.
            if tracks.is_trainer_app(element.text):
                yield Virtual(is_whole_file=element.parent.name == "Author")
        elif field := _FIELDS.get((element.parent.name, element.name)):
            fields[field] = element.text


def _rows_of_point(line: int, fields: dict[str, str]) -> list[Row]:
    time, latitude, longitude = (fields.pop(key, None) for key in ("time", "latitude", "longitude"))
    fixes = [Row(line, "location", time, latitude, longitude)] if latitude or longitude else []
    return fixes + tracks.measures(line, time, fields)
