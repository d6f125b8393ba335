"""Draws a release of aggregates in three rounds. Between rounds it sees only noisy statistics."""

import datetime as dt
import functools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.shards import Compute
from whenwhere.inputs.limits import FIRST_YEAR, LAST_YEAR
from whenwhere.privacy.aggregates import contributions
from whenwhere.privacy.aggregates.contributions import BOUNDS, PAIR, PARTS, Round, Scope
from whenwhere.privacy.aggregates.margins import threshold
from whenwhere.privacy.aggregates.release import AggregateRelease, AggregateTerms, NoisyTable
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.dates import clear_of_expiry, in_window
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.core.rounds import Rounds
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.tables.schema import Table

# Exact noise costs about 12 microseconds a cell, and each pair of zones is a cell.
MAX_ZONES, MAX_CELLS = 2000, 4_000_000
ALWAYS_PAIRED_ZONES = 500

_BUDGET_WEIGHTS = {
    "users": 1,
    "months": 3,
    "zones": 1,
    "dates": 3,
    "pairs": 6,
    "private_presence_lengths": 2,
    "private_flows_lengths": 2,
    "private_presence": 38,
    "private_flows": 38,
    "private_presence_totals": 2,
    "private_flows_totals": 4,
}
_ZONE_SELECTION_WEIGHT = 12
# What is chosen by mistake only adds empty cells, so these need not be sure.
_MONTH_SDS, _DATE_SDS, _PAIR_SDS, _LENGTH_SDS = 4.0, 3.0, 2.5, 3.0
_PAIRED_ZONE_SDS = 1.0
_HOURS = pl.DataFrame({"local_hour": range(24)})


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
    zone_of_location: pl.DataFrame | None,
    compute: Compute,
) -> AggregateRelease:
    """Draws noisy counts of the shards' `usage_records`, at a cost of the terms' ε and δ."""
    refuse_unfit_zones(terms, zone_of_location)
    budget = aggregate_budget(terms)
    terms = clear_of_expiry(terms, shards, budget)
    scope = Scope(terms, zone_of_location)
    draw = _Draw(shards, scope, budget, compute)

    draw.count_in_scope(contributions.count_extent)
    users = draw.noisy_cells("users", pl.DataFrame({"everyone": [True]}))["units"].item() / UNIT
    days, zones = _days_of_busy_months(draw), _zones_by_use(draw)
    scope.zones = zones["zone_id"].head(MAX_ZONES).to_list()

    draw.count_in_scope(contributions.count_reach)
    scope.dates = draw.cells_above_noise("dates", days, _DATE_SDS)["local_date"].sort().to_list()
    pairs = draw.cells_above_noise("pairs", _possible_pairs(draw, zones), _PAIR_SDS)
    max_per_date = MAX_CELLS // max(len(scope.dates), 1)
    scope.zones = scope.zones[: max_per_date // 24]
    scope.pairs = pairs.filter(scope.is_in_zones()).head(max_per_date)
    dates = pl.Series("local_date", scope.dates, pl.Date).to_frame()
    cells = {
        PRIVATE_PRESENCE: _cross(
            pl.Series("zone_id", scope.zones, pl.String).to_frame(), dates, _HOURS
        ),
        PRIVATE_FLOWS: _cross(scope.pairs, dates),
    }
    scope.bounds = {table.name: _bound(draw, table, len(cells[table])) for table in cells}

    draw.count_in_scope(contributions.count_tables)
    return AggregateRelease(
        terms=terms,
        cost=budget.cost,
        users=max(0, round(users)),
        dates=scope.dates,
        zones=len(scope.zones),
        is_cut_to_size=len(scope.zones) < len(zones) or len(scope.pairs) < len(pairs),
        tables={table.name: _noisy_table(draw, table, cells[table]) for table in cells},
    )


class _Draw(Rounds):
    """Runs the rounds of one release of aggregates, each within the `scope` as it then is."""

    def __init__(
        self, shards: Sequence[pl.DataFrame | Path], scope: Scope, budget: Budget, compute: Compute
    ) -> None:
        super().__init__(shards, budget, compute)
        self.scope = scope

    def count_in_scope(self, counter: Round) -> None:
        """Runs a round of counting on every shard's visits to zones."""
        self.count(functools.partial(contributions.count_shard, counter, self.scope))

    def cells_above_noise(self, name: str, cells: pl.DataFrame, sds: float) -> pl.DataFrame:
        """Returns the cells whose noisy count is over `sds` standard deviations, largest first."""
        rows = self.noisy_cells(name, cells).filter(pl.col("units") > sds * self.noise_units(name))
        return rows.sort("units", descending=True).drop("units")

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


def _zones_by_use(draw: _Draw) -> pl.DataFrame:
    """Returns the public zones, or else those selected, with noisy `units`, the busiest first."""
    public = draw.scope.terms.public_zones
    if public is None:
        ids, votes = draw.select("zones")
        zones = pl.DataFrame([ids, votes.values], {"zone_id": str, "units": int}, orient="col")
    else:
        zones = draw.noisy_cells("zones", pl.DataFrame({"zone_id": public}, {"zone_id": pl.String}))
    return zones.sort("units", descending=True)


def _possible_pairs(draw: _Draw, zones: pl.DataFrame) -> pl.DataFrame:
    """Returns the pairs of zones to count. Each costs noise, so of many only used ones pair up."""
    used = (zones["units"] > _PAIRED_ZONE_SDS * draw.noise_units("zones")).sum()
    paired = draw.scope.zones[: max(int(used), ALWAYS_PAIRED_ZONES)]
    pairs = _cross(*(pl.Series(name, paired, pl.String).to_frame() for name in PAIR))
    return pairs.filter(pl.col(PAIR[0]) != pl.col(PAIR[1]))


def _bound(draw: _Draw, table: Table, cells: int) -> float:
    """Chooses, from noisy counts, the length to which each user's counts in a table are clipped.

    A low bound lowers the counts, and a high one drowns them in noise.
    The two errors are alike when as many users are clipped as the noise of all cells is long.
    At most a quarter are, since a count that is too low has no margin to show it.
    """
    name = f"{table.name}_lengths"
    units = draw.noisy_cells(name, pl.DataFrame({"bucket": range(len(BOUNDS))}))["units"].to_numpy()
    noise = draw.noise_units(name)
    sure = np.where(units > _LENGTH_SDS * noise, units, 0)
    # Noise alone fills a bucket now and then, and that must not set the bound.
    clipped = max(math.sqrt(cells) * draw.noise_units(table.name), (_LENGTH_SDS + 1) * noise)
    within = max(sure.sum() - clipped, 0.75 * sure.sum())
    return float(BOUNDS[np.searchsorted(np.cumsum(sure), within)])


def _noisy_table(draw: _Draw, table: Table, cells: pl.DataFrame) -> NoisyTable:
    """Adds noise to a table's cells and totals, and keeps the cells that clear the threshold."""
    per_count, per_total = draw.scope.units_per_count(table), draw.scope.units_per_total(table)
    noise_sd = draw.noise_units(table.name) / per_count
    min_count = threshold(noise_sd, len(cells))
    rows = draw.noisy_cells(table.name, cells).filter(pl.col("units") >= min_count * per_count)
    totals = draw.noisy_cells(f"{table.name}_totals", pl.DataFrame({"part": PARTS}))
    return NoisyTable(
        keys={name: rows[name].to_physical().to_list() for name in table.key},
        counts=(rows["units"] / per_count).to_list(),
        noise_sd=noise_sd,
        threshold=min_count,
        cells=len(cells),
        bound=UNIT / per_count,
        totals_noise_sd=draw.noise_units(f"{table.name}_totals") / per_total,
        **{part: units / per_total for part, units in totals.rows()},
    )


def _cross(*axes: pl.DataFrame) -> pl.DataFrame:
    """Returns every combination of the frames' rows."""
    return functools.reduce(lambda left, right: left.join(right, how="cross"), axes)
