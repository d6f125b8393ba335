"""Garmin's Training Center XML: the fixes, measures and sport of each recorded activity."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.xml_elements import GRANDPARENT, NAME, PARENT, read_attributes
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
    return content_suffix(path) == ".tcx" and tracks.holds_a_reading(_stretches(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point's position and each of its measures. A bare point is skipped."""
    return tracks.batches_in_utc(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str) -> Iterator[Stretch]:
    """Yields a file's points, each activity's end, and which fixes are virtual."""
    is_point = NAME.is_in(_POINTS)
    fields = {
        field: pl.any_horizontal(PARENT.eq(parent) & NAME.eq(name) for parent, name in places)
        for field, places in _FIELDS.items()
    }
    records = xml_elements.Records(is_point, **fields)
    # An activity has a creator, and the file an author. Both follow the points.
    is_mark = (NAME == "Activity") | ((NAME == "Name") & PARENT.is_in(["Creator", "Author"]))
    is_fix = (pl.col("latitude") != "") | (pl.col("longitude") != "")
    texts = ["Name", *(name for places in _FIELDS.values() for _, name in places)]
    for elements in xml_elements.walk(path, encoding, (*_POINTS, "Activity"), texts):
        marks: list[tuple[int, TrackEnd | Virtual]] = []
        marking = elements.with_columns(at=is_point.cum_sum()).filter(is_mark)
        marking = marking.with_columns(read_attributes(marking["attributes"], "Sport"))
        for mark in marking.iter_rows(named=True):
            if mark["name"] == "Activity":
                marks.append((mark["at"], TrackEnd(mark["line"], mark["Sport"] or "")))
            elif tracks.is_trainer_app(mark["text"]):
                marks.append((mark["at"], Virtual(is_whole_file=mark["parent"] == "Author")))
        recorded = pl.when(GRANDPARENT == "Lap").then(pl.col(*_FIELDS))
        points = records.ending_in(elements).select("line", recorded)
        yield Stretch(points.with_columns(sensor=pl.when(is_fix).then(pl.lit("location"))), marks)
