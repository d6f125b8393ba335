"""The paper's records (section 2): binned from the log, and packed into arrays for the sampler."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.database import Rows, query, scan
from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.frames import Frame, column_names, to_polars, usage_log_of, with_user
from whenwhere.ordering import require_sorted, sorted_runs
from whenwhere.settings import MINUTES_PER_DAY, Method
from whenwhere.shards import user_keys
from whenwhere.tables.schema import INSTANT, WALL_CLOCK
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS
from whenwhere.timezones import from_the_wall

Side = Literal["location", "app"]
SIDES: tuple[Side, Side] = ("location", "app")
RECORD = ("user_id", "bin_start")
NO_APP = ""
"""The `app_id` of every row of a log without apps. No input can give an app this id."""
NO_LOCATION = ""
"""The same for the `location_id` of a log without locations."""
WITHOUT: Mapping[str, str] = {
    "app": "The log has no app_id, so no app can be predicted. Its locations can.",
    "location": "The log has no locations, so none can be predicted. Its apps can.",
}
"""For each side, why a log that lacks it cannot answer."""


def with_both_sides(log: pl.LazyFrame) -> pl.LazyFrame:
    """The log, with `NO_APP` or `NO_LOCATION` in every row if it has no column for that side."""
    names = log.collect_schema()
    if "location_id" not in names:
        nowhere = dict.fromkeys(("latitude", "longitude"), pl.lit(None, pl.Float64))
        return log.with_columns(location_id=pl.lit(NO_LOCATION), **nowhere)
    return log if "app_id" in names else log.with_columns(app_id=pl.lit(NO_APP))


def targets_of(vocabulary: Mapping[Side, pl.Series]) -> tuple[Side, ...]:
    """The sides that can be predicted. A log may lack either."""
    if NO_LOCATION in vocabulary["location"]:
        return ("app",)
    return ("location",) if NO_APP in vocabulary["app"] else SIDES


def other_side(side: Side) -> Side:
    """Returns the side that may be known when this one is predicted."""
    return "app" if side == "location" else "location"


def bin_records(usage_log: Rows, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """`usage_records`, sorted by user and bin. Functions that take records rely on that order."""
    log = usage_log.lazy() if isinstance(usage_log, pl.DataFrame) else scan(usage_log)
    time_us, local_us = (pl.col(name).dt.epoch("us") for name in ("time", "local_time"))
    past_us = local_us % (bin_minutes * 60_000_000)
    ids = {name: pl.Categories.random() for name in ("user_id", "location_id", "app_id")}
    coded = log.select(
        *(pl.col(name).cast(pl.String).cast(pl.Categorical(ids[name])) for name in ids),
        pl.col("count", "bytes").cast(pl.Int64),
        bin_start=(time_us - past_us).cast(INSTANT),
        local_time=(local_us - past_us).cast(WALL_CLOCK),
    )
    rows = coded.collect().rechunk()
    # Only bins that divide an hour tell the two passes through a repeated hour apart.
    if 60 % bin_minutes:
        rows = rows.with_columns(bin_start=from_the_wall(rows["local_time"], timezone, "latest"))
    minute = (pl.col("bin_start").dt.epoch("us") // 60_000_000).cast(pl.Int32)
    order, starts = sorted_runs(rows.select("user_id", minute, "location_id", "app_id"))

    def summed(values: pl.Series) -> pl.Series:
        return pl.Series(np.add.reduceat(values.fill_null(0).to_numpy()[order], starts))

    traffic = summed(rows["bytes"])
    if rows["bytes"].has_nulls():
        traffic = traffic.set(summed(rows["bytes"].is_not_null().cast(pl.Int32)) == 0, None)
    firsts = rows.drop("count", "bytes")[order[starts]]
    records = firsts.with_columns(
        *(ids[name].to_series().gather(firsts[name].to_physical()).alias(name) for name in ids),
        local_date=pl.col("local_time").dt.date(),
        count=summed(rows["count"]),
        bytes=traffic,
    )
    return USAGE_RECORDS.conform(records).collect()


def records_of_frame(log: Frame, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """`usage_records` of a caller's log. It lacks apps only if no column could name them."""
    names = column_names(log)
    if "app_id" not in names:
        rows = with_user(to_polars(log, ("time", "location_id"), USAGE_LOG.schema.names()), log)
        if unknown := [name for name in names if name not in rows]:
            raise UserError(
                f"The frame has no column 'app_id', and {unknown[0]!r} may name the app. Rename "
                "it, or drop it if the log has no apps."
            )
        if "user_id" not in names:
            raise UserError("The frame has no column 'user_id' or 'app_id'. It needs one of them.")
        log = with_both_sides(rows.lazy())
    rows = usage_log_of(log, timezone)
    if 0 < (rows["app_id"] == NO_APP).sum() < rows.height:
        raise UserError("app_id is empty in some rows. Either every row names an app, or none.")
    if 0 < (rows["location_id"] == NO_LOCATION).sum() < rows.height:
        raise UserError("location_id is empty in some rows. Either every row has one, or none.")
    return bin_records(rows, bin_minutes, timezone)


