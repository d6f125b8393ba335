"""What locations and apps are like (section 5.2): positions, POIs and categories."""

import numpy as np
import polars as pl
import polars_h3
from scipy.spatial import KDTree

from whenwhere.base.database import Rows, as_lazy, query
from whenwhere.base.errors import UserError, impersonal
from whenwhere.geography import geo
from whenwhere.geography.towns import with_towns
from whenwhere.inputs.shapes import POSITION

NO_POSITIONS = "no location has coordinates: set usage.locations"


def list_locations(
    location_sums: Rows, listed: pl.DataFrame | None, are_cells: bool
) -> pl.DataFrame:
    """Returns the table `locations`. With `are_cells`, the log's ids are H3 cells."""
    locations = query("usage/logged_locations", {"location_sums": location_sums})
    locations = locations.select(
        "location_id", "uses", *(cell_centres() if are_cells else geo.to_degrees())
    )
    locations = locations.with_columns(
        is_listed=pl.lit(None if listed is None else False, pl.Boolean),
        site_id=pl.lit(None, pl.String),
        is_retired=False,
    )
    if listed is not None:
        last_date = as_lazy(location_sums).select(pl.max("local_date")).collect().item()
        is_retired = (pl.col("last_date") < pl.lit(last_date, pl.Date)).fill_null(False)
        listed = listed.select(
            "location_id",
            *POSITION,
            "site_id",
            is_listed=True,
            is_retired=is_retired if "last_date" in listed else False,
        )
        locations = locations.update(listed, on="location_id", how="full")
    named = with_towns(locations).drop("town_latitude", "town_longitude")
    return named.with_columns(pl.col("uses").fill_null(0)).sort("location_id")


def cell_centres() -> list[pl.Expr]:
    """Gives the latitude and longitude of each `location_id`, which must be an H3 cell."""
    return [
        polars_h3.cell_to_lat("location_id").round(7).alias("latitude"),
        polars_h3.cell_to_lng("location_id").round(7).alias("longitude"),
    ]


def list_apps(app_sums: pl.LazyFrame, listed: pl.DataFrame | None) -> pl.DataFrame:
    """Returns the table `app_features`. A category stands for the paper's one-hot vector G_w."""
    apps = app_sums.group_by("app_id").agg(pl.sum("uses")).collect()
    if listed is None:
        return apps.with_columns(category=pl.lit(None, pl.String)).sort("app_id")
    return apps.join(listed.select("app_id", "category"), on="app_id", how="left").sort("app_id")


def name_unlisted(items: pl.DataFrame, is_unlisted: pl.Expr, lack: str) -> str | None:
    """Says how many used locations or apps a side table lacks, or returns None if it has all."""
    unlisted = items.filter(is_unlisted, pl.col("uses") > 0)
    if unlisted.is_empty():
        return None
    share = int(unlisted["uses"].sum()) / int(items["uses"].sum())
    return impersonal(
        f"{unlisted.height:,} {lack}. They have {share:.1%} of all uses, and are kept"
    )


def location_features(
    locations: pl.DataFrame, pois: pl.DataFrame, h3_resolution: int | None, radius_m: float
) -> pl.DataFrame:
    """Returns the table `location_features`, the paper's H_l, from POI counts or points.

    Each point counts at one location.
    """
    if "counts" in pois:
        placed = pois.select("location_id", "counts").explode("counts").unnest("counts")
    elif h3_resolution is None:
        placed = _at_nearest(pois, locations, radius_m).with_columns(pois=1.0)
    else:
        cell = polars_h3.latlng_to_cell(*POSITION, h3_resolution, pl.String)
        placed = pois.with_columns(location_id=cell, pois=1.0)
    counts = (
        placed.join(locations, on="location_id", how="semi")
        .filter(pl.col("pois") > 0)
        .group_by("location_id", "category")
        .agg(pl.col("pois").sort().sum())
        .sort("location_id", "category")
    )
    idf = inverse_document_frequency(pl.col("location_id").n_unique(), pl.len().over("category"))
    weighted = counts.with_columns(tfidf=pl.col("pois") * idf)
    return weighted.with_columns(pl.col("tfidf") / pl.col("tfidf").sum().over("location_id"))


def poi_reach_m(h3_resolution: int | None, radius_m: float) -> float:
    """Returns how far from a location's position a POI can lie and still count there."""
    if h3_resolution is None:
        return radius_m
    # An edge is 1,281 km on average at resolution 0, and the longest is under 1.5 times that.
    return float(1.5 * 1_281_000 / np.sqrt(7) ** h3_resolution)


def inverse_document_frequency(documents: pl.Expr, holding_the_term: pl.Expr) -> pl.Expr:
    """Returns the smoothed IDF, in which a category that is everywhere keeps some weight."""
    return ((1 + documents) / (1 + holding_the_term)).log() + 1


def _at_nearest(pois: pl.DataFrame, locations: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """Gives each POI the `location_id`s of the nearest site, and drops those beyond the radius.

    A retired location has those that are nearest to it, and takes none from the present ones.
    """
    placed, is_retired = locations.drop_nulls(POSITION), pl.col("is_retired")
    if placed.is_empty():
        raise UserError(
            impersonal(
                "usage.pois lists points, but no location has coordinates. Give them in "
                "usage.locations, or give POI counts per location_id."
            )
        )
    present = _nearest_of(placed.filter(~is_retired), pois, radius_m)
    used = placed.filter(~is_retired | (pl.col("uses") > 0))
    if not used["is_retired"].any():
        return present
    return pl.concat([present, _nearest_of(used, pois, radius_m).filter(is_retired)])


def _nearest_of(placed: pl.DataFrame, pois: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    # Sectors of one mast share a position, and so share its POIs.
    sites = placed.select(POSITION).unique(maintain_order=True)
    tree = KDTree(geo.points_m(sites))
    distance_m, site = tree.query(geo.points_m(pois), distance_upper_bound=radius_m)
    is_near = np.isfinite(distance_m)
    near = sites[np.asarray(site)[is_near]].with_columns(pois["category"].filter(is_near))
    return near.join(placed, on=POSITION)
