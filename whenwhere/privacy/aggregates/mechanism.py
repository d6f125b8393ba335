"""Draws a release of aggregates in rounds. Between rounds it sees only noisy statistics."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.shards import Compute
from whenwhere.inputs.limits import FIRST_YEAR, LAST_YEAR
from whenwhere.privacy.aggregates import contributions
from whenwhere.privacy.aggregates.contributions import BOUNDS, PARTS, Scope
from whenwhere.privacy.aggregates.grains import CLIPPED, GRAINS, MEASURES, PAIR, Grain
from whenwhere.privacy.aggregates.margins import threshold
from whenwhere.privacy.aggregates.own_counts import SideTables, hours_of, write_own_counts
from whenwhere.privacy.aggregates.release import (
    AggregateRelease,
    AggregateTerms,
    NoisyTable,
    NoisyTotals,
)
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.dates import clear_of_expiry, in_window
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.core.rounds import Counts, Rounds

# Exact noise costs about 12 microseconds a cell, and each pair of zones is a cell.
MAX_ZONES, MAX_CELLS = 2000, 4_000_000
ALWAYS_PAIRED_ZONES = 500

_BUDGET_WEIGHTS = {
    "users": 1,
    "months": 2,
    "dates": 3,
    "end_hours": 1,
    "zones": 1,
    "pairs": 2,
    **{grain.lengths_name: grain.lengths_weight for grain in GRAINS if grain.lengths_weight},
    **{grain.name: grain.weight for grain in GRAINS},
    "presence_totals": 1,
    "trips_totals": 1,
}
_ZONE_SELECTION_WEIGHT = 12
# What is chosen by mistake only adds empty cells, so these need not be sure.
_MONTH_SDS, _PAIR_SDS, _LENGTH_SDS, _PAIRED_ZONE_SDS = 4.0, 2.0, 3.0, 1.0
# A date that was not logged would be filled with everybody's routine, so these must be.
_DATE_SDS, _MIN_SHARE_OF_USUAL_DATE, _DATES_AROUND = 4.5, 0.1, 29
# An hour is logged above the first, and a date shows where the log ends if one is above the second.
_HOUR_SDS, _BUSY_HOUR_SDS = 3.0, 15.0
_TRIPS_A_DAY = 2  # sets the bound where too few users travel for a histogram to show theirs


def budget_weights(terms: AggregateTerms) -> dict[str, int]:
    """Returns each statistic's weight in the split of ρ. Zones that are not public get more."""
    is_selected = terms.public_zones is None
    return _BUDGET_WEIGHTS | ({"zones": _ZONE_SELECTION_WEIGHT} if is_selected else {})


def aggregate_budget(terms: AggregateTerms) -> Budget:
    """Returns the unspent budget of a release of aggregates with these terms."""
    return Budget(terms, budget_weights(terms), selections=int(terms.public_zones is None))


def refuse_unfit_zones(terms: AggregateTerms, zone_of_location: pl.DataFrame | None) -> None:
    """Raises `UserError` for no zones, or too many zones or cells. It reads nobody's records."""
    if zone_of_location is not None and zone_of_location.is_empty():
        raise UserError(
            impersonal(
                "The aggregates need zones. Name a table of location_id and zone_id in "
                "usage.zones, or one of the towers' positions in usage.locations. Polygons need "
                "those positions too, and must hold some of them."
            )
        )
    zones = 0 if zone_of_location is None else zone_of_location["zone_id"].n_unique()
    if zones > MAX_ZONES:
        raise UserError(
            impersonal(
                f"There are {zones:,} zones, and the aggregates can have {MAX_ZONES:,}. Make them "
                "larger, in usage.zones or with a lower usage.zone_h3_resolution."
            )
        )
    first, last = terms.first_date, terms.last_date
    if first and last and (cells := zones * 24 * ((last - first).days + 1)) > MAX_CELLS:
        raise UserError(
            impersonal(
                f"{zones:,} zones in each hour from {first} to {last} are {cells:,} cells, and "
                f"a table can have {MAX_CELLS:,}. Choose fewer dates, or larger zones."
            )
        )


