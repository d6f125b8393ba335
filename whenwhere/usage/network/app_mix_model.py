"""Predicts a location's mix of app categories from its POIs alone.

It is a ridge regression of the mix on the POIs' TF-IDF. Its right-hand side is the excess use near
each kind of place that `poi_app_affinity` reports, and solving it shares that excess out among the
kinds of place that occur together.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import splu

from whenwhere.base.arrays import Flags, Floats
from whenwhere.tables.app_mix import APP_MIX_SCORES, PREDICTED_APP_MIX

_MODELS = ("pois", "city_average")
_FOLDS = 5
# Each kind of place starts with this many users who have the city's mix.
_PRIOR_USERS = 5
_MIN_LIFT = 0.1
# The time to solve grows with the cube of their number.
_MAX_POI_CATEGORIES = 2_000


class _City(NamedTuple):
    """Holds matrices with a row for each location, and a column for each POI or app category."""

    pois: sparse.csr_array
    uses: Floats
    user_weight: Floats
    app_categories: pl.Series

    @property
    def has_pois(self) -> Flags:
        return np.asarray(self.pois.sum(axis=1) > 0)


def predict_app_mix(
    locations: pl.DataFrame, location_features: pl.DataFrame, app_mix: pl.DataFrame
) -> pl.DataFrame:
    """Returns the table `predicted_app_mix`, from a fit to every location that has a log."""
    if app_mix.is_empty():
        return pl.DataFrame(schema=PREDICTED_APP_MIX.schema)
    city = _as_matrices(locations, location_features, app_mix)
    shares, _ = _predict(city, np.ones(len(locations), bool))
    return (
        locations.select("location_id", model=pl.Series(_MODELS).gather(1 - city.has_pois))
        .join(city.app_categories.to_frame(), how="cross", maintain_order="left_right")
        .with_columns(share=shares.ravel().round(9))
    )


def score_app_mix(
    locations: pl.DataFrame, location_features: pl.DataFrame, app_mix: pl.DataFrame, seed: int
) -> pl.DataFrame:
    """Returns the table `app_mix_scores`. Each fifth of the sites is predicted from the rest."""
    if app_mix.is_empty():
        return _unscored("no app has a category: set usage.apps")
    if location_features.is_empty():
        return _unscored("no location has a POI: set usage.pois or osm")
    city = _as_matrices(locations, location_features, app_mix)
    is_scored = city.has_pois & city.uses.any(axis=1)
    # Sectors of one mast share its POIs and its people, so they are left out together.
    site = pl.coalesce(pl.format("{} {}", "latitude", "longitude"), "location_id").rank("dense")
    sites = locations.filter(is_scored).select(site).to_series().to_numpy().astype(np.int64) - 1
    if sites.max(initial=0) + 1 < _FOLDS:
        return _unscored(f"fewer than {_FOLDS} sites have both POIs and uses")
    folds = np.full(len(locations), -1)
    folds[is_scored] = np.random.default_rng(seed).permutation(sites.max() + 1)[sites] % _FOLDS

    guesses = np.zeros((len(_MODELS), *city.uses.shape))
    for fold in range(_FOLDS):
        shares, average = _predict(city, folds != fold)
        guesses[0, folds == fold], guesses[1, folds == fold] = shares[folds == fold], average
    guesses, uses = guesses[:, is_scored], city.uses[is_scored]
    actual = uses / uses.sum(axis=1, keepdims=True)
    terms = {
        "bc": np.sqrt(guesses * actual),
        "residual": np.abs(guesses - actual) / 2,
        "log_loss": -actual * np.log(guesses),
    }
    means = {
        name: np.average(term.sum(axis=2), axis=1, weights=uses.sum(axis=1)).round(6)
        for name, term in terms.items()
    }
    return pl.DataFrame({"model": _MODELS, **means}).with_columns(locations=len(uses), reason=None)


def _predict(city: _City, is_known: Flags) -> tuple[Floats, Floats]:
    """Returns every location's predicted shares, and the city's, from the known locations."""
    # One more use of each category, since it may be used only where the log is unknown.
    average = city.uses[is_known].sum(axis=0) + 1
    average /= average.sum()
    pois, weights = city.pois[is_known], city.user_weight[is_known]
    users, usual = weights.sum(axis=1), weights.sum(axis=0) / weights.sum()
    excess = pois.T @ (weights - np.outer(users, usual))
    overlap = pois.T @ pois.multiply(users[:, None])
    effects = splu((overlap + _PRIOR_USERS * sparse.eye_array(len(excess))).tocsc()).solve(excess)
    lift = 1 + city.pois @ np.divide(effects, usual, out=np.zeros_like(effects), where=usual > 0)
    shares = average * np.maximum(lift, _MIN_LIFT)
    return shares / shares.sum(axis=1, keepdims=True), average


def _as_matrices(
    locations: pl.DataFrame, location_features: pl.DataFrame, app_mix: pl.DataFrame
) -> _City:
    """Lays the POIs and the app mix out by location, without the rarest categories of POI."""
    numbers = locations.select("location_id").with_row_index("row")

    def matrix(rows: pl.DataFrame, category: str, value: str) -> sparse.csr_array:
        rows = rows.with_columns(column=pl.col(category).rank("dense") - 1)
        rows = rows.join(numbers, on="location_id")
        cells = rows["row"].to_numpy(), rows["column"].to_numpy()
        values: Floats = rows[value].cast(pl.Float64).to_numpy()
        shape = len(locations), max(1, rows[category].n_unique())
        return sparse.coo_array((values, cells), shape=shape).tocsr()

    widespread = location_features.group_by("category").len()
    widespread = widespread.top_k(_MAX_POI_CATEGORIES, by=["len", "category"])
    return _City(
        matrix(location_features.join(widespread, on="category", how="semi"), "category", "tfidf"),
        matrix(app_mix, "app_category", "uses").toarray(),
        matrix(app_mix, "app_category", "user_weight").toarray(),
        app_mix["app_category"].unique().sort(),
    )


def _unscored(reason: str) -> pl.DataFrame:
    """Returns the rows of `app_mix_scores` that say why no model could be scored."""
    rows = [{"model": model, "locations": 0, "reason": reason} for model in _MODELS]
    return pl.DataFrame(rows, schema=APP_MIX_SCORES.schema)
