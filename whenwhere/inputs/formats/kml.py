"""KML and KMZ: timed points, tracks, and the visits and trips of Google Timeline's days."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Ints
from whenwhere.inputs import limits
from whenwhere.inputs.containers import archives, xml_elements
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.containers.xml_elements import GRANDPARENT, NAME, PARENT, TEXT
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Stretch, TrackEnd
from whenwhere.inputs.reading import ReadPlan

_TEXTS = ("name", "address", "when", "begin", "end", "coordinates", "coord", "value")
_DATE_ALONE = r"^\d{4}(-\d\d){0,2}$"
_IS_END, _IS_IN_TRACK = NAME == "Placemark", PARENT == "Track"
_IS_WHEN, _IS_COORD = _IS_IN_TRACK & (NAME == "when"), _IS_IN_TRACK & (NAME == "coord")
# Converters give each point of a track a span until the next, so that a map can play it.
_MIN_VISIT = dt.timedelta(minutes=5)
# As the Timeline's JSON spells them.
_MODES = {"driving": "in_passenger_vehicle", "in_taxi_or_rideshare": "in_taxi", "moving": None}


def recognises(path: File) -> bool:
    """Returns whether a file is KML with a time of day in a placemark, which a mere map lacks."""
    is_kml = content_suffix(path) in (".kml", ".kmz")
    return is_kml and tracks.holds_a_reading(_stretches(path, "utf-8"))


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a row for each point of a track, and for each other placemark."""
    return tracks.batches(_stretches(path, plan.layout.encoding), plan)


def _stretches(path: File, encoding: str) -> Iterator[Stretch]:
    """Yields the points and track ends of a KML file, or of each one in a KMZ."""
    if isinstance(path, Path) and content_suffix(path) == ".kmz":
        for member in archives.members(path, lambda name: content_suffix(name) == ".kml"):
            yield from _stretches(member, encoding)
        return
    pairs, placemarks = _Tracks(), xml_elements.Records(_IS_END, **_placemark_fields())
    for walked in xml_elements.walk(path, encoding, ("Placemark", "Track"), _TEXTS):
        elements = pairs.paired(walked)
        is_point = (_IS_COORD & (pl.col("is_paired") | pl.col("is_timed"))) | _IS_WHEN
        rows = _track_points(elements.filter(is_point))
        others = elements.filter(~is_point)
        data = others.select(pl.when(PARENT == "Data").then("parent_attributes")).to_series()
        ended = placemarks.ending_in(
            others.with_columns(key=xml_elements.read_attributes(data, "name")[0])
        )
        if (untimed := ended.filter(~pl.col("is_timed"))).height:
            rows = pl.concat([rows, _placemarks(untimed)]).sort("order")
        ends = ended.filter("is_timed")
        before = rows["order"].search_sorted(ends["order"])
        points = rows.with_columns(_degrees(pl.col("position"))).unnest("position").drop("order")
        yield Stretch(points, [*zip(before, map(TrackEnd, ends["line"]), strict=True)])


class _Tracks:
    """Pairs the times and positions of tracks, which come in turns or with all times first."""

    def __init__(self) -> None:
        self._waiting: list[pl.DataFrame] = []
        self._is_timed = False

    def paired(self, walked: pl.DataFrame) -> pl.DataFrame:
        """Returns the elements in `order`, but for a track's `when` that is a `coord`'s `time`.

        An element `is_timed` if its placemark has had a timed point. Of the positions that have no
        partner, a track's first is a `geometry`, since older Timelines give a track no times.
        """
        elements = pl.concat([*self._waiting, walked])
        kinds = elements.select(
            when=_IS_WHEN, coord=_IS_COORD, track=(NAME == "Track").cum_sum().cast(pl.Int64)
        )
        is_when, is_coord, track = (column.to_numpy() for column in kinds)
        ahead = (pl.col("when").cast(pl.Int32) - pl.col("coord")).cum_sum().over("track").abs()
        if kinds.height > limits.TRACK_POINTS < kinds.select(ahead.max()).item():
            raise limits.exceeded("has a track of", limits.TRACK_POINTS, "points")
        times, lone_times, _ = _split_by_partner(is_when, is_coord, track)
        positions, lone_positions, spare = _split_by_partner(is_coord, is_when, track)
        time_of, geometry = np.full(len(track), -1), np.zeros(len(track), np.int64)
        time_of[positions] = times
        firsts = lone_positions[np.diff(track[lone_positions], prepend=-1) > 0]
        geometry[firsts] = spare[track[firsts]]
        is_waiting = np.zeros(len(track), np.bool_)
        for lone in (lone_times, lone_positions):
            is_waiting[lone] = track[lone] == track[-1]
        self._waiting = [elements.filter(is_waiting)]
        is_gone = is_waiting.copy()
        is_gone[times] = True
        # Only a track's end shows that a time has no partner, so that is where it goes.
        place = 2 * np.arange(len(track))
        place[lone_times] = 2 * np.searchsorted(track, track[lone_times], side="right") - 1
        staying = np.flatnonzero(~is_gone)
        rows = elements.with_columns(
            is_paired=time_of >= 0, time=elements["text"].gather(time_of), geometry=geometry
        )[staying[np.argsort(place[staying], kind="stable")]]
        begins = pl.col("is_paired") & (pl.col("time") != "")
        state = pl.when(begins).then(True).when(_IS_END).then(False).forward_fill()
        states = pl.concat([pl.Series([self._is_timed]), rows.select(state).to_series()])
        states = states.fill_null(self._is_timed)
        self._is_timed = states[-1]
        return rows.with_columns(is_timed=states[1:] | states[:-1]).with_row_index("order")


