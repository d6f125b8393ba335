"""Which kinds of app are used near which kinds of place."""

import polars as pl

from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.app_mix import (
    APP_MIX_SCORES,
    LOCATION_APP_MIX,
    POI_APP_AFFINITY,
    PREDICTED_APP_MIX,
)
from whenwhere.tables.usage import APP_FEATURES, LOCATION_FEATURES, LOCATIONS, USAGE_RECORDS
from whenwhere.usage.network import affinity, app_mix_model

_MODEL_INPUTS = (LOCATIONS, LOCATION_FEATURES, LOCATION_APP_MIX)


@builds(
    LOCATION_APP_MIX,
    graph="usage",
    kind=Kind.WINDOW,
    from_lifelog=False,
    reads=[USAGE_RECORDS, APP_FEATURES],
    needs_locations=True,
)
def location_app_mix(step: Step) -> pl.DataFrame:
    """Counts each location's uses by category of app."""
    shards, scratch = step.paths(USAGE_RECORDS), step.work_folder(LOCATION_APP_MIX)
    return affinity.count_app_mix(shards, step.read(APP_FEATURES), step.compute, scratch)


@builds(
    POI_APP_AFFINITY,
    graph="usage",
    kind=Kind.WINDOW,
    from_lifelog=False,
    reads=[USAGE_RECORDS, APP_FEATURES, LOCATION_FEATURES, LOCATION_APP_MIX],
)
def poi_app_affinity(step: Step) -> pl.DataFrame:
    """Compares the apps used near each kind of place with the city's, each user counting once."""
    return affinity.measure_affinity(
        step.paths(USAGE_RECORDS),
        step.read(APP_FEATURES),
        step.read(LOCATION_FEATURES),
        step.read(LOCATION_APP_MIX),
        step.compute,
        step.work_folder(POI_APP_AFFINITY),
    )


@builds(PREDICTED_APP_MIX, graph="usage", from_lifelog=False, reads=_MODEL_INPUTS)
def predicted_app_mix(step: Step) -> pl.DataFrame:
    """Predicts each location's mix of app categories from its POIs alone."""
    return app_mix_model.predict_app_mix(*map(step.read, _MODEL_INPUTS))


@builds(APP_MIX_SCORES, graph="usage", from_lifelog=False, reads=_MODEL_INPUTS, settings=["seed"])
def app_mix_scores(step: Step, seed: int) -> pl.DataFrame:
    """Scores the mix predicted from POIs, and the city's average, on held-out locations."""
    locations, location_features, app_mix = map(step.read, _MODEL_INPUTS)
    return app_mix_model.score_app_mix(locations, location_features, app_mix, seed)
