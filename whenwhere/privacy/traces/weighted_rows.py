"""A shard's rows as arrays, and their weights by user and cell, clipped and added up."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from whenwhere.base.arrays import Flags, Floats, Ints, arrays, run_starts
from whenwhere.base.ordering import require_sorted
from whenwhere.privacy.core.clipping import (
    MAX_LENGTH_UNITS,
    clipped_units,
    ranks_within_user,
    user_lengths,
)
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.privacy.traces.release import GAP_EDGES_MINUTES, RANKS, Cells
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.records import RECORD, SIDES, Side, bin_of_day, encode, record_number

_NIGHT_HOURS, _NIGHT_WEIGHT = (21, 6), 4
_WORKING_HOURS, _NIGHT_SHIFT_HOURS = (9, 17), (22, 6)
# Sums of multiples of this are exact. So the order in which a user's weights are added, which
# SciPy chooses by looking at all users, cannot change what that user contributes.
_WEIGHT_STEP = 2.0**-26


class Items(NamedTuple):
    """Holds distinct ids, and each row's. They are sorted, so other users never change a tie."""

    ids: pl.Series
    of_row: Ints

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        """Numbers the distinct ids of a column, in sorted order."""
        ids, of_row = encode(values)
        return cls(ids, of_row.astype(np.int64))

    def renamed(self, names: pl.Series) -> Self:
        """Gives each id a new name, which several may share."""
        ids, of_old = self.of(names)
        return self._replace(ids=ids, of_row=of_old[self.of_row])


class Anchors(NamedTuple):
    """Holds each user's kind, of `KINDS`, and their two main locations. They may lack a second."""

    kind: Ints
    home: Ints
    second: Ints  # the workplace, of those who have one


