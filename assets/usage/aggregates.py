"""Counts of users and trips by zone, which may be handed out. No asset draws their release."""

import functools

import polars as pl

from whenwhere.assets.usage.counted_rows import counted_records
from whenwhere.base.database import scan
from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.fingerprints import digest
from whenwhere.privacy.aggregates.mechanism import draw_aggregates
from whenwhere.privacy.aggregates.release import AggregateRelease, AggregateTerms
from whenwhere.privacy.aggregates.zones import zones_of_locations
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE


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


class Aggregation:
    """What today's settings and side tables would fix for a new release of aggregates.

    `step` is that of `releases`, and `terms` are those that a release of traces would have.
    """

    def __init__(self, step: Step, terms: Terms, is_public: bool, resolution: int) -> None:
        named, towers = (step.side_table(f"usage.{name}") for name in ("zones", "locations"))
        self._step = step
        self.zones = zones_of_locations(named, towers, terms.locations_are_cells, resolution)
        self.terms = AggregateTerms(
            **terms.model_dump(
                include=Terms.model_fields.keys() - {"public", "towers_have_districts"}
            ),
            public={"zone": Listing.of(self.zones)} if is_public and self.zones is not None else {},
            zone_h3_resolution=resolution if named is None else None,
        )

    def input_fingerprint(self, log_fingerprint: str) -> str:
        """It covers the zones too, which the terms hold only if they are public."""
        return digest([log_fingerprint, None if self.zones is None else self.zones.rows()])

    def draw(self) -> AggregateRelease:
        """Draws noisy counts. They spend budget once they are in the ledger."""
        with counted_records(self._step, self.terms) as shards:
            if self.zones is not None:
                is_zoned = pl.col("location_id").is_in(self.zones["location_id"].implode())
                if (
                    scan(shards)
                    .filter(in_window(self.terms), is_zoned)
                    .head(1)
                    .collect()
                    .is_empty()
                ):
                    raise UserError(
                        "No location of the usage log has a zone, so no release was drawn. Compare "
                        "its ids with those in usage.zones or, without that, in usage.locations."
                    )
            return draw_aggregates(shards, self.terms, self.zones, self._step.compute)
