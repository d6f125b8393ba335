"""The section on load: the map through the day, each location's past and future, and the totals."""

import datetime as dt
from typing import Any

import polars as pl

from whenwhere.report import load_charts
from whenwhere.report.blocks import Block, Section, View, packed
from whenwhere.report.built_tables import Tables
from whenwhere.report.location_names import with_names
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.load.outlook import OUTLOOK_WEEKS

MAX_LOCATIONS, MAX_LOCATIONS_IN_DETAIL, _FLOWS_AN_HOUR = 10_000, 500, 20
RECENT_DAYS = 7
_PAST_DAYS, _DAILY_DAYS, _MAX_ANOMALIES = 14, 365, 10_000
# A number takes some five bytes. With short bins, fewer locations get their detail.
_MAX_NUMBERS_IN_DETAIL = 1_000_000
_MAX_OVER_CAPACITY = 2_000
SLOTS = 48


def section(tables: Tables) -> Section:
    """Returns the section on load, which is empty without `location_load`."""
    if not tables.load_span:
        return Section("Load", [])
    blocks: list[Block] = [View("load", _view(tables))]
    if tables.has("load_forecast"):
        blocks.append(load_charts.coming_week(tables.ask("load/mean_forecast").lazy()))
    if tables.has("load_forecast_scores"):
        blocks.append(load_charts.backtest(tables.read("load_forecast_scores")))
    return Section("Load", blocks)


