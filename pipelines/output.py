"""Results as the command line writes them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

import polars as pl

from resources.project import Project
from whenwhere.database import scan
from whenwhere.files import replacing
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES
from whenwhere.tables.schema import Table

# A spreadsheet runs such text as a formula. A signed number, such as +15550100, is harmless.
_FORMULA = r"^\s*[=@+-]"
_SIGNED_NUMBER = r"^[+-]([\d .,]*(e[+-]?\d+)?|inf)$"


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes], *, verbatim: bool = False) -> None:
    """Unless `verbatim`, text that a spreadsheet would run gets an apostrophe before it."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    defused = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    for number, batch in enumerate(batches):
        rows = batch if verbatim else batch.with_columns(defused)
        rows.write_csv(file, include_header=number == 0)


def write_file(rows: pl.DataFrame, path: Path) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            rows.write_parquet(file)
        else:
            write_csv([rows], file)


def run_summary(project: Project, rebuilt: Mapping[Table, bool]) -> str:
    warehouse = project.warehouse
    lines = [
        f"{table.name:<26}{warehouse.total_rows(table):>14,} rows{'' if new else ', unchanged'}"
        for table, new in rebuilt.items()
    ]
    accounts = [warehouse.path(t, None) for t in (USAGE_FILES, LIFELOG_FILES) if t in rebuilt]
    total = scan(accounts).select(pl.col("^rows_.*$").sum(), pl.len()).collect().row(0, named=True)
    account = (
        "{rows_read:,} rows in {len:,} input files: {rows_kept:,} kept, {rows_skipped:,} skipped, "
        "{rows_duplicate:,} duplicate, {rows_rejected:,} rejected"
    ).format(**total)
    if total["rows_rejected"]:
        account += f" ({total['rows_rejected'] / total['rows_read']:.2%}; see rejected_rows)"
    return "\n".join([*lines, "", f"{account}."])
