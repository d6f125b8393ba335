"""The release of aggregates that today's settings and files would give."""

from contextlib import AbstractContextManager
from operator import methodcaller
from pathlib import Path

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.shapes import POSITION
from whenwhere.privacy.aggregates.mechanism import draw_aggregates
from whenwhere.privacy.aggregates.own_counts import LOG_COLUMNS, SideTables
from whenwhere.privacy.aggregates.release import AggregateRelease, AggregateTerms
from whenwhere.privacy.aggregates.zones import public_listing, with_zones, zones_of_locations
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.release import Terms
from whenwhere.privacy.release_summary import ReleaseStatus
from whenwhere.resources.counted_rows import counted_shards, refuse_empty
from whenwhere.resources.engine.step import Step
from whenwhere.resources.log_fingerprint import log_fingerprint
from whenwhere.usage.population.subscribers import machine_ids

_SHARED_TERMS = {
    *("epsilon", "delta", "timezone", "bin_minutes", "calendar"),
    *("first_date", "last_date", "keep_days", "locations_are_cells", "h3_resolution"),
}


class PlannedAggregates:
    """Holds all that is fixed for a release of aggregates before the log is looked at.

    `step` is that of `releases`, and `terms` are those that a release of traces would have.
    `is_public` declares the zones public.
    """

    def __init__(self, step: Step, terms: Terms, is_public: bool) -> None:
        named, towers = (step.side_table(f"usage.{name}") for name in ("zones", "locations"))
        resolution = step.setting("usage.zone_h3_resolution")
        self._step = step
        self.zones = zones_of_locations(named, towers, terms.locations_are_cells, resolution)
        self.side_tables = SideTables(
            self.zones,
            None if towers is None else towers.select("location_id", *POSITION).sort("location_id"),
            machine_ids(step.side_table("usage.subscribers")),
        )
        self.terms = AggregateTerms(
            **terms.model_dump(include=_SHARED_TERMS),
            public=public_listing(self.zones) if is_public else {},
            zone_h3_resolution=resolution if named is None else None,
        )

    def input_fingerprint(self, of_stays: bool = True) -> str:
        """Returns a digest of the log and of the side tables that a release rests on."""
        zones, towers, machines = self.side_tables
        inputs = [log_fingerprint(self._step), None if zones is None else zones.rows()]
        if of_stays:
            inputs += [None if towers is None else towers.rows(), digest(list(machines))]
        return digest(inputs)

    def status_of(self, drawn: AggregateRelease) -> ReleaseStatus:
        """Sets a drawn release beside this one, in those things that the drawn one rests on."""
        unused = "bin_minutes" if drawn.counts_stays else "calendar"
        wanted = self.terms.model_copy(update={unused: getattr(drawn.terms, unused)})
        return ReleaseStatus(drawn.terms, wanted, self.input_fingerprint(drawn.counts_stays))

    def draw(self) -> AggregateRelease:
        """Draws noisy counts. They spend budget for good once they are in the ledger."""
        with self.counted_rows() as (shards, scratch):
            refuse_empty(shards, self.terms)
            used = scan(shards).filter(in_window(self.terms)).select("location_id").unique()
            locations = used.collect(engine="streaming")
            zoned = with_zones(locations, self.zones, self.terms)["zone_id"]
            if self.zones is not None and not zoned.count():
                raise UserError(
                    "No location of the usage log has a zone, so no release was drawn. Compare "
                    "its ids with those in usage.zones or, without that, in usage.locations."
                )
            compute = self._step.compute
            return draw_aggregates(shards, self.terms, self.side_tables, compute, scratch)

    def counted_rows(self) -> AbstractContextManager[tuple[list[Path], Path]]:
        """Gives the shards of the rows that are counted, and a scratch folder."""
        return counted_shards(self._step, self.terms, methodcaller("select", LOG_COLUMNS))
