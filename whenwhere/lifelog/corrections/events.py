"""Events as their person says they were. Later corrections outrank earlier ones."""

import numpy as np
import polars as pl

from whenwhere.base.errors import counted, summarised
from whenwhere.geography import geo
from whenwhere.lifelog.corrections.places import (
    PLACE_COLUMNS,
    merged_ids,
    summarise_places,
    with_current_ids,
    with_places,
)
from whenwhere.lifelog.corrections.spans import corrected_spans, of_users
from whenwhere.lifelog.events.description import as_event_rows, stated_intervals, with_ways
from whenwhere.lifelog.events.frames import MINUTE_US, STATES
from whenwhere.lifelog.events.observations import ObservationsByUser
from whenwhere.lifelog.events.readings import EVENT_TIMES_US, numbered, user_number
from whenwhere.settings import EventSettings

_START_US, _END_US = pl.col("start_us"), pl.col("end_us")
_LONGEST_WAY_WITHIN_US = 15 * MINUTE_US
_IS_STAY = pl.col("state") == "stationary"


def correct_events(
    events: pl.DataFrame,
    corrections: pl.DataFrame | None,
    actions: pl.DataFrame | pl.LazyFrame,
    settings: EventSettings,
) -> pl.DataFrame:
    """Applies people's corrections to `events`: true states and places, and merged places.

    The readings need to have all their fixes only around the corrected spans.
    """
    if corrections is None:
        return events
    mergers = of_users(corrections, events).drop_nulls("merge_into")
    spans = corrected_spans(corrections, events)
    users = pl.concat([mergers["user_id"], spans["user_id"]]).unique()
    if users.is_empty():
        return events
    is_theirs = pl.col("user_id").is_in(users.implode())
    actions = actions.lazy().filter(is_theirs)
    spans = _with_positions(_with_states(spans, events), actions)
    corrected = [
        _correct_user(own, mergers.filter(user_id=user), spans.filter(user_id=user), settings)
        for (user,), own in events.filter(is_theirs).sort("event_id").group_by("user_id")
    ]
    again = _as_event_rows_again(pl.concat(corrected), actions, settings)
    again = _with_earlier_distances(again, events, spans)
    others = events.filter(~is_theirs)
    return pl.concat([others, again.select(others.columns)], how="vertical_relaxed").sort(
        "user_id", "event_id"
    )


def name_unused(corrections: pl.DataFrame, events: pl.DataFrame) -> str | None:
    """Returns a message that names the corrections with no effect on these events, or None."""
    mergers = of_users(corrections, events).drop_nulls("merge_into")
    used = _with_known_ids(mergers, corrected_spans(corrections, events), events, events)
    unused = corrections.join(
        pl.concat(rows.select("file", "line") for rows in used), on=("file", "line"), how="anti"
    ).sort("file", "line")
    lines = ", ".join(f"{file} line {line}" for file, line in unused["file", "line"].rows())
    start = "the diary has no such user, time or place_id as in "
    return summarised(start + lines, start + counted(unused.height, "row")) if lines else None


