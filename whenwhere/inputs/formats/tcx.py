"""Garmin's Training Center XML: the fixes, measures and sport of each recorded activity."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.texts import is_filled, only
from whenwhere.inputs.containers.xml_elements import Elements
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Stretch, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

# By the element and its parent, since a lap's summary uses some of the same names.
_FIELDS = {
    "time": [("Trackpoint", "Time")],
    "latitude": [("Position", "LatitudeDegrees")],
    "longitude": [("Position", "LongitudeDegrees")],
    "heart_rate": [("HeartRateBpm", "Value")],
    "cadence": [("Trackpoint", "Cadence"), ("TPX", "RunCadence")],
    "power": [("TPX", "Watts")],
}
_POINTS = ("Trackpoint", "CoursePoint")


def recognises(path: File) -> bool:
    """Returns whether a file is TCX with a recorded point. A course's timed points are not."""
    return content_suffix(path) == ".tcx" and tracks.holds_a_reading(path, _stretches)


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point's position and each of its measures. A bare point is skipped."""
    return tracks.batches_in_utc(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str = "utf-8") -> Iterator[Stretch]:
    """Yields a file's points, each activity's end, and which fixes are virtual."""
    records = xml_elements.Records()
    texts = ["Name", *(name for places in _FIELDS.values() for _, name in places)]
    for elements in xml_elements.walk(path, encoding, (*_POINTS, "Activity"), texts):
        named = elements.named
        at = np.flatnonzero(is_point := named(*_POINTS))
        is_field = {
            field: np.any([named(parent, up=1) & named(name) for parent, name in places], axis=0)
            for field, places in _FIELDS.items()
        }
        is_recorded = named("Lap", up=2)[at]
        fields = records.gather(elements.texts, is_point, **is_field)
        fields = {name: only(column, is_recorded) for name, column in fields.items()}
        sensor = only("location", is_filled(fields["latitude"]) | is_filled(fields["longitude"]))
        points = pa.table({"line": elements.lines[at], "sensor": sensor, **fields})
        yield Stretch(points, [(int(at.searchsorted(n)), mark) for n, mark in _marks(elements)])


def _marks(elements: Elements) -> Iterator[tuple[int, TrackEnd | Virtual]]:
    """Yields the end of each activity, and any sign that it is virtual, with its position."""
    is_end, is_of_file = elements.named("Activity"), elements.named("Author", up=1)
    # An activity has a creator, and the file an author. Both follow the points.
    is_maker = elements.named("Name") & (elements.named("Creator", up=1) | is_of_file)
    marking = np.flatnonzero(is_end | is_maker)
    for at, sport in zip(
        marking.tolist(), elements.attributes(marking, "Sport")[0].to_pylist(), strict=True
    ):
        if is_end[at]:
            yield at, TrackEnd(int(elements.lines[at]), sport or "")
        elif tracks.is_trainer_app(elements.texts[at].as_py()):
            yield at, Virtual(is_whole_file=bool(is_of_file[at]))
