"""The coming week's load: the usual load, adjusted by a recent level that fades."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from whenwhere.base.arrays import Ints
from whenwhere.base.blas import one_blas_thread
from whenwhere.base.errors import UserError, impersonal
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.tables.load import LOAD_FORECAST
from whenwhere.usage.load.grid import Block, Grid
from whenwhere.usage.load.history import History, Judged, latest_history
from whenwhere.usage.load.spans import runs
from whenwhere.usage.load.usual import TINY, Loads, Usual, median_of_known, or_zero

FORECAST_DAYS = 7
_MAX_ROWS = 250_000_000
_Z_OF_INTERVAL = NormalDist().inv_cdf(0.9)
# A drop or surge that is still going after so long is the new level.
_LASTING_DAYS = 2
# In standard deviations: how far one bin can pull the recent level.
_RECENT_CLIP = 1.5


class _RecentLevel(NamedTuple):
    """Says how far back a recent level looks, how much of it is kept, and how fast that fades."""

    half_life_hours: float
    weight: float
    fading_hours: float


_RECENT_LEVELS = (_RecentLevel(48, 0.6, 240), _RecentLevel(3, 0.6, 12))


class Band(NamedTuple):
    """Holds a forecast and its 80% interval, as locations × bins."""

    middle: Loads
    low: Loads
    high: Loads


def forecast_load(
    location_load: pl.LazyFrame, bin_minutes: int, timezone: str, calendar: Calendar = PLAIN_WEEK
) -> pl.LazyFrame:
    """Returns the table `load_forecast`, sorted and lazy: a sink holds a few blocks at once."""
    if (history := latest_history(location_load, bin_minutes, timezone, calendar)) is None:
        return pl.LazyFrame(schema=LOAD_FORECAST.schema)
    bins, locations = coming_bins(history), len(history.location_ids)
    if locations * len(bins) > _MAX_ROWS:
        raise UserError(
            impersonal(
                f"A week's forecast of {locations:,} locations in bins of {bin_minutes} minutes "
                f"would have more than {_MAX_ROWS:,} rows. Raise bin_minutes, or merge locations."
            )
        )

    def pieces(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for piece in _forecast_blocks(history, bins):
            wanted = piece if predicate is None else piece.filter(predicate)
            yield wanted.select(columns or pl.all())

    return register_io_source(pieces, schema=LOAD_FORECAST.schema)


def _forecast_blocks(history: History, bins: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yields the rows of `load_forecast`, for a block of locations at a time."""
    for block in history.blocks(history.measures):
        locations = len(block.location_ids)
        rows = bins.select("bin_start", "local_time")[np.tile(np.arange(len(bins)), locations)]
        columns = {"location_id": block.location_ids.gather(np.arange(locations).repeat(len(bins)))}
        for measure, band in forecast_block(history, block, bins).items():
            for suffix, values in zip(("", "_low", "_high"), band, strict=True):
                columns[measure + suffix] = pl.Series(values.ravel(), nan_to_null=True)
        absent = {
            name: None for name in LOAD_FORECAST.schema if name not in {*columns, *rows.columns}
        }
        yield (
            LOAD_FORECAST.conform(rows.with_columns(**columns, **absent))
            .with_columns(pl.selectors.float().round(3))
            .collect()
        )


def coming_bins(history: History) -> pl.DataFrame:
    """Returns the bins to forecast: the rest of the last day, and seven more days.

    Their cells go on from the history's.
    """
    return _extended(history.grid).bins().filter(pl.col("local_time") > history.last)


@one_blas_thread()
def forecast_block(history: History, block: Block, bins: pl.DataFrame) -> dict[str, Band]:
    """Forecasts each measure of a block in the `coming_bins`.

    The first measure tells which past bins are unusual, and so are not learned from.
    """
    judged = history.judge(block.loads[history.measures[0]])
    factors = _history_factors(judged, history)
    cells, bands = bins["cell"].to_numpy().astype(np.int64), {}
    for measure, load in block.loads.items():
        adjusted = load * factors
        # Bytes peak at hours of their own, such as those of films.
        shape = 1.0 if measure == "bytes" else history.daily_shape
        usual = history.fit(adjusted, judged.is_crowded, shape)
        middle, variance = _moments(history, adjusted, usual, cells)
        scale = ~judged.is_retired[:, None] * np.ones(len(cells), np.float32)
        if measure != "users":
            scale *= bins["exposure"].to_numpy()
        band = _band(middle * scale, variance * scale)
        # Such as bytes, at a location whose rows never gave any.
        is_absent = (np.isnan(load) & history.is_logged).any(axis=1) & ~(load > 0).any(axis=1)
        for part in band:
            part[is_absent] = np.nan
        bands[measure] = band
    return bands