def _with_known_ids(
    mergers: pl.DataFrame, spans: pl.DataFrame, events: pl.DataFrame, places: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the mergers and spans with current ids, less those whose place cannot be found."""
    for column in ("place_id", "merge_into"):
        mergers = with_current_ids(mergers, column, events, places).drop_nulls(column)
    current = with_current_ids(spans, "place_id", events, places)
    is_lost = spans["place_id"].is_not_null() & current["place_id"].is_null()
    return mergers, current.filter(~is_lost | current["latitude"].is_not_null())


def _as_event_rows_again(
    events: pl.DataFrame, actions: pl.LazyFrame, settings: EventSettings
) -> pl.DataFrame:
    """Returns corrected events as rows of `events`, with new ids, distances and local times."""
    all_readings, users = numbered(actions)
    readings = all_readings.filter("is_carried")
    events = events.with_columns(
        *geo.to_axes(),
        user_number(users),
        state=pl.col("state").cast(pl.Enum(STATES)).to_physical().cast(pl.Int64),
        is_stated=False,
    ).sort("user", "start_us")
    ways = with_ways(
        events,
        ObservationsByUser(readings, settings.method).fixes(),
        stated_intervals(readings),
        settings,
    )
    return as_event_rows(ways, users, all_readings)


def _with_earlier_distances(
    events: pl.DataFrame, detected: pl.DataFrame, spans: pl.DataFrame
) -> pl.DataFrame:
    """Gives back its detected `distance_m` to each event that no corrected span has touched."""
    key = ("user_id", "state", "start_time", "end_time")
    touched = detected.select(*key, EVENT_TIMES_US).join_where(
        spans.select("user_id", "start_us", "end_us"),
        pl.col("user_id") == pl.col("user_id_right"),
        pl.col("start_us_right") <= _END_US,
        pl.col("end_us_right") >= _START_US,
    )
    untouched = detected.join(touched, on=key, how="anti").select(*key, "distance_m")
    return events.update(untouched, on=key, include_nulls=True)


def _with_states(spans: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Fills in the state and the place that each corrected span implies.

    A place or a mode alone is `only_for` the stays or trips in its span, if there are any. A stay
    with no place given is at the one place that it touches, if there is just one.
    """
    implied = (
        pl.when(pl.col("mode").is_null()).then(pl.lit("stationary")).otherwise(pl.lit("moving"))
    )
    spans = spans.with_row_index("span").with_columns(
        is_implied=pl.col("state").is_null(), state=pl.coalesce("state", implied)
    )
    touched = spans.select("span", "user_id", "state", "start_us", "end_us").join_where(
        events.select("user_id", "state", EVENT_TIMES_US, "place_id"),
        pl.col("user_id") == pl.col("user_id_right"),
        pl.col("start_us_right") <= _END_US,
        pl.col("end_us_right") >= _START_US,
    )
    is_inside = (pl.col("start_us_right") < _END_US) & (pl.col("end_us_right") > _START_US)
    places = pl.col("place_id").drop_nulls()
    found = touched.group_by("span").agg(
        has_state=(is_inside & (pl.col("state") == pl.col("state_right"))).any(),
        only_place=pl.when(places.n_unique() == 1).then(places.first()),
    )
    is_unplaced = _IS_STAY & pl.col("latitude").is_null()
    return spans.join(found, on="span", maintain_order="left").with_columns(
        only_for=pl.when(pl.col("is_implied") & pl.col("has_state")).then("state"),
        place_id=pl.coalesce("place_id", pl.when(is_unplaced).then("only_place")),
    )


def _with_positions(spans: pl.DataFrame, actions: pl.LazyFrame) -> pl.DataFrame:
    """Puts each corrected stay that still has no place at the median of its fixes."""
    unplaced = spans.filter(_IS_STAY, pl.col("place_id").is_null(), pl.col("latitude").is_null())
    fixes = actions.filter("is_carried", pl.col("latitude").is_not_null(), sensor="location")
    centres = (
        unplaced.lazy()
        .select("span", "user_id", "start_us", "end_us")
        .join_where(
            fixes.select("user_id", pl.col("time").dt.epoch("us"), *geo.to_axes()),
            pl.col("user_id") == pl.col("user_id_right"),
            pl.col("time") >= _START_US,
            pl.col("time") <= _END_US,
        )
        .group_by("span")
        .agg(pl.col(geo.AXES).median())
        .select("span", *geo.to_degrees())
    )
    return spans.update(centres.collect(), on="span")


def _correct_user(
    events: pl.DataFrame, mergers: pl.DataFrame, spans: pl.DataFrame, settings: EventSettings
) -> pl.DataFrame:
    """Returns one user's events with their mergers of places and their corrected spans applied."""
    # A place that one correction has made can be named by its id in another.
    spans, places = with_places(spans, summarise_places(events), settings.place_reach_m)
    mergers, spans = _with_known_ids(mergers, spans, events, places)
    spans, places = with_places(spans, places, settings.place_reach_m)
    merged = merged_ids(mergers) if mergers.height else {}
    spans = spans.with_columns(pl.col("place_id").replace(merged))
    events = events.with_columns(
        EVENT_TIMES_US,
        pl.col("place_id").replace(merged),
        is_corrected=pl.col("place_id").is_in(list(merged)).fill_null(False),
    )
    pieces = _cut_at_spans(events, spans)
    truths = spans.select("span", "state", "place_id").join(places, on="place_id", how="left")
    pieces = pieces.join(truths, on="span", how="left", suffix="_true", maintain_order="left")
    is_changed = pl.col("span").is_not_null() & (
        (pl.col("state") != pl.col("state_true"))
        | (
            pl.col("place_id_true").is_not_null()
            & pl.col("place_id_true").ne_missing(pl.col("place_id"))
        )
    )
    pieces = pieces.with_columns(
        *(
            pl.when(is_changed).then(f"{name}_true").otherwise(name).alias(name)
            for name in ("state", *PLACE_COLUMNS)
        ),
        is_corrected=pl.col("is_corrected") | is_changed,
    )
    # A short way between two places that are one was no trip, unless the person says so.
    place_id, origin, destination = map(
        pl.col, ("place_id", "origin_place_id", "destination_place_id")
    )
    is_within_place = (
        (origin != destination)
        & (origin.replace(merged) == destination.replace(merged))
        & (place_id.shift() == place_id.shift(-1))
        & (_END_US - _START_US < _LONGEST_WAY_WITHIN_US)
        & pl.col("span").is_null()
    ).fill_null(False)
    pieces = pieces.with_columns(
        *(
            pl.when(is_within_place).then(pl.col(name).shift()).otherwise(name).alias(name)
            for name in ("state", *PLACE_COLUMNS)
        ),
        is_corrected=pl.col("is_corrected") | is_within_place,
    )
    return _join_pieces(pieces)


def _cut_at_spans(events: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Cuts events at the spans' ends, and gives each piece the last `span` that is about it."""
    ends_us = [rows[name].to_numpy() for rows in (events, spans) for name in ("start_us", "end_us")]
    bounds_us = np.unique(np.concatenate(ends_us))
    pieces = events[np.searchsorted(ends_us[0], bounds_us[:-1], side="right") - 1]
    state, span = pieces["state"].to_numpy(), np.full(pieces.height, -1)
    for number, start_us, end_us, only_for, true_state in spans.select(
        "span", "start_us", "end_us", "only_for", "state"
    ).iter_rows():
        inside = np.arange(*np.searchsorted(bounds_us, [start_us, end_us]))
        inside = inside[state[inside] == only_for] if only_for else inside
        span[inside], state[inside] = number, true_state
    share = pl.lit(pl.Series(np.diff(bounds_us))) / (_END_US - _START_US).clip(1)
    return pieces.with_columns(
        start_us=bounds_us[:-1],
        end_us=bounds_us[1:],
        observed_us=(pl.col("observed_minutes") * MINUTE_US * share).round().cast(pl.Int64),
        span=pl.Series(span).replace(-1, None).cast(pl.UInt32),
    )


def _join_pieces(pieces: pl.DataFrame) -> pl.DataFrame:
    """Joins the pieces of one event again, and neighbours that a correction has made alike."""
    kind, is_corrected = pl.struct("state", "place_id"), pl.col("is_corrected")
    is_continued = (pl.col("event_id").diff() == 0) | is_corrected | is_corrected.shift()
    is_new = ~((kind == kind.shift()) & is_continued).fill_null(False)
    # A stay keeps its own position where part of it was detected.
    own_first = pl.col(PLACE_COLUMNS).sort_by(is_corrected, maintain_order=True).first()
    return (
        pieces.group_by(whole=is_new.cum_sum(), maintain_order=True)
        .agg(
            pl.col("user_id", "state", "start_us").first(),
            _END_US.last(),
            (pl.col("observed_us") * (pl.col("state") != "unknown")).sum(),
            is_corrected.any(),
            own_first,
        )
        .drop("whole")
    )
