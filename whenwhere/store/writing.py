"""Writes a declared table's rows as parts, and works out the index that commits them."""

import datetime as dt
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from whenwhere.base.dates import ALL_DATES, DateRange, on_dates
from whenwhere.base.files import make_folder
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard
from whenwhere.store.index import BuiltShard, Contents, Index
from whenwhere.store.merging import Sized, due_to_merge, into_months
from whenwhere.store.parts import WHOLE, Part, PartWriter, describe_file, scan_parts
from whenwhere.store.staged_log import is_view
from whenwhere.store.warehouse import Warehouse, label_of
from whenwhere.tables.schema import Table

_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Written:
    """Holds new parts of one shard, which replace its rows on `dates` once they are committed."""

    table: Table
    shard: Shard | None
    parts: list[Part]
    dates: DateRange = ALL_DATES
    # Of a dated table, all that it now has on those dates. An unchanged date is in no new part.
    contents: Contents = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)


def write_rows(
    warehouse: Warehouse,
    table: Table,
    shard: Shard | None,
    rows: pl.DataFrame | pl.LazyFrame,
    dates: DateRange = ALL_DATES,
) -> Written:
    """Writes a shard's rows on some dates. Raises if they break the table's declaration."""
    if not table.dated:
        conformed = table.conform(rows)
        is_lazy = isinstance(rows, pl.LazyFrame)
        batches = conformed.collect_batches(chunk_size=_ROWS_AT_ONCE) if is_lazy else None
        part = write_part(
            warehouse, table, label_of(shard), map(table.complete, batches or [conformed.collect()])
        )
        return Written(table, shard, [part])
    own = table.complete(on_dates(table.conform(rows), dates, table.date_column).collect())
    contents, built = contents_of(table, own), warehouse.index(table).shards.get(label_of(shard))
    earlier = built.contents if built else {}
    changed = [date for date, content in contents.items() if earlier.get(date) != content]
    sizes = [Sized((date, date), contents[date][0]) for date in changed]
    months = (
        own if len(month) == len(contents) else own.filter(pl.col(table.date_column).is_in(month))
        for month in into_months(changed, sizes)
    )
    parts = [write_part(warehouse, table, label_of(shard), [month]) for month in months]
    return Written(table, shard, parts, dates, contents)


def with_attachments(warehouse: Warehouse, written: Written, folder: Path) -> Written:
    """Moves the files that a builder left in a folder into its table, beside the rows."""
    names = [path.name for path in folder.glob("[!.]*") if path.is_file()]
    if not names:
        return written
    pending, inner = warehouse.files(written.table).pending_folder, uuid.uuid4().hex[:16]
    make_folder(pending / inner)
    for name in names:
        (folder / name).replace(pending / inner / name)
    parts = [describe_file(pending, f"{inner}/{name}", WHOLE) for name in names]
    return replace(written, parts=[*written.parts, *parts])


def with_written(warehouse: Warehouse, index: Index, batches: Sequence[Written]) -> Index:
    """Returns an index with the batches of one shard in place of the rows that they replace.

    Old parts lose their changed dates, and small ones are merged.
    """
    table, shard = batches[0].table, batches[0].shard
    label, new = label_of(shard), [part for written in batches for part in written.parts]
    facts = index.facts | {key: value for w in batches for key, value in w.facts.items()}
    index = index.model_copy(update={"facts": facts})
    if not table.dated:
        return index.with_shard(label, BuiltShard(), new)
    built, old = index.shards.get(label), index.parts.get(label, [])
    if not (built and built.contents):
        built, old = BuiltShard(unchecked=[]), []
    replaced = [written.dates for written in batches]
    contents = {
        date: content
        for date, content in built.contents.items()
        if not any(first <= date <= last for first, last in replaced)
    } | {date: content for written in batches for date, content in written.contents.items()}
    outdated = {date for date, content in built.contents.items() if contents.get(date) != content}
    parts = [*without_dates(warehouse, table, old, outdated, contents), *new]
    for group in due_to_merge(parts, [Sized(part.dates, part.rows) for part in parts]):
        merged = _copy(warehouse, table, group, lambda rows: rows)
        parts = [*(part for part in parts if part not in group), merged]
    changed = [(d, d) for d, content in contents.items() if built.contents.get(d) != content]
    update = {"contents": dict(sorted(contents.items())), "unchecked": [*built.unchecked, *changed]}
    # A view needs a file, even of no rows. But an outdated view of the staged log must fail.
    if not (parts := [part for part in parts if part.rows]) and not is_view(index):
        parts = [write_part(warehouse, table, label, [])]
    return index.with_shard(label, built.model_copy(update=update), parts)


def commit_written(warehouse: Warehouse, batches: Iterable[Written]) -> None:
    """Commits batches of any tables and shards, a table at a time in the order of its first."""
    by_table: dict[Table, dict[Shard | None, list[Written]]] = {}
    for written in batches:
        by_table.setdefault(written.table, {}).setdefault(written.shard, []).append(written)
    for table, by_shard in by_table.items():
        index = warehouse.index(table)
        for own in by_shard.values():
            index = with_written(warehouse, index, own)
        warehouse.files(table).commit(index, is_still_writing=True)


def contents_of(table: Table, rows: pl.DataFrame) -> Contents:
    """Returns the number and a hash of the rows on each date."""
    # The same values under other names or types must be written again.
    seed = int(digest(table.sql_types)[:8], 16)
    hashed = rows.select(local_date=table.date_column, hash=rows.hash_rows(seed) // 2**32)
    sums = hashed.group_by("local_date").agg(pl.len(), pl.sum("hash")).sort("local_date")
    return {date: (count, total) for date, count, total in sums.iter_rows()}


def without_dates(
    warehouse: Warehouse,
    table: Table,
    parts: Sequence[Part],
    outdated: Collection[dt.date],
    contents: Contents,
) -> list[Part]:
    """Returns the parts without the rows of the `outdated` dates. `contents` has all that stay."""
    kept, is_current = [], ~pl.col(table.date_column).is_in([*outdated])
    for part in parts:
        first, last = part.dates
        if not any(first <= date <= last for date in outdated):
            kept.append(part)
        elif any(first <= date <= last and date not in outdated for date in contents):
            kept.append(_copy(warehouse, table, [part], lambda rows: rows.filter(is_current)))
    return kept


def _copy(
    warehouse: Warehouse,
    table: Table,
    parts: Sequence[Part],
    keep: Callable[[pl.LazyFrame], pl.LazyFrame],
) -> Part:
    """Writes one part with what `keep` leaves of several."""
    rows = keep(scan_parts([*map(warehouse.files(table).path, parts)], table.schema))
    return write_part(
        warehouse, table, parts[0].label, rows.collect_batches(chunk_size=_ROWS_AT_ONCE)
    )


def write_part(
    warehouse: Warehouse, table: Table, label: str, batches: Iterable[pl.DataFrame]
) -> Part:
    """Writes batches, or none, as one part."""
    writer = PartWriter(warehouse.files(table).pending_folder, label, table.date_column)
    is_empty = True
    for batch in batches:
        writer.add(batch)
        writer.write()
        is_empty = False
    if is_empty:
        writer.add(pl.DataFrame(schema=table.schema))
    return writer.finish()
