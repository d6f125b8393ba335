"""A fitted AUM: the shared patterns, and each user's counts within them."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.base.arrays import Flags, Floats, Ints, run_offsets, run_starts, sums_of_equal
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.aum.chain import Chain
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.time_models import Timing, time_sums
from whenwhere.usage.records import NO_APP, NO_LOCATION, SIDES, Side, encode, record_starts


@dataclass(frozen=True)
class Patterns:
    """Holds the part of a fitted AUM that all users share: the patterns' times and priors."""

    priors: Priors
    bin_counts: Ints  # [slot of time, pattern]
    vocabulary: dict[Side, pl.Series]  # most used first
    last_date: dt.date
    ids: Ints  # the `pattern_id` of each column of `bin_counts`
    calendar: Calendar = PLAIN_WEEK  # its days off count as the weekend

    @classmethod
    def of_chain(
        cls,
        chain: Chain,
        vocabulary: dict[Side, pl.Series],
        last_date: dt.date,
        calendar: Calendar = PLAIN_WEEK,
    ) -> Self:
        """Makes the patterns from a chain's occupied columns, sorted by mean hour."""
        bin_counts = chain.bin_counts[:, chain.pattern_columns()]
        return cls(chain.priors, bin_counts, vocabulary, last_date, chain.ids(), calendar)

    def columns_of(self, pattern_ids: pl.Series) -> Ints:
        """Finds each pattern's column in `bin_counts`, which is its place in every array here."""
        return positions_in(pl.Series(self.ids), pattern_ids.cast(pl.Int64))

    @property
    def next_date(self) -> dt.date:
        """Returns the day after the log's last date, which `predictions` is about."""
        return self.last_date + dt.timedelta(days=1)

    @property
    def bin_minutes(self) -> int:
        """Returns the length of a time bin, which follows from the number of slots."""
        return self.priors.time_model.day_types * MINUTES_PER_DAY // len(self.bin_counts)

    @cached_property
    def records(self) -> Ints:
        """Returns each pattern's number of records over all users, the paper's n_k."""
        return np.asarray(self.bin_counts.sum(axis=0))

    @cached_property
    def timing(self) -> Timing:
        """Returns each pattern's mean hour, spread and share at the weekend."""
        return self.priors.time_model.timing(time_sums(self.priors.time_model, self.bin_counts))

    def density(self, hour: Floats, is_weekend: Flags) -> Floats:
        """Returns each pattern's density per hour at these times, as [time, pattern]."""
        time_model = self.priors.time_model
        return time_model.density(
            time_sums(time_model, self.bin_counts), hour[:, None], is_weekend[:, None]
        )

    def prior(self, side: Side) -> float:
        """Returns the Dirichlet parameter: β for locations, γ for apps."""
        return self.priors.beta if side == "location" else self.priors.gamma

    def table(self) -> pl.DataFrame:
        """Returns the rows of `patterns` by mean hour, without their names."""
        columns = {
            "pattern_id": self.ids,
            "records": self.records,
            "share": self.records / self.records.sum(),
            **self.timing._asdict(),
        }
        return pl.DataFrame(columns)


def with_patterns(usage_records: pl.DataFrame, pattern_ids: Ints) -> pl.DataFrame:
    """Gives each row the `pattern_id` of its record. Rows must be sorted by user and bin."""
    sizes = np.diff(record_starts(usage_records), append=usage_records.height)
    return usage_records.with_columns(pl.Series("pattern_id", pattern_ids.repeat(sizes), pl.Int64))


