"""Records packed into flat arrays for the sampler."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, run_offsets, run_starts, stable_order, sums_of_equal
from whenwhere.base.files import replacing
from whenwhere.base.shards import user_keys
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.settings import MINUTES_PER_DAY, Method
from whenwhere.usage.records import RECORD, SIDES, bin_of_day, encode, record_starts


def list_records(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns one row per record, with a `checksum` that changes with its locations and apps."""
    (locations, location), (apps, app) = (encode(rows[f"{side}_id"]) for side in SIDES)
    # Unlike Polars' hashes, these keys are the same in every release.
    keys = user_keys(pl.concat([locations, apps])).to_numpy() % 2**31
    products = keys.take(location) * (keys[len(locations) :] + 2**31).take(app)
    starts = record_starts(rows)
    checksum = np.add.reduceat(products, starts) % (2**31 - 1)
    records = rows.select(*RECORD, "local_time")[starts]
    return records.with_columns(checksum=checksum.astype(np.int32))


class PackedRecords(NamedTuple):
    """Holds records as the flat arrays that the sampler reads.

    User u has the records `user_start[u] : user_start[u + 1]`, and the entries from
    `entry_start[u]` on. Record r has `sizes[2r]` entries for its locations, and then
    `sizes[2r + 1]` for its apps. Items are numbered within their user, so count tables stay small.
    """

    user_key: Ints
    user_start: Ints
    entry_start: Ints
    item_start: Ints  # [2u] of the user's locations in `item_base`, and [2u + 1] of their apps
    slot: Ints  # of time; see `aum.time_models`
    sizes: Ints
    entry_item: Ints
    entry_count: Ints  # empty without `has_counts`
    item_base: Floats  # the item's share among its user's; 1 for the paper's flat prior
    has_counts: bool  # or else every count is 1

    def save(self, path: Path) -> None:
        """Writes each array in the narrowest type that fits, as every sweep reads the file."""
        *integers, base, _ = self
        arrays = [a.astype(np.min_scalar_type(a.max(initial=0))) for a in map(np.asarray, integers)]
        arrays.append(base.view(np.uint64))
        with replacing(path) as temporary, temporary.open("wb") as file:
            for array in arrays:
                file.write(np.array([array.itemsize, array.size], np.int64).data)
                file.write(array.data)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads the packed records that `save` wrote."""
        data, arrays, at = path.read_bytes(), [], 0
        for dtype in _PACKED_TYPES:
            itemsize, size = np.frombuffer(data, np.int64, 2, at).tolist()
            arrays.append(np.frombuffer(data, f"u{itemsize}", size, at + 16).astype(dtype))
            at += 16 + itemsize * size
        *integers, base = arrays
        return cls._make([*integers, base.view(np.float64), len(integers[-1]) > 0])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenates the packed records of several shards, in their order."""
        *fields, has_counts = zip(*parts, strict=True)
        arrays = (
            run_offsets(np.concatenate([np.diff(part) for part in field]))
            if name.endswith("_start")
            else np.concatenate(field)
            for name, field in zip(cls._fields, fields, strict=False)
        )
        return cls._make([*arrays, any(has_counts)])


_PACKED_TYPES = ("i8", "i8", "i8", "i8", "i2", "i4", "i4", "i8", "u8")


def time_slot(bin_minutes: int, day_types: int, calendar: Calendar) -> pl.Expr:
    """Numbers the bins of the day. With two types of day, the weekend's follow a weekday's."""
    is_weekend = calendar.is_day_off(pl.col("local_time")).cast(pl.Int16)
    return bin_of_day(bin_minutes) + is_weekend * ((day_types - 1) * MINUTES_PER_DAY // bin_minutes)


def pack_records(
    rows: pl.DataFrame, bin_minutes: int, method: Method, calendar: Calendar = PLAIN_WEEK
) -> PackedRecords:
    """Packs rows of `usage_records`, sorted by user and bin, into the sampler's arrays.

    The default method counts an item once in a record: a burst of rows is one piece of evidence.
    """
    (locations, location), (apps, app) = (encode(rows[f"{side}_id"]) for side in SIDES)
    starts, has_counts = record_starts(rows), method == "paper"
    records = rows.select("user_id", "local_time")[starts]
    user_start = np.append(run_starts(records["user_id"].rle_id().to_numpy()), len(starts))

    # A cell is a record, a side and an id in one number, so one sort puts all entries in order.
    bits = max(len(locations), len(apps)).bit_length()
    record = np.repeat(np.arange(len(starts)) << (bits + 1), np.diff(starts, append=rows.height))
    cells = np.concatenate([record + location, record + (1 << bits) + app])
    if has_counts:
        cells, count = sums_of_equal(cells, np.tile(rows["count"].to_numpy(), 2))
    else:
        cells.sort()
        cells, count = cells[run_starts(cells)], np.zeros(0, np.int64)
    sizes = np.bincount(cells >> bits)

    # The same with the user for the record. A user's apps are numbered after their locations.
    entry_start = run_offsets(sizes)[2 * user_start]
    entries = np.diff(entry_start)
    cells &= (2 << bits) - 1
    cells |= np.repeat(np.arange(len(entries)) << (bits + 1), entries)
    order = stable_order(cells)
    firsts = run_starts(cells[order])
    uses, part = np.diff(firsts, append=len(cells)), cells[order[firsts]] >> bits
    item_start, item = run_offsets(np.bincount(part)), np.empty(len(cells), np.int32)
    item[order] = np.repeat((np.arange(len(part)) - item_start[part & ~1]).astype(np.int32), uses)
    slot = records.select(time_slot(bin_minutes, 1 if has_counts else 2, calendar)).to_series()
    return PackedRecords(
        user_key=user_keys(records["user_id"].gather(user_start[:-1])).to_numpy(writable=True),
        user_start=user_start,
        entry_start=entry_start,
        item_start=item_start,
        slot=slot.to_numpy().astype(np.int16),
        sizes=sizes.astype(np.int32),
        entry_item=item,
        entry_count=count,
        item_base=np.ones(len(uses)) if has_counts else uses / np.bincount(part, uses)[part],
        has_counts=has_counts,
    )
