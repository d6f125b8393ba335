"""Some weeks of a network's load, and what is known of the network as a whole in them.

A bin with no row is zero, unless the log has not begun or has ended, the feed has failed, or the
location is not in service. Then it is unknown.
"""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags
from whenwhere.geography.calendars import Calendar
from whenwhere.tables.load import MEASURES
from whenwhere.usage.load.crowds import find_crowds, usual_burst
from whenwhere.usage.load.feed import feed_faults
from whenwhere.usage.load.grid import Block, Grid, blocks, within
from whenwhere.usage.load.spans import (
    DROP_FACTOR,
    SPAN_EVIDENCE,
    SURGE_FACTOR,
    evidence,
    in_spans,
    runs,
)
from whenwhere.usage.load.usual import TINY, Loads, Usual, fit_usual, or_zero
from whenwhere.usage.load.week import Week

HISTORY_DAYS = 56
_RETIRED_AFTER_DAYS = 5
# A silence is no accident if so many of its bins would otherwise have had a use.
_MIN_MISSED_BINS = 10
# Fewer uses are a rare visit, whose few hours must not pass for the location's whole life.
_MIN_USES_OF_NEW = 10
_SAMPLED_LOCATIONS = 300


class Judged(NamedTuple):
    """Holds observed and usual uses, and their drops and surges, as locations × cells."""

    observed: Loads
    expected: Loads
    drop_dispersion: Loads
    is_drop: Flags
    is_surge: Flags
    is_retired: Flags
    """It has one flag for each location."""
    is_crowded: Flags
    """Locations × 7 weekdays × slots: the times at which a crowd comes every week."""


