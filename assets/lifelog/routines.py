"""Routines, and the events that stand out within them."""

import polars as pl

from assets.registry import builds
from resources.recipes import Step
from whenwhere.lifelog.clusters import cluster_events
from whenwhere.lifelog.contrasts import contrast_events
from whenwhere.tables.lifelog import CONTRAST_SETS, EVENT_CLUSTERS, EVENTS, LIFELOG_ACTIONS


@builds(EVENT_CLUSTERS, graph="lifelog", reads=[EVENTS], settings=["lifelog.lambda_minutes"])
def event_clusters(step: Step, lambda_minutes: float) -> pl.DataFrame:
    """Clusters events by state and time of day (Rawassizadeh et al., Algorithm 1)."""
    return cluster_events(step.read(EVENTS), lambda_minutes)


@builds(
    CONTRAST_SETS,
    graph="lifelog",
    reads=[LIFELOG_ACTIONS, EVENTS, EVENT_CLUSTERS],
    settings=["lifelog.omega"],
)
def contrast_sets(step: Step, omega: int) -> pl.DataFrame:
    """Compares the actions of the events in each cluster (Algorithm 2)."""
    tables = step.scan(LIFELOG_ACTIONS), step.read(EVENTS), step.read(EVENT_CLUSTERS)
    return contrast_events(*tables, omega)
