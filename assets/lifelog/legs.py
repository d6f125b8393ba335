"""From trips to their modes of travel."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.lifelog.legs.cutting import count_too_fast, cut_legs
from whenwhere.lifelog.legs.trip_fixes import list_trip_fixes
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.resources.lifelog_blocks import blocks_with_trips
from whenwhere.resources.self_reports import read_corrections
from whenwhere.tables.internal import CONDENSED_ACTIONS, TRIP_FIXES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS


def legs_add_up_to_trips(step: Step) -> str | None:
    """The legs of each trip have its duration and its distance."""
    key, measures = ("user_id", "event_id"), ("duration_minutes", "distance_m")
    sums = step.read(LEGS).group_by(key).agg(pl.col(measures).sum())
    both = step.read(EVENTS).filter(state="moving").join(sums, on=key, how="full")
    gaps = (pl.col(name).fill_null(0) - pl.col(f"{name}_right").fill_null(0) for name in measures)
    count = both.filter(pl.any_horizontal(gap.abs() > 0.1 for gap in gaps)).height
    return impersonal(f"{count} trips differ from their legs") if count else None


def legs_keep_to_their_speeds(step: Step) -> str | None:
    """No leg is faster than its mode can be, unless the person gave that mode."""
    count = count_too_fast(step.read(LEGS))
    return impersonal(f"{count} legs are too fast for their mode") if count else None


@builds(
    TRIP_FIXES,
    graph="lifelog",
    kind=Kind.BY_DATE,
    blocks=blocks_with_trips,
    reads=[LIFELOG_ACTIONS, EVENTS],
    files=["lifelog.sources", "lifelog.participants"],
)
def trip_fixes(step: Step) -> pl.DataFrame:
    """Thins a block's fixes, and keeps those of trips with the motion between them."""
    # The believed fixes are chosen again. A correction can turn any stay into a trip, so to pass
    # them on, `event_evidence` would have to store those of the stays too.
    return list_trip_fixes(step.scan(LIFELOG_ACTIONS), step.read(EVENTS))


@builds(
    LEGS,
    graph="lifelog",
    reads=[CONDENSED_ACTIONS, TRIP_FIXES, EVENTS],
    files=["lifelog.corrections"],
    checks=[legs_add_up_to_trips, legs_keep_to_their_speeds],
)
def legs(step: Step) -> pl.DataFrame:
    """Cuts each trip by mode of travel, from the input's own labels and from its fixes."""
    tables = step.scan(CONDENSED_ACTIONS), step.read(EVENTS), read_corrections(step)
    return cut_legs(*tables, trip_fixes=step.scan(TRIP_FIXES).collect())
