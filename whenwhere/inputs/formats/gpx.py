"""GPX tracks, with the sport and the measures that watches add to them."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Item, Row, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

_POINTS = ("trkpt", "wpt", "rtept")
_MEASURES = {"hr": "heart_rate", "cad": "cadence", "power": "power"}


def recognises(path: File) -> bool:
    """Returns whether a file is GPX with a timed track point, which a planned route lacks."""
    return content_suffix(path) == ".gpx" and tracks.holds_a_reading(_items(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for every point, and skips all but the recorded ones."""
    return tracks.batches_in_utc(_items(path, plan.layout.encoding), plan)


def _items(path: File, encoding: str) -> Iterator[Item]:
    """Yields a file's points and track ends. Waypoints, routes and untimed tracks are skipped."""
    texts: dict[str, str] = {}
    numbers: dict[str, str] = {}
    sport, has_begun = "", False
    names, with_text = (*_POINTS, "trk", "gpx"), ("time", "fix", "type", "name", *_MEASURES)
    for element in xml_elements.walk(path, encoding, names, with_text):
        name, line = element.name, element.line
        if name in _POINTS:
            time = texts.get("time")
            # A receiver that has lost the satellites repeats its last position.
            is_real = texts.get("fix", "").lower() != "none"
            if name == "trkpt" and (time or has_begun) and is_real:
                position = element.attributes
                yield Row(line, "location", time, position.get("lat"), position.get("lon"))
                has_begun = True
            else:
                yield Row(line)
            if time and numbers:
                yield from tracks.measures(line, time, numbers)
            texts, numbers = {}, {}
        elif name in ("trk", "gpx"):
            if tracks.is_trainer_app(element.attributes.get("creator", "")):
                yield Virtual(is_whole_file=True)
            yield TrackEnd(line, sport)
            sport, has_begun = "", False
        elif name in _MEASURES:
            numbers[_MEASURES[name]] = element.text
        elif element.parent.name == "trkpt":
            texts[name] = element.text
        elif (element.parent.name, name) == ("trk", "type"):
            sport = element.text
        elif element.parent.name == "trk" and name == "name":
            # Strava's export keeps only the title that the app gave, such as `Zwift - Watopia`.
            app, dash, _ = element.text.partition(" - ")
            if dash and len(app.split()) == 1 and tracks.is_trainer_app(app):
                yield Virtual()
