"""What locations and apps are like (section 5.2): positions, POIs and categories."""

import numpy as np
import polars as pl
import polars_h3
from scipy.spatial import KDTree

from whenwhere import geo
from whenwhere.database import Rows, query
from whenwhere.errors import UserError

_POSITION = ("latitude", "longitude")


def list_locations(usage_log: Rows, listed: pl.DataFrame | None, are_cells: bool) -> pl.DataFrame:
    """`locations`. With `are_cells`, the log's ids are H3 cells."""
    locations = query("usage/logged_locations", {"usage_log": usage_log})
    if are_cells:
        centre = [
            polars_h3.cell_to_lat("location_id").round(7).alias("latitude"),
            polars_h3.cell_to_lng("location_id").round(7).alias("longitude"),
        ]
    locations = locations.select(
        "location_id", "uses", *(centre if are_cells else geo.to_degrees())
    )
    if listed is not None:
        locations = locations.update(
            listed.select("location_id", *_POSITION), on="location_id", how="full"
        )
    return locations.with_columns(pl.col("uses").fill_null(0)).sort("location_id")


def list_apps(usage_records: Rows, listed: pl.DataFrame | None) -> pl.DataFrame:
    """`app_features`. A category stands for the paper's one-hot vector G_w."""
    apps = query("usage/app_uses", {"usage_records": usage_records})
    return with_categories(apps, "app_id", listed).sort("app_id")


def with_categories(
    rows: pl.DataFrame, app_column: str, listed: pl.DataFrame | None
) -> pl.DataFrame:
    if listed is None:
        return rows.with_columns(category=pl.lit(None, pl.String))
    categories = listed.select(pl.col("app_id").alias(app_column), "category")
    return rows.join(categories, on=app_column, how="left", maintain_order="left")


def location_features(
    locations: pl.DataFrame, pois: pl.DataFrame, h3_resolution: int | None, radius_m: float
) -> pl.DataFrame:
    """H_l, from counts per location or from points. Each point counts at one location."""
    if "counts" in pois:
        placed = pois.select("location_id", "counts").explode("counts").unnest("counts")
    elif h3_resolution is None:
        placed = _at_nearest(pois, locations, radius_m).with_columns(pois=1.0)
    else:
        cell = polars_h3.latlng_to_cell(*_POSITION, h3_resolution, pl.String)
        placed = pois.with_columns(location_id=cell, pois=1.0)
    counts = (
        placed.filter(pl.col("pois") > 0)
        .group_by("location_id", "category")
        .agg(pl.col("pois").sort().sum())
        .sort("location_id", "category")
    )
    idf = inverse_document_frequency(pl.col("location_id").n_unique(), pl.len().over("category"))
    weighted = counts.with_columns(tfidf=pl.col("pois") * idf)
    return weighted.with_columns(pl.col("tfidf") / pl.col("tfidf").sum().over("location_id"))


def inverse_document_frequency(documents: pl.Expr, holding_the_term: pl.Expr) -> pl.Expr:
    """The smoothed form, in which a category that is found everywhere keeps some weight."""
    return ((1 + documents) / (1 + holding_the_term)).log() + 1


def _at_nearest(pois: pl.DataFrame, locations: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    placed = locations.drop_nulls(_POSITION)
    if placed.is_empty():
        raise UserError(
            "usage.pois lists points, but no location has coordinates. Give them in "
            "usage.locations, or give POI counts per location_id."
        )
    # Sectors of one mast share a position, and so share its POIs.
    sites = placed.select(_POSITION).unique(maintain_order=True)
    tree = KDTree(geo.points_m(sites))
    distance_m, site = tree.query(geo.points_m(pois), distance_upper_bound=radius_m)
    is_near = np.isfinite(distance_m)
    near = sites[np.asarray(site)[is_near]].with_columns(pois["category"].filter(is_near))
    return near.join(placed, on=_POSITION)
