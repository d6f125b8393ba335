"""Changes any stored table without its builder: for erasure, expiry, damage and new shards."""

from collections.abc import Callable

import polars as pl

from whenwhere.base.shards import Shard, user_keys
from whenwhere.store.index import BuiltBlock, BuiltShard, Contents, Index
from whenwhere.store.parts import Part, scan_parts
from whenwhere.store.warehouse import Warehouse
from whenwhere.store.writing import contents_of, with_written, without_dates, write_part, write_rows
from whenwhere.tables.schema import Table


def drop_damaged(warehouse: Warehouse, table: Table) -> bool:
    """Commits a table without its damaged dates or shards, and returns whether it had any."""
    files = warehouse.files(table)
    index = before = files.index()
    for label, parts in before.parts.items():
        if not (damaged := files.damaged(parts)):
            continue
        built = index.shards[label]
        lost = {d for d in built.contents if any(p.dates[0] <= d <= p.dates[1] for p in damaged)}
        contents = {date: content for date, content in built.contents.items() if date not in lost}
        whole = [part for part in parts if part not in damaged]
        if kept := table.dated and without_dates(warehouse, table, whole, lost, contents):
            index = index.with_shard(label, _outdated(built, contents), kept)
        else:
            index = index.without_shard(label)
    if is_damaged := index is not before or files.has_damaged_index:
        files.commit(index)
    return is_damaged


def filter_table(
    warehouse: Warehouse,
    table: Table,
    keep: Callable[[pl.DataFrame], pl.DataFrame],
    is_suspect: Callable[[Shard | None, Part], bool] = lambda shard, part: True,
) -> None:
    """Passes each suspect part of a table through `keep`, and commits whatever that changes.

    A changed shard is stale. A damaged part may hold anything, and is deleted.
    """
    stored = warehouse.as_stored(table)
    files = stored.files(table)
    suspects = [p for s in stored.shards(table) for p in stored.parts(table, s) if is_suspect(s, p)]
    if files.damaged(suspects, verify=True) or files.has_damaged_index:
        drop_damaged(stored, table)
    index = before = stored.index(table)
    for shard in stored.shards(table):
        for part in (part for part in stored.parts(table, shard) if is_suspect(shard, part)):
            rows = scan_parts([files.path(part)], table.schema).collect()
            if not (kept := keep(rows)).equals(rows):
                index = _with_part_replaced(stored, table, index, part, rows, kept)
    if index is not before:
        files.commit(index)


def forget_checks(warehouse: Warehouse, table: Table) -> None:
    """Commits a table without the warnings of its checks, which then run again."""
    index, files = warehouse.files(table).index(), warehouse.files(table)
    if failed := {label: built for label, built in index.shards.items() if built.problems}:
        update = {"problems": {}, "checks": ""}
        shards = {label: built.model_copy(update=update) for label, built in failed.items()}
        files.commit(index.model_copy(update={"shards": index.shards | shards}))


def divide_anew(warehouse: Warehouse, table: Table) -> None:
    """Divides a table that cannot be built again into the warehouse's number of shards."""
    if (stored := warehouse.as_stored(table)) == warehouse:
        return
    index = Index(shard_count=warehouse.shard_count, facts=stored.index(table).facts)
    if stored.parts(table):
        users = stored.scan(table).select(pl.col("user_id").unique()).collect().to_series()
        numbers = user_keys(users) % warehouse.shard_count
        for shard in filter(None, warehouse.shards(table)):
            is_theirs = pl.col("user_id").is_in(users.filter(numbers == shard.number).implode())
            written = write_rows(warehouse, table, shard, stored.scan(table).filter(is_theirs))
            index = with_written(warehouse, index, [written])
    warehouse.files(table).commit(index)


def _with_part_replaced(
    warehouse: Warehouse,
    table: Table,
    index: Index,
    part: Part,
    rows: pl.DataFrame,
    kept: pl.DataFrame,
) -> Index:
    """Returns the index with a part of the `kept` rows in place of the one that held `rows`."""
    built = index.shards[part.label]
    parts = [other for other in index.parts[part.label] if other != part]
    if kept.height or not parts:
        parts.append(write_part(warehouse, table, part.label, [kept]))
    contents = built.contents
    if table.dated:
        earlier = set(rows[table.date_column].unique())
        contents = {d: c for d, c in contents.items() if d not in earlier} | contents_of(
            table, kept
        )
    return index.with_shard(part.label, _outdated(built, contents), parts)


def _outdated(built: BuiltShard, contents: Contents) -> BuiltShard:
    """Returns a shard's record with new contents, so that it and its changed dates are stale."""
    changed = [d for d, content in built.contents.items() if contents.get(d) != content]
    blocks = [
        BuiltBlock(block, "" if any(block.own[0] <= d <= block.own[1] for d in changed) else inputs)
        for block, inputs in built.blocks
    ]
    stale = built.provenance and built.provenance.model_copy(update={"inputs": {}, "basis": ""})
    update = {"contents": contents, "blocks": blocks, "provenance": stale, "problems": {}}
    return built.model_copy(update=update)