@dataclass(frozen=True, eq=False)
class History:
    """Holds `location_load` on a grid, for a log whose bins start from `first` to `last`."""

    location_load: pl.LazyFrame
    grid: Grid
    first: dt.datetime
    last: dt.datetime
    measures: list[str]
    """The measures that the log has. The first is judged, and stands for "uses" here."""

    @cached_property
    def location_ids(self) -> pl.Series:
        """Returns the sorted ids of the locations with any row on the grid."""
        return self.location_uses["location_id"].sort()

    @cached_property
    def location_uses(self) -> pl.DataFrame:
        """Returns each location's total `uses` on the grid, the busiest first."""
        sums = (
            within(self.location_load, self.grid).group_by("location_id").agg(uses=self._uses.sum())
        )
        return sums.collect(engine="streaming").sort("uses", "location_id", descending=True)

    def sample(self, locations: int) -> pl.Series:
        """Returns at most so many location ids, spread evenly over the sorted ones."""
        return self.location_ids.gather_every(len(self.location_ids) // (locations + 1) + 1)

    def blocks(self, measures: list[str], location_ids: pl.Series | None = None) -> Iterator[Block]:
        """Yields the loads of the given locations, or of all, a block at a time."""
        ids = self.location_ids if location_ids is None else location_ids
        return blocks(self.location_load, self.grid, ids, measures)

    @cached_property
    def is_logged(self) -> Flags:
        """Marks the cells that the log covers, less a first or last one that may be partial.

        A log that starts or ends within a day may hold only part of that bin.
        """
        first, last = self.grid.cells_of(pl.Series([self.first, self.last]))
        if last - first > 2:
            first += first % self.grid.slots > 0
            last -= (last + 1) % self.grid.slots > 0
        cells = np.arange(self.grid.cells)
        return np.asarray((cells >= first) & (cells <= last) & (self.grid.exposure > 0))

    @cached_property
    def week(self) -> Week:
        """Returns the calendar's week, in which a workday with a rest day's load is a holiday."""
        week = self.grid.week
        if (week.like == week.rest_day).sum() == 0:
            return week
        load = self._by_day(np.where(self.is_logged, self._sampled_uses, np.nan))
        profile = fit_usual(load, week).profile
        size = profile.mean(axis=(1, 2), keepdims=True) + TINY
        # Bins in which the feed gave nothing say nothing of the kind of day.
        is_fed = (load > 0).any(axis=0)
        roots = np.sqrt(or_zero(load) / size)

        def distance(usual: Loads) -> Loads:
            other = np.sqrt(usual / size) * is_fed
            overlap = (roots * other).sum(axis=(0, 2)) ** 2 / ((other**2).sum(axis=(0, 2)) + TINY)
            return np.asarray((roots**2).sum(axis=(0, 2)) - overlap)

        own = distance(profile[:, ~week.is_weekend].mean(axis=1, keepdims=True))
        is_holiday = (distance(profile[:, [week.rest_day]]) < 0.8 * own) & (week.is_day_off == 0)
        # What comes on nearly every such weekday is its own usual load, as on days with no match.
        holidays, days = (
            np.bincount(week.weekdays, of, 7) for of in (is_holiday, (load > 0).any(axis=(0, 2)))
        )
        is_holiday &= (holidays < np.maximum(2, 0.7 * days))[week.weekdays]
        return week._replace(like=np.where(is_holiday, week.rest_day, week.like))

    @cached_property
    def totals(self) -> Loads:
        """Returns the network's uses, and its number of locations with any use, in each cell."""
        rows = (
            within(self.location_load, self.grid)
            .select("local_time", uses=self._uses)
            .filter(pl.col("uses") > 0)
        )
        sums = rows.group_by("local_time").agg(pl.sum("uses"), pl.len()).collect(engine="streaming")
        cells = self.grid.cells_of(sums["local_time"])
        uses, active = (np.bincount(cells, sums[name], self.grid.cells) for name in ("uses", "len"))
        exposure = np.where(self.is_logged, self.grid.exposure, np.nan)
        # A location that is active in a longer bin still counts once.
        passes = exposure if 60 % self.grid.bin_minutes == 0 else exposure / exposure
        return np.stack([uses / exposure, active / passes]).astype(np.float32)

    @cached_property
    def is_feed_fault(self) -> Flags:
        """Marks the cells in which much of the network's load is missing, or is there twice."""
        locations = len(self.location_ids)
        is_fault = feed_faults(self.totals, self._sampled_uses, locations, self.week)
        return np.asarray(is_fault & (self.is_logged | (self.grid.exposure == 0)))

    @cached_property
    def daily_shape(self) -> Loads:
        """Returns the usual number of locations in use in each slot, scaled to a mean of 1.

        In a thin network that is the shape of a day, and no busy location can bend it. Where all
        are always in use it is flat, and each has the counts to show its own.
        """
        active = np.where(self.is_feed_fault, np.nan, self.totals[1:])
        day = self.fit(active).profile.mean(axis=1, keepdims=True) + TINY
        return np.asarray(day / day.mean())

    def fit(
        self, load: Loads, is_crowded: Flags | None = None, shape: Loads | float = 1.0
    ) -> Usual:
        """Fits the usual load to an array of series × cells, as `fit_usual` does."""
        return fit_usual(self._by_day(load), self.week, is_crowded, shape)

    def judge(self, uses: Loads) -> Judged:
        """Finds the drops and surges in some locations' uses.

        It fits the usual load twice: without the occasional crowds, which would hide themselves in
        the noise, and then without just what the first fit found unusual.
        """
        is_known = self.is_logged & ~self.is_feed_fault
        is_in_service, is_retired = self._service(uses, is_known)
        observed = np.where(is_known & is_in_service, uses, np.nan)
        by_day, week = self._by_day(observed), self.week
        is_weekly, is_occasional = find_crowds(by_day, week, self._usual_burst)
        # A weekly market may or may not be held on a holiday.
        is_in_doubt = is_weekly[:, week.weekdays] & (week.like != week.weekdays)[:, None]
        observed[is_in_doubt.reshape(observed.shape)] = np.nan
        is_left_out = is_occasional.reshape(observed.shape)
        usual = self.fit(np.where(is_left_out, np.nan, observed), is_weekly)
        found = _, _, is_drop, is_surge = self._compare(observed, usual)
        is_unusual = is_drop | is_surge
        if len(again := np.flatnonzero((is_unusual != is_left_out).any(axis=1))):
            second = self.fit(np.where(is_unusual, np.nan, observed)[again], is_weekly[again])
            found_again = self._compare(observed[again], second)
            for whole, part in zip(found, found_again, strict=True):
                whole[again] = part
        return Judged(observed, *found, is_retired, is_weekly)

    def _compare(self, observed: Loads, usual: Usual) -> tuple[Loads, Loads, Flags, Flags]:
        """Returns the expected load, its dispersion, and the cells of drops and of surges."""
        expected, dispersion = usual.expected(self.week), usual.drop_dispersions(self.week)
        is_drop = in_spans(evidence(observed, expected, dispersion, DROP_FACTOR))
        ratios = evidence(observed, expected, usual.dispersions(self.week), SURGE_FACTOR)
        # A silent day ends a surge, even where silence is usual.
        of_silence = np.minimum(ratios, -SPAN_EVIDENCE / self.grid.slots)
        is_surge = in_spans(np.where(observed == 0, of_silence, ratios))
        return expected, dispersion, is_drop, is_surge & ~is_drop

    def _service(self, uses: Loads, is_known: Flags) -> tuple[Flags, Flags]:
        """Returns the cells in which each location is in service, and whether it is retired.

        The silent days that retire a location still count as service.
        """
        is_used = (uses > 0) & self.is_logged
        first = is_used.argmax(axis=1)
        end = self.grid.cells - is_used[:, ::-1].argmax(axis=1)
        known_before = np.append(0, np.cumsum(is_known))
        used = is_used.sum(axis=1)
        # Half a day is added, or one short burst would pass for a life of constant use.
        rate = used / (known_before[end] - known_before[first] + self.grid.slots / 2)
        silent = known_before[-1] - known_before[end]
        retiring_bins = _RETIRED_AFTER_DAYS * self.grid.slots
        is_new = (known_before[first] * rate > _MIN_MISSED_BINS) & (first > self.grid.slots / 2)
        is_new &= uses.sum(axis=1, where=is_used) >= _MIN_USES_OF_NEW
        is_retired = (silent >= retiring_bins) & (silent * rate > _MIN_MISSED_BINS)
        # A venue may be silent from each match to the next.
        location, starts, ends = runs(~is_used[is_retired])
        is_inner = (starts > first[is_retired][location]) & (ends < self.grid.cells)
        longest = np.zeros(is_retired.sum())
        np.maximum.at(longest, location, (known_before[ends] - known_before[starts]) * is_inner)
        is_retired[is_retired] = silent[is_retired] > 1.5 * longest
        start, end = first * is_new, np.where(is_retired, end + retiring_bins, self.grid.cells)
        cells = np.arange(self.grid.cells)
        return (cells >= start[:, None]) & (cells < end[:, None]), is_retired

    @cached_property
    def _usual_burst(self) -> float:
        is_known = self.is_logged & ~self.is_feed_fault
        return usual_burst(self._by_day(np.where(is_known, self._sampled_uses, np.nan)), self.week)

    @cached_property
    def _sampled_uses(self) -> Loads:
        """Returns the uses of a sample of the locations, as locations × cells."""
        sample = self.blocks(self.measures[:1], self.sample(_SAMPLED_LOCATIONS))
        return np.concatenate([block.loads[self.measures[0]] for block in sample])

    @property
    def _uses(self) -> pl.Expr:
        """Returns the column of the measure that is judged, as floats."""
        return pl.col(self.measures[0]).cast(pl.Float64)

    def _by_day(self, load: Loads) -> Loads:
        """Reshapes series × cells to series × days × slots."""
        return load.reshape(len(load), self.grid.days, -1).astype(np.float32, copy=False)


def measures_in(location_load: pl.LazyFrame) -> list[str]:
    """Returns those of the measures uses, bytes and users that the log has."""
    counts = location_load.select(pl.col(MEASURES).count()).collect(engine="streaming")
    return [measure for measure in MEASURES if counts[measure].item()]


def logged_span(location_load: pl.LazyFrame) -> tuple[dt.datetime, dt.datetime] | None:
    """Returns the `local_time` of the first and the last bin, or None if there are no rows."""
    time = pl.col("local_time")
    span = location_load.select(first=time.min(), last=time.max()).collect(engine="streaming")
    first, last = span.row(0)
    return None if first is None else (first, last)


def latest_history(
    location_load: pl.LazyFrame, bin_minutes: int, timezone: str, calendar: Calendar
) -> History | None:
    """Returns the last eight weeks of a log, or None if they have no load."""
    if (span := logged_span(location_load)) is None:
        return None
    start = dt.datetime.combine(span[1].date() - dt.timedelta(HISTORY_DAYS - 1), dt.time())
    first, last = logged_span(location_load.filter(pl.col("local_time") >= start)) or span
    grid = Grid(
        first.date(), (last.date() - first.date()).days + 1, bin_minutes, timezone, calendar
    )
    measures = measures_in(within(location_load, grid))
    return History(location_load, grid, first, last, measures) if measures else None
