"""GPX tracks, with the sport and the measures that watches add to them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.texts import equal, is_filled, only
from whenwhere.inputs.containers.xml_elements import Elements
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Stretch, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

_POINTS = ("trkpt", "wpt", "rtept")
_TRACKS = ("trk", "gpx")
_MEASURES = {"hr": "heart_rate", "cad": "cadence", "power": "power"}


def recognises(path: File) -> bool:
    """Returns whether a file is GPX with a timed track point, which a planned route lacks."""
    return content_suffix(path) == ".gpx" and tracks.holds_a_reading(path, _stretches)


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for every point, and skips all but the recorded ones."""
    return tracks.batches_in_utc(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str = "utf-8") -> Iterator[Stretch]:
    """Yields a file's points and track ends. Waypoints, routes and untimed tracks are skipped."""
    records, sports, has_begun = xml_elements.Records(), xml_elements.Records(), False
    with_text = ("time", "fix", "type", "name", *_MEASURES)
    for elements in xml_elements.walk(path, encoding, (*_POINTS, *_TRACKS), with_text):
        named = elements.named
        is_point, is_end, is_in_point = named(*_POINTS), named(*_TRACKS), named("trkpt", up=1)
        fields = records.gather(
            elements.texts,
            is_point,
            **{name: named(name) & is_in_point for name in ("time", "fix")},
            **{measure: named(name) for name, measure in _MEASURES.items()},
        )
        at, is_timed = np.flatnonzero(is_point), is_filled(fields["time"])
        # A receiver that has lost the satellites repeats its last position.
        is_real = named("trkpt")[at] & ~equal(pc.utf8_lower(fields["fix"]), "none")
        # A track's points are fixes from its first timed one on.
        track = np.cumsum(is_end)
        beginnings = np.where(is_real & is_timed, track[at], -1)
        begun = np.maximum.accumulate(np.append(0 if has_begun else -1, beginnings))
        is_fix = is_real & (begun[1:] == track[at])
        has_begun = begun[-1] == track[-1]
        latitude, longitude = elements.attributes(at, "lat", "lon")
        points = {
            "line": elements.lines[at],
            "sensor": only("location", is_fix),
            "time": fields["time"],
            "latitude": only(latitude, is_fix),
            "longitude": only(longitude, is_fix),
            **{name: only(fields[name], is_timed) for name in tracks.MEASURES},
            "has_own_row": np.ones(len(at), np.bool_),
        }
        sport = sports.gather(elements.texts, is_end, sport=named("type") & named("trk", up=1))
        marks = _marks(elements, iter(sport["sport"].to_pylist()))
        yield Stretch(pa.table(points), [(int(at.searchsorted(n)), mark) for n, mark in marks])


def _marks(
    elements: Elements, sports: Iterator[str | None]
) -> Iterator[tuple[int, TrackEnd | Virtual]]:
    """Yields the end of each track, and any sign that it is virtual, with its position."""
    is_end = elements.named(*_TRACKS)
    marking = np.flatnonzero(is_end | (elements.named("name") & elements.named("trk", up=1)))
    creators = elements.attributes(marking, "creator")[0].to_pylist() if len(marking) else []
    for at, creator in zip(marking.tolist(), creators, strict=True):
        if is_end[at]:
            if tracks.is_trainer_app(creator or ""):
                yield at, Virtual(is_whole_file=True)
            yield at, TrackEnd(int(elements.lines[at]), next(sports) or "")
        elif _is_trainers_title(elements.texts[at].as_py()):
            yield at, Virtual()


def _is_trainers_title(title: str) -> bool:
    """Returns whether a title is such as `Zwift - Watopia`, which is all that Strava keeps."""
    app, dash, _ = title.partition(" - ")
    return bool(dash) and len(app.split()) == 1 and tracks.is_trainer_app(app)