def _view(tables: Tables) -> dict[str, Any]:
    """Returns the data of the interactive map: locations, typical hours, flows and anomalies."""
    measure, hours = tables.load_span["measure"], tables.typical_hours
    totals = hours.group_by("location_id").agg(pl.sum("total"))
    ranked = totals.sort("total", "location_id", descending=[True, False])["location_id"]
    anomalies, over = _anomalies(tables), tables.capacities.filter("is_over")
    # Half of the detail goes to the locations in trouble, and the rest to the busiest.
    troubled = _in_turns(anomalies["location_id"].drop_nulls(), over["location_id"])
    troubled = troubled.head(MAX_LOCATIONS_IN_DETAIL // 2)
    is_shown = (pl.int_range(pl.len()) < MAX_LOCATIONS) | pl.first().is_in(troubled.implode())
    shown = ranked.to_frame().filter(is_shown).with_row_index("location")
    wanted = _in_turns(troubled, ranked.head(MAX_LOCATIONS_IN_DETAIL))
    # Users cannot be added up, and a longer bin cannot be shared among its hours.
    minutes = tables.bin_minutes if measure == "users" else max(60, tables.bin_minutes)
    hours = hours.with_columns(pl.col("amount") * minutes / tables.bin_minutes)
    slots = pl.DataFrame({"slot": range(SLOTS)}, {"slot": pl.Int32})
    typical = _series(shown, slots, hours, measure)
    locations = tables.with_positions(shown.with_columns(typical=typical["amount"]))
    locations = with_names(locations, "location_id").drop("location", "label")
    anomalies = anomalies.with_columns(_rounded(pl.col("expected", "observed"), measure))
    return {
        "measure": "megabytes" if measure == "bytes" else measure,
        "binMinutes": tables.bin_minutes,
        "typicalMinutes": minutes,
        "allLocations": len(ranked),
        "slots": tables.slots["slot"].to_list(),
        "locations": packed(locations.rename({"location_id": "id"})),
        "flows": packed(_flows_between_shown(tables, shown)),
        "anomalies": packed(_numbered(anomalies, shown)),
        "seeksAnomalies": tables.has("load_anomalies"),
        "recentDays": RECENT_DAYS,
        "overCapacity": packed(_numbered(_first_weeks(over, measure), shown)),
        "outlookWeeks": OUTLOOK_WEEKS,
        "allOverCapacity": len(over),
        "withCapacity": len(tables.capacities),
        "hasAllAnomalies": len(anomalies) < _MAX_ANOMALIES,
        **_detail(tables, wanted, shown),
    }


def _in_turns(*lists: pl.Series) -> pl.Series:
    """Merges lists of `location_id` by taking one from each in turn, with no id twice."""
    turns = pl.concat(
        ids.unique(maintain_order=True).to_frame().with_row_index("turn") for ids in lists
    )
    return turns.sort("turn", maintain_order=True)["location_id"].unique(maintain_order=True)


def _numbered(rows: pl.DataFrame, shown: pl.DataFrame) -> pl.DataFrame:
    """Replaces `location_id` with its number on the page, or keeps the `id` of one not shown."""
    rows = rows.join(shown, on="location_id", how="left", maintain_order="left")
    own_id = pl.when(pl.col("location").is_null()).then("location_id")
    return rows.with_columns(id=own_id).drop("location_id")


def _anomalies(tables: Tables) -> pl.DataFrame:
    if tables.has("load_anomalies"):
        limits = {"max_per_location": 20, "max_rows": _MAX_ANOMALIES}
        since = tables.load_span["last_date"] - dt.timedelta(RECENT_DAYS - 1)
        return tables.ask("load/anomalies", since=since, **limits)
    return pl.DataFrame(schema={"location_id": str, "expected": float, "observed": float})


def _first_weeks(over: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Returns the first week in which each location may pass its capacity, with bytes in MB."""
    if over.is_empty():
        return over
    is_bytes = pl.col("is_bytes") | (measure == "bytes")
    # Rounding as for a chart could make a bound equal to the capacity that it passes.
    amounts = pl.col("peak", "peak_high", "capacity") / pl.when(is_bytes).then(1e6).otherwise(1)
    return over.head(_MAX_OVER_CAPACITY).select(
        "location_id",
        amounts.round_sig_figs(5),
        day=pl.col("week_start").cast(pl.Int32),
        isBytes=is_bytes,
    )


def _flows_between_shown(tables: Tables, shown: pl.DataFrame) -> pl.DataFrame:
    if not tables.has("hourly_flows"):
        return pl.DataFrame(schema={"slot": int})
    ids = shown["location_id"]
    limits = {"max_rows": _FLOWS_AN_HOUR, "slot_minutes": max(tables.bin_minutes, 60)}
    flows = tables.ask("load/flows", locations=ids.to_list(), **limits)
    ends = {
        end: pl.col(f"{end}_id").replace_strict(ids, shown["location"], default=None)
        for end in ("origin", "destination")
    }
    return flows.select("slot", "moves", "users", **ends)


def _detail(tables: Tables, wanted: pl.Series, shown: pl.DataFrame) -> dict[str, Any]:
    """Returns the bins, dates and forecast of as many `wanted` locations as there is room for."""
    measure, last = tables.load_span["measure"], tables.load_span["last_date"]
    past_start, daily_start = (last - dt.timedelta(days - 1) for days in (_PAST_DAYS, _DAILY_DAYS))
    bins = tables.ask("load/past_bins", since=past_start, until=last)
    dates = tables.ask("load/dates", since=daily_start, until=last)
    numbers_each = len(bins) + len(dates) + 3 * 8 * MINUTES_PER_DAY // tables.bin_minutes
    wanted = wanted.head(min(MAX_LOCATIONS_IN_DETAIL, _MAX_NUMBERS_IN_DETAIL // numbers_each))
    chosen = shown.filter(pl.col("location_id").is_in(wanted.implode()))
    terms = {"measure": measure, "locations": wanted.to_list()}
    past = tables.ask("load/past", since=past_start, **terms)
    days = tables.ask("load/days", since=daily_start, **terms)
    detail = chosen.select(
        "location",
        past=_series(chosen, bins.select("bin_start"), past, measure)["amount"],
        days=_series(chosen, dates, days, measure)["amount"],
    )
    coming = pl.DataFrame(schema={"minute": int})
    if tables.has("load_forecast"):
        forecast = tables.ask("load/forecast", **terms)
        coming = forecast.select("bin_start", "minute").unique().sort("bin_start")
        ahead = _series(chosen, coming.select("bin_start"), forecast, measure, "low", "high")
        has_forecast = chosen["location_id"].is_in(forecast["location_id"].unique().implode())
        detail = detail.hstack(ahead.select(pl.when(has_forecast).then(pl.all())))
    # The real time to the next bin, since the wall clock jumps.
    pause = pl.col("bin_start").diff().shift(-1).dt.total_minutes()
    return {
        "detail": packed(detail.rename({"amount": "forecast"}, strict=False)),
        "bins": packed(bins.select("minute", minutesToNext=pause), "minute"),
        "dates": dates["local_date"].cast(pl.Int32).to_list(),
        "comingMinutes": coming["minute"].to_list(),
    }


def _series(
    locations: pl.DataFrame, axis: pl.DataFrame, rows: pl.DataFrame, measure: str, *others: str
) -> pl.DataFrame:
    """Returns for each location a list of its amounts along the axis, with 0 for a missing row."""
    key = ["location_id", *axis.columns]
    every = locations.select("location_id").join(axis, how="cross", maintain_order="left_right")
    amounts = every.join(rows, on=key, how="left", maintain_order="left")
    lists = amounts.group_by("location_id").agg(
        _rounded(pl.col("amount", *others).fill_null(0), measure)
    )
    in_order = locations.join(lists, on="location_id", how="left", maintain_order="left")
    return in_order.select("amount", *others)


def _rounded(amount: pl.Expr, measure: str) -> pl.Expr:
    """Rounds amounts to the digits that a chart can show, and turns bytes into megabytes."""
    amount = amount.cast(pl.Float64) / (1e6 if measure == "bytes" else 1)
    return pl.when(amount >= 100).then(amount.round()).otherwise(amount.round_sig_figs(3).round(4))
