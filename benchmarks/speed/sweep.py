"""One Gibbs sweep against tomotopy's HDP on one core.

Usage: python benchmarks/speed/sweep.py DIR, where `usage_records` is built.
"""

import sys
import time
from pathlib import Path

import polars as pl
import tomotopy

from whenwhere.base.database import scan
from whenwhere.resources.project import Project
from whenwhere.settings import AumSettings
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.aum.chain import Chain, initial_patterns
from whenwhere.usage.aum.fitting import run_chain
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.records import RECORD, SIDES

PATTERNS, SETTLING_SWEEPS, TIMED_SWEEPS, USERS = 44, 20, 10, 2000


def our_sweep_s(records: pl.DataFrame, method: str) -> float:
    """Times the mean sweep once the chain has settled, with merging switched off."""
    packed = pack_records(records, 30, method)
    z, bin_counts = initial_patterns(packed, 30, PATTERNS, method, 0)
    sizes = (records[f"{side}_id"].n_unique() for side in SIDES)
    chain = Chain.start([bin_counts], *sizes, AumSettings(merge_patterns=False), method, 0)
    chain, z = run_chain(chain, packed, z, SETTLING_SWEEPS)
    started = time.perf_counter()
    run_chain(chain, packed, z, TIMED_SWEEPS)
    return (time.perf_counter() - started) / TIMED_SWEEPS


def tomotopy_sweep_s(records: pl.DataFrame) -> float:
    """A word for each distinct location and app of a record, which is what the default sees."""
    words = pl.concat(
        records.select(*RECORD, word=side + pl.col(f"{side}_id")).unique(maintain_order=True)
        for side in SIDES
    )
    model = tomotopy.HDPModel(initial_k=PATTERNS, seed=0)
    for document in words.group_by("user_id", maintain_order=True).agg("word")["word"].to_list():
        model.add_doc(document)
    model.train(SETTLING_SWEEPS, workers=1)
    started = time.perf_counter()
    model.train(TIMED_SWEEPS, workers=1)
    print(f"{len(words):,} words in {model.live_k} topics")
    return (time.perf_counter() - started) / TIMED_SWEEPS


if __name__ == "__main__":
    warehouse = Project(Path(sys.argv[1])).warehouse
    shards = [warehouse.single_file(USAGE_RECORDS, s) for s in warehouse.shards(USAGE_RECORDS)]
    records = scan(shards).filter(pl.col("user_id").rle_id() < USERS).collect()
    theirs = tomotopy_sweep_s(records)
    print(f"{records.n_unique(RECORD):,} records. tomotopy: {theirs:.3f} s a sweep")
    for method in ("best", "paper"):
        ours = our_sweep_s(records, method)
        print(f"{method}: {ours:.3f} s, {theirs / ours:.1f} times faster")
