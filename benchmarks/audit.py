"""Prints as Markdown what the attacks find in both kinds of traces, and how their people move.

Usage: python benchmarks/audit.py DIR, where `fidelity_metrics` and `privacy_metrics` are built.
The lists of the private trials are the project's locations and apps, or are selected, and
towers then fall back on their districts.
"""

import sys
from pathlib import Path

import polars as pl

from whenwhere.privacy.audit.comparison import metrics_table
from whenwhere.privacy.audit.sampled_audit import Audit
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.tables.traces import FIDELITY_METRICS, PERSONAL_SYNTHETIC_TRACES, PRIVACY_METRICS
from whenwhere.tables.usage import LOCATIONS, USAGE_RECORDS
from whenwhere.usage.records import read_vocabulary

CASES = [("public", 1), ("public", 1000), ("selected", 1), ("selected", 1000)]
ATTACKS = ("membership_auc", "link_back_share", "planted_users_auc", "home_inference_share")


def private_trials(project: Project) -> pl.DataFrame:
    """Returns rows like those of `privacy_metrics`, for each of the `CASES`."""
    warehouse = project.warehouse
    shards = [warehouse.single_file(USAGE_RECORDS, s) for s in warehouse.shards(USAGE_RECORDS)]
    locations, used = warehouse.scan(LOCATIONS).collect(), read_vocabulary(shards)
    public = {
        "location": Listing.of(locations.select("location_id", "latitude", "longitude")),
        "app": Listing.of(used["app"].to_frame()),
    }
    clock = {
        "bin_minutes": project.settings.lookup("usage.bin_minutes"),
        "timezone": project.settings.timezone,
    }
    audit = Audit(shards, locations, seed=project.settings.seed, **clock)
    terms = (
        Terms(
            epsilon=epsilon,
            delta=1e-9,
            public=public if lists == "public" else {},
            towers_have_districts=lists == "selected",
            **clock,
        )
        for lists, epsilon in CASES
    )
    names = [f"Private, {lists} lists, ε = {epsilon}" for lists, epsilon in CASES]
    return metrics_table(names, [audit.attack_private(used, each, Threads()) for each in terms])


def show(metrics: pl.DataFrame, beside: str) -> None:
    """Prints a row for each kind of traces, with the column `beside` in brackets."""
    value, other = pl.col("value").round(3), pl.col(beside).round(3)
    cell = pl.coalesce(pl.format("{} ({})", value, other), value.cast(pl.String), "reason")
    table = metrics.with_columns(cell=cell).pivot("metric", index="traces", values="cell")
    for row in (table.columns, ["---"] * table.width, *table.rows()):
        print("|", " | ".join(row), "|")
    print()


if __name__ == "__main__":
    project = Project(Path(sys.argv[1]))
    fidelity, privacy = (
        project.warehouse.scan(table).collect() for table in (FIDELITY_METRICS, PRIVACY_METRICS)
    )
    show(
        fidelity.filter(pl.col("metric").str.contains("^(step|zone|daily|commut|timed)")),
        "real_value",
    )
    personal = privacy.filter(traces=PERSONAL_SYNTHETIC_TRACES.name)
    attacks = pl.concat([personal, private_trials(project)], how="diagonal")
    show(attacks.filter(pl.col("metric").is_in(ATTACKS)), "chance_value")
