"""Puts the sections that the tables allow into one page, which fetches and runs nothing.

Every query is bounded, so the page's size does not grow with the population.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jinja2
import polars as pl

from whenwhere.report import diary_charts, load_charts, usage_charts
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import clock, contrasts
from whenwhere.report.vega_lite import Chart
from whenwhere.usage.private.release_summary import latest_release, name_exposure, totals_so_far

_PEOPLE, _DAYS_OF_EACH, _DAYS_OF_ONE = 3, 21, 120
_LEAST_SHOWN_SHARE = 0.002
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("whenwhere.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


class Grid(NamedTuple):
    """A block of the page that is shown as a table."""

    title: str
    rows: pl.DataFrame


class Sentences(NamedTuple):
    """A block of the page that is shown as text."""

    title: str
    rows: list[str]


Block = Chart | Grid | Sentences


def project_page(tables: Tables, findings: pl.DataFrame) -> str:
    """The HTML report on a whole project. It holds personal data, and is not for sharing."""
    sections = {
        "The input": _inputs(tables),
        "Load": _load(tables),
        "Patterns": _patterns(tables),
        "Prediction": _prediction(tables),
        "Synthetic traces": _traces(tables),
    }
    if tables.has("action_contrasts"):
        for user_id in tables.ask("people", most=_PEOPLE)["user_id"]:
            sections[f"Diary of {user_id}"] = _person(tables, user_id, _DAYS_OF_EACH)
    topics = findings.group_by("topic", maintain_order=True).agg("sentence").rows()
    return _render("whenwhere report", topics, sections)


def person_page(tables: Tables, user_id: str) -> str:
    """The HTML report on one person: their diary, and their patterns of phone use."""
    sections = {
        "Diary": _person(tables, user_id, _DAYS_OF_ONE),
        "Phone use": _own_use(tables, user_id),
    }
    return _render(f"whenwhere report on {user_id}", [], sections)


def _render(
    title: str, topics: list[tuple[str, list[str]]], sections: dict[str, Iterator[Block]]
) -> str:
    filled = {name: [b for b in blocks if len(b.rows)] for name, blocks in sections.items()}
    shown = {name: blocks for name, blocks in filled.items() if blocks}
    return _TEMPLATES.get_template("report.html").render(title=title, topics=topics, sections=shown)


def _inputs(tables: Tables) -> Iterator[Block]:
    files = [tables.read(name) for name in ("usage_files", "lifelog_files") if tables.has(name)]
    counts = pl.col("^rows_(read|kept|skipped|duplicate|rejected)$").sum()
    roles = pl.concat(files).group_by(setting="role", maintain_order=True)
    yield Grid("What became of the rows", roles.agg(pl.len().alias("files"), counts).head(40))
    yield Grid("Why rows were rejected", tables.ask("rejections"))
    if tables.has("usage_days"):
        yield usage_charts.daily_rows(tables.read("usage_days"))
    if tables.has("usage_quality"):
        measures = tables.ask("usage_quality")
        measures = measures.filter((pl.col("measure") != "Apps") | (pl.col("value") > 0))
        yield usage_charts.cumulative_shares(measures, "How much each person has")
    if tables.has("daily_features", "lifelog_days"):
        yield usage_charts.daily_rows(tables.read("lifelog_days"))
        yield Grid("Coverage of each sensor", tables.ask("coverage"))


def _load(tables: Tables) -> Iterator[Block]:
    if tables.has("location_load"):
        busiest = tables.ask("busiest_locations")
        yield Grid("The busiest locations", busiest.select(c for c in busiest if c.count()))
    if tables.has("load_forecast"):
        yield load_charts.coming_week(tables.ask("mean_forecast").lazy())
    if tables.has("load_forecast_scores"):
        yield load_charts.backtest(tables.read("load_forecast_scores"))
    if tables.has("load_anomalies"):
        yield Grid("The largest drops, surges and faults of the feed", tables.ask("load_anomalies"))


def _patterns(tables: Tables) -> Iterator[Block]:
    if tables.has("pattern_profiles"):
        profiles = (
            tables.ask("patterns")
            .filter(pl.col("share") >= _LEAST_SHOWN_SHARE)
            .head(60)
            .join(tables.ask("profiles"), on="pattern_id", maintain_order="left")
        )
        label = pl.format("{}: {} ({}%)", "pattern_id", "name", (100 * pl.col("share")).round(1))
        profiles = profiles.select("facet", "weight", "excess", pattern=label, name="item")
        for facet in ("hour", "poi_category", "app_category"):
            yield usage_charts.pattern_heatmap(profiles, facet)
        yield usage_charts.convergence(tables.read("fit_sweeps"))


def _prediction(tables: Tables) -> Iterator[Block]:
    if tables.has("prediction_breakdown", "prediction_calibration"):
        scores = tables.read("prediction_scores")
        yield from (usage_charts.scores(scores, measure) for measure in ("top1", "log_loss"))
        yield usage_charts.breakdown(tables.read("prediction_breakdown"))
        yield usage_charts.calibration(tables.read("prediction_calibration"))
        unscored = (
            scores.filter(split="forward")
            .drop_nulls("reason")
            .group_by("reason", maintain_order=True)
        )
        yield Grid(
            "Not scored",
            unscored.agg(models=pl.col("model").unique(maintain_order=True).str.join(", ")),
        )


def _traces(tables: Tables) -> Iterator[Block]:
    """Audits the private traces, which may be handed out, and the personal ones, which may not."""
    if tables.has("releases"):
        yield Sentences("What may be shared", _sharing_advice(tables.read("releases")))
    if tables.has("privacy_metrics", "fidelity_metrics", "fidelity_curves"):
        yield Grid("The audit", tables.ask("audit"))
        yield from usage_charts.real_and_synthetic(tables.read("fidelity_curves"))
        yield Grid("Overlap with the log: 1 is the same", tables.ask("overlaps"))


def _sharing_advice(releases: pl.DataFrame) -> list[str]:
    """Only what comes from a release, with differential privacy, may ever be handed out."""
    release, traces = totals_so_far(releases), latest_release(releases, "traces")
    shared = ["synthetic_traces"] if traces else []
    if latest_release(releases, "aggregates"):
        shared += ["private_presence and private_flows"]
    total = "ε = {total_epsilon:g} and δ = {total_delta:g}".format(**release)
    if exposure := name_exposure(release):
        return [f"Nothing. Even {exposure}.", f"All releases so far add up to {total}."]
    advice = [
        f"Share {', '.join(shared)}, as the export command writes them. All releases so far have "
        f"differential privacy with {total}.",
        "Do not share personal_synthetic_traces, this page, or any other table.",
    ]
    if traces and traces["users"] < traces["users_needed"]:
        advice.append(
            f"The private traces are largely noise, and need {traces['users_needed']:,} users."
        )
    return advice


def _person(tables: Tables, user_id: str, days: int) -> Iterator[Block]:
    if tables.has("action_contrasts", "daily_features"):
        yield diary_charts.timeline(tables.ask("timeline", user_id=user_id, days=days))
        routines = tables.ask("routines", user_id=user_id).to_dicts()
        rows = [
            {
                "routine": row["doing"],
                "from": f"{clock(row['start_hour'])} ± {row['start_spread_minutes']:.0f} min",
                "until": f"{clock(row['end_hour'])} ± {row['end_spread_minutes']:.0f} min",
                "on": row["weekdays"],
                "times_a_week": f"{row['times_per_week']:.1f}",
            }
            for row in routines
        ]
        yield Grid("Routines", pl.DataFrame(rows))
        if tables.has_column("diary", "anomaly_reason"):
            yield Grid("Latest anomalies", tables.ask("anomalies", user_id=user_id))
        if tables.has_column("action_contrasts", "description"):
            yield Sentences("Contrasts", contrasts(tables, user_id))
        yield diary_charts.place_map(tables.ask("place_map", user_id=user_id))


def _own_use(tables: Tables, user_id: str) -> Iterator[Block]:
    if tables.has("user_patterns", "pattern_profiles"):
        own = tables.ask("own_patterns", user_id=user_id)
        if (own["their_apps"].fill_null("") == "").all():
            own = own.drop("their_apps")
        names = tables.ask("patterns").select("pattern_id", pattern="name")
        yield Grid(
            "Their patterns",
            names.join(own, on="pattern_id", maintain_order="right").drop("pattern_id"),
        )
