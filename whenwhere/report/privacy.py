"""The section on what may be handed out, and on the audit behind that."""

from collections.abc import Iterator

import polars as pl

from whenwhere.privacy.audit.questions import name_unanswerable
from whenwhere.privacy.release_summary import latest_release, name_exposure
from whenwhere.report import usage_charts
from whenwhere.report.blocks import Block, Details, Grid, Section, Sentences, Terms
from whenwhere.report.built_tables import Tables
from whenwhere.tables.aggregates import COUNTED

_GUARANTEE = {
    "Private traces": "The table `synthetic_traces`: invented people, drawn from noisy counts.",
    "Personal traces": "The table `personal_synthetic_traces`: an imitation of each real person, "
    "as the paper makes it. It can be linked to them.",
    "ε (epsilon)": "How much the releases may reveal. One person's data makes any result at most "
    "e^ε times as likely, plus δ, so smaller is safer.",
    "δ (delta)": "A small probability that is added to the bound of ε.",
}
_ATTACKS = {
    "membership auc": "How well an attack tells who was in the log. AUC is the chance that it "
    "ranks someone who was in above someone who was not: 0.5 is guessing, and 1 is certainty.",
    "planted users auc": "The same, for a few very unusual people who were added to a trial. They "
    "are so few that 0.3 to 0.7 is usual for guessing.",
    "link back share": "The share of traces that point to one real person.",
    "home inference share": "The share of people whose home is found from their other visits.",
    "time gap, distance gap": "How far a real row is from the most alike trace, in time and in "
    "space. The paper offers these, but a large gap proves no privacy.",
}
_OVERLAP = (
    "BC, the Bhattacharyya coefficient, is 1 if two distributions are the same, and 0 if they have "
    "nothing in common. Each row compares one distribution of the traces with that of the log."
)
_COMMUTING = (
    "A commuter's usual place in working hours is not their usual place at night. An overlap is "
    "the share of commutes, or of moves by direction and time of day, that match the log's, "
    "between squares of the size shown. It allows for sampling, so faithful traces score about 1."
)
_TRAITS = {
    "app rank": "The apps, from the most used in the real log.",
    "contact degree": "How many others were ever at the same location in the same time bin.",
    "entropy": "How evenly a person's use is spread over locations or apps.",
    "radius of gyration": "How far a person usually is from the centre of their visits.",
}


def section(tables: Tables) -> Section:
    """Returns the section on privacy, which is empty for a project that can have no release."""
    return Section("Privacy", [*_section_blocks(tables)], advice(tables))


def advice(tables: Tables) -> str:
    """Says which tables may be handed out: only those of a release, with differential privacy."""
    if not tables.has("releases"):
        if not (tables.has("personal_synthetic_traces") and tables.can_release):
            return ""
        return (
            "Share nothing yet. The private traces and their audit wait for `whenwhere run`, or a "
            "run launched in the UI. Drawing them spends privacy budget, so choose privacy.epsilon "
            "first."
        )
    releases = tables.read("releases")
    if exposure := name_exposure(releases):
        return f"Share nothing. Even {exposure}."
    traces = latest_release(releases, "traces")
    shared = ["synthetic_traces"] if traces else []
    if latest_release(releases, "aggregates"):
        shared += [table.name for table in COUNTED]
    sentence = f"Share {', '.join(shared)}, as the export command writes them, and nothing else"
    if traces and traces["users"] < traces["users_needed"]:
        needed = traces["users_needed"]
        return f"{sentence}; the traces are largely noise until the log has {needed:,} users."
    return f"{sentence}."


def _section_blocks(tables: Tables) -> Iterator[Block]:
    if tables.has("releases"):
        total = "All releases so far add up to ε = {total_epsilon:g} and δ = {total_delta:g}."
        others = "Do not share personal_synthetic_traces, this page, or any other table."
        releases = tables.read("releases")
        total = total.format(**releases.row(-1, named=True))
        if most := releases.select(pl.max("period_epsilon")).item():
            total += f" The most spent on one period is ε = {most:g}."
        yield Sentences("The budget", [total, others])
        yield Terms(_GUARANTEE)
    if tables.has("synthetic_traces"):
        metrics = tables.read("fidelity_metrics") if tables.has("fidelity_metrics") else None
        limits = [f"{sentence}." for sentence in name_unanswerable(metrics)]
        yield Sentences("What the private traces cannot answer", limits)
    if tables.has("privacy_metrics", "fidelity_metrics", "fidelity_curves"):
        note = "Traces give something away where they score beyond their chance level."
        yield Grid("Attacks on both kinds of traces", tables.ask("audit"), note)
        yield Terms(_ATTACKS)
        curves = usage_charts.real_and_synthetic(tables.read("fidelity_curves"))
        overlaps = tables.ask("overlaps").rename(lambda c: c if c == "distribution" else f"{c}_BC")
        overlaps = overlaps.filter(pl.any_horizontal(pl.col("^.*_BC$").is_not_null()))
        has_apps = "app" in overlaps["distribution"]
        traits = {word: text for word, text in _TRAITS.items() if has_apps or word != "app rank"}
        yield Details(
            "How closely the traces resemble the log",
            [
                Grid("Overlap with the log", overlaps, _OVERLAP),
                Grid("Commuting", tables.ask("commuting"), _COMMUTING),
                *curves,
                Terms(traits),
            ],
        )
