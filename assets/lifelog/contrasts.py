"""What sets events, and groups of them, apart."""

import polars as pl

from whenwhere.geography.calendars import Calendar
from whenwhere.lifelog.contrasts.action_contrasts import find_contrasts
from whenwhere.lifelog.contrasts.paper_contrasts import contrast_events
from whenwhere.lifelog.wording import with_place_names
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.settings import Method
from whenwhere.tables.contrasts import ACTION_CONTRASTS, CONTRAST_SETS
from whenwhere.tables.diary import DIARY, DIARY_ACTIONS
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES


@builds(
    CONTRAST_SETS,
    graph="lifelog",
    reads=[CONDENSED_ACTIONS, EVENTS, EVENT_CLUSTERS],
    settings=["lifelog.omega", "lifelog.method"],
)
def contrast_sets(step: Step, omega: int, method: Method) -> pl.DataFrame:
    """Compares the actions of the events in each routine (Algorithm 2)."""
    tables = step.scan(CONDENSED_ACTIONS), step.read(EVENTS), step.read(EVENT_CLUSTERS)
    return contrast_events(*tables, omega, method)


@builds(
    ACTION_CONTRASTS,
    graph="lifelog",
    reads=[DIARY, DIARY_ACTIONS, EVENT_CLUSTERS, PLACES],
    settings=["lifelog.contrast_error_rate", "calendar"],
)
def action_contrasts(step: Step, contrast_error_rate: float, calendar: Calendar) -> pl.DataFrame:
    """Tests which actions and pairs separate groups of events (after Bay and Pazzani)."""
    places = step.read(PLACES)
    diary = with_place_names(step.read(DIARY), places, "place_label")
    routines = with_place_names(step.read(EVENT_CLUSTERS), places, "label")
    return find_contrasts(diary, step.read(DIARY_ACTIONS), routines, contrast_error_rate, calendar)
