"""The private releases, and the people invented from the latest, who may be handed out."""

import datetime as dt
from typing import Any

import polars as pl

from whenwhere.assets.usage.aggregates import Aggregation
from whenwhere.assets.usage.counted_rows import counted_records
from whenwhere.base.fingerprints import digest
from whenwhere.privacy import release_summary
from whenwhere.privacy.core.release import Kind, Listing, Terms
from whenwhere.privacy.release_summary import ReleaseStatus
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.settings import PrivacySettings
from whenwhere.tables.traces import RELEASES, SYNTHETIC_TRACES
from whenwhere.tables.usage import USAGE_RECORDS

_FILES = ("usage", "usage.locations", "usage.apps", "usage.zones")
_PUBLIC_COLUMNS = {"location": ("latitude", "longitude"), "app": ("category",)}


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
        *("keep_days", "usage.zone_h3_resolution"),
    ],
    uses_release=True,
    uses_aggregates=True,
    needs_locations=True,
    from_lifelog=False,
    warnings=[release_follows_the_settings, release_has_enough_users, release_protects_people],
)
def releases(step: Step, zone_h3_resolution: int, **settings: Any) -> pl.DataFrame:  # noqa: ANN401
    """Draws the first release of traces, and lists all releases. `whenwhere release` draws more."""
    terms = terms_for(step, **settings)
    if step.plan.must_draw_traces:
        draw(step, terms)
    entries = [entry.model_dump() for entry in step.ledger.entries()]
    log, standings = log_fingerprint(step), dict[Kind, ReleaseStatus]()
    traces = step.release() if step.ledger.latest("traces") else None
    if traces:
        latest = traces.terms
        standings["traces"] = ReleaseStatus(
            latest, terms, _with_districts(log, _districts(step, latest))
        )
    if step.ledger.latest("aggregates"):
        new = Aggregation(step, terms, settings["privacy"].public_side_tables, zone_h3_resolution)
        drawn = step.ledger.aggregates().terms
        standings["aggregates"] = ReleaseStatus(drawn, new.terms, new.input_fingerprint(log))
    return release_summary.releases_table(entries, standings, traces)


@builds(
    SYNTHETIC_TRACES,
    graph="usage",
    after=[RELEASES],
    settings=["seed"],
    needs_apps=True,
    uses_release=True,
    from_lifelog=False,
)
def synthetic_traces(step: Step, seed: int) -> pl.DataFrame:
    """Invents the private traces, which may be handed out. It reads only the latest release."""
    invented = step.once(lambda: InventedPeople(step.release(), seed))
    return pl.concat(invented.batches(step.shard))


def terms_for(
    step: Step,
    privacy: PrivacySettings,
    timezone: str,
    bin_minutes: int,
    first_date: dt.date | None,
    last_date: dt.date | None,
    keep_days: int | None,
) -> Terms:
    """Gathers what today's settings and public side tables would fix for a new release."""
    tables = {side: step.side_table(f"usage.{side}s") for side in _PUBLIC_COLUMNS}
    h3_resolution = step.files("usage").h3_resolution
    has_private_towers = h3_resolution is None and not privacy.public_side_tables
    return Terms(
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        timezone=timezone,
        bin_minutes=bin_minutes,
        first_date=first_date,
        last_date=last_date,
        keep_days=keep_days,
        locations_are_cells=h3_resolution is not None,
        h3_resolution=h3_resolution,
        towers_have_districts=has_private_towers and bool(districts_of_towers(tables["location"])),
        public={
            side: Listing.of(table.select(f"{side}_id", *_PUBLIC_COLUMNS[side]))
            for side, table in tables.items()
            if privacy.public_side_tables and table is not None
        },
    )


def draw(step: Step, terms: Terms) -> None:
    """Draws a release and adds it to the ledger. This spends budget for good."""
    districts = _districts(step, terms)
    with counted_records(step, terms) as shards:
        release = draw_release(shards, terms, step.compute, (), districts)
    step.ledger.add(release, _with_districts(log_fingerprint(step), districts))


def _districts(step: Step, terms: Terms) -> dict[str, str]:
    """From the side table alone, since the table `locations` has positions from the log too."""
    towers = step.side_table("usage.locations") if terms.towers_have_districts else None
    return districts_of_towers(towers)


def _with_districts(fingerprint: str, districts: dict[str, str]) -> str:
    return digest([fingerprint, list(districts.items())]) if districts else fingerprint


def log_fingerprint(step: Step) -> str:
    """Unlike a table's fingerprint, it stays the same when the code or the shards change."""
    log, state = step.files("usage"), step.plan.project.state
    hashes = digest(sorted({file.content_sha256 for file in log.files}))
    if state and hashes in state.release_inputs:
        return state.release_inputs[hashes]
    files = {digest([f.content_sha256, f.settings, f.contents.rows_valid]) for f in log.originals}
    return digest([sorted(files), log.dates, log.h3_resolution])
