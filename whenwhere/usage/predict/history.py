"""Records and questions as arrays, in the one form that every predictor takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.base.arrays import Floats, Ints, run_offsets, run_starts, sums_of_equal
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.usage.aum.model import count_matrix, positions_in
from whenwhere.usage.records import (
    SIDES,
    Side,
    bin_hour,
    encode,
    other_side,
    record_number,
    record_starts,
)

_US_PER_HOUR = 3600 * 10**6
DAY_OFF = 7
"""What is added to the `weekday` of a day off, so that one number tells its type too."""


class HistoryRows(NamedTuple):
    """Holds `usage_records` as arrays. User u has the rows `user_start[u] : user_start[u + 1]`.

    Each user's rows are in the order of time.
    """

    user_start: Ints
    record: Ints
    time_h: Floats  # since 1970
    hour: Floats  # of the local day
    weekday: Ints  # the one that the date is like, from Monday's 0, plus `DAY_OFF` on a day off
    weight: Floats  # its share of its record's uses
    item: Ints  # [side, row]
    previous: Ints  # [side, row]: the most used in the user's record before, or -1
    gap_h: Floats  # since that record, or -1


class Questions(NamedTuple):
    """Holds arrays with an entry for each question: who, when, and what else is known."""

    user: Ints  # the user's position in the history, or -1 for a new user
    time_h: Floats
    hour: Floats
    weekday: Ints
    previous: Ints  # [side, question], or -1
    gap_h: Floats  # or -1
    known: sparse.csr_array  # [question, item of the other side]: counts, if any are given

    def take(self, which: Ints) -> "Questions":
        """Keeps the questions with these numbers, in that order."""
        taken = (np.ascontiguousarray(array[..., which]) for array in self[:-1])
        return Questions._make([*taken, self.known[which]])

    def bare(self) -> "Questions":
        """Returns the same questions with only who and when."""
        return self._replace(
            previous=np.full_like(self.previous, -1),
            gap_h=np.full_like(self.gap_h, -1),
            known=sparse.csr_array(self.known.shape, dtype=self.known.dtype),
        )

    def main_known(self) -> Ints:
        """Returns the most used of each question's known items, or -1."""
        return np.where(np.diff(self.known.indptr) > 0, self.known.argmax(axis=1), -1)


@dataclass(frozen=True)
class History:
    """Holds some users' records, as a frame and as arrays. The frame may have a `pattern_id`."""

    records: pl.DataFrame
    vocabulary: dict[Side, pl.Series]
    bin_minutes: int
    user_ids: pl.Series
    rows: HistoryRows
    calendar: Calendar

    @classmethod
    def of_records(
        cls,
        records: pl.DataFrame,
        vocabulary: dict[Side, pl.Series],
        bin_minutes: int,
        calendar: Calendar = PLAIN_WEEK,
    ) -> Self:
        """Encodes `usage_records`, which must be sorted by user and bin."""
        record, encoded, firsts = _records_with_previous(records)
        when, count = firsts.select(_when(bin_minutes, calendar)), records["count"].to_numpy()
        users = records["user_id"].rle().struct.unnest()
        items = (positions_in(vocabulary[side], ids)[code] for side, (ids, code) in encoded.items())
        rows = HistoryRows(
            user_start=run_offsets(users["len"].to_numpy()),
            record=record,
            weight=count / np.bincount(record, count)[record],
            item=np.stack(list(items)),
            previous=_previous_items(firsts, vocabulary).take(record, axis=1),
            **{column.name: column.to_numpy()[record] for column in when},
        )
        return cls(
            records, vocabulary, bin_minutes, users["value"].alias("user_id"), rows, calendar
        )

    @cached_property
    def distinct_items(self) -> dict[Side, Ints]:
        """Counts each user's distinct locations and apps. A last entry, 0, is a new user's."""
        users = self.records.group_by("user_id", maintain_order=True)
        counts = users.agg(pl.col(f"{side}_id").n_unique().alias(side) for side in SIDES)
        return {side: np.append(counts[side].to_numpy(), 0) for side in SIDES}

    def encode(self, rows: pl.DataFrame, target: Side) -> Questions:
        """Encodes rows as questions about the target.

        `rows` are numbered by `question` from 0, and have the columns of `with_previous`.
        """
        first = (
            rows.unique("question", keep="first")
            .sort("question")
            .with_columns(_when(self.bin_minutes, self.calendar))
        )
        return Questions(
            positions_in(self.user_ids, first["user_id"]).copy(),
            first["time_h"].to_numpy(writable=True),
            first["hour"].to_numpy(writable=True),
            first["weekday"].to_numpy(writable=True),
            _previous_items(first, self.vocabulary),
            first["gap_h"].to_numpy(writable=True),
            self.counts(rows, other_side(target), first.height),
        )

    def counts(self, rows: pl.DataFrame, side: Side, questions: int) -> sparse.csr_array:
        """Adds up the uses as [question, item], without items that the vocabulary lacks."""
        ids = self.vocabulary[side]
        items = positions_in(ids, rows[f"{side}_id"])
        return count_matrix(
            rows["question"].to_numpy(), items, rows["count"].to_numpy(), (questions, len(ids))
        )