def draw_aggregates(
    shards: Sequence[pl.DataFrame | Path],
    terms: AggregateTerms,
    side_tables: SideTables,
    compute: Compute,
    scratch: Path,
) -> AggregateRelease:
    """Draws noisy counts of people from the shards of a log, at a cost of the terms' ε and δ.

    Each user's exact counts are written to `scratch`, which the caller deletes.
    """
    refuse_unfit_zones(terms, side_tables.zones)
    budget = aggregate_budget(terms)
    terms = clear_of_expiry(terms, shards, budget)
    scope = Scope(terms, side_tables)

    draw = _Draw(shards, scope, budget, compute)
    draw.count_in_scope(contributions.count_months)
    users = draw.noisy_cells("users", pl.DataFrame({"everyone": [True]}))["units"].item() / UNIT
    scope.dates = _logged_dates(draw, _days_of_busy_months(draw))
    hours = _logged_hours(draw)

    write = functools.partial(write_own_counts, terms, side_tables, hours)
    tasks = [(shard, scratch / f"counts{number}") for number, shard in enumerate(shards)]
    batches = [batch for written in compute.map(write, tasks) for batch in written]
    draw = _Draw(batches, scope, budget, compute)
    is_cut_to_size = _choose_places(draw)
    grains = _grains_that_pool_enough(scope, budget)
    _choose_bounds(draw, grains, hours)

    tables = {}
    for depth in range(max(map(len, grains.values()))):
        draw.count_in_scope(contributions.count_next_grains)
        for own in (own for own in grains.values() if depth < len(own)):
            cells = _cells(scope, own[: depth + 1], hours)
            tables[own[depth].name] = _noisy_table(draw, own[depth], cells)
    draw.count_in_scope(contributions.count_totals)
    return AggregateRelease(
        terms=terms,
        cost=budget.cost,
        users=max(0, round(users)),
        dates=scope.dates,
        end_hours=(*hours["local_hour"].head(1), *hours["local_hour"].tail(1)),
        days_off=hours.filter("is_day_off")["local_date"].unique().sort().to_list(),
        zones=len(scope.zones),
        is_cut_to_size=is_cut_to_size,
        tables=tables,
        totals={measure: _noisy_totals(draw, measure) for measure in CLIPPED},
        counts_stays=True,
    )


class _Draw(Rounds):
    """Runs the rounds of one release of aggregates, each within the `scope` as it then is."""

    def __init__(
        self, shards: Sequence[pl.DataFrame | Path], scope: Scope, budget: Budget, compute: Compute
    ) -> None:
        super().__init__(shards, budget, compute)
        self.scope = scope

    def count_in_scope(self, counter: Callable[[Scope, Any], Counts]) -> None:
        """Runs a round of counting on every shard of the log, or on every batch of users."""
        self.count(functools.partial(counter, self.scope))

    def cells_above_noise(self, name: str, cells: pl.DataFrame, sds: float) -> pl.DataFrame:
        """Returns the cells whose noisy `units` are over `sds` standard deviations, most first."""
        rows = self.noisy_cells(name, cells).filter(pl.col("units") > sds * self.noise_units(name))
        return rows.sort("units", descending=True)

    def noise_units(self, name: str) -> float:
        """Returns the standard deviation of a statistic's noise, in units."""
        return self._budget.noise_users(name) * UNIT


def _days_of_busy_months(draw: _Draw) -> pl.DataFrame:
    """Returns the release's dates in the months whose noisy votes stand clear of the noise."""
    every_day = pl.date_range(dt.date(FIRST_YEAR, 1, 1), dt.date(LAST_YEAR, 12, 31), eager=True)
    days = pl.DataFrame({"local_date": every_day, "month": every_day.dt.month_start()})
    days = days.filter(in_window(draw.scope.terms))
    months = draw.cells_above_noise("months", days.select(pl.col("month").unique()), _MONTH_SDS)
    return days.join(months, on="month", how="semi").drop("month")


def _logged_dates(draw: _Draw, days: pl.DataFrame) -> list[dt.date]:
    """Returns the `days` whose noisy votes show that they were logged, and not by a stray few."""
    draw.count_in_scope(contributions.count_dates)
    dates = draw.cells_above_noise("dates", days, _DATE_SDS).sort("local_date")
    usual = pl.col("units").rolling_median(_DATES_AROUND, min_samples=1, center=True)
    return dates.filter(pl.col("units") >= _MIN_SHARE_OF_USUAL_DATE * usual)["local_date"].to_list()


