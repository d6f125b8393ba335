"""The paper's personal traces, which must not be handed out, and the audit of both kinds."""

import polars as pl

from whenwhere.base.database import scan
from whenwhere.privacy.audit import fidelity
from whenwhere.privacy.audit.comparison import metrics_table
from whenwhere.privacy.audit.sampled_audit import Audit
from whenwhere.privacy.core.dates import dates_of
from whenwhere.resources.carried_fit import stored_fit
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.traces import (
    FIDELITY_CURVES,
    FIDELITY_METRICS,
    PERSONAL_SYNTHETIC_TRACES,
    PRIVACY_METRICS,
    SYNTHETIC_TRACES,
)
from whenwhere.tables.usage import LOCATIONS, PATTERNS, USAGE_RECORDS, USER_PATTERNS
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.population.subscribers import machine_ids

_CURVES = "curves.parquet"
_KINDS = (PERSONAL_SYNTHETIC_TRACES.name, SYNTHETIC_TRACES.name)
_AUDITED = (USAGE_RECORDS, PERSONAL_SYNTHETIC_TRACES, SYNTHETIC_TRACES, LOCATIONS)
_SETTINGS = ("usage.bin_minutes", "timezone", "seed")


@builds(
    PERSONAL_SYNTHETIC_TRACES,
    graph="usage",
    kind=Kind.PERIODIC,
    reads=[PATTERNS, USER_PATTERNS, USAGE_RECORDS, LOCATIONS],
    settings=["timezone", "seed"],
    needs_locations=True,
    from_lifelog=False,
)
def personal_synthetic_traces(step: Step, timezone: str, seed: int) -> pl.DataFrame:
    """Draws real users' traces (Wang et al., Algorithm 3). They must not be handed out."""
    own = step.read(USER_PATTERNS), step.read(USAGE_RECORDS)
    return synthesise(stored_fit(step).patterns(), *own, step.read(LOCATIONS), timezone, seed)


def _audit(step: Step, bin_minutes: int, timezone: str, seed: int) -> Audit:
    """Returns the audit, which compares each kind of traces with the dates that it is of."""
    date = pl.col("local_date")
    drawn = step.scan(PERSONAL_SYNTHETIC_TRACES).select(first=date.min(), last=date.max()).collect()
    personal = step.on(drawn.row(0) if drawn["first"].count() else step.dates).paths(USAGE_RECORDS)
    terms = step.release().terms
    released = step.on(dates_of(terms)).paths(USAGE_RECORDS)
    subscribers = step.side_table("usage.subscribers") if terms.leaves_out_machines else None
    machines = machine_ids(subscribers).to_list()
    return Audit(released, step.read(LOCATIONS), bin_minutes, timezone, seed, personal, machines)


@builds(
    FIDELITY_METRICS,
    graph="usage",
    reads=_AUDITED,
    files=["usage.subscribers"],
    settings=_SETTINGS,
    uses_release=True,
    kind=Kind.PERIODIC,
    from_lifelog=False,
)
def fidelity_metrics(step: Step, bin_minutes: int, timezone: str, seed: int) -> pl.DataFrame:
    """Compares visits, entropy, gyration, apps, contacts (section 5.5), moves and commutes."""
    audit = _audit(step, bin_minutes, timezone, seed)
    traces = step.paths(PERSONAL_SYNTHETIC_TRACES), step.paths(SYNTHETIC_TRACES)
    metrics, profiles = audit.fidelity(*traces, step.release(), step.compute)
    curves = pl.concat(
        fidelity.curves(profile, profiles[0]).with_columns(source=pl.lit(name))
        for name, profile in zip((USAGE_RECORDS.name, *_KINDS), profiles, strict=True)
    )
    curves.write_parquet(step.work_folder(FIDELITY_METRICS) / _CURVES, mkdir=True)
    return metrics_table(_KINDS, metrics)


@builds(FIDELITY_CURVES, graph="usage", reads=[FIDELITY_METRICS], from_lifelog=False)
def fidelity_curves(step: Step) -> pl.LazyFrame:
    """Keeps the distributions that were compared, for the report."""
    return scan([step.work_folder(FIDELITY_METRICS) / _CURVES])


@builds(
    PRIVACY_METRICS,
    graph="usage",
    reads=[*_AUDITED, PATTERNS],
    files=["usage.subscribers"],
    settings=_SETTINGS,
    uses_release=True,
    kind=Kind.PERIODIC,
    from_lifelog=False,
)
def privacy_metrics(step: Step, bin_minutes: int, timezone: str, seed: int) -> pl.DataFrame:
    """Attacks both kinds of traces, and measures the paper's gaps. Trials spend no budget."""
    audit = _audit(step, bin_minutes, timezone, seed)
    patterns, terms = stored_fit(step).patterns(), step.release().terms
    personal = step.paths(PERSONAL_SYNTHETIC_TRACES)
    return metrics_table(_KINDS, audit.privacy(personal, patterns, terms, step.compute))
