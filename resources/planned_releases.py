"""The releases that today's settings and files would give. Each `step` is that of `releases`."""

import datetime as dt
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from whenwhere.base.dates import ALL_DATES
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.shapes import CALL_LOG
from whenwhere.privacy.core.dates import dates_of
from whenwhere.privacy.core.release import Kind, Listing, Terms
from whenwhere.privacy.release_summary import ReleaseStatus, releases_table
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.privacy.traces.release import Release
from whenwhere.privacy.traces.users_needed import users_needed
from whenwhere.resources.counted_rows import counted_shards, refuse_empty
from whenwhere.resources.engine.step import Step
from whenwhere.resources.exposure import account_of
from whenwhere.resources.ledger import Ledger
from whenwhere.resources.log_fingerprint import log_fingerprint
from whenwhere.resources.planned_aggregates import PlannedAggregates
from whenwhere.settings import Period, PrivacySettings
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.population.subscribers import machine_ids
from whenwhere.usage.records import bin_records

_PUBLIC_COLUMNS = {"location": ("latitude", "longitude"), "app": ("category",)}


def terms_for(
    step: Step, first_date: dt.date | None, last_date: dt.date | None, keep_days: int | None
) -> Terms:
    """Returns the terms that today's settings and public side tables give a release of traces."""
    privacy: PrivacySettings = step.setting("privacy")
    has_apps = step.files("usage").shape is not CALL_LOG
    tables = {
        "location": step.side_table("usage.locations"),
        "app": step.side_table("usage.apps") if has_apps else None,
    }
    h3_resolution = step.files("usage").h3_resolution
    has_private_towers = h3_resolution is None and not privacy.public_side_tables
    return Terms(
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        timezone=step.setting("timezone"),
        bin_minutes=step.setting("usage.bin_minutes"),
        first_date=first_date,
        last_date=last_date,
        keep_days=keep_days,
        locations_are_cells=h3_resolution is not None,
        h3_resolution=h3_resolution,
        towers_have_districts=has_private_towers and bool(districts_of_towers(tables["location"])),
        calendar=step.setting("calendar"),
        has_apps=has_apps,
        leaves_out_machines=bool(step.files("usage.subscribers")),
        public={
            side: Listing.of(table.select(f"{side}_id", *_PUBLIC_COLUMNS[side]))
            for side, table in tables.items()
            if privacy.public_side_tables and table is not None
        },
    )


class PlannedTraces:
    """Holds all that is fixed for a release of traces before the log is looked at."""

    def __init__(self, step: Step, terms: Terms) -> None:
        # From the side table alone, since the table `locations` has positions from the log too.
        towers = step.side_table("usage.locations") if terms.towers_have_districts else None
        self._step, self.terms, self._districts = step, terms, districts_of_towers(towers)
        subscribers = step.side_table("usage.subscribers") if terms.leaves_out_machines else None
        self._machines: list[str] = machine_ids(subscribers).to_list()

    def input_fingerprint(self) -> str:
        """Returns a digest of the log, and of any districts and machines that the terms use."""
        log = log_fingerprint(self._step)
        fixed = [table for table in (list(self._districts.items()), self._machines) if table]
        return digest([log, *fixed]) if fixed else log

    def draw(self) -> Release:
        """Draws noisy statistics. They spend budget for good once they are in the ledger."""
        with _counted_records(self._step, self.terms) as shards:
            refuse_empty(shards, self.terms)
            return draw_release(
                shards, self.terms, self._step.compute, self._machines, self._districts
            )


Planned = PlannedTraces | PlannedAggregates


def plan_release(step: Step, kind: Kind, terms: Terms) -> Planned:
    """Returns the release of either kind that today's settings give on these terms."""
    if kind == "traces":
        return PlannedTraces(step, terms)
    return PlannedAggregates(step, terms, step.setting("privacy").public_side_tables)


def spend_on(planned: Planned, ledger: Ledger, period: Period | None = None) -> None:
    """Draws a release and adds it to the ledger, which spends its budget for good."""
    fingerprint = planned.input_fingerprint()
    ledger.add(planned.draw(), fingerprint, period)


def list_releases(step: Step, wanted: Terms) -> pl.DataFrame:
    """Returns the table `releases`, with the latest of each kind compared to the `wanted` terms."""
    statuses: dict[Kind, ReleaseStatus] = {}
    traces = step.release() if step.ledger.latest("traces") else None
    if traces:
        fingerprint = PlannedTraces(step, traces.terms).input_fingerprint()
        statuses["traces"] = ReleaseStatus(traces.terms, wanted, fingerprint)
    if step.ledger.latest("aggregates"):
        new = PlannedAggregates(step, wanted, step.setting("privacy").public_side_tables)
        statuses["aggregates"] = new.status_of(step.ledger.aggregates())
    entries = [entry.model_dump() for entry in step.ledger.entries()]
    return releases_table(
        entries, account_of(step.plan.project), statuses, users_needed(traces) if traces else None
    )


@contextmanager
def _counted_records(step: Step, terms: Terms) -> Iterator[list[Path]]:
    """Gives the shards of `usage_records` as they would be if no row were rejected as a stray."""
    files = step.files("usage")
    if files.plausible_dates == ALL_DATES and files.h3_resolution is None:
        yield step.on(dates_of(terms)).paths(USAGE_RECORDS)
        return
    with counted_shards(step, terms, functools.partial(_binned, terms)) as (shards, _):
        yield shards


def _binned(terms: Terms, log: pl.LazyFrame) -> pl.LazyFrame:
    return bin_records(log.collect(), terms.bin_minutes, terms.timezone).lazy()
