"""Guesses what a person's unlabelled places are, from the POIs at them."""

from pathlib import Path

import numpy as np
import polars as pl
import shapely

from whenwhere.geography.geo import METRES_PER_DEGREE
from whenwhere.inputs.shapes import POSITION
from whenwhere.lifelog.wording import readable
from whenwhere.osm.surroundings import POIS_FILE, boxes_around, scan_within

# A place's position is off by some 10 m, and a POI's point by as much again.
_REACH_M, _LEAD_M = 25.0, 15.0
# A larger area is grounds that hold other POIs, as a campus or a park does.
_MAX_VENUE_M2, _MAX_GROUNDS_M2 = 10_000.0, 20e6
# Nobody stays longer in a shop or a café, but many do in the flats and offices above one.
_MAX_VISIT_MINUTES = 240
_FOR_NIGHTS = (
    *("alpine_hut", "camp_site", "caravan_site", "guest_house", "hostel", "hotel", "motel"),
    *("hospital", "aerodrome", "terminal"),
)
_FOR_VISITS = ("bar", "cafe", "fast_food", "ice_cream", "pharmacy", "pub", "restaurant", "bank")


def with_guesses(places: pl.DataFrame, folder: Path | None) -> pl.DataFrame:
    """Adds `guessed_name` and `guessed_kind` from an extract's files, or as nulls without one.

    A guess is the venue that the place lies in, or else the one that is clearly the nearest, or
    else the smallest grounds around it. A place with a label, and so any home, gets none.
    """
    nothing = pl.lit(None, pl.String)
    if folder is None:
        return places.with_columns(guessed_name=nothing, guessed_kind=nothing)
    places = places.with_row_index("place")
    unlabelled = places.filter(readable("label").is_null()).drop_nulls(POSITION)
    pois = scan_within(folder / POIS_FILE, boxes_around(unlabelled, _REACH_M + _LEAD_M))
    # A district, or a block of flats, is not what anyone visits.
    is_home = pl.col("kind").is_in(["apartments", "residential"])
    pois = pois.filter(~pl.col("key").is_in(["place", "landuse"]), ~is_home)
    pairs = _pairs(unlabelled, pois.collect()).filter(_suits_the_stays())
    distance_m, area_m2, name = pl.col("distance_m"), pl.col("area_m2"), pl.col("name")
    around = pairs.filter(distance_m == 0, area_m2.is_between(1, _MAX_GROUNDS_M2))
    around = around.sort("area_m2", "osm_id")
    # A building that is known only by its type says less than what is in it.
    has_use = pl.col("key") != "building"
    rival_m = distance_m.filter(name.ne_missing(name.first())).min().fill_null(np.inf)
    nearest = (
        pairs.filter(has_use, area_m2 <= _MAX_VENUE_M2)
        .sort("distance_m", "area_m2", "osm_id")
        .group_by("place")
        .agg(pl.first("name", "kind", "distance_m"), rival_m=rival_m)
        .filter(distance_m <= _REACH_M, pl.col("rival_m") >= distance_m + _LEAD_M)
    )
    choices = (
        rows.select("place", guessed_name="name", guessed_kind="kind")
        for rows in (around.filter(has_use, area_m2 <= _MAX_VENUE_M2), nearest, around)
    )
    guesses = pl.concat(choices).drop_nulls("guessed_name").unique("place", keep="first")
    return places.join(guesses, on="place", how="left", maintain_order="left").drop("place")


def _suits_the_stays() -> pl.Expr:
    """Tells whether people stay at such a POI as long, and as late, as at the place."""
    kind = pl.col("kind")
    is_for_visits = (pl.col("key") == "shop") | kind.is_in(_FOR_VISITS)
    is_brief = pl.col("duration_minutes") <= _MAX_VISIT_MINUTES * pl.col("stays")
    is_slept_at = 4 * pl.col("nights") >= pl.col("stays")
    return pl.when(is_slept_at).then(kind.is_in(_FOR_NIGHTS)).otherwise(is_brief | ~is_for_visits)


def _pairs(places: pl.DataFrame, pois: pl.DataFrame) -> pl.DataFrame:
    """Pairs each place with the POIs near it, and adds their `distance_m` and `area_m2`."""
    outlines = shapely.from_wkb(pois["outline"].to_numpy())
    points = shapely.points(pois.select("longitude", "latitude").to_numpy())
    shapes = np.where(shapely.is_missing(outlines), points, outlines)
    degrees = places.select("longitude", "latitude").to_numpy()
    east_m = METRES_PER_DEGREE * np.cos(np.radians(degrees[:, 1]))
    place, poi = shapely.STRtree(shapes).query(
        shapely.points(degrees), "dwithin", (_REACH_M + _LEAD_M) / east_m
    )
    # Each pair's shape goes onto a plane in metres, with the place at its origin.
    corners, pair = shapely.get_coordinates(shapes[poi], return_index=True)
    scale = np.column_stack([east_m, np.full_like(east_m, METRES_PER_DEGREE)])
    flat = shapely.set_coordinates(
        shapes[poi], (corners - degrees[place[pair]]) * scale[place[pair]]
    )
    return (
        places.select(pl.col("place", "stays", "duration_minutes", "nights").gather(place))
        .hstack(pois.select(pl.col("osm_id", "name", "key", "kind").gather(poi)))
        .with_columns(
            distance_m=shapely.distance(flat, shapely.Point(0, 0)), area_m2=shapely.area(flat)
        )
    )
