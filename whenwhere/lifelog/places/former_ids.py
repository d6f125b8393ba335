"""Lets a label keep its place or routine after `keep_days` deletes the minute behind its id.

An anchor is an id with the latest minute, and position, of whatever that id last stood for. It also
keeps a label with its place when a rebuild finds that the id's minute was spent somewhere else.
"""

import polars as pl

from whenwhere.geography import geo
from whenwhere.inputs.shapes import POSITION
from whenwhere.lifelog.events.readings import EVENT_TIMES_US
from whenwhere.lifelog.places.identifiers import inner_minute, instant_us

ANCHORS = pl.Schema(
    {
        "user_id": pl.String(),
        "id": pl.Int64(),
        "minute": pl.Int64(),
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
    }
)
_KEY = ("user_id", "id")
# For so long after its minute is deleted, an id that was once listed can still be given a label.
_GRACE_MINUTES = 60 * 24 * 60
_SAME_SPOT_M, _OTHER_SPOT_M = 50.0, 100.0


def move_anchors(
    anchors: pl.DataFrame | None, members: pl.DataFrame, labels: pl.DataFrame | None, id_column: str
) -> pl.DataFrame:
    """Returns the anchors of the ids that the events `members` have, and of earlier ids."""
    position = pl.col("latitude", "longitude").median()
    spans = members.drop_nulls(id_column).with_columns(EVENT_TIMES_US)
    current = spans.group_by("user_id", id=id_column).agg(
        position, minute=inner_minute(pl.col("start_us"), pl.col("end_us")).max()
    )
    if anchors is None:
        return current.select(ANCHORS.names())
    earlier = (
        anchors.join(current, on=_KEY, how="anti")
        .with_columns(time_us=instant_us(pl.col("minute")))
        .sort("time_us")
        .join_asof(
            spans.select("user_id", "start_us", "end_us", holder=id_column).sort("start_us"),
            left_on="time_us",
            right_on="start_us",
            by="user_id",
            check_sortedness=False,
        )
        .with_columns(pl.when(pl.col("time_us") <= pl.col("end_us")).then("holder"))
        .join(current, left_on=("user_id", "holder"), right_on=_KEY, how="left", suffix="_now")
        .with_columns(pl.coalesce(f"{name}_now", name).alias(name) for name in ANCHORS.names()[2:])
    )
    is_recent = pl.col("holder") - pl.col("id") <= _GRACE_MINUTES
    labelled = [] if labels is None else labels[id_column].drop_nulls().to_list()
    kept = earlier.filter(is_recent | pl.col("id").is_in(labelled))
    moved = pl.concat(rows.select(ANCHORS.names()) for rows in (current, kept))
    if id_column != "place_id" or not labelled:
        return moved
    displaced = _displaced(anchors.filter(pl.col("id").is_in(labelled)), members)
    followed = displaced.join(current, left_on=("user_id", "successor"), right_on=_KEY)
    return pl.concat([moved.join(followed, on=_KEY, how="anti"), followed.select(ANCHORS.names())])


def _displaced(anchors: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Returns each `user_id, id` that has left its spot, and the place now there as `successor`."""
    stays = events.drop_nulls("place_id").select(
        "user_id", "place_id", *geo.to_axes(), EVENT_TIMES_US
    )
    places = stays.group_by("user_id", "place_id").agg(pl.col(geo.AXES).median()).drop_nulls()
    holds = instant_us(pl.col("id")).is_between("start_us", "end_us")
    spots = anchors.drop_nulls("latitude").select(*_KEY, *geo.to_axes())
    holders = spots.select(_KEY).join(stays, on="user_id")
    holders = holders.filter(holds | (pl.col("place_id") == pl.col("id")))
    pairs = spots.join(places, on="user_id").with_columns(apart_m=geo.distance_m("_right"))
    in_place = pairs.filter(pl.col("apart_m") <= _OTHER_SPOT_M).join(
        holders, on=(*_KEY, "place_id"), how="semi"
    )
    # What `keep_days` has deleted is followed by its minute.
    return (
        pairs.join(in_place, on=_KEY, how="anti")
        .join(_log_starts(events), on="user_id")
        .filter(pl.col("apart_m") <= _SAME_SPOT_M, instant_us(pl.col("id")) >= pl.col("first_us"))
        .group_by(_KEY)
        .agg(successor=pl.col("place_id").sort_by("apart_m", "place_id").first())
    )


def _log_starts(events: pl.DataFrame) -> pl.DataFrame:
    """Returns each `user_id` with the start of their first event as `first_us`."""
    return events.group_by("user_id").agg(first_us=pl.col("start_time").min().dt.epoch("us"))


def renew_labels(
    labels: pl.DataFrame | None, anchors: pl.DataFrame | None, events: pl.DataFrame, id_column: str
) -> pl.DataFrame | None:
    """Returns the labels, with each id from before its user's first event replaced by its anchor.

    A place's label also gets its position, which finds it when it is visited again after all its
    stays were deleted. One whose id now leads elsewhere gets the id of the place at its position.
    """
    if labels is None or anchors is None:
        return labels
    outdated = anchors.join(_log_starts(events), on="user_id").filter(
        instant_us(pl.col("id")) < pl.col("first_us")
    )
    if id_column == "place_id":
        labelled = anchors.filter(pl.col("id").is_in(labels[id_column].implode()))
        displaced = labelled.join(_displaced(labelled, events), on=_KEY)
        outdated = pl.concat([outdated, displaced.with_columns(minute="successor")], how="diagonal")
    renewed = labels.join(outdated, left_on=id_column, right_on="id", suffix="_anchor").filter(
        pl.col("user_id").fill_null(pl.col("user_id_anchor")) == pl.col("user_id_anchor")
    )
    renewed = renewed.with_columns(pl.col("minute").alias(id_column), user_id="user_id_anchor")
    if id_column == "place_id":
        renewed = renewed.with_columns(pl.coalesce(name, f"{name}_anchor") for name in POSITION)
    others = labels.join(renewed, on=("file", "line"), how="anti")
    return pl.concat([others, renewed.select(labels.columns)]).sort("file", "line")
