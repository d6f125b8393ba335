"""From staged sensor files to events and places."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.lifelog.actions.listing import list_actions
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.corrections.places import renew_corrections
from whenwhere.lifelog.events.consistency import count_contradictions
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.places.naming import list_places
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.self_reports import carry_corrections, carry_labels
from whenwhere.settings import EventSettings
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS, PLACES


@builds(
    LIFELOG_ACTIONS,
    graph="lifelog",
    files=["lifelog.sources", "lifelog.apps", "lifelog.participants"],
    settings=["timezone", "lifelog.follow_timezones"],
)
def lifelog_actions(step: Step, timezone: str, follow_timezones: bool) -> pl.LazyFrame:
    """Gathers a shard's readings from the staged files. Repeats count once."""
    inputs = step.log_rows("lifelog.sources"), step.side_table("lifelog.apps")
    return list_actions(*inputs, timezone, follow_timezones)


def events_tile_time(step: Step) -> str | None:
    """Each event starts where the user's last one ended."""
    apart = pl.col("start_time") != pl.col("end_time").shift().over("user_id", order_by="event_id")
    count = step.read(EVENTS).filter(apart).height
    return impersonal(f"{count} gaps or overlaps") if count else None


def events_could_be_lived(step: Step) -> str | None:
    """The default method's events keep a person in one place at a time, and to a possible speed."""
    if step.setting("lifelog.events").method == "paper":
        return None
    counts = count_contradictions(step.read(EVENTS))
    found = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return impersonal(found) if found else None


def corrections_take_effect(step: Step) -> str | None:
    """Every correction is about a user, and a time or a place, that the diary has."""
    events = step.read(EVENTS)
    given = renew_corrections(
        step.side_table("lifelog.corrections"), step.carried_rows(EVENTS), events
    )
    return None if given is None else name_unused(step.own_rows(given), events)


@builds(
    EVENTS,
    graph="lifelog",
    reads=[LIFELOG_ACTIONS],
    files=["lifelog.corrections"],
    settings=["lifelog.events"],
    checks=[events_tile_time, events_could_be_lived],
    warnings=[corrections_take_effect],
)
def events(step: Step, events: EventSettings) -> pl.DataFrame:
    """Finds stays and trips from GPS, cells and Wi-Fi (after Rawassizadeh et al., section 4.1)."""
    actions = step.scan(LIFELOG_ACTIONS)
    detected = detect_events(actions, events)
    return correct_events(detected, carry_corrections(step, detected), actions, events)


@builds(
    PLACES,
    graph="lifelog",
    reads=[EVENTS],
    files=["lifelog.labels"],
    settings=["lifelog.label_radius_m"],
)
def places(step: Step, label_radius_m: float) -> pl.DataFrame:
    """Sums up the stays at each place, infers home and work, and labels it."""
    events = step.read(EVENTS)
    return list_places(events, carry_labels(step, events, "place_id"), label_radius_m)