def _extended(grid: Grid) -> Grid:
    """Returns the grid with the days of the forecast added."""
    return replace(grid, days=grid.days + FORECAST_DAYS)


def _history_factors(judged: Judged, history: History) -> Loads:
    """Returns a factor for each past bin: NaN to leave it out, or its step to a lasting level.

    A silent location is expected back.
    """
    is_unusual, slots = judged.is_drop | judged.is_surge, history.grid.slots
    factors = np.where(is_unusual | np.isnan(judged.observed), np.float32("nan"), np.float32(1))
    for location, start, end in zip(*runs(is_unusual), strict=True):
        if end - start < _LASTING_DAYS * slots or end <= history.grid.cells - slots:
            continue
        observed, expected = (part[location, start:end] for part in judged[:2])
        is_known = ~np.isnan(observed)
        if np.nansum(observed[-slots:]):
            factors[location, :start] *= observed[is_known].sum() / (
                expected[is_known].sum() + TINY
            )
            factors[location, start:end] = np.where(is_known, 1, np.nan)
    return factors


def _moments(history: History, load: Loads, usual: Usual, cells: Ints) -> tuple[Loads, Loads]:
    """Returns the mean and variance of the load in the coming cells."""
    grid = history.grid
    # The size of a crowd says nothing of the load between crowds, nor that of a crowd.
    is_known = ~np.isnan(load) & np.isnan(usual.crowd)[:, grid.week.weekdays].reshape(load.shape)
    observed, expected = or_zero(load) * is_known, usual.expected(history.week) * is_known
    day, slot = np.divmod(cells, grid.slots)
    coming = _extended(grid).week
    like = np.append(history.week.like, coming.like[grid.days :])
    middle = usual.level[:, -1] * usual.profile[:, like[day], slot]
    dispersion = usual.dispersion[:, 0] * usual.level[:, -1]
    burst = dispersion.mean(axis=1, keepdims=True)

    reach = _RECENT_CLIP * np.sqrt(burst * expected)
    observed = np.clip(observed, expected - reach, expected + reach + _RECENT_CLIP * burst)

    hours = grid.bin_minutes / 60
    age_hours = np.maximum(cells[0] - 1 - np.arange(grid.cells, dtype=np.float32), 0) * hours
    ahead_hours = ((cells - cells[0] + 0.5) * hours).astype(np.float32)
    for recent in _RECENT_LEVELS:
        weights = 0.5 ** np.minimum(age_hours / recent.half_life_hours, 60)
        seen, due = ((part @ weights)[:, None] + 2 * burst for part in (observed, expected))
        ratio = (seen + TINY) / (due + TINY)
        power = recent.weight * 0.5 ** (ahead_hours / recent.fading_hours)
        middle *= np.exp(np.log(ratio) * power)  # NumPy's `**` is several times slower
        expected *= ratio

    drift = _weekly_drift(usual.level[..., 0], is_known.sum(axis=1, keepdims=True) / grid.slots)
    crowd, scatter = (
        p[:, coming.weekdays[day], slot] for p in (usual.crowd, usual.crowd_dispersion)
    )
    middle = np.where(np.isnan(crowd), middle, crowd)
    return middle, np.where(np.isnan(crowd), dispersion[:, slot], scatter) * middle + (
        drift * middle
    ) ** 2


def _weekly_drift(level: Loads, known_days: Loads) -> Loads:
    """Returns the share by which the level may move in a week, more for a short history."""
    steps = np.abs(np.log(level[:, -1:] / level[:, -FORECAST_DAYS:][:, :1]))
    if level.shape[1] > FORECAST_DAYS:
        steps = median_of_known(np.abs(np.log(level[:, 7:] / level[:, :-7])), axis=1)
    return np.asarray(np.hypot(steps, 0.3 / np.maximum(known_days, 1)), np.float32)


def _band(mean: Loads, variance: Loads) -> Band:
    """Returns the mean with a gamma distribution's rounded 80% interval (Wilson–Hilferty)."""
    spread = np.sqrt(variance) / (3 * mean + TINY)
    roots = (np.maximum(1 - spread**2 + z * spread, 0) for z in (-_Z_OF_INTERVAL, _Z_OF_INTERVAL))
    low, high = (np.round(mean * (root * root * root)) for root in roots)
    return Band(mean, np.minimum(low, np.floor(mean)), np.maximum(high, mean))