def sample_users(usage_records: Rows, users: int, seed: int) -> pl.DataFrame:
    """Returns all records of a seeded sample of users, sorted, and the same for any sharding."""
    tables = {"usage_records": usage_records}
    return query("usage/sample_users", tables, users=users, seed=str(seed))


def read_vocabulary(usage_records: Rows) -> dict[Side, pl.Series]:
    """Every location and every app, most used first."""
    rows = query("usage/vocabulary", {"usage_records": usage_records})
    return {side: rows.filter(side=side)["id"] for side in SIDES}


def record_number() -> pl.Expr:
    """Numbers the records from 0. Check first that the rows are sorted by `RECORD`."""
    user, start = pl.col("user_id"), pl.col("bin_start")
    is_new = user.ne_missing(user.shift()) | start.ne_missing(start.shift())
    return (is_new.cum_sum().cast(pl.Int64) - 1).alias("record")


def record_starts(usage_records: pl.DataFrame) -> Ints:
    """The first row of each record. Rows that are not sorted by `RECORD` are refused."""
    user, time = usage_records["user_id"].rle_id(), usage_records["bin_start"].to_physical()
    starts = run_starts(user.to_numpy(), time.to_numpy())
    require_sorted(usage_records.select(RECORD)[starts], *RECORD)
    return starts


class EncodedRecords(NamedTuple):
    """Sorted rows of `usage_records`, with numbers for their texts."""

    rows: pl.DataFrame
    starts: Ints  # `record_starts`
    ids: tuple[pl.Series, pl.Series]  # of the locations, and of the apps
    codes: tuple[Ints, Ints]  # each row's positions among them

    @classmethod
    def of_rows(cls, rows: pl.DataFrame) -> Self:
        """Refuses rows that are not sorted by user and bin."""
        (locations, location), (apps, app) = (encode(rows[f"{side}_id"]) for side in SIDES)
        return cls(rows, record_starts(rows), (locations, apps), (location, app))


def list_records(encoded: EncodedRecords) -> pl.DataFrame:
    """One row per record. Its `checksum` changes with its locations and apps."""
    rows, starts, ids, (location, app) = encoded
    # Unlike Polars' hashes, these keys are the same in every release.
    keys = user_keys(pl.concat(ids)).to_numpy() % 2**31
    products = keys.take(location) * (keys[len(ids[0]) :] + 2**31).take(app)
    checksum = np.add.reduceat(products, starts) % (2**31 - 1)
    records = rows.select(*RECORD, "local_time")[starts]
    return records.with_columns(checksum=checksum.astype(np.int32))


def bin_of_day(bin_minutes: int) -> pl.Expr:
    """Numbers each row's bin from 0 at local midnight."""
    clock = pl.col("local_time").dt
    return (clock.hour().cast(pl.Int16) * 60 + clock.minute()) // bin_minutes