def _logged_hours(draw: _Draw) -> pl.DataFrame:
    """Returns the hours of the scope's dates, but for those that clearly lie outside the log."""
    hours = hours_of(draw.scope.dates, draw.scope.terms)
    draw.count_in_scope(contributions.count_end_hours)
    date, hour = pl.col("local_date"), pl.col("local_hour")
    ends = hours.filter((date == date.first()) | (date == date.last())).select(date, hour)
    sds = pl.col("units") / draw.noise_units("end_hours")
    logged = draw.noisy_cells("end_hours", ends).filter(
        sds > _HOUR_SDS, sds.max().over(date) > _BUSY_HOUR_SDS
    )
    spans = logged.group_by(date).agg(first=hour.min(), last=hour.max())
    is_before = (date == date.first()) & (hour < pl.col("first"))
    is_after = (date == date.last()) & (hour > pl.col("last"))
    spanned = hours.join(spans, on="local_date", how="left", maintain_order="left")
    return spanned.remove(is_before | is_after).select(hours.columns)


def _choose_places(draw: _Draw) -> bool:
    """Gives the scope its zones and each grain's places, and tells whether a limit cut them."""
    scope = draw.scope
    max_per_date = MAX_CELLS // max(len(scope.dates), 1)
    draw.count_in_scope(contributions.count_zones)
    by_use = _zones_by_use(draw)
    zones = by_use.head(min(MAX_ZONES, max_per_date // 24))
    scope.zones = zones["zone_id"].to_list()
    # Each pair costs noise, so of many zones only used ones pair up.
    used = (zones["units"] > _PAIRED_ZONE_SDS * draw.noise_units("zones")).sum()
    paired = scope.zones[: max(int(used), ALWAYS_PAIRED_ZONES)]
    for grain in GRAINS:
        ids = paired if len(grain.places) > 1 else scope.zones
        places = _cross(*(pl.Series(name, ids, pl.String).to_frame() for name in grain.places))
        is_trip = pl.col(PAIR[0]) != pl.col(PAIR[1])
        scope.places[grain.name] = places.filter(is_trip) if grain.places == PAIR else places

    draw.count_in_scope(contributions.count_reach)
    daily = MEASURES["trips"][0].name
    pairs = draw.cells_above_noise("pairs", scope.places[daily], _PAIR_SDS)
    scope.places[daily] = pairs.head(max_per_date).select(PAIR)
    return len(zones) < len(by_use) or len(pairs) > max_per_date


def _zones_by_use(draw: _Draw) -> pl.DataFrame:
    """Returns the public zones, or else those selected, with noisy `units`, the busiest first."""
    public = draw.scope.terms.public_zones
    if public is None:
        ids, votes = draw.select("zones")
        zones = pl.DataFrame([ids, votes.values], {"zone_id": str, "units": int}, orient="col")
    else:
        zones = draw.noisy_cells("zones", pl.DataFrame({"zone_id": public}, {"zone_id": pl.String}))
    return zones.sort("units", descending=True)


def _grains_that_pool_enough(scope: Scope, budget: Budget) -> dict[str, list[Grain]]:
    """Returns each measure's grains. One with too few dates gives its share to the finest.

    If that has too few as well, presence and trips divide the share.
    """
    for measure, grains in MEASURES.items():
        is_counted = len(scope.dates) >= grains[0].min_dates
        heirs = {MEASURES[name][0].name: 1 for name in ([measure] if is_counted else CLIPPED)}
        for grain in (grain for grain in grains if len(scope.dates) < grain.min_dates):
            shares = [*filter(budget.covers, (grain.name, grain.lengths_name))]
            budget.reallocate(dict.fromkeys(shares, 1), heirs)
            del scope.places[grain.name]
    return {name: [g for g in own if g.name in scope.places] for name, own in MEASURES.items()}


def _slots(grains: Sequence[Grain], hours: pl.DataFrame) -> pl.DataFrame:
    """Returns the times of the last of some grains, each with its `slots`: those of the first."""
    times = grains[-1].times
    finest = hours.unique(grains[0].times) if grains[0].times else hours.head(1)
    slots = finest.group_by(*times, _all=pl.lit(0)).agg(slots=pl.len().cast(pl.Int64))
    return slots.drop("_all").sort(pl.all())


def _choose_bounds(draw: _Draw, grains: dict[str, list[Grain]], hours: pl.DataFrame) -> None:
    """Gives the scope the length to which each user's counts at each grain are clipped."""
    for measure, own in grains.items():
        # A user is in one zone each hour and has one home, but may make any number of trips.
        bound = {"presence": math.sqrt(len(hours)), "trips": math.inf}.get(measure, 1)
        pooled_before = 1
        for grain in own:
            slots = _slots([own[0], grain], hours)["slots"]
            # Pooling n times makes a user at most √n times as long.
            pooled = max([1, *slots])
            bound *= math.sqrt(pooled / pooled_before)
            if grain.lengths_weight:
                chosen = _usual_length(draw, grain, len(draw.scope.places[grain.name]) * len(slots))
                unseen = bound if math.isfinite(bound) else math.sqrt(_TRIPS_A_DAY * len(slots))
                bound = min(bound, chosen or unseen)
            draw.scope.bounds[grain.name], pooled_before = max(bound, 1), pooled


def _usual_length(draw: _Draw, grain: Grain, cells: int) -> float | None:
    """Chooses a grain's bound from a noisy histogram of lengths, unless that is all noise.

    A low bound lowers the counts, and a high one drowns them in noise.
    The two errors are alike when as many users are clipped as the noise of all cells is long.
    At most a quarter are, since a count that is too low has no margin to show it.
    """
    buckets = pl.DataFrame({"bucket": range(len(BOUNDS))})
    units = draw.noisy_cells(grain.lengths_name, buckets)["units"].to_numpy()
    noise = draw.noise_units(grain.lengths_name)
    sure = np.where(units > _LENGTH_SDS * noise, units, 0)
    # Noise alone fills a bucket now and then, and that must not set the bound.
    by_chance = (_LENGTH_SDS + 1) * noise
    if sure.sum() <= by_chance:
        return None
    clipped = max(math.sqrt(cells) * draw.noise_units(grain.name), by_chance)
    within = max(sure.sum() - clipped, 0.75 * sure.sum())
    return float(BOUNDS[np.searchsorted(np.cumsum(sure), within)])


def _cells(scope: Scope, grains: Sequence[Grain], hours: pl.DataFrame) -> pl.DataFrame:
    """Returns the cells of the last of a measure's grains, with the `slots` that each has left.

    A cell that pools places has no one number of slots, and gets null.
    """
    *finer, grain = grains
    cells = _cross(scope.places[grain.name], _slots(grains, hours))
    if grain.places != grains[0].places:
        return cells.with_columns(slots=pl.lit(None, pl.Int64))
    for published in (scope.published[other.name] for other in finer):
        if "local_date" in published and "is_day_off" in grain.times:
            published = published.join(hours, on=grains[0].times)
        taken = published.group_by(grain.key).agg(taken=pl.sum("slots"))
        cells = cells.join(taken, on=grain.key, how="left", maintain_order="left")
        cells = cells.select(*grain.key, pl.col("slots") - pl.col("taken").fill_null(0))
    return cells.filter(pl.col("slots") > 0)


def _noisy_table(draw: _Draw, grain: Grain, cells: pl.DataFrame) -> NoisyTable:
    """Adds noise to a grain's cells, and publishes those that clear the threshold."""
    per_count = draw.scope.units_per_count(grain)
    noise_sd = draw.noise_units(grain.name) / per_count
    min_count = threshold(noise_sd, len(cells))
    noisy = draw.noisy_cells(grain.name, cells.select(grain.key)).with_columns(cells["slots"])
    rows = noisy.filter(pl.col("units") >= min_count * per_count)
    draw.scope.published[grain.name] = rows.drop("units")
    return NoisyTable(
        keys={name: rows[name].to_physical().to_list() for name in grain.key},
        counts=(rows["units"] / per_count).to_list(),
        slots=rows["slots"].to_list() if grain.label else [],
        noise_sd=noise_sd,
        threshold=min_count,
        cells=len(cells),
        bound=UNIT / per_count,
    )


def _noisy_totals(draw: _Draw, measure: str) -> NoisyTotals:
    """Adds noise to a measure's totals."""
    name, per_total = f"{measure}_totals", draw.scope.units_per_total(measure)
    totals = draw.noisy_cells(name, pl.DataFrame({"part": PARTS}))
    return NoisyTotals(
        totals_noise_sd=draw.noise_units(name) / per_total,
        **{part: units / per_total for part, units in totals.rows()},
    )


def _cross(*axes: pl.DataFrame) -> pl.DataFrame:
    """Returns every combination of the frames' rows."""
    return functools.reduce(lambda left, right: left.join(right, how="cross"), axes)
