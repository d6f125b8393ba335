"""Routines: what recurs at a place, or on a route."""

import polars as pl

from whenwhere.geography.calendars import Calendar
from whenwhere.lifelog.routines.summary import find_routines, label_routines, with_routines
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.self_reports import carry_labels
from whenwhere.settings import Method
from whenwhere.tables.internal import ROUTINE_ANCHORS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES


@builds(
    EVENT_CLUSTERS,
    graph="lifelog",
    reads=[EVENTS, PLACES],
    carries=[ROUTINE_ANCHORS],
    files=["lifelog.labels"],
    settings=["lifelog.lambda_minutes", "lifelog.method", "calendar"],
)
def event_clusters(
    step: Step, lambda_minutes: float, method: Method, calendar: Calendar
) -> pl.DataFrame:
    """Groups events by place or route and time of day (after Rawassizadeh et al., 4.2)."""
    events = step.read(EVENTS)
    routines = find_routines(events, lambda_minutes, method, calendar=calendar)
    labels = carry_labels(step, with_routines(events, routines), "cluster_id")
    return label_routines(routines, events, step.read(PLACES), labels)
