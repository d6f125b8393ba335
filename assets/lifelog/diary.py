"""The diary, and the index that questions use."""

import polars as pl

from whenwhere.geography.calendars import Calendar
from whenwhere.lifelog.diary.tables import as_usage_log, index_actions, write_diary
from whenwhere.lifelog.places.labels import name_unmatched
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.self_reports import current_labels
from whenwhere.settings import Method
from whenwhere.tables.contrasts import CONTRAST_SETS
from whenwhere.tables.diary import DIARY, DIARY_ACTIONS
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES
from whenwhere.tables.usage import USAGE_LOG


def labels_find_their_ids(step: Step) -> str | None:
    """Every label that is given by an id names a place or a routine."""
    diary = step.read(DIARY)
    labels = current_labels(step, diary)
    return None if labels is None else name_unmatched(labels, diary)


@builds(
    DIARY,
    graph="lifelog",
    reads=[EVENTS, PLACES, EVENT_CLUSTERS],
    files=["lifelog.labels"],
    settings=["lifelog.method", "calendar"],
    warnings=[labels_find_their_ids],
)
def diary(step: Step, method: Method, calendar: Calendar) -> pl.DataFrame:
    """Gives each event its place's and routine's labels, and marks anomalies (section 4.3)."""
    tables = step.read(EVENTS), step.read(PLACES), step.read(EVENT_CLUSTERS)
    return write_diary(*tables, method, calendar)


@builds(DIARY_ACTIONS, graph="lifelog", reads=[CONDENSED_ACTIONS, DIARY, CONTRAST_SETS])
def diary_actions(step: Step) -> pl.DataFrame:
    """Lists what people did, routine by routine, so that searches read little (section 5.3.3)."""
    return index_actions(*map(step.part_paths, (CONDENSED_ACTIONS, DIARY, CONTRAST_SETS)))


@builds(
    USAGE_LOG,
    graph="lifelog",
    reads=[CONDENSED_ACTIONS, EVENTS],
    settings=["lifelog_may_locate"],
    from_lifelog=True,
)
def usage_log(step: Step, lifelog_may_locate: bool) -> pl.DataFrame:
    """Joins the phones' apps to the places of their stays, as there is no usage log."""
    events = step.paths(EVENTS) if lifelog_may_locate else None
    return as_usage_log(step.part_paths(CONDENSED_ACTIONS), events)
