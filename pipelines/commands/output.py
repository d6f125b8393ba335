"""Results as the command line writes them."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import duckdb
import polars as pl
import polars.selectors as cs
from pyarrow.parquet import ParquetWriter

from whenwhere.base.errors import UserError, counted, printable
from whenwhere.base.files import replacing
from whenwhere.base.spreadsheets import with_apostrophe
from whenwhere.resources.project import Project
from whenwhere.store.queries import text_batches
from whenwhere.tables.inputs import LIFELOG_FILES, UNMATCHED_HOSTS, USAGE_FILES
from whenwhere.tables.report import REPORT
from whenwhere.tables.schema import Table


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes], *, verbatim: bool = False) -> None:
    """Writes batches as CSV. Unless `verbatim`, text like a formula gets an apostrophe."""
    for number, batch in enumerate(batches):
        # Names come from the data too, as in a pivot, so they are written as a row of text.
        header = [pl.DataFrame([batch.columns], orient="row")] if number == 0 else []
        for rows in (*header, batch):
            (rows if verbatim else _without_formulas(rows)).write_csv(file, include_header=False)


def _without_formulas(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows with an apostrophe before any text that a spreadsheet would run."""
    # Polars would take a name such as `*` for a pattern.
    numbered = pl.DataFrame({str(number): column for number, column in enumerate(rows)})
    text = (cs.string(include_categorical=True) | cs.enum()).cast(pl.String)
    return numbered.with_columns(with_apostrophe(text))


def show(result: duckdb.DuckDBPyRelation, *, csv: bool, verbatim: bool = False) -> None:
    """Prints a query's result: every row as CSV, or else the first hundred as a table."""
    if csv:
        write_csv(text_batches(result), sys.stdout.buffer, verbatim=verbatim)
    else:
        # DuckDB leaves out the middle columns of a table that is wider than the terminal.
        result.show(max_rows=100, max_width=None if len(result.columns) > 14 else 220)


def write_batches(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Writes one batch or more to a file, as Parquet if its name says so, or else as CSV."""
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write {path.name} in.")
    with replacing(path) as temporary, temporary.open("wb") as file:
        if path.suffix.lower() != ".parquet":
            write_csv(batches, file)
            return
        tables = (batch.to_arrow() for batch in batches)
        first = next(tables)
        with ParquetWriter(file, first.schema, compression="zstd") as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)


class Outcome(NamedTuple):
    """Holds which tables a run rebuilt, and the warnings and notices for its user."""

    was_rebuilt: dict[Table, bool]
    warnings: list[str]
    notices: list[str]


def table_line(name: str, rows: int, was_rebuilt: bool = True) -> str:
    """Returns a table's line in a list of tables: its name and its rows, aligned."""
    number, noun = counted(rows, "row").split()
    return f"{name:<26}{number:>14} {noun}{'' if was_rebuilt else ', unchanged'}"


def run_summary(project: Project, outcome: Outcome) -> str:
    """Returns what `whenwhere run` prints: the tables, the account of rows, and warnings."""
    warehouse = project.warehouse
    tables = [
        table_line(table.name, warehouse.row_count(table), new)
        for table, new in outcome.was_rebuilt.items()
    ]
    accounts = [table for table in (USAGE_FILES, LIFELOG_FILES) if table in outcome.was_rebuilt]
    files = pl.concat(map(warehouse.scan, accounts)).collect()
    hosts = warehouse.scan(UNMATCHED_HOSTS) if UNMATCHED_HOSTS in outcome.was_rebuilt else None
    warnings = [f"Warning: {warning}." for warning in outcome.warnings]
    notices = [f"{notice}." for notice in outcome.notices]
    sentences = [_account(files), *_identified(files, hosts), *notices, *warnings]
    if not any(outcome.was_rebuilt.values()):
        tables = [f"Nothing to do: all {len(tables)} tables are up to date."]
    if REPORT in outcome.was_rebuilt:
        sentences.append(f"The findings are in {project.report_path}.")
    return "\n".join([*tables, "", *map(printable, sentences)])


def _account(files: pl.DataFrame) -> str:
    """Returns a sentence that counts the input rows by what became of them."""
    total = files.select(pl.col("^rows_.*$").sum()).row(0, named=True)
    share = total["rows_rejected"] / max(total["rows_read"], 1)
    account = (
        "{rows} in {files}: {rows_kept:,} kept, {rows_skipped:,} skipped, "
        "{rows_duplicate:,} duplicate, {replaced}{rows_rejected:,} rejected"
    ).format(
        **total,
        rows=counted(total["rows_read"], "row"),
        files=counted(len(files), "input file"),
        replaced=f"{total['rows_replaced']:,} replaced, " if total["rows_replaced"] else "",
    )
    return account + (f" ({100 * share:.2g}%; see rejected_rows)." if share else ".")


def _identified(files: pl.DataFrame, hosts: pl.LazyFrame | None) -> Iterator[str]:
    """Yields sentences on the requests of an access log that the rules did not identify."""
    counts = pl.col("rows_kept", "rows_unmatched").sum()
    kept, unmatched = files.filter(role="usage").select(counts).row(0)
    if unmatched:
        share = kept / (kept + unmatched)
        yield f"The rules identified {share:.1%} of requests, and left {unmatched:,}."
    if unmatched and hosts is not None:
        commonest = (
            f"{host or 'none'} ({rows:,})" for host, rows in hosts.head(5).collect().rows()
        )
        yield f"The commonest in unmatched_hosts: {', '.join(commonest)}."
