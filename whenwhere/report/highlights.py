"""The key plot or figures of a table, for Dagster's UI."""

import base64
import datetime as dt
from collections.abc import Callable

import polars as pl

from whenwhere.report import app_mix_charts, flow_charts, load_charts, usage_charts, zone_charts
from whenwhere.report.vega_lite import Chart

_PLOTS: dict[str, Callable[[pl.DataFrame], Chart]] = {
    "usage_days": usage_charts.daily_rows,
    "lifelog_days": usage_charts.daily_rows,
    "busy_hours": flow_charts.busiest_hours,
    "location_neighbours": flow_charts.neighbour_counts,
    "hourly_flows": flow_charts.moves_by_hour,
    "location_flows": flow_charts.largest_flows,
    "home_and_work": flow_charts.places_found,
    "location_population": flow_charts.residents_and_workers,
    "location_app_mix": app_mix_charts.city_mix,
    "poi_app_affinity": app_mix_charts.strongest_affinities,
    "predicted_app_mix": app_mix_charts.predicted_ranges,
    "app_mix_scores": app_mix_charts.scores,
    "patterns": usage_charts.pattern_hours,
    "fit_sweeps": usage_charts.convergence,
    "prediction_scores": usage_charts.scores,
    "prediction_calibration": usage_charts.calibration,
    "load_forecast_scores": load_charts.backtest,
    "load_outlook": load_charts.coming_peaks,
    "load_anomalies": load_charts.largest_anomalies,
}
# Of tables that may not fit in memory.
_LAZY_PLOTS: dict[str, Callable[[pl.LazyFrame], Chart]] = {
    "load_forecast": load_charts.coming_week,
    "zones": zone_charts.populations,
    "usage_stays": zone_charts.stay_lengths,
    "user_homes": zone_charts.homes_by_month,
    "zone_residents": zone_charts.residents_by_month,
    "relocations": zone_charts.relocations_by_month,
    "zone_presence": zone_charts.people_by_hour,
    "zone_trips": zone_charts.trips_by_hour,
    "zone_visitors": zone_charts.visitors_by_date,
}
_FILES = [pl.len().alias("files"), pl.col("^rows_.*$").sum()]
_NEWEST_DATE = pl.col("local_date").filter(pl.col("doubt").ne_missing("apart")).max()
_ON_NEWEST_DAY = pl.col("local_date") == _NEWEST_DATE
_ROWS, _USUAL = (pl.col(name).filter(_ON_NEWEST_DAY).sum() for name in ("rows", "expected_rows"))
_NEWEST_DAY = [
    _ROWS.alias("newest_day_rows"),
    pl.when(_USUAL > 0).then(100 * _ROWS / _USUAL).round(1).alias("newest_day_percent_of_usual"),
]
NIGHTLY = {
    "usage_days": _NEWEST_DAY,
    "lifelog_days": _NEWEST_DAY,
    "rejected_rows": [pl.len().alias("in_all")],
}


def _metric(name: str) -> pl.Expr:
    """Selects a metric of the private traces, the only ones that may be handed out."""
    is_private = (pl.col("traces") == "synthetic_traces") & (pl.col("metric") == name)
    return pl.col("value").filter(is_private).first().alias(f"private_{name}")


_FIGURES = {
    "usage_files": _FILES,
    "lifelog_files": _FILES,
    "usage_days": _NEWEST_DAY,
    "lifelog_days": _NEWEST_DAY,
    "usage_quality": [pl.col("records", "locations", "apps").median().name.prefix("median_")],
    "record_locations": [pl.sum("is_flip").alias("flips"), pl.count("origin_id").alias("moves")],
    "zones": [pl.count("population").alias("with_population")],
    "load_anomalies": [(pl.col("kind") == k).sum().alias(k) for k in ("drop", "surge", "feed")],
    "releases": [pl.col("total_epsilon", "users", "users_needed").drop_nulls().last()],
    "private_presence": [pl.col("users", "margin").median().name.prefix("median_")],
    "private_flows": [pl.col("trips", "margin").median().name.prefix("median_")],
    "private_pooled_presence": [pl.col("users", "margin").median().name.prefix("median_")],
    "private_pooled_flows": [pl.col("trips", "margin").median().name.prefix("median_")],
    "private_residents": [pl.sum("residents")],
    "private_commuters": [pl.sum("commuters")],
    "fidelity_metrics": [_metric(name) for name in ("hour_bc", "location_bc", "app_bc")],
    "privacy_metrics": [_metric("membership_auc")],
    "events": [(pl.col("state") == state).sum().alias(state) for state in ("stationary", "moving")],
    "places": [(pl.col("role") == role).sum().alias(f"{role}_places") for role in ("home", "work")],
    "event_clusters": [pl.col("events").sum().alias("events_in_routines")],
    "diary": [pl.col("is_anomaly").mean().alias("anomaly_share")],
    "daily_features": [pl.col("observed_share", "home_minutes").median().name.prefix("median_")],
}


def key_figures(table: str, rows: pl.LazyFrame) -> dict[str, float]:
    """Returns a few numbers that sum up a table, by name. Many tables have none."""
    return _evaluate_figures(rows, _FIGURES.get(table, []))


def nightly_figures(table: str, rows: pl.LazyFrame, today: dt.date) -> dict[str, float]:
    """Returns a table's figures on whether last night was normal, under names unique to it."""
    wanted = NIGHTLY.get(table, [])
    if wanted is _NEWEST_DAY:
        # If no file came, the newest day is the same as before, and only this shows it.
        age = pl.lit(today) - _NEWEST_DATE
        wanted = [*wanted, age.dt.total_days().alias("newest_day_age_days")]
    figures = _evaluate_figures(rows, wanted)
    return {f"{table.removesuffix('_days')}_{name}": value for name, value in figures.items()}


def _evaluate_figures(rows: pl.LazyFrame, figures: list[pl.Expr]) -> dict[str, float]:
    return {
        column.name: column[0] for column in rows.select(figures).collect() if column[0] is not None
    }


def key_plot(table: str, rows: pl.LazyFrame) -> str | None:
    """Returns a table's key plot as a Markdown image, or None if it has none."""
    chart = _PLOTS[table](rows.collect()) if table in _PLOTS else None
    chart = _LAZY_PLOTS[table](rows) if table in _LAZY_PLOTS else chart
    if chart is None or chart.rows.is_empty():
        return None
    return f"![{chart.title}](data:image/png;base64,{base64.b64encode(chart.png()).decode()})"
