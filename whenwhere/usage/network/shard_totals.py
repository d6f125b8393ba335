"""Tables of counts that add up over shards, since no user is in two."""

import functools
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from whenwhere.base.database import Rows, query, scan
from whenwhere.base.files import replacing
from whenwhere.base.shards import Compute

_SHARDS_AT_ONCE = 8


def add_up_shards(
    name: str,
    by: Sequence[str],
    shards: Sequence[Path | pl.LazyFrame],
    compute: Compute,
    scratch: Path,
    *,
    source: str = "usage_records",
    shared: Mapping[str, Rows] | None = None,
    **options: Any,  # noqa: ANN401
) -> pl.DataFrame:
    """Runs `sql/NAME.sql` on each shard, and adds up every column but those in `by`.

    The statement knows the shard as `source`, beside the `shared` tables. `options` go to `query`.
    """
    scratch.mkdir(parents=True, exist_ok=True)
    ask = functools.partial(query, name, **options)
    count = functools.partial(_count, ask, shared or {}, source, scratch)
    parts = list(compute.map(count, enumerate(shards)))
    total = scan(parts[:1]).head(0).collect()
    sums = [pl.when(pl.count(c) > 0).then(pl.sum(c)) for c in total.columns if c not in by]
    for start in range(0, len(parts), _SHARDS_AT_ONCE):
        rows = pl.concat([total.lazy(), scan(parts[start : start + _SHARDS_AT_ONCE])])
        total = rows.group_by(by).agg(sums).select(total.columns).collect()
    shutil.rmtree(scratch)
    return total.sort(by)


def _count(
    ask: Callable[..., pl.DataFrame],
    shared: Mapping[str, Rows],
    source: str,
    to: Path,
    shard: tuple[int, Path | pl.LazyFrame],
) -> Path:
    """Runs the statement on one numbered shard, and returns the file in `to` with the result."""
    number, rows = shard
    with replacing(result := to / f"{number}.parquet") as path:
        counts = ask({**shared, source: [rows] if isinstance(rows, Path) else rows})
        counts.write_parquet(path, compression="lz4")
    return result