def _split_by_partner(is_own: Flags, is_other: Flags, track: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the elements of a kind that have a partner, the others, and each track's surplus."""
    own = np.flatnonzero(is_own)
    counts, others = (np.bincount(track[of], minlength=track[-1] + 1) for of in (own, is_other))
    has_partner = np.arange(len(own)) < (np.cumsum(counts) - counts + others)[track[own]]
    return own[has_partner], own[~has_partner], counts - others


def _track_points(elements: pl.DataFrame) -> pl.DataFrame:
    """Returns the fixes of tracks. A time or a position that has no partner is to be rejected."""
    is_fix = ~pl.col("is_paired") | (pl.col("is_timed") & (TEXT != ""))
    return elements.select(
        "order",
        "line",
        sensor=pl.when(is_fix).then(pl.lit("location")),
        time=pl.when(_IS_WHEN).then(TEXT).when("is_paired", is_fix).then("time"),
        position=pl.when(_IS_COORD, is_fix).then(TEXT),
        **dict.fromkeys(
            ("value", "end_time", "place_name", "category", "distance_m"), pl.lit(None, pl.String)
        ),
    )


def _placemark_fields() -> dict[str, pl.Expr]:
    """Returns which elements hold each of a placemark's own fields."""
    is_geometry, geometry = (NAME == "coordinates") & (TEXT != ""), pl.col("geometry")
    is_inner = (GRANDPARENT == "Placemark") & ~PARENT.is_in(["Data", "Track"])
    # A folder has a name too, and a camera a time.
    is_own = (PARENT == "Placemark") | (is_inner & ~TEXT.str.contains(_DATE_ALONE))
    return {
        "point": (is_geometry & (PARENT == "Point")) | (geometry == 1),
        "path": (is_geometry & (PARENT == "LineString")) | (geometry > 1),
        "category": pl.col("key") == "Category",
        "metres": pl.col("key") == "Distance",
        "title": is_own & (NAME == "name"),
        **{name: is_own & NAME.eq(name) for name in ("address", "when", "begin", "end")},
    }


def _placemarks(fields: pl.DataFrame) -> pl.DataFrame:
    """Returns each placemark as a trip, a visit, a fix or a skipped row."""
    texts = pl.col("point", "path", "title", "when", "begin", "end")
    fields = fields.with_columns(pl.when(texts != "").then(texts))
    has_point, is_timelines = (pl.col(name).is_not_null() for name in ("point", "category"))
    has_span = pl.col("begin").is_not_null() & pl.col("end").is_not_null()
    in_doubt = fields.select(has_point & has_span & ~is_timelines).to_series().arg_true()
    brief = [_is_brief(*span) for span in fields[in_doubt].select("begin", "end").iter_rows()]
    is_brief = pl.repeat(False, fields.height, eager=True).scatter(
        in_doubt, pl.Series(brief, dtype=pl.Boolean)
    )
    time = pl.coalesce("when", "begin")
    sensor = (
        pl.when(pl.col("path").is_not_null(), is_timelines, has_span)
        .then(pl.lit("trip"))
        .when(has_point, has_span, ~is_brief)
        .then(pl.lit("place"))
        .when(has_point, time.is_not_null())
        .then(pl.lit("location"))
    )
    is_trip, is_visit, is_fix = (pl.col("sensor") == name for name in ("trip", "place", "location"))
    return fields.with_columns(sensor=sensor).select(
        "order",
        "line",
        "sensor",
        time=pl.when(is_fix).then(time).when(is_trip | is_visit).then("begin"),
        position=pl.when(is_fix | is_visit).then("point"),
        value=pl.when(is_trip).then(_respelled(fields["category"], _mode)),
        end_time=pl.when(is_trip | is_visit).then("end"),
        place_name=pl.when(is_visit).then(pl.coalesce("title", "address")),
        category=pl.when(is_visit).then(_respelled(fields["category"], _snake_case)),
        distance_m=pl.when(is_trip, pl.col("metres") != "0").then("metres"),
    )


def _respelled(texts: pl.Series, respell: Callable[[str], str | None]) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    return texts.replace(distinct, pl.Series(map(respell, distinct), dtype=pl.String))


def _degrees(position: pl.Expr) -> pl.Expr:
    """Returns the longitude and latitude of `13.4,52.5,34` or `13.4 52.5 34`, as a struct."""
    parts = position.str.replace_all(r"\s*,\s*|\s+", ",").str.split_exact(",", 1)
    return parts.struct.rename_fields(["longitude", "latitude"])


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
