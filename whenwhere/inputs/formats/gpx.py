"""GPX tracks, with the sport and the measures that watches add to them."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.xml_elements import NAME, PARENT, read_attributes
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Stretch, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

_POINTS = ("trkpt", "wpt", "rtept")
_TRACKS = ("trk", "gpx")
_MEASURES = {"hr": "heart_rate", "cad": "cadence", "power": "power"}


def recognises(path: File) -> bool:
    """Returns whether a file is GPX with a timed track point, which a planned route lacks."""
    return content_suffix(path) == ".gpx" and tracks.holds_a_reading(_stretches(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for every point, and skips all but the recorded ones."""
    return tracks.batches_in_utc(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str) -> Iterator[Stretch]:
    """Yields a file's points and track ends. Waypoints, routes and untimed tracks are skipped."""
    is_point, is_end = NAME.is_in(_POINTS), NAME.is_in(_TRACKS)
    records = xml_elements.Records(
        is_point,
        **{name: NAME.eq(name) & (PARENT == "trkpt") for name in ("time", "fix")},
        **{measure: NAME.eq(name) for name, measure in _MEASURES.items()},
    )
    is_mark = is_end | ((PARENT == "trk") & NAME.is_in(["type", "name"]))
    is_timed = (pl.col("time") != "").fill_null(False)
    # A receiver that has lost the satellites repeats its last position.
    is_real = (NAME == "trkpt") & pl.col("fix").str.to_lowercase().ne_missing("none")
    sport, begun_track, ended = "", -1, 0
    with_text = ("time", "fix", "type", "name", *_MEASURES)
    for elements in xml_elements.walk(path, encoding, (*_POINTS, *_TRACKS), with_text):
        numbered = elements.with_columns(at=is_point.cum_sum(), track=is_end.cum_sum() + ended)
        track = pl.col("track").cast(pl.Int64)
        begun = pl.when(is_real & is_timed).then(track).forward_fill().fill_null(begun_track)
        points = records.ending_in(numbered).with_columns(begun=begun)
        latitude, longitude = read_attributes(points["attributes"], "lat", "lon")
        marks: list[tuple[int, TrackEnd | Virtual]] = []
        of_tracks = numbered.filter(is_mark).select("at", "line", "name", "text", "attributes")
        for at, line, name, text, creator in _with_creators(of_tracks).iter_rows():
            if name == "type":
                sport = text
            elif name == "name":
                marks += [(at, Virtual())] * _is_trainers_title(text)
            else:
                marks += [(at, Virtual(is_whole_file=True))] * tracks.is_trainer_app(creator or "")
                marks.append((at, TrackEnd(line, sport)))
                sport, ended = "", ended + 1
        begun_track = points["begun"][-1] if points.height else begun_track
        is_fix = is_real & (pl.col("begun") == track)
        rows = points.with_columns(is_fix=is_fix).select(
            "line",
            "time",
            pl.when(is_timed).then(pl.col(tracks.MEASURES)),
            sensor=pl.when("is_fix").then(pl.lit("location")),
            latitude=pl.when("is_fix").then(latitude),
            longitude=pl.when("is_fix").then(longitude),
            has_own_row=True,
        )
        yield Stretch(rows, marks)


def _with_creators(elements: pl.DataFrame) -> pl.DataFrame:
    return elements.with_columns(attributes=read_attributes(elements["attributes"], "creator")[0])


def _is_trainers_title(title: str) -> bool:
    """Returns whether a title is such as `Zwift - Watopia`, which is all that Strava keeps."""
    app, dash, _ = title.partition(" - ")
    return bool(dash) and len(app.split()) == 1 and tracks.is_trainer_app(app)
