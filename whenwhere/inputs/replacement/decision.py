"""Weighs the evidence, and says which old rows are replaced and which are in doubt.

Adding is the default. docs/how-to/history.md states the rule for users.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.database import scan
from whenwhere.inputs.replacement import partitions, repeats
from whenwhere.inputs.replacement.dates import covered_dates
from whenwhere.inputs.replacement.pairs import PAIR, PAIR_SCHEMA, SourceFiles

_EXCHANGES = PAIR_SCHEMA | {"is_first": pl.Boolean()}


class Decision(NamedTuple):
    """Holds the replaced rows, and the doubtful ones, of one shard of one source."""

    # The `row`, `old_id` and `new_id` of each replaced row.
    replaced: pl.DataFrame
    # For each pair, the `rows` that replacing its dates would take, and if any `is_doubtful`.
    left: pl.DataFrame


def decide(source: SourceFiles, by_date: Collection[int], scratch: Path) -> Iterator[Decision]:
    """Yields the decision for each shard. The new files in `by_date` replace their whole dates."""
    exchanged = [
        (old.file_id, new.file_id, new is exchange.new[0])
        for exchange in partitions.exchanges(source.files, source.changed)
        if _is_comparable(source, exchange)
        for old in exchange.old
        for new in exchange.new
    ]
    exchanges = pl.DataFrame(exchanged, _EXCHANGES, orient="row")
    if not (source.dates_to_compare or exchanged):
        return
    # The evidence is summed over all shards before any row is judged.
    counts = []
    for number in source.shard_numbers:
        paired = source.paired_rows(number)
        instants = repeats.count_instants(paired)
        counts.append(repeats.count_minutes(instants, source.described))
        repeats.mark_repeated(paired, instants).write_parquet(scratch / f"{number}.parquet")
    minutes = pl.concat(counts)
    repeating = repeats.repeating_pairs(minutes, source.described)
    covered = covered_dates(source, minutes)
    oldest_first = sorted(source.files, key=lambda file: (file.arrival, file.name))
    arrivals = pl.DataFrame({"new_id": [file.file_id for file in oldest_first]})
    for number in source.shard_numbers:
        marked = scan([scratch / f"{number}.parquet"]).collect()
        on_dates = _rows_on_dates(source, number, covered)
        candidates = (
            marked.filter("is_repeated").join(repeating, on=PAIR),
            _exchanged_rows(source, number, exchanges),
            on_dates.filter(pl.col("new_id").is_in(list(by_date))),
        )
        in_order = (
            arrivals.join(rows, on="new_id", maintain_order="left").select("row", *PAIR)
            for rows in candidates
        )
        replaced = pl.concat(in_order).unique("row", keep="first")
        is_of_shared_writer = pl.col("is_repeated").is_not_null()
        is_doubtful = (pl.col("time") >= pl.col("new_first_time")) & (
            pl.col("is_same_path") | is_of_shared_writer
        )
        left = on_dates.join(replaced, on="row", how="anti")
        left = left.join(marked, on=(*PAIR, "row"), how="left")
        yield Decision(
            replaced, left.group_by(PAIR).agg(rows=pl.len(), is_doubtful=is_doubtful.any())
        )


def _whole_rows(source: SourceFiles, number: int, ids: Collection[int]) -> pl.DataFrame:
    """Returns the hashed rows that these files have in one shard, on all their dates."""
    wanted = {f.file_id: f.contents.rows_by_date for f in source.files if f.file_id in ids}
    return source.rows(number, wanted)


def _is_comparable(source: SourceFiles, exchange: partitions.Exchange) -> bool:
    """Returns whether the new files of an exchange match the old ones, over all shards."""
    # Copies of one file count once.
    old, new, staying = (
        {*{f.content_key: f.file_id for f in files}.values()} for files in exchange
    )
    counts = (
        partitions.count_sides(_whole_rows(source, number, old | new | staying), old, new)
        for number in source.shard_numbers
    )
    return partitions.is_comparable(pl.concat(counts))


def _exchanged_rows(source: SourceFiles, number: int, exchanges: pl.DataFrame) -> pl.DataFrame:
    """Returns the old rows, each with the first new file that has its writer, or else the first."""
    old = _whole_rows(source, number, set(exchanges["old_id"])).rename({"file_id": "old_id"})
    new = _whole_rows(source, number, set(exchanges["new_id"])).rename({"file_id": "new_id"})
    holders = exchanges.join(new.select("new_id", "writer").unique(), on="new_id")
    by_writer = holders.group_by("old_id", "writer").agg(holder_id=pl.min("new_id"))
    return (
        old.join(exchanges.filter("is_first"), on="old_id")
        .join(by_writer, on=("old_id", "writer"), how="left")
        .with_columns(new_id=pl.coalesce("holder_id", "new_id"))
    )


def _rows_on_dates(source: SourceFiles, number: int, covered: pl.DataFrame) -> pl.DataFrame:
    """Returns a shard's old rows on the dates and within the times that `covered` gives."""
    dates = covered.group_by("old_id").agg(pl.col("local_date").unique())
    old = source.rows(number, dict(dates.iter_rows())).rename({"file_id": "old_id"})
    is_outside = (pl.col("time") < pl.col("from_time")) | (pl.col("time") > pl.col("to_time"))
    return old.join(covered, on=("old_id", "local_date")).filter(~is_outside.fill_null(False))
