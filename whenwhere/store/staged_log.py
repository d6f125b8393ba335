"""`usage_log` is not a second copy of the log, but the staged rows whose status is `kept`.

`sql/views/usage_log.sql` says the same for DuckDB.
"""

import polars as pl

from whenwhere.base.dates import DateRange, on_dates, overlap
from whenwhere.base.shards import Shard
from whenwhere.store.index import Index
from whenwhere.store.parts import Part, scan_parts
from whenwhere.store.store import Store
from whenwhere.store.table_files import TableFiles
from whenwhere.tables.schema import INTEGER
from whenwhere.tables.usage import USAGE_LOG

IS_VIEW = "is_view"
"""Names the fact that tells this `usage_log` from one that is made from a lifelog, and stored."""
STAGED_LOG = pl.Schema(
    {name: dtype for name, dtype in USAGE_LOG.schema.items() if name != "file"}
    | {"file_id": INTEGER}
)
"""The columns of the staged rows that `usage_log` shows."""
_ROW = ("file_id", "line", "user_id", "time")


def staged_table(store: Store, role: str) -> TableFiles:
    """Returns the files of the rows that are staged for an input setting, such as `usage`."""
    return store.table(f"staged.{role}")


def is_view(index: Index) -> bool:
    """Returns whether a table's rows are the staged ones."""
    return bool(index.facts.get(IS_VIEW))


def is_whole(store: Store, shard: Shard | None) -> bool:
    """Returns whether the staged rows of one shard, or all, are there with no damage that shows."""
    staged = staged_table(store, "usage")
    return bool(staged.index().commits) and not staged.damaged(_parts(staged, shard))


def scan(
    store: Store, statuses: pl.LazyFrame, shard: Shard | None, dates: DateRange
) -> pl.LazyFrame:
    """Returns one shard of `usage_log`, or all, on some dates. `statuses` has those dates."""
    staged, listed = staged_table(store, "usage"), statuses.collect()
    paths = [staged.path(part) for part in _parts(staged, shard) if overlap(part.dates, dates)]
    rows = on_dates(scan_parts(paths, STAGED_LOG), dates)
    kept = listed.filter(status="kept")
    names = kept.select("file_id", "file").unique()
    rows = rows.filter(pl.col("file_id").is_in(names["file_id"].implode()))
    if kept.height:
        # The dates outside `from` and `to` have no status.
        rows = rows.filter(pl.col("local_date").is_between(*kept["local_date"].sort()[[0, -1]]))
    if (left_out := listed.drop_nulls("line").select(_ROW)).height:
        rows = rows.join(left_out.lazy(), on=_ROW, how="anti", maintain_order="left")
    return rows.with_columns(
        pl.col("location_id", "app_id").fill_null(""),
        file=pl.col("file_id").replace_strict(*names, default=None, return_dtype=pl.String),
    ).select(USAGE_LOG.schema.names())


def _parts(staged: TableFiles, shard: Shard | None) -> list[Part]:
    """Returns the parts with the staged rows of one shard, or of all."""
    index = staged.index()
    parts = index.parts.get(str(shard.number), []) if shard else index.all_parts
    return [part for part in parts if part.has_table_rows]
