"""The private releases, and the people invented from the latest, who may be handed out."""

import datetime as dt

import polars as pl

from whenwhere.privacy import release_summary
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_releases import PlannedTraces, list_releases, terms_for
from whenwhere.tables.traces import RELEASES, SYNTHETIC_TRACES
from whenwhere.tables.usage import USAGE_RECORDS

_FILES = ("usage", "usage.locations", "usage.apps", "usage.zones", "usage.subscribers")


def release_follows_the_settings(step: Step) -> str | None:
    """The latest release was drawn from today's settings. No run draws another."""
    return release_summary.name_staleness(step.read(RELEASES), "settings")


def release_has_enough_users(step: Step) -> str | None:
    """There are enough users for their habits to show through the noise."""
    return release_summary.name_shortfall(step.read(RELEASES))


def release_protects_people(step: Step) -> str | None:
    """The total ε and δ are small enough for the traces to be handed out."""
    return release_summary.name_exposure(step.read(RELEASES))


@builds(
    RELEASES,
    graph="usage",
    reads=[USAGE_RECORDS],
    files=_FILES,
    settings=[
        *("privacy", "timezone", "usage.bin_minutes", "first_date", "last_date"),
        *("keep_days", "usage.zone_h3_resolution", "calendar"),
    ],
    uses_release=True,
    uses_aggregates=True,
    needs_locations=True,
    from_lifelog=False,
    warnings=[release_follows_the_settings, release_has_enough_users, release_protects_people],
)
def releases(
    step: Step,
    first_date: dt.date | None,
    last_date: dt.date | None,
    keep_days: int | None,
    **_: object,
) -> pl.DataFrame:
    """Draws the first release of traces, and lists all releases. `whenwhere release` draws more."""
    terms = terms_for(step, first_date, last_date, keep_days)
    if step.plan.release_policy.must_draw_traces:
        traces = PlannedTraces(step, terms)
        step.ledger.add(traces.draw(), traces.input_fingerprint())
    return list_releases(step, terms)


@builds(
    SYNTHETIC_TRACES,
    graph="usage",
    after=[RELEASES],
    settings=["seed"],
    uses_release=True,
    from_lifelog=False,
)
def synthetic_traces(step: Step, seed: int) -> pl.DataFrame:
    """Invents the private traces, which may be handed out. It reads only the latest release."""
    invented = step.once(lambda: InventedPeople(step.release(), seed))
    return pl.concat(invented.batches(step.shard))
