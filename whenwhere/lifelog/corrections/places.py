"""The places that corrections name, and the places that they merge."""

import polars as pl
import scipy  # loads scipy.sparse only when it is used

from whenwhere.geography import geo
from whenwhere.lifelog.places.former_ids import renew_labels
from whenwhere.lifelog.places.identifiers import inner_minute
from whenwhere.lifelog.places.labels import by_id

PLACE_COLUMNS = ("place_id", "latitude", "longitude", "place_name", "place_category")


def named_ids(corrections: pl.DataFrame) -> pl.DataFrame:
    """Returns every `place_id` that the corrections name, also under `merge_into`."""
    return pl.concat(corrections.select(place_id=name) for name in ("place_id", "merge_into"))


def renew_corrections(
    corrections: pl.DataFrame | None, anchors: pl.DataFrame | None, events: pl.DataFrame
) -> pl.DataFrame | None:
    """Replaces outdated ids in `place_id` and `merge_into`, as `renew_labels` does in labels."""
    swap = {"place_id": "merge_into", "merge_into": "place_id"}
    for _ in swap:
        corrections = renew_labels(corrections, anchors, events, "place_id")
        corrections = None if corrections is None else corrections.rename(swap)
    return corrections


def with_current_ids(
    corrections: pl.DataFrame, column: str, events: pl.DataFrame, places: pl.DataFrame
) -> pl.DataFrame:
    """Replaces each id that `places` lacks by that of the place which holds its minute, or null."""
    named = corrections.with_columns(place_id=column, label=pl.lit(None, pl.String))
    found = by_id(named, events, "place_id").select("file", "line", holder="place_id")
    matched = corrections.join(found, on=("file", "line"), how="left", maintain_order="left")
    is_current = pl.col(column).is_in(places["place_id"].drop_nulls().implode())
    current = pl.when(is_current).then(column).otherwise("holder")
    return matched.with_columns(current.alias(column)).drop("holder")


def merged_ids(mergers: pl.DataFrame) -> dict[int, int]:
    """Maps each of one user's merged places to the one of its group that is not itself merged."""
    ids = pl.concat([mergers["place_id"], mergers["merge_into"]]).unique().sort()
    pairs = tuple(
        ids.search_sorted(mergers[name]).to_numpy() for name in ("place_id", "merge_into")
    )
    links = scipy.sparse.coo_array(([True] * mergers.height, pairs), shape=(len(ids), len(ids)))
    _, group = scipy.sparse.csgraph.connected_components(links, directed=False)
    groups = pl.DataFrame({"id": ids, "group": group})
    is_merged = pl.col("id").is_in(mergers["place_id"].implode())
    kept = pl.col("id").sort_by(is_merged, "id").first().over("group")
    return dict(groups.select("id", kept=kept).filter(pl.col("id") != pl.col("kept")).iter_rows())


def summarise_places(events: pl.DataFrame) -> pl.DataFrame:
    """Returns the `PLACE_COLUMNS` of one user's places, which a stay takes if moved to one."""
    return (
        events.drop_nulls("place_id")
        .with_columns(geo.to_axes())
        .sort("duration_minutes", "event_id")
        .group_by("place_id")
        .agg(pl.col(geo.AXES).median(), pl.col("place_name", "place_category").drop_nulls().last())
        .with_columns(geo.to_degrees())
        .select(PLACE_COLUMNS)
    )


def with_places(
    spans: pl.DataFrame, places: pl.DataFrame, reach_m: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns one user's spans and places, with each position at a place in reach or a new one."""
    place_ids = spans["place_id"].clone()
    located = spans.with_row_index("row").filter(
        pl.col("place_id").is_null(), pl.col("latitude").is_not_null()
    )
    for span in located.sort("start_us", "row").iter_slices(1):
        here = span.select(axis.name.suffix("_of_span") for axis in geo.to_axes())
        near = (
            places.drop_nulls("latitude")
            .with_columns(geo.to_axes())
            .join(here, how="cross")
            .filter(geo.distance_m("_of_span") <= reach_m)
            .sort(geo.distance_m("_of_span"), "place_id")
        )
        if near.is_empty():
            place_id = span.select(inner_minute(pl.col("start_us"), pl.col("end_us"))).item()
            while place_id in places["place_id"]:
                place_id += 1
            near = span.select("latitude", "longitude", place_id=pl.lit(place_id, pl.Int64))
            places = pl.concat([places, near], how="diagonal")
        place_ids[span["row"].item()] = near["place_id"][0]
    return spans.with_columns(place_id=place_ids), places
