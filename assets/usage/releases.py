"""The private releases, and the people invented from the latest, who may be handed out."""

import logging
from typing import get_args

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.privacy import release_summary
from whenwhere.privacy.core.release import Kind
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_releases import list_releases, plan_release, spend_on, terms_for
from whenwhere.resources.release_dates import due_periods, next_terms
from whenwhere.tables.traces import RELEASES, SYNTHETIC_TRACES
from whenwhere.tables.usage import USAGE_RECORDS

_LOG = logging.getLogger("whenwhere")
_FILES = ("usage", "usage.locations", "usage.apps", "usage.zones", "usage.subscribers")


def release_follows_the_settings(step: Step) -> str | None:
    """The latest release was drawn from today's settings. Drawing another spends budget."""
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
def releases(step: Step, **_: object) -> pl.DataFrame:
    """Lists all releases. It draws the first of traces, and on a schedule each finished period."""
    policy = step.plan.release_policy
    if policy.must_draw_traces:
        spend_on(plan_release(step, "traces", next_terms(step)), step.ledger)
    for kind in get_args(Kind) if policy.is_scheduled else ():
        for first, last in due_periods(step, kind):
            try:
                planned = plan_release(step, kind, next_terms(step, first, last))
                spend_on(planned, step.ledger, step.setting("privacy").period)
            except UserError as error:
                # A refusal spends nothing, and must not hold up the night's other tables.
                _LOG.warning("The %s of %s to %s were not drawn. %s", kind, first, last, error)
    return list_releases(step, terms_for(step, None, None, None))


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
