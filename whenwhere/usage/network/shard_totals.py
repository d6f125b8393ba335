"""Tables of counts that add up over shards, since no user is in two."""

import functools
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import polars as pl

from whenwhere.base.database import Rows, query, scan
from whenwhere.base.files import replacing
from whenwhere.base.shards import Compute
from whenwhere.tables.schema import Table

_SHARDS_AT_ONCE = 8

Ask = Callable[[str, Mapping[str, Rows]], pl.DataFrame]
"""Runs a statement of `sql/` on tables, as `query` does."""


def add_up_shards(
    shards: Sequence[Path],
    compute: Compute,
    table: Table,
    scratch: Path,
    *,
    source: str = "usage_records",
    ask: Ask = query,
) -> pl.DataFrame:
    """Runs `sql/usage/TABLE.sql` on each shard and adds up the counts, a few shards at a time.

    The statement knows the shard as `source`. `ask` runs it, and may add tables and parameters.
    """
    scratch.mkdir(parents=True, exist_ok=True)
    parts = list(compute.map(functools.partial(_count, table, scratch, source, ask), shards))
    counts = [c.name for c in table.columns if c.dtype == pl.Int64 and c.name not in table.key]
    sums = (pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in counts)
    aggregates, total = list(sums), pl.DataFrame(schema=table.schema)
    for start in range(0, len(parts), _SHARDS_AT_ONCE):
        rows = pl.concat(
            [total.lazy(), table.conform(scan(parts[start : start + _SHARDS_AT_ONCE]))]
        )
        total = table.conform(rows.group_by(pl.exclude(counts)).agg(aggregates)).collect()
    shutil.rmtree(scratch)
    return total.sort(table.key)


def _count(table: Table, scratch: Path, source: str, ask: Ask, shard: Path) -> Path:
    """Runs the table's SQL statement on one shard, and returns the file that holds the result."""
    rows = ask(f"usage/{table.name}", {source: [shard]})
    with replacing(scratch / shard.name) as path:
        rows.write_parquet(path, compression="lz4")
    return scratch / shard.name
