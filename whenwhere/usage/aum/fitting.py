"""Fits the AUM: to one frame in memory, or to shards on disk with checkpoints between sweeps."""

import datetime as dt
import functools
import io
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, load_array
from whenwhere.base.database import scan
from whenwhere.base.dates import DateRange
from whenwhere.base.files import make_folder, replacing, write_json
from whenwhere.base.last_date import count_days, last_date
from whenwhere.base.progress import track
from whenwhere.base.randomness import stream_of
from whenwhere.base.shards import Compute
from whenwhere.geography.calendars import CALENDAR_JSON, PLAIN_WEEK, Calendar
from whenwhere.settings import AumSettings, Method
from whenwhere.usage.aum import gibbs, warm_start
from whenwhere.usage.aum.chain import Chain, initial_patterns
from whenwhere.usage.aum.gibbs import ShardTotals
from whenwhere.usage.aum.model import Patterns, with_patterns
from whenwhere.usage.aum.packing import PackedRecords, list_records, pack_records
from whenwhere.usage.aum.warm_start import LastFit
from whenwhere.usage.records import RECORD, SIDES, Side, read_vocabulary, record_starts

# Up to this many records, files and threads would cost more than a sweep itself.
_SMALL_LOG_RECORDS = 100_000
_SMALL_LOG_SWEEPS_PER_CHECKPOINT = 9


def fit(
    usage_records: pl.DataFrame,
    bin_minutes: int,
    settings: AumSettings = AumSettings(),  # noqa: B008 (it is frozen)
    method: Method = "best",
    seed: int = 0,
    vocabulary: dict[Side, pl.Series] | None = None,
    priors: Mapping[str, Any] | None = None,
    calendar: Calendar = PLAIN_WEEK,
) -> tuple[Patterns, pl.DataFrame]:
    """Fits the AUM in memory. Returns the shared patterns, and the rows with their `pattern_id`.

    The rows must be sorted by user and bin, as `bin_records` gives them. `priors` replaces some
    of section 5.3's.
    """
    vocabulary = vocabulary or read_vocabulary(usage_records)
    records = pack_records(usage_records, bin_minutes, method, calendar)
    z, bin_counts = initial_patterns(records, bin_minutes, settings.initial_patterns, method, seed)
    sizes = len(vocabulary["location"]), len(vocabulary["app"])
    chain = Chain.start([bin_counts], *sizes, settings, method, seed)
    chain = replace(chain, priors=chain.priors._replace(**priors or {}))
    chain, z = run_chain(chain, records, z, settings.sweeps)
    assigned = with_patterns(usage_records, chain.pattern_ids(z))
    last = last_date(count_days([usage_records.lazy()]))
    return Patterns.of_chain(chain, vocabulary, last, calendar), assigned


def run_chain(chain: Chain, records: PackedRecords, z: Ints, sweeps: int) -> tuple[Chain, Ints]:
    """Runs Gibbs sweeps in memory, and returns the chain and `z`, each record's column in it."""
    for _ in range(sweeps):
        z, totals = chain.sweep(records, z)
        chain = chain.advanced([totals])
    return chain, z


