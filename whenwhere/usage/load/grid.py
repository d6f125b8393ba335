"""Lays `location_load` out as arrays on the wall clock, a block of locations at a time."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.geography.calendars import Calendar
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.tables.schema import WALL_CLOCK
from whenwhere.usage.load.usual import Loads
from whenwhere.usage.load.week import Week

DAY = dt.timedelta(days=1)
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Grid:
    """Cuts whole local days into slots. A cell is one slot of one day, counted from 0."""

    first_date: dt.date
    days: int
    bin_minutes: int
    timezone: str
    calendar: Calendar

    @property
    def slots(self) -> int:
        """Returns the number of slots in a day."""
        return MINUTES_PER_DAY // self.bin_minutes

    @property
    def cells(self) -> int:
        """Returns the number of cells in all days."""
        return self.days * self.slots

    @cached_property
    def week(self) -> Week:
        """Returns the place of each day in the calendar's week."""
        return Week.of(self.first_date, self.days, self.calendar)

    @cached_property
    def local_times(self) -> pl.Series:
        """Returns the local time at which each cell starts, and at which the last one ends."""
        start, step = self._midnight, dt.timedelta(minutes=self.bin_minutes)
        return pl.datetime_range(start, start + self.days * DAY, step, eager=True).cast(WALL_CLOCK)

    @cached_property
    def exposure(self) -> Loads:
        """Returns how long each cell lasts, in bins: 1, except where the clocks change."""
        start, end = from_the_wall(self.local_times.gather([0, -1]), self.timezone)
        minutes = pl.datetime_range(start, end, "1m", closed="left", eager=True)
        cells = self.cells_of(on_the_wall(minutes, self.timezone))
        lengths = np.bincount(cells[cells >= 0], minlength=self.cells)[: self.cells]
        return (lengths / self.bin_minutes).astype(np.float32)

    def cells_of(self, local_times: pl.Series) -> Ints:
        """Returns the cell that holds each local time."""
        return ((local_times - self._midnight).dt.total_minutes() // self.bin_minutes).to_numpy()

    def bins(self) -> pl.DataFrame:
        """Returns each bin's `cell`, `bin_start`, `local_time` and `exposure`, as in records."""
        clocks = self.local_times.head(-1)
        cells = pl.DataFrame({"local_time": clocks, "exposure": self.exposure})
        cells = cells.with_row_index("cell")
        bins = cells.with_columns(bin_start=from_the_wall(clocks, self.timezone, "latest"))
        if 60 % self.bin_minutes == 0:
            earlier = cells.with_columns(bin_start=from_the_wall(clocks, self.timezone))
            bins = pl.concat([bins, earlier]).unique(["cell", "bin_start"])
            bins = bins.with_columns(pl.col("exposure") / pl.len().over("cell"))
        return bins.filter(pl.col("exposure") > 0).sort("bin_start")

    @property
    def _midnight(self) -> dt.datetime:
        return dt.datetime.combine(self.first_date, dt.time())


class Block(NamedTuple):
    """Holds some locations, and for each measure their load per bin, as locations × cells."""

    location_ids: pl.Series
    loads: dict[str, Loads]


def within(location_load: pl.LazyFrame, grid: Grid) -> pl.LazyFrame:
    """Returns the rows of `location_load` on the grid's days."""
    start, end = grid.local_times.gather([0, -1])
    return location_load.filter(pl.col("local_time").is_between(start, end, closed="left"))


def blocks(
    location_load: pl.LazyFrame, grid: Grid, location_ids: pl.Series, measures: list[str]
) -> Iterator[Block]:
    """Yields the load of sorted locations as arrays, a block at a time.

    A bin with no row is zero, and one that the clocks skip is NaN.
    """
    # However short the history, each location gets a profile and a forecast of a week.
    size = max(_CELLS_AT_ONCE // (max(grid.days, 14) * grid.slots), 1)
    exposure = np.where(grid.exposure > 0, grid.exposure, np.nan)
    for start in range(0, len(location_ids), size):
        ids, location = location_ids.slice(start, size), pl.col("location_id")
        # The range lets a scan skip most of a sorted file.
        rows = within(location_load, grid).filter(
            location.is_between(pl.lit(ids[0]), pl.lit(ids[-1]))
        )
        number = location.cast(pl.Enum(ids), strict=False).to_physical()
        found = rows.select(number, "local_time", *measures).drop_nulls("location_id").collect()
        cells = found["location_id"].to_numpy().astype(np.int64) * grid.cells
        cells += grid.cells_of(found["local_time"])
        loads: dict[str, Loads] = {}
        for measure in measures:
            sums = np.bincount(cells, found[measure].to_numpy(), len(ids) * grid.cells)
            loads[measure] = (sums.reshape(len(ids), -1) / exposure).astype(np.float32)
        yield Block(ids, loads)
