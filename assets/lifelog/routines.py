"""Routines, and what sets events and groups of them apart."""

import polars as pl

from assets.lifelog.labels import carry_labels
from assets.registry import builds
from resources.build.step import Step
from whenwhere.lifelog.contrasts.action_contrasts import find_contrasts
from whenwhere.lifelog.contrasts.paper_contrasts import contrast_events
from whenwhere.lifelog.routines.summary import find_routines, label_routines, with_routines
from whenwhere.settings import Method
from whenwhere.tables.diary import ACTION_CONTRASTS, DIARY, DIARY_ACTIONS
from whenwhere.tables.lifelog import CONTRAST_SETS, EVENT_CLUSTERS, EVENTS, LIFELOG_ACTIONS, PLACES


@builds(
    EVENT_CLUSTERS,
    graph="lifelog",
    reads=[EVENTS, PLACES],
    files=["lifelog.labels"],
    settings=["lifelog.lambda_minutes", "lifelog.method"],
)
def event_clusters(step: Step, lambda_minutes: float, method: Method) -> pl.DataFrame:
    """Groups events by place or route and time of day (after Rawassizadeh et al., 4.2)."""
    events = step.read(EVENTS)
    routines = find_routines(events, lambda_minutes, method)
    labels = carry_labels(step, with_routines(events, routines), "cluster_id")
    return label_routines(routines, events, step.read(PLACES), labels)


@builds(
    CONTRAST_SETS,
    graph="lifelog",
    reads=[LIFELOG_ACTIONS, EVENTS, EVENT_CLUSTERS],
    settings=["lifelog.omega"],
)
def contrast_sets(step: Step, omega: int) -> pl.DataFrame:
    """Compares the actions of the events in each routine (Algorithm 2)."""
    tables = step.scan(LIFELOG_ACTIONS), step.read(EVENTS), step.read(EVENT_CLUSTERS)
    return contrast_events(*tables, omega)


@builds(
    ACTION_CONTRASTS,
    graph="lifelog",
    reads=[DIARY, DIARY_ACTIONS],
    settings=["lifelog.contrast_error_rate"],
)
def action_contrasts(step: Step, contrast_error_rate: float) -> pl.DataFrame:
    """Tests which actions and pairs separate groups of events (after Bay and Pazzani)."""
    return find_contrasts(step.read(DIARY), step.read(DIARY_ACTIONS), contrast_error_rate)
