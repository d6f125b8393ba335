"""Counts of users and trips by zone, which may be handed out. No asset draws their release."""

import functools

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.tables.traces import RELEASES


def some_count_clears_the_noise(step: Step) -> str | None:
    """There are enough users in some zone for a count to be published."""
    table = step.recipe.table
    if step.read(table).height:
        return None
    return impersonal(
        f"{table.name} is empty, because no count stands clear of the noise. It needs more users, "
        "larger zones or fewer dates"
    )


_builds = functools.partial(
    builds,
    graph="usage",
    after=[RELEASES],
    uses_aggregates=True,
    needs_users=True,
    needs_locations=True,
    from_lifelog=False,
    warnings=[some_count_clears_the_noise],
)


@_builds(PRIVATE_PRESENCE)
@_builds(PRIVATE_FLOWS)
def published_counts(step: Step) -> pl.DataFrame:
    """Lists the counts of the latest release of aggregates, and reads nothing else."""
    return step.ledger.aggregates().rows(step.recipe.table)