def count_user_patterns(assigned: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `user_patterns`, from rows of records with their `pattern_id`."""
    # Sorting one number is several times quicker than grouping by texts.
    turn = assigned["user_id"].rle()
    users, user = encode(turn.struct["value"].alias("user_id"))
    pattern, time = assigned["pattern_id"].to_numpy(), assigned["bin_start"].to_physical()
    width = int(pattern.max(initial=0)) + 1
    owner = np.repeat(user.astype(np.int64) * width, turn.struct["len"].to_numpy()) + pattern
    runs = pl.DataFrame({"owner": owner, "time": time})[run_starts(owner, time.to_numpy())]
    table = runs.group_by("owner").agg(records=pl.n_unique("time")).sort("owner")
    user_number, records = table["owner"] // width, pl.col("records")
    return table.select(
        users.gather(user_number),
        (pl.col("owner") % width).cast(assigned["pattern_id"].dtype).alias("pattern_id"),
        records,
        *(_most_used_first(assigned, owner, side) for side in SIDES),
        share=records / records.sum().over(user_number),
    )


def _most_used_first(assigned: pl.DataFrame, owner: Ints, side: Side) -> pl.Series:
    """Lists each distinct `owner`'s locations or apps with their counts, most used first."""
    ids, code = encode(assigned[f"{side}_id"])
    bits = len(ids).bit_length()
    cells, counts = sums_of_equal(owner << bits | code, assigned["count"].to_numpy())
    order = np.lexsort((-counts, cells >> bits))
    items = pl.DataFrame({"id": ids.gather(cells[order] % (1 << bits)), "count": counts[order]})
    lists = items.group_by(pl.Series("owner", cells >> bits).set_sorted(), maintain_order=True)
    return lists.agg(pl.struct("id", "count").alias(f"{side}s"))[f"{side}s"]


def list_user_patterns(assigned: pl.DataFrame) -> pl.DataFrame:
    """Returns `user_patterns` as it is stored, without the ids `NO_APP` and `NO_LOCATION`."""
    apps = pl.col("apps").list.filter(pl.element().struct.field("id") != NO_APP)
    locations = pl.col("locations").list.filter(pl.element().struct.field("id") != NO_LOCATION)
    return count_user_patterns(assigned).with_columns(locations, apps)


def positions_in(known: pl.Series, ids: pl.Series) -> Ints:
    """Returns the position of each id among the distinct `known` ones, or -1."""
    numbered = known.to_frame("id").with_row_index("position").cast({"position": pl.Int64})
    joined = ids.to_frame("id").join(numbered, on="id", how="left", maintain_order="left")
    return joined["position"].fill_null(-1).to_numpy()


def count_matrix(rows: Ints, items: Ints, counts: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """Adds up the counts in a sparse matrix, by row and item. An item of -1 is left out."""
    known = items >= 0
    cells = (rows[known].astype(np.int64), items[known].astype(np.int64))
    return sparse.csr_array((counts[known].astype(np.int64), cells), shape)


class UserCounts(NamedTuple):
    """Holds `user_patterns` as arrays. User u has the rows `user_start[u] : user_start[u + 1]`."""

    user_ids: pl.Series
    user_start: Ints
    column: Ints  # of each row's pattern: `Patterns.columns_of`
    records: Ints
    counts: dict[Side, sparse.csr_array]  # [row, position in the vocabulary]

    @classmethod
    def of_table(cls, user_patterns: pl.DataFrame, patterns: Patterns) -> Self:
        """Encodes `user_patterns`, in any order, without items that the vocabulary lacks."""
        columns = patterns.columns_of(user_patterns["pattern_id"])
        table = (
            user_patterns.with_columns(pattern_id=columns)
            .sort("user_id", "pattern_id")
            .with_row_index("row")
        )
        users = table.group_by("user_id", maintain_order=True).len()
        counts = {}
        for side, vocabulary in patterns.vocabulary.items():
            entries = table.select("row", f"{side}s").explode(f"{side}s").unnest(f"{side}s")
            counts[side] = count_matrix(
                entries["row"].to_numpy(),
                positions_in(vocabulary, entries["id"]),
                entries["count"].to_numpy(),
                (table.height, len(vocabulary)),
            )
        return cls(
            users["user_id"],
            run_offsets(users["len"].to_numpy()),
            table["pattern_id"].to_numpy(),
            table["records"].to_numpy(),
            counts,
        )