def bin_hour(bin_minutes: int) -> pl.Expr:
    """The paper's t: the middle of the bin, in hours from local midnight."""
    return (bin_of_day(bin_minutes) + 0.5) * bin_minutes / 60


class PackedRecords(NamedTuple):
    """Records as flat arrays.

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
        """Each array takes the narrowest type that holds it, since every sweep reads the file."""
        *integers, base, _ = self
        arrays = [a.astype(np.min_scalar_type(a.max(initial=0))) for a in map(np.asarray, integers)]
        arrays.append(base.view(np.uint64))
        with replacing(path) as temporary, temporary.open("wb") as file:
            for array in arrays:
                file.write(np.array([array.itemsize, array.size], np.int64).data)
                file.write(array.data)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads back what `save` wrote."""
        data, arrays, at = path.read_bytes(), [], 0
        for dtype in _PACKED_TYPES:
            itemsize, size = np.frombuffer(data, np.int64, 2, at).tolist()
            arrays.append(np.frombuffer(data, f"u{itemsize}", size, at + 16).astype(dtype))
            at += 16 + itemsize * size
        *integers, base = arrays
        return cls._make([*integers, base.view(np.float64), len(integers[-1]) > 0])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The users of all the parts, in their order."""
        *fields, has_counts = zip(*parts, strict=True)
        arrays = (
            run_offsets(np.concatenate([np.diff(part) for part in field]))
            if name.endswith("_start")
            else np.concatenate(field)
            for name, field in zip(cls._fields, fields, strict=False)
        )
        return cls._make([*arrays, any(has_counts)])


_PACKED_TYPES = ("i8", "i8", "i8", "i8", "i2", "i4", "i4", "i8", "u8")


def time_slot(bin_minutes: int, day_types: int) -> pl.Expr:
    """Numbers the bins of the day. With two types of day, the weekend's follow a weekday's."""
    is_weekend = (pl.col("local_time").dt.weekday() > 5).cast(pl.Int16)
    return bin_of_day(bin_minutes) + is_weekend * ((day_types - 1) * MINUTES_PER_DAY // bin_minutes)


def pack_records(usage_records: pl.DataFrame, bin_minutes: int, method: Method) -> PackedRecords:
    """Packs rows that are sorted by user and bin."""
    return pack_encoded(EncodedRecords.of_rows(usage_records), bin_minutes, method)


def pack_encoded(encoded: EncodedRecords, bin_minutes: int, method: Method) -> PackedRecords:
    """The best method counts an item once in a record: a burst of rows is one piece of evidence."""
    (rows, starts, ids, (location, app)), has_counts = encoded, method == "paper"
    records = rows.select("user_id", "local_time")[starts]
    user_start = np.append(run_starts(records["user_id"].rle_id().to_numpy()), len(starts))

    # A cell is a record, a side and an id in one number, so one sort puts all entries in order.
    bits = max(map(len, ids)).bit_length()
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
    order = np.argsort(cells)
    firsts = run_starts(cells[order])
    uses, part = np.diff(firsts, append=len(cells)), cells[order[firsts]] >> bits
    item_start, item = run_offsets(np.bincount(part)), np.empty(len(cells), np.int32)
    item[order] = np.repeat((np.arange(len(part)) - item_start[part & ~1]).astype(np.int32), uses)
    slot = records.select(time_slot(bin_minutes, 1 if has_counts else 2)).to_series()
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


def encode(values: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct texts in order, and each value's position among them."""
    ids = values.unique().sort()
    return ids, values.cast(pl.Enum(ids)).to_physical().to_numpy()


def sums_of_equal(keys: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and the sum of each one's counts."""
    order = np.argsort(keys)
    keys = keys[order]
    starts = run_starts(keys)
    return keys[starts], np.add.reduceat(counts[order], starts, dtype=np.int64)


def run_starts(*columns: Ints) -> Ints:
    """The rows that differ from the one before, in any of the columns."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)