@dataclass
class WeightedRows:
    """Holds a shard's rows as arrays. The rows of one record share a weight of 1."""

    terms: Terms
    cells: Cells
    items: dict[Side, Items]
    user: Ints
    record: Ints
    weight: Floats
    times: pl.DataFrame  # of each record
    records: Ints  # how many each user has

    @classmethod
    def of(cls, rows: pl.DataFrame, terms: Terms, cells: Cells) -> Self:
        """Numbers the users, records and items of sorted `usage_records`."""
        require_sorted(rows, *RECORD)
        user, record = arrays(
            rows.select(pl.col("user_id").rle_id().cast(pl.Int64), record_number()),
            "user_id",
            "record",
        )
        count, first = rows["count"].to_numpy().astype(np.float64), run_starts(record)
        share = count / np.maximum(np.bincount(record, count)[record], 1)
        return cls(
            terms,
            cells,
            {side: Items.of(rows[f"{side}_id"]) for side in SIDES},
            user,
            record,
            np.round(share / _WEIGHT_STEP) * _WEIGHT_STEP,
            rows.select("bin_start", "local_time", "local_date")[first],
            np.bincount(user[first]),
        )

    @property
    def users(self) -> int:
        """Returns the number of users in the shard."""
        return len(self.records)

    @cached_property
    def slot(self) -> Ints:
        """Returns each row's slot of the day, which is `Terms.slot_minutes` long."""
        return self.column(bin_of_day(self.terms.slot_minutes))

    @cached_property
    def day_type(self) -> Ints:
        """Gives 1 for a row on a day off, and otherwise 0."""
        return self.column(self.terms.calendar.is_day_off(pl.col("local_date")))

    @cached_property
    def track(self) -> "WeightedRows":
        """Returns one row for each record, at its heaviest location. Of equals, the first leads."""
        (ids, location), first = self.items["location"], run_starts(self.record)
        most = np.maximum.reduceat(self.weight, first)
        heaviest = np.where(self.weight == most[self.record], location, len(ids))
        return replace(
            self,
            items={"location": Items(ids, np.minimum.reduceat(heaviest, first))},
            user=self.user[first],
            record=self.record[first],
            weight=np.ceil(most),
        )

    @cached_property
    def gap_minutes(self) -> Floats:
        """Returns each row's minutes since the row before, or infinity for a user's first."""
        gap = np.diff(self.column(pl.col("bin_start").dt.epoch("s")), prepend=0) / 60
        return np.where(np.diff(self.user, prepend=-1) > 0, np.inf, gap)

    @property
    def is_step(self) -> Flags:
        """Tells whether a row follows the one before within two hours."""
        return np.asarray(self.gap_minutes < GAP_EDGES_MINUTES[-1])

    def changes(self, values: Ints) -> Flags:
        """Tells whether a row is its user's first, or its value differs from the row before's."""
        return np.asarray((values != np.roll(values, 1)) | np.isinf(self.gap_minutes))

    def column(self, expression: pl.Expr) -> Ints:
        """Evaluates an expression of times for each row, as 64-bit integers."""
        return self.times.select(expression.cast(pl.Int64)).to_series().to_numpy()[self.record]

    def listed_items(self, side: Side, listing: Listing) -> Ints:
        """Finds each row's position in the listing. Unlisted items come last, as `OTHER`."""
        ids, of_row = self.items[side]
        item = positions_in(pl.Series(listing.ids, dtype=pl.String), ids)
        return np.where(item < 0, len(listing.ids), item)[of_row]

    def per_user(self, cell: Ints, where: Flags | slice = slice(None)) -> csr_array:
        """Returns each user's weight in each cell, given each row's cell, as a sparse matrix."""
        return self._summed(self.weight[where], self.user[where], cell[where])

    def _summed(self, weight: Floats, user: Ints, cell: Ints) -> csr_array:
        """Sums the weights into a sparse matrix of users by cells."""
        start = np.searchsorted(user, np.arange(self.users + 1))
        weights = csr_array((weight, cell, start), (self.users, cell.max(initial=0) + 1), copy=True)
        weights.sum_duplicates()
        return weights

    def anchors(self, location: Ints) -> Anchors:
        """Finds each user's home, which is their most used location with nights counting more.

        Their workplace is another location that is the most used in working hours or, failing
        that, in those of a night shift. Without one, the second place is the next most used.
        """
        hour = self.column(pl.col("local_time").dt.hour())

        def within(hours: tuple[int, int]) -> Flags:
            return np.asarray((hour - hours[0]) % 24 < (hours[1] - hours[0]) % 24)

        home = self._heaviest(location, np.where(within(_NIGHT_HOURS), _NIGHT_WEIGHT, 1))
        at_home = location == home[self.user]
        # Home counts a little more, so that it wins a tie.
        by_day, by_night = (
            self._heaviest(location, is_shift * (1 + at_home / 16))
            for is_shift in (
                within(_WORKING_HOURS) & (self.day_type == 0),
                within(_NIGHT_SHIFT_HOURS),
            )
        )
        works = [(place >= 0) & (place != home) for place in (by_day, by_night)]
        second = np.select(works, [by_day, by_night], self._heaviest(location, ~at_home))
        return Anchors(np.select(works, [1, 2], 0), home, second)

    def rank(self, location: Ints, anchors: Anchors) -> Ints:
        """Gives 0 for a row at its user's home, 1 at their second place, and 2 elsewhere."""
        is_at = [location == place[self.user] for place in (anchors.home, anchors.second)]
        return np.select(is_at, [0, 1], RANKS - 1)

    def _heaviest(self, item: Ints, factor: Floats | Ints | Flags) -> Ints:
        """Returns the item in which each user has the most weight × `factor`, or -1 for none."""
        weights = self._summed(self.weight * factor, self.user, item)
        is_first = ranks_within_user(entry_users(weights), weights.data) == 0
        return np.where(weights.data[is_first] > 0, weights.indices[is_first], -1).astype(np.int64)

    def table(self, name: str, *axes: tuple[Ints, int], where: Flags | slice = slice(None)) -> Ints:
        """Counts a statistic in clipped units, along axes given as each row's index and a size."""
        cell = np.zeros(len(self.user), np.int64)
        for index, size in axes:
            cell = cell * size + index
        shape = [size for _, size in axes]
        weights, bound = self.per_user(cell, where), self.cells.bounds.get(name, 1.0)
        if (emphasis := self.cells.emphasis(name)) is not None:
            weights.data *= emphasis.ravel()[weights.indices]
        return clipped_sums(weights, int(np.prod(shape)), bound).reshape(shape)

    def histogram(self, *buckets: Ints, size: int) -> Ints:
        """Counts users in clipped units. Each of `buckets` names a bucket, or -1, for each user."""
        users, bucket = np.tile(np.arange(self.users), len(buckets)), np.concatenate(buckets)
        users, bucket = users[bucket >= 0], bucket[bucket >= 0]
        ones = coo_array((np.ones(len(users)), (users, bucket)), (self.users, size))
        return clipped_sums(ones.tocsr(), size)


def clipped_sums(weights: csr_array, size: int, bound: float = 1.0) -> Ints:
    """Clips each user's row, and sums the units by cell. A length of `bound` makes a `UNIT`."""
    units = clipped_units(entry_users(weights), weights.data, MAX_LENGTH_UNITS / bound)
    sums, is_counted = np.zeros(size, np.int64), units > 0
    np.add.at(sums, weights.indices[is_counted], units[is_counted])
    return sums


def entry_users(weights: csr_array) -> Ints:
    """Returns the user, which is the row, of each stored entry."""
    return np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))


def row_lengths(weights: csr_array) -> Floats:
    """Returns the Euclidean length of each user's row."""
    return user_lengths(entry_users(weights), weights.data, weights.shape[0])
