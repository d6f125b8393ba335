"""Fits the AUM: to one frame in memory, or to shards on disk with a checkpoint after each sweep."""

import datetime as dt
import functools
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.arrays import Ints
from whenwhere.database import scan
from whenwhere.files import replacing
from whenwhere.progress import track
from whenwhere.settings import AumSettings, Method
from whenwhere.shards import Compute
from whenwhere.usage.aum import gibbs
from whenwhere.usage.aum.chain import Chain, ShardTotals, initial_patterns
from whenwhere.usage.aum.model import Patterns, with_patterns
from whenwhere.usage.records import SIDES, PackedRecords, Side, pack_records, read_vocabulary


def fit(
    usage_records: pl.DataFrame,
    bin_minutes: int,
    settings: AumSettings = AumSettings(),  # noqa: B008 (it is frozen)
    method: Method = "best",
    seed: int = 0,
    vocabulary: dict[Side, pl.Series] | None = None,
) -> tuple[Patterns, pl.DataFrame]:
    """Returns the shared patterns, and the rows with their `pattern_id`.

    The rows must be sorted by user and bin, as `bin_records` gives them.
    """
    vocabulary = vocabulary or read_vocabulary(usage_records)
    records = pack_records(usage_records, bin_minutes, method)
    z, bin_counts = initial_patterns(records, bin_minutes, settings.initial_patterns, method, seed)
    sizes = len(vocabulary["location"]), len(vocabulary["app"])
    chain = Chain.start([bin_counts], *sizes, settings, method, seed)
    chain, z = run_chain(chain, records, z, settings.sweeps)
    assigned = with_patterns(usage_records, chain.pattern_ids(z))
    return Patterns.of_chain(chain, vocabulary, _last_date(usage_records.lazy())), assigned


def run_chain(chain: Chain, records: PackedRecords, z: Ints, sweeps: int) -> tuple[Chain, Ints]:
    """Sweeps records that are all in memory. `z` is each record's column in the chain."""
    for _ in range(sweeps):
        z, totals = chain.sweep(records, z)
        chain = chain.advanced([totals])
    return chain, z


def _last_date(usage_records: pl.LazyFrame) -> dt.date:
    last: dt.date = usage_records.select(pl.col("local_date").max()).collect().item()
    return last


@dataclass(frozen=True)
class StoredFit:
    """A fit in a folder of its own, which no other records or settings may use."""

    folder: Path

    def run(
        self,
        shards: Sequence[Path],
        bin_minutes: int,
        settings: AumSettings,
        method: Method,
        seed: int,
        compute: Compute,
    ) -> None:
        """Fit the shards of `usage_records`, going on from the last sweep that was finished."""
        if not self._chain_path.exists():
            sizes = self._save_log(shards)
            pack = functools.partial(
                self._start_shard, bin_minutes, settings.initial_patterns, method, seed
            )
            tables = track(compute.map(pack, enumerate(shards)), "packing", len(shards), "shard")
            Chain.start(tables, *sizes, settings, method, seed).save(self._chain_path)
        chain = self.chain()
        remaining = settings.sweeps - chain.sweeps
        for _ in track(range(remaining), "patterns", remaining, "sweep"):
            shared = gibbs.shared_factors(chain.bin_counts, chain.priors)
            work = functools.partial(self._sweep_shard, chain, shared)
            chain = chain.advanced(compute.map(work, range(len(shards))))
            chain.save(self._chain_path)
        vars(self).pop("_finished_chain", None)  # it may have been read before these sweeps
        shutil.rmtree(self.folder / "packed", ignore_errors=True)

    def chain(self) -> Chain:
        """Reads the checkpoint of the last sweep that was finished."""
        return Chain.load(self._chain_path)

    def patterns(self) -> Patterns:
        """Returns what all users share, once `run` has finished."""
        log = json.loads(self._log_path.read_text())
        vocabulary = {side: pl.Series("id", log[side], pl.String) for side in SIDES}
        return Patterns.of_chain(
            self._finished_chain, vocabulary, dt.date.fromisoformat(log["last_date"])
        )

    def assigned(self, shard_number: int, usage_records: pl.DataFrame) -> pl.DataFrame:
        """Adds `pattern_id` to a shard's rows, which must be the very ones that were fitted."""
        chain = self._finished_chain
        z = np.load(self._z_path(shard_number, chain.sweeps))
        return with_patterns(usage_records, chain.pattern_ids(z))

    @functools.cached_property
    def _finished_chain(self) -> Chain:
        return self.chain()

    @property
    def _chain_path(self) -> Path:
        return self.folder / "chain.json"

    @property
    def _log_path(self) -> Path:
        return self.folder / "log.json"

    def _packed_folder(self, shard_number: int) -> Path:
        return self.folder / "packed" / str(shard_number)

    def _z_path(self, shard_number: int, sweeps: int) -> Path:
        # Two files take turns, so a sweep that is cut short leaves the last one's whole.
        return self.folder / f"z_{shard_number}_{sweeps % 2}.npy"

    def _save_z(self, shard_number: int, sweeps: int, z: Ints) -> None:
        with replacing(self._z_path(shard_number, sweeps)) as path, path.open("wb") as file:
            np.save(file, z)

    def _save_log(self, shards: Sequence[Path]) -> tuple[int, int]:
        """Saves the vocabulary and the last date. Returns the numbers of locations and apps."""
        self.folder.mkdir(parents=True, exist_ok=True)
        vocabulary = read_vocabulary(shards)
        log = {side: ids.to_list() for side, ids in vocabulary.items()}
        with replacing(self._log_path) as path:
            path.write_text(json.dumps({**log, "last_date": str(_last_date(scan(shards)))}))
        return len(vocabulary["location"]), len(vocabulary["app"])

    def _start_shard(
        self, bin_minutes: int, patterns: int, method: Method, seed: int, shard: tuple[int, Path]
    ) -> Ints:
        shard_number, path = shard
        records = pack_records(scan([path]).collect(), bin_minutes, method)
        self._packed_folder(shard_number).mkdir(parents=True, exist_ok=True)
        records.save(self._packed_folder(shard_number))
        z, bin_counts = initial_patterns(records, bin_minutes, patterns, method, seed)
        self._save_z(shard_number, 0, z)
        return bin_counts

    def _sweep_shard(
        self, chain: Chain, shared: gibbs.SharedFactors, shard_number: int
    ) -> ShardTotals:
        records = PackedRecords.load(self._packed_folder(shard_number))
        z = np.load(self._z_path(shard_number, chain.sweeps))
        z, totals = chain.sweep(records, z, shared)
        self._save_z(shard_number, chain.sweeps + 1, z)
        return totals
