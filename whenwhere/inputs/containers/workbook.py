"""A sheet of an xlsx workbook. It is read whole, which a sheet's million rows allow."""

import functools
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import fastexcel
import polars as pl

from whenwhere.base.errors import UserError, impersonal, suggest, summarised
from whenwhere.inputs import limits
from whenwhere.inputs.containers.layout import (
    MAX_ROWS_ABOVE_HEADER,
    Layout,
    UnknownFileError,
    header_position,
    header_score,
)
from whenwhere.inputs.reading import stamp_of
from whenwhere.object_storage.paths import path_or_stream


def sheet_layouts(path: Path, wanted: Collection[str], sheet: str | None = None) -> list[Layout]:
    """Returns the layout of the named `sheet`, or else of each sheet that is not empty."""
    layouts = []
    for name, rows in _top_rows(path, stamp_of(path), sheet).items():
        if rows:
            at = header_position(rows, wanted)
            layouts.append(Layout(rows[at], at + 1, sheet=name))
    return layouts


# Several formats ask for a file's header in turn, and even the first row costs a whole sheet.
@functools.lru_cache(maxsize=1)
def _top_rows(path: Path, _stamp: str, sheet: str | None) -> dict[str, list[tuple[str, ...]]]:
    """Returns the rows that may be the header, of the named `sheet` or else of each."""
    with path_or_stream(path) as source, zipfile.ZipFile(source) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise UserError(
                impersonal(f"expands to over {limits.WORKBOOK_BYTES:,} bytes. Save it as CSV.")
            )
    book = _open(path)
    if sheet and sheet not in book.sheet_names:
        message = f"has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
        raise UnknownFileError(summarised(message, "lacks the sheet that the settings name."))
    return {
        name: _cells_as_text(book, name, MAX_ROWS_ABOVE_HEADER + 1).fill_null("").rows()
        for name in ([sheet] if sheet else book.sheet_names)
    }


def find_layout(path: Path, wanted: Collection[str], sheet: str | None) -> Layout:
    """Returns the layout of the named `sheet`, or else of the best fit to the `wanted` names."""
    layouts = sheet_layouts(path, wanted, sheet)
    names = [header_score(layout.header, wanted)[0] for layout in layouts]
    best = [layout for layout, count in zip(layouts, names, strict=True) if count == max(names)]
    if len(best) > 1 and max(names):
        sheets = ", ".join(repr(layout.sheet) for layout in best)
        message = f'has its columns on several sheets: {sheets}. Name one with sheet = "...".'
        raise UserError(summarised(message, "has its columns on several sheets."))
    return best[0] if best else Layout()


def read_batches(path: Path, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Yields the sheet as one batch, in which empty rows are marked as skipped."""
    rows = _cells_as_text(_open(path), layout.sheet or 0).select(
        *(pl.nth(at).alias(name) for name, at in fields.items()),
        line=pl.int_range(pl.len()) + 1,
        skipped=pl.all_horizontal(pl.all().is_null()),
    )
    yield rows.slice(layout.lines_before_rows)


def _open(path: Path) -> fastexcel.ExcelReader:
    with path_or_stream(path) as source:
        return fastexcel.read_excel(source if isinstance(source, Path) else source.read())


def _cells_as_text(
    book: fastexcel.ExcelReader, sheet: str | int, rows: int | None = None
) -> pl.DataFrame:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
    return cells.to_polars()