def with_previous(records: pl.DataFrame) -> pl.DataFrame:
    """Numbers each record as a `question`, with the time and main items of the one before.

    The rows must be sorted by user and bin.
    """
    record, _, firsts = _records_with_previous(records)
    return records.with_columns(question=record).hstack(firsts.select("^previous_.*$")[record])


def _records_with_previous(
    rows: pl.DataFrame,
) -> tuple[Ints, dict[Side, tuple[pl.Series, Ints]], pl.DataFrame]:
    """Returns each row's record, each side's `encode`, and each record's times and previous one."""
    starts, count = record_starts(rows), rows["count"].to_numpy().astype(np.int64)
    record = np.repeat(np.arange(len(starts)), np.diff(starts, append=rows.height))
    encoded = {side: encode(rows[f"{side}_id"]) for side in SIDES}
    main = {
        f"previous_{side}_id": ids.gather(_most_used(record, item, count, len(ids)))
        for side, (ids, item) in encoded.items()
    }
    firsts = rows.select("user_id", "bin_start", "local_time")[starts]
    before = pl.DataFrame({"previous_time": firsts["bin_start"], **main})
    is_same_user = firsts["user_id"] == firsts["user_id"].shift()
    return (
        record,
        encoded,
        firsts.hstack(before.select(pl.when(is_same_user).then(pl.all().shift()))),
    )


def _most_used(record: Ints, item: Ints, count: Ints, items: int) -> Ints:
    """Returns each record's most used item. A tie goes to the lowest."""
    cells, uses = sums_of_equal(record * items + item, count)
    record, item = np.divmod(cells, items)
    starts = run_starts(record)
    is_most = uses == np.maximum.reduceat(uses, starts)[record]
    return np.minimum.reduceat(np.where(is_most, item, items), starts)


def held_out(records: pl.DataFrame, is_held_out: pl.Expr) -> pl.DataFrame:
    """Returns some records as questions. Each is told the record before it, as a live one is."""
    return with_previous(records).filter(is_held_out).with_columns(question=record_number())


def is_late(start: float) -> pl.Expr:
    """Marks the records that lie at least this share of the way through their user's."""
    time = pl.col("bin_start")
    share = (time.rank("dense").over("user_id") - 1) / time.n_unique().over("user_id")
    return share >= start


def _when(bin_minutes: int, calendar: Calendar) -> list[pl.Expr]:
    """Returns the columns `time_h`, `hour`, `weekday` and `gap_h` of rows or questions."""
    time_h, previous_h = (
        pl.col(name).dt.epoch("us") / _US_PER_HOUR for name in ("bin_start", "previous_time")
    )
    # The earlier time may be exact, while the bin's start is not.
    gap_h = ((time_h - previous_h) * 60 / bin_minutes).round(6).ceil().clip(0) * bin_minutes / 60
    time = pl.col("local_time")
    weekday = calendar.like_weekday(time).cast(pl.Int64) - 1 + DAY_OFF * calendar.is_day_off(time)
    return [
        time_h.alias("time_h"),
        bin_hour(bin_minutes).cast(pl.Float64).alias("hour"),
        weekday.alias("weekday"),
        gap_h.fill_null(-1).alias("gap_h"),
    ]


def _previous_items(rows: pl.DataFrame, vocabulary: dict[Side, pl.Series]) -> Ints:
    """Returns the positions in the vocabulary of the previous location and app, as [side, row]."""
    return np.stack([positions_in(vocabulary[side], rows[f"previous_{side}_id"]) for side in SIDES])
