"""The labels that a person gives, by an id or by coordinates."""

import polars as pl

from whenwhere.base.errors import counted, summarised
from whenwhere.geography import geo
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.shapes import NO_LABEL
from whenwhere.lifelog.places.identifiers import instant_us

_AS_NEAR_M = 30.0


def by_id(labels: pl.DataFrame, members: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """Matches labels to places or routines by id. `members` are events, with that id.

    The columns are `user_id`, the id, `label`, `file` and `line`. An id that no longer exists
    passes to whatever now holds its minute. The last label stands.
    """
    given = labels.drop_nulls(id_column).select("user_id", id_column, "label", "file", "line")
    members = members.drop_nulls(id_column).select("user_id", id_column, "start_time", "end_time")
    current = members.select("user_id", id_column).unique()
    exact = current.join(given, on=id_column).filter(
        pl.col("user_id_right").fill_null(pl.col("user_id")) == pl.col("user_id")
    )
    moved = (
        given.join(exact, on=["file", "line"], how="anti")
        .with_columns(
            pl.col("user_id").fill_null(SOLE_USER),
            time=instant_us(pl.col(id_column)).cast(members.schema["start_time"]),
        )
        .drop(id_column)
        .sort("time")
        .join_asof(
            members.sort("start_time"),
            left_on="time",
            right_on="start_time",
            by="user_id",
            check_sortedness=False,
        )
        .filter(pl.col("time") <= pl.col("end_time"))
    )
    return pl.concat(rows.select(given.columns) for rows in (moved, exact)).sort("file", "line")


def by_position(labels: pl.DataFrame, places: pl.DataFrame, reach_m: float) -> pl.DataFrame:
    """Matches labels to places by their coordinates, and returns the nearest matches last.

    A label names all places in its own radius, or else only the nearest.
    """
    centres = places.drop_nulls("latitude").select("user_id", "place_id", *geo.to_axes())
    labels = labels.drop_nulls("latitude").select(
        "user_id", "label", "radius_m", "file", "line", *geo.to_axes()
    )
    for_everyone = labels.filter(pl.col("user_id").is_null()).drop("user_id")
    pairs = pl.concat([centres.join(labels, on="user_id"), centres.join(for_everyone, how="cross")])
    distance_m = pl.col("distance_m")
    nearest_m = distance_m.min().over("user_id", "file", "line")
    return (
        pairs.with_columns(distance_m=geo.distance_m("_right"))
        .filter(
            distance_m <= pl.col("radius_m").fill_null((nearest_m + _AS_NEAR_M).clip(0, reach_m))
        )
        .sort("distance_m", "label", descending=True)
        .select("user_id", "place_id", "label", "file", "line")
    )


def match_places(
    labels: pl.DataFrame, events: pl.DataFrame, places: pl.DataFrame, reach_m: float
) -> pl.DataFrame:
    """Returns every match of a label to a place, the strongest last.

    A label's coordinates count if its id finds nothing.
    """
    named = by_id(labels, events, "place_id")
    others = labels.filter(pl.col("cluster_id").is_null()).join(
        named, on=["file", "line"], how="anti"
    )
    return pl.concat([by_position(others, places, reach_m), named])


def with_labels(rows: pl.DataFrame, matches: pl.DataFrame | None, id_column: str) -> pl.DataFrame:
    """Adds `given_label` to places or routines, from the last of each one's matches."""
    if matches is None:
        return rows.with_columns(given_label=pl.lit(None, pl.String))
    key = ["user_id", id_column]
    label = pl.col("label").replace(NO_LABEL, None)
    strongest = matches.unique(key, keep="last").select(*key, given_label=label)
    return rows.join(strongest, on=key, how="left", maintain_order="left")


def name_unmatched(labels: pl.DataFrame, diary: pl.DataFrame) -> str | None:
    """Returns a message on the diary's users' labels whose ids match nothing, or None."""
    users = pl.col("user_id").fill_null(SOLE_USER).is_in(diary["user_id"].unique().implode())
    has_id = pl.any_horizontal(pl.col("place_id", "cluster_id").is_not_null())
    lost = labels.filter(users, has_id, pl.col("latitude").is_null(), pl.col("label") != NO_LABEL)
    for id_column in ("place_id", "cluster_id"):
        lost = lost.join(by_id(labels, diary, id_column), on=["file", "line"], how="anti")
    lines = ", ".join(f"{file} line {line}" for file, line in lost["file", "line"].rows())
    start = "no place or routine has the id in "
    return summarised(start + lines, start + counted(lost.height, "label")) if lines else None
