"""From trips to journeys and tours."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.lifelog.journeys.consistency import count_stray_trips
from whenwhere.lifelog.journeys.summary import list_journeys
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.journeys import JOURNEYS
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENTS, PLACES


def journeys_hold_every_trip(step: Step) -> str | None:
    """Each trip lies within one journey, and within no other."""
    count = count_stray_trips(step.read(EVENTS), step.read(JOURNEYS))
    return impersonal(f"{count} trips are not within exactly one journey") if count else None


@builds(JOURNEYS, graph="lifelog", reads=[EVENTS, LEGS, PLACES], checks=[journeys_hold_every_trip])
def journeys(step: Step) -> pl.DataFrame:
    """Joins trips across waits for a change of mode, and groups them into tours from home."""
    return list_journeys(step.read(EVENTS), step.read(LEGS), step.read(PLACES))
