"""From staged sensor files to events and places."""

import functools

import polars as pl

from whenwhere.assets.inputs import judged_together
from whenwhere.base.dates import ALL_DATES
from whenwhere.base.errors import impersonal
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.staging.accounting import has_left_out_rows
from whenwhere.inputs.staging.row_status import kept_rows, unjudged_rows
from whenwhere.lifelog.actions.condensing import condense
from whenwhere.lifelog.actions.devices import (
    list_device_slots,
    list_sensor_days,
    with_carried,
    with_names_devices,
)
from whenwhere.lifelog.actions.listing import list_actions
from whenwhere.lifelog.actions.zones import list_zone_runs
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.corrections.places import renew_corrections
from whenwhere.lifelog.events.consistency import count_contradictions
from whenwhere.lifelog.events.evidence import events_from_evidence, gather_evidence
from whenwhere.lifelog.places.naming import list_places
from whenwhere.osm.guesses import with_guesses
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.resources.lifelog_blocks import (
    actions_for_corrections,
    blocks_of_events,
    blocks_with_devices,
    blocks_with_sensors,
    blocks_with_zones,
    changes_of_devices,
    changes_of_zones,
    is_whole_log,
    stated_before,
)
from whenwhere.resources.self_reports import carry_corrections, carry_labels
from whenwhere.settings import EventSettings
from whenwhere.tables.internal import (
    CONDENSED_ACTIONS,
    DEVICE_SLOTS,
    EVENT_EVIDENCE,
    LIFELOG_STATUSES,
    PLACE_ANCHORS,
    SENSOR_DAYS,
    STAY_ANCHORS,
    ZONE_RUNS,
)
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS, PLACES
from whenwhere.tables.maps import OSM_EXTRACT

_from_readings = functools.partial(
    builds, graph="lifelog", kind=Kind.BY_DATE, files=["lifelog.sources", "lifelog.participants"]
)


def _readings(step: Step) -> pl.LazyFrame:
    """Returns a shard's readings from the staged files. Repeats count once."""
    rows_of = kept_rows if has_left_out_rows(step.scan(LIFELOG_STATUSES)) else unjudged_rows
    return rows_of(step.files("lifelog.sources"), step.shard_number, step.dates)


def _marked_readings(step: Step) -> pl.LazyFrame:
    """Returns the readings with what other blocks show of the sensors that name devices."""
    return with_names_devices(_readings(step), step.on(ALL_DATES).scan(SENSOR_DAYS).collect())


@_from_readings(SENSOR_DAYS, blocks=judged_together, reads=[LIFELOG_STATUSES])
def sensor_days(step: Step) -> pl.DataFrame:
    """Keeps who reports in each block, and which of their sensors name devices."""
    if is_whole_log(step):
        return SENSOR_DAYS.schema.to_frame()
    return list_sensor_days(_readings(step))


@_from_readings(DEVICE_SLOTS, blocks=blocks_with_sensors, reads=[LIFELOG_STATUSES, SENSOR_DAYS])
def device_slots(step: Step) -> pl.DataFrame:
    """Keeps what tells the carried device, so that it is chosen from all blocks together."""
    if is_whole_log(step):
        return DEVICE_SLOTS.schema.to_frame()
    return list_device_slots(_marked_readings(step))


@_from_readings(
    ZONE_RUNS,
    blocks=blocks_with_devices,
    reads=[LIFELOG_STATUSES, SENSOR_DAYS, DEVICE_SLOTS],
    settings=["timezone", "lifelog.follow_timezones"],
)
def zone_runs(step: Step, timezone: str, follow_timezones: bool) -> pl.DataFrame:
    """Keeps what tells the time zone, so that all blocks agree on each reading's local date."""
    if is_whole_log(step) or not follow_timezones:
        return ZONE_RUNS.schema.to_frame()
    return list_zone_runs(with_carried(_marked_readings(step), changes_of_devices(step)), timezone)


@_from_readings(
    LIFELOG_ACTIONS,
    blocks=blocks_with_zones,
    reads=[LIFELOG_STATUSES, SENSOR_DAYS, DEVICE_SLOTS, ZONE_RUNS],
    files=["lifelog.sources", "lifelog.apps", "lifelog.participants"],
    settings=["timezone", "lifelog.follow_timezones"],
)
def lifelog_actions(step: Step, timezone: str, follow_timezones: bool) -> pl.LazyFrame:
    """Gathers a shard's readings from the staged files. Repeats count once."""
    changes = () if is_whole_log(step) else (changes_of_devices(step), changes_of_zones(step))
    apps = step.side_table("lifelog.apps")
    return list_actions(_marked_readings(step), apps, timezone, follow_timezones, *changes)


@builds(CONDENSED_ACTIONS, graph="lifelog", kind=Kind.BY_DATE, reads=[LIFELOG_ACTIONS])
def condensed_actions(step: Step) -> pl.DataFrame:
    """Leaves out most fixes and scans, for the tables that need only their times."""
    return condense(step.scan(LIFELOG_ACTIONS))


@builds(
    EVENT_EVIDENCE,
    graph="lifelog",
    kind=Kind.BY_DATE,
    blocks=blocks_of_events,
    reads=[LIFELOG_ACTIONS, CONDENSED_ACTIONS],
    files=["lifelog.sources", "lifelog.participants"],
    settings=["lifelog.events"],
)
def event_evidence(step: Step, events: EventSettings) -> pl.DataFrame:
    """Finds a block's stays, and keeps what is needed to give them places and ways between."""
    stated = stated_before(step.on(ALL_DATES).scan(CONDENSED_ACTIONS), step.dates).collect()
    actions = pl.concat([stated.lazy(), step.scan(LIFELOG_ACTIONS)])
    return gather_evidence(actions, events, step.own_dates)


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
        step.side_table("lifelog.corrections"), step.carried_rows(STAY_ANCHORS), events
    )
    return None if given is None else name_unused(step.own_rows(given), events)


@builds(
    EVENTS,
    graph="lifelog",
    reads=[LIFELOG_ACTIONS, CONDENSED_ACTIONS, EVENT_EVIDENCE],
    carries=[STAY_ANCHORS],
    files=["lifelog.corrections"],
    settings=["lifelog.events"],
    checks=[events_tile_time, events_could_be_lived],
    warnings=[corrections_take_effect],
)
def events(step: Step, events: EventSettings) -> pl.DataFrame:
    """Finds stays and trips from GPS, cells and Wi-Fi (after Rawassizadeh et al., section 4.1)."""
    detected = events_from_evidence(step.scan(EVENT_EVIDENCE), step.scan(CONDENSED_ACTIONS), events)
    corrections = carry_corrections(step, detected)
    actions = actions_for_corrections(step, corrections, detected)
    return correct_events(detected, corrections, actions, events)


@builds(
    PLACES,
    graph="lifelog",
    reads=[EVENTS, OSM_EXTRACT],
    carries=[PLACE_ANCHORS],
    files=["lifelog.labels"],
    settings=["lifelog.label_radius_m", "calendar"],
)
def places(step: Step, label_radius_m: float, calendar: Calendar) -> pl.DataFrame:
    """Sums up the stays at each place, infers home and work, and labels it."""
    events = step.read(EVENTS)
    places = list_places(events, carry_labels(step, events, "place_id"), label_radius_m, calendar)
    extract = step.work_folder(OSM_EXTRACT) if OSM_EXTRACT in step.recipe.reads else None
    return with_guesses(places, extract)