def record_patterns(patterns: Patterns, assigned: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `record_patterns`, from the two results of `fit`."""
    packed = pack_records(assigned, patterns.bin_minutes, patterns.priors.method, patterns.calendar)
    records = assigned.select(*RECORD, "local_date", "pattern_id")[record_starts(assigned)]
    z = patterns.columns_of(records["pattern_id"])
    return records.with_columns(
        probability=gibbs.chances(packed, z, patterns.bin_counts, patterns.priors)
    )


def _save_array(path: Path, array: Ints | Floats) -> None:
    # Given a file, NumPy does not notice that its last bytes found no room on the disk.
    np.save(buffer := io.BytesIO(), array)
    with replacing(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())


class FitSettings(NamedTuple):
    """Holds the settings that must be unchanged for a fit to go on from the last one."""

    bin_minutes: int
    timezone: str
    aum: AumSettings
    method: Method
    seed: int
    calendar: Calendar = PLAIN_WEEK


@dataclass(frozen=True)
class StoredFit:
    """Keeps a fit of the AUM in a folder, which no other records or settings may use."""

    folder: Path

    def run(
        self,
        shards: Sequence[Path],
        settings: FitSettings,
        compute: Compute,
        last: LastFit | None = None,
    ) -> None:
        """Fits the shards of `usage_records`, going on from the last checkpoint.

        It starts from `last`, a fit with the same settings, unless most records are new.
        """
        if not self._chain_path.exists():
            self._start(shards, settings, compute, last)
        chain = self.chain()
        remaining = chain.planned_sweeps - chain.sweeps
        is_small = chain.bin_counts.sum() <= _SMALL_LOG_RECORDS
        sweeps = (
            self._sweep_in_memory if is_small else functools.partial(self._sweep_by_shard, compute)
        )
        for swept in track(sweeps(chain, len(shards)), "patterns", remaining, "sweep"):
            chain = swept
        vars(self).pop("_finished_chain", None)  # it may have been read before these sweeps
        unfinished = [n for n in range(len(shards)) if not self._chances_path(n).exists()]
        list(compute.map(functools.partial(self._save_chances, chain), unfinished))
        shutil.rmtree(self.folder / "packed", ignore_errors=True)

    def renumber(self, ids: Ints) -> None:
        """Gives the finished fit's patterns, in the order of their mean hours, these ids."""
        replace(self.chain(), lasting_ids=ids.tolist()).save(self._chain_path)
        vars(self).pop("_finished_chain", None)

    def chain(self) -> Chain:
        """Reads the chain from the last checkpoint."""
        return Chain.load(self._chain_path)

    def patterns(self) -> Patterns:
        """Returns the patterns that all users share, once `run` has finished."""
        log = json.loads(self._log_path.read_text())
        vocabulary = {side: pl.Series("id", log[side], pl.String) for side in SIDES}
        last = dt.date.fromisoformat(log["last_date"])
        calendar = CALENDAR_JSON.validate_python(log.get("calendar", {}))
        return Patterns.of_chain(self._finished_chain, vocabulary, last, calendar)

    def assigned(self, shard_number: int, usage_records: pl.DataFrame) -> pl.DataFrame:
        """Adds `pattern_id` to a shard's rows, which must be the very ones that were fitted."""
        return with_patterns(usage_records, self._pattern_ids(shard_number))

    def dates(self) -> DateRange:
        """Returns the dates whose records were fitted: all from the first of them on."""
        first_date = json.loads(self._log_path.read_text()).get("first_date", str(dt.date.min))
        return dt.date.fromisoformat(first_date), dt.date.max

    def record_patterns(self, shard_number: int, usage_records: pl.DataFrame) -> pl.DataFrame:
        """Returns `record_patterns` for a shard's rows, which must be the very ones fitted."""
        records = usage_records.select(*RECORD, "local_date")[record_starts(usage_records)]
        chances = load_array(self._chances_path(shard_number))
        return records.with_columns(pattern_id=self._pattern_ids(shard_number), probability=chances)

    def listed_records(self, shard_number: int) -> pl.DataFrame:
        """Returns a shard's `list_records` with each one's `pattern_id`, until `shrink`."""
        records = scan([self._records_path(shard_number)]).collect()
        return records.with_columns(pattern_id=self._pattern_ids(shard_number))

    def shrink(self, shards: int) -> None:
        """Deletes the files that only the fit itself needed."""
        for number in range(shards):
            self._records_path(number).unlink()
            self._z_path(number, self.chain().sweeps + 1).unlink(missing_ok=True)

    def _pattern_ids(self, shard_number: int) -> Ints:
        """Returns the `pattern_id` that the finished fit gives each of a shard's records."""
        chain = self._finished_chain
        return chain.pattern_ids(load_array(self._z_path(shard_number, chain.sweeps)))

    @functools.cached_property
    def _finished_chain(self) -> Chain:
        return self.chain()

    @property
    def _chain_path(self) -> Path:
        return self.folder / "chain.json"

    @property
    def _log_path(self) -> Path:
        return self.folder / "log.json"

    def _packed_path(self, shard_number: int) -> Path:
        return self.folder / "packed" / f"records_{shard_number}"

    def _records_path(self, shard_number: int) -> Path:
        return self.folder / f"records_{shard_number}.parquet"

    def _chances_path(self, shard_number: int) -> Path:
        return self.folder / f"chances_{shard_number}.npy"

    def _last_columns_path(self, shard_number: int) -> Path:
        """Returns the file of the columns that a shard's records had in the last fit."""
        return self.folder / "packed" / f"last_columns_{shard_number}.npy"

    def _z_path(self, shard_number: int, sweeps: int) -> Path:
        """Returns the file of the columns that a shard's records have after so many sweeps."""
        # Two files take turns, so a sweep that is cut short leaves the last one's whole.
        return self.folder / f"z_{shard_number}_{sweeps % 2}.npy"

    def _save_z(self, shard_number: int, sweeps: int, z: Ints) -> None:
        """Saves the column that each of a shard's records has after so many sweeps."""
        _save_array(self._z_path(shard_number, sweeps), z)

    def _save_chances(self, chain: Chain, shard_number: int) -> None:
        """Saves the probability of the pattern that each of a shard's records ended in."""
        records = PackedRecords.load(self._packed_path(shard_number))
        z = chain.destination[load_array(self._z_path(shard_number, chain.sweeps))]
        _save_array(
            self._chances_path(shard_number),
            gibbs.chances(records, z, chain.bin_counts, chain.priors),
        )

    def _save_log(
        self, shards: Sequence[Path], calendar: Calendar
    ) -> tuple[dt.date, tuple[int, int]]:
        """Saves and returns the log's last date, with its numbers of locations and apps.

        The vocabulary and the calendar are saved too.
        """
        make_folder(self.folder / "packed")
        vocabulary = read_vocabulary(shards)
        log: dict[str, object] = {side: ids.to_list() for side, ids in vocabulary.items()}
        log["calendar"] = CALENDAR_JSON.dump_python(calendar, mode="json")
        days = count_days(scan([shard]) for shard in shards)
        last, first = last_date(days), min(days)
        write_json(self._log_path, {**log, "first_date": str(first), "last_date": str(last)})
        return last, (len(vocabulary["location"]), len(vocabulary["app"]))

    def _start(
        self, shards: Sequence[Path], settings: FitSettings, compute: Compute, last: LastFit | None
    ) -> None:
        """Packs the shards and saves the first checkpoint, from `last` if few records are new."""
        date, sizes = self._save_log(shards, settings.calendar)
        pack = functools.partial(self._pack_shard, settings, last)
        counts = track(compute.map(pack, enumerate(shards)), "packing", len(shards), "shard")
        records, new = np.sum(list(counts), axis=0).tolist()
        if last and new <= warm_start.MAX_NEW_SHARE * records:
            # Each night has draws of its own, or the same old records would always have the turn.
            seed = int(stream_of(settings.seed, f"night {records} {new} {date}"))
            settings = settings._replace(seed=seed)
        else:
            last = None
        begin = functools.partial(self._start_shard, settings, last)
        tables = compute.map(begin, range(len(shards)))
        chain = Chain.start(tables, *sizes, settings.aum, settings.method, settings.seed)
        (last.continued(chain, new / records) if last else chain).save(self._chain_path)

    def _pack_shard(
        self, settings: FitSettings, last: LastFit | None, shard: tuple[int, Path]
    ) -> tuple[int, int]:
        """Saves a shard's packed records, and returns how many there are and how many are new."""
        shard_number, path = shard
        needed = pl.exclude(
            "local_date", "bytes", *(() if settings.method == "paper" else ("count",))
        )
        rows = scan([path]).select(needed).collect()
        packed = pack_records(rows, settings.bin_minutes, settings.method, settings.calendar)
        packed.save(self._packed_path(shard_number))
        records = list_records(rows)
        with replacing(self._records_path(shard_number)) as temporary:
            records.write_parquet(temporary, compression="lz4")
        if not last:
            return records.height, records.height
        columns = last.columns_of(records, shard_number)
        _save_array(self._last_columns_path(shard_number), columns)
        return records.height, int((columns < 0).sum())

    def _start_shard(self, settings: FitSettings, last: LastFit | None, shard_number: int) -> Ints:
        """Saves the first patterns of a shard's records, and returns their counts by slot."""
        bin_minutes, _, aum, method, seed, _ = settings
        records = PackedRecords.load(self._packed_path(shard_number))
        if last:
            columns = load_array(self._last_columns_path(shard_number))
            z, bin_counts = last.initial_patterns(records, columns, bin_minutes, seed)
        else:
            z, bin_counts = initial_patterns(
                records, bin_minutes, aum.initial_patterns, method, seed
            )
        self._save_z(shard_number, 0, z)
        return bin_counts

    def _load(
        self, chain: Chain, shard_numbers: Sequence[int]
    ) -> tuple[PackedRecords, Ints, Flags | None]:
        """Loads the shards' records, their columns and, in a night's fit, which are old."""
        parts = [PackedRecords.load(self._packed_path(number)) for number in shard_numbers]
        records = parts[0] if len(parts) == 1 else PackedRecords.joined(parts)
        z = np.concatenate([load_array(self._z_path(n, chain.sweeps)) for n in shard_numbers])
        if chain.redrawn_share == 1:
            return records, z, None
        last = np.concatenate([load_array(self._last_columns_path(n)) for n in shard_numbers])
        return records, z, last >= 0

    def _sweep_in_memory(self, chain: Chain, shards: int) -> Iterator[Chain]:
        """Yields the chain after each sweep of a small log, which it keeps in memory."""
        if chain.sweeps == chain.planned_sweeps:
            return
        records, z, is_old = self._load(chain, range(shards))
        ends = np.cumsum([len(load_array(self._z_path(n, 0))) for n in range(shards)])
        unsaved = 0
        while chain.sweeps < chain.planned_sweeps:
            z, totals = chain.sweep(records, z, is_old)
            chain, unsaved = chain.advanced([totals]), unsaved + 1
            # Only after an odd number, or it would overwrite the files of the last checkpoint.
            is_near_end = chain.planned_sweeps - chain.sweeps <= 1
            if unsaved % 2 and (is_near_end or unsaved >= _SMALL_LOG_SWEEPS_PER_CHECKPOINT):
                for number, part in enumerate(np.split(z, ends[:-1])):
                    self._save_z(number, chain.sweeps, part)
                chain.save(self._chain_path)
                unsaved = 0
            yield chain

    def _sweep_by_shard(self, compute: Compute, chain: Chain, shards: int) -> Iterator[Chain]:
        """Yields the chain after each sweep. A worker holds one shard at a time."""
        while chain.sweeps < chain.planned_sweeps:
            work = functools.partial(self._sweep_shard, chain)
            chain = chain.advanced(compute.map(work, range(shards)))
            chain.save(self._chain_path)
            yield chain

    def _sweep_shard(self, chain: Chain, shard_number: int) -> ShardTotals:
        """Sweeps one shard, saves its records' new columns, and returns its totals."""
        records, z, is_old = self._load(chain, [shard_number])
        z, totals = chain.sweep(records, z, is_old)
        self._save_z(shard_number, chain.sweeps + 1, z)
        return totals
