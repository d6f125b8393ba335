"""Counts of people by zone, which may be handed out. No asset draws their release."""

import functools

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables import aggregates
from whenwhere.tables.traces import RELEASES


def some_count_clears_the_noise(step: Step) -> str | None:
    """There are enough users in some zone for a count to be published."""
    table = step.recipe.table
    if step.read(table).height:
        return None
    return impersonal(
        f"{table.name} is empty, because no count stands clear of the noise. It needs more users, "
        "larger zones or fewer dates. The pooled tables may have coarser counts"
    )


_builds = functools.partial(
    builds,
    graph="usage",
    after=[RELEASES],
    uses_aggregates=True,
    needs_users=True,
    needs_locations=True,
    from_lifelog=False,
)


@_builds(aggregates.PRIVATE_PRESENCE, warnings=[some_count_clears_the_noise])
@_builds(aggregates.PRIVATE_POOLED_PRESENCE)
@_builds(aggregates.PRIVATE_FLOWS, warnings=[some_count_clears_the_noise])
@_builds(aggregates.PRIVATE_POOLED_FLOWS)
@_builds(aggregates.PRIVATE_RESIDENTS)
@_builds(aggregates.PRIVATE_COMMUTERS)
def published_counts(step: Step) -> pl.DataFrame:
    """Lists the counts of the latest release of aggregates, and reads nothing else."""
    return step.ledger.aggregates().rows(step.recipe.table)
