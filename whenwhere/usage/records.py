"""The paper's records (section 2): binned from the log, and packed into arrays for the sampler."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.arrays import Floats, Ints, load_array, run_offsets
from whenwhere.database import Rows, query
from whenwhere.errors import UserError
from whenwhere.frames import Frame, column_names, to_polars, usage_log_of, with_user
from whenwhere.ordering import require_sorted
from whenwhere.settings import MINUTES_PER_DAY, Method
from whenwhere.shards import user_keys
from whenwhere.tables.usage import USAGE_LOG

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
    tables = {"usage_log": usage_log}
    return query("usage/bin_records", tables, timezone=timezone, bin_minutes=bin_minutes)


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


def list_records(usage_records: pl.DataFrame) -> pl.DataFrame:
    """One row per record of sorted rows. Its `checksum` changes with its locations and apps."""
    starts = _run_starts(usage_records.select(record_number()).to_series().to_numpy())
    encoded = (_encode(usage_records[f"{side}_id"]) for side in SIDES)
    # Unlike Polars' hashes, these keys are the same in every release.
    location, app = ((user_keys(ids).to_numpy() % 2**31)[codes] for ids, codes in encoded)
    checksum = np.add.reduceat(location * (app + 2**31), starts) % (2**31 - 1)
    records = usage_records.select(*RECORD, "local_time")[starts]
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

    User u has the records `user_start[u] : user_start[u + 1]`. Record r has the non-zero counts of
    its locations at `entry_start[2r] : entry_start[2r + 1]`, and of its apps from there to
    `entry_start[2r + 2]`. Items are numbered within their user, so count tables stay small.
    """

    user_key: Ints
    user_start: Ints
    slot: Ints  # of time; see `aum.time_models`
    entry_start: Ints
    entry_item: Ints
    entry_count: Ints
    entry_base: Floats  # the item's share among its user's; empty for the paper's flat prior

    def save(self, folder: Path) -> None:
        """Writes each array as a `.npy` file, into a folder that exists."""
        for name, array in self._asdict().items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads back the arrays that `save` wrote, so that a sweep need not pack them again."""
        return cls(*(load_array(folder / f"{name}.npy") for name in cls._fields))


def time_slot(bin_minutes: int, day_types: int) -> pl.Expr:
    """Numbers the bins of the day. With two types of day, the weekend's follow a weekday's."""
    is_weekend = (pl.col("local_time").dt.weekday() > 5).cast(pl.Int16)
    return bin_of_day(bin_minutes) + is_weekend * ((day_types - 1) * MINUTES_PER_DAY // bin_minutes)


def pack_records(usage_records: pl.DataFrame, bin_minutes: int, method: Method) -> PackedRecords:
    """Packs rows that are sorted by user and bin.

    The best method counts an item once in a record: a burst of rows is one piece of evidence.
    """
    require_sorted(usage_records, *RECORD)
    backs_off = method != "paper"
    record = usage_records.select(record_number()).to_series().to_numpy()
    records = usage_records.select("user_id", "local_time")[_run_starts(record)]
    user = records["user_id"].rle_id().to_numpy().astype(np.int64)
    user_start = np.append(_run_starts(user), len(user))

    # A user's apps are numbered after their locations.
    first_item, sides = np.zeros(len(user_start) - 1, np.int64), []
    for number, side in enumerate(SIDES):
        ids, codes = _encode(usage_records[f"{side}_id"])
        cells = record * len(ids) + codes
        order = np.argsort(cells, kind="stable")
        starts = _run_starts(cells[order])
        entry_record, code = np.divmod(cells[order[starts]], len(ids))
        count = np.add.reduceat(usage_records["count"].to_numpy()[order], starts)
        entry_user = user[entry_record]
        owned, item, uses = np.unique(
            entry_user * len(ids) + code, return_inverse=True, return_counts=True
        )
        items = np.bincount(owned // len(ids))
        numbered = item + (first_item - run_offsets(items)[:-1])[entry_user]
        base = uses[item] / np.bincount(entry_user)[entry_user]
        sides.append((2 * entry_record + number, numbered, count, base))
        first_item = first_item + items

    part, item, count, base = map(np.concatenate, zip(*sides, strict=True))
    order = np.argsort(part, kind="stable")
    slot = records.select(time_slot(bin_minutes, 1 + backs_off)).to_series()
    return PackedRecords(
        user_key=user_keys(records["user_id"].gather(user_start[:-1])).to_numpy(writable=True),
        user_start=user_start,
        slot=slot.to_numpy().astype(np.int16),
        entry_start=run_offsets(np.bincount(part)),
        entry_item=item[order].astype(np.int32),
        entry_count=np.ones(len(part), np.int64) if backs_off else count[order].astype(np.int64),
        entry_base=base[order] if backs_off else np.zeros(0),
    )


def _encode(values: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values in order, and each value's position among them."""
    ids = values.unique().sort()
    return ids, values.cast(pl.Enum(ids)).to_physical().to_numpy()


def _run_starts(ascending: Ints) -> Ints:
    return np.flatnonzero(np.diff(ascending, prepend=-1))
