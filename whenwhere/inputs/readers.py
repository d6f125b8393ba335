"""Streams a CSV or Parquet file as batches of text.

A batch has `line`, `problem` (why the line could not be split into fields), `blank`, and a column
for each requested field.
"""

import codecs
import csv
import io
import itertools
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from whenwhere.errors import UserError

BATCH_BYTES = 16 << 20
BATCH_ROWS = 500_000
_SAMPLE_BYTES = 1 << 18
_SAMPLE_ROWS = 100


def read_header(path: Path) -> list[str]:
    """The column names; none for an empty file."""
    with _explained():
        if _is_parquet(path):
            return list(pyarrow.parquet.read_schema(path).names)
        return next(iter(_first_rows(path)), [])


def read_batches(path: Path, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """`fields` maps a name for the result to a position in the header."""
    with _explained():
        yield from (_parquet_batches if _is_parquet(path) else _csv_batches)(path, fields)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, csv.Error) as error:
        raise UserError(f"cannot be read: {error}") from error


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _parquet_batches(path: Path, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    with pyarrow.parquet.ParquetFile(path) as file:
        names = {name: file.schema_arrow.names[at] for name, at in fields.items()}
        first_line = 1
        for batch in file.iter_batches(BATCH_ROWS, columns=sorted(set(names.values()))):
            yield pl.DataFrame(batch).select(
                *(pl.col(given).cast(pl.String).alias(name) for name, given in names.items()),
                line=pl.int_range(pl.len()) + first_line,
                problem=pl.lit(None, pl.String),
                blank=False,
            )
            first_line += batch.num_rows


def _first_rows(path: Path) -> list[list[str]]:
    with pa.input_stream(path) as stream:
        text = stream.read(_SAMPLE_BYTES).decode("utf-8-sig", errors="replace")
    return list(itertools.islice(csv.reader(io.StringIO(text, newline="")), _SAMPLE_ROWS))


def _csv_batches(path: Path, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Arrow's parser is used because it alone numbers both the blank and the broken rows."""
    header, *sample = _first_rows(path) or [[]]
    if not sample:
        return
    # Some exporters end every row, but not the header, with a comma, or the other way round.
    usual_width = statistics.mode([len(row) for row in sample if row] or [len(header)])
    trailing = all(not any(row[len(header) :]) for row in sample if len(row) == usual_width)
    fits = trailing and not any(header[usual_width:])
    names = [f"field_{at}" for at in range(usual_width if fits else len(header))]
    lines = _LineCounter(header_newlines="".join(header).count("\n"))
    decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
    with pa.input_stream(path) as stream:
        reader = pyarrow.csv.open_csv(
            pa.TransformInputStream(stream, lambda chunk: decode(chunk, not chunk).encode()),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=BATCH_BYTES,
                column_names=names,
                skip_rows_after_names=1,
            ),
            pyarrow.csv.ParseOptions(
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lines.note_broken,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        parsed = (pl.DataFrame(batch) for batch in reader)
        end = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        for batch in itertools.chain(parsed, [end]):
            rows = batch.select(
                *(pl.nth(at).alias(name) for name, at in fields.items()),
                blank=pl.all_horizontal(pl.all() == ""),
                newlines=pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)),
            )
            yield lines.number(rows, is_last=batch is end)


class _LineCounter:
    """Puts the rows that Arrow could not split back among the others, and gives each its line."""

    def __init__(self, header_newlines: int) -> None:
        self._broken: list[tuple[int, int, str | None]] = []
        self._next_row = 2
        self._newlines_in_fields = header_newlines

    def note_broken(self, row: pyarrow.csv.InvalidRow) -> str:
        problem = f"has {row.actual_columns} fields, not {row.expected_columns}"
        is_blank = not row.text.strip(" \t,")
        self._broken.append((row.number, row.text.count("\n"), None if is_blank else problem))
        return "skip"

    def number(self, parsed: pl.DataFrame, *, is_last: bool) -> pl.DataFrame:
        schema = {"row": pl.Int64, "newlines": pl.UInt32, "problem": pl.String}
        broken = pl.DataFrame(self._broken, schema, orient="row")
        if not is_last:
            # The parser may have looked ahead into the next batch.
            parsed_before = pl.col("row") - self._next_row - pl.int_range(pl.len())
            broken = broken.filter(parsed_before <= parsed.height)
        del self._broken[: broken.height]
        numbers = pl.int_range(parsed.height + broken.height, eager=True) + self._next_row
        rows = pl.concat(
            [
                parsed.with_columns(row=numbers.filter(~numbers.is_in(broken["row"].implode()))),
                broken.with_columns(blank=pl.col("problem").is_null()),
            ],
            how="diagonal",
        )
        rows = rows.sort("row") if broken.height else rows
        newlines = pl.col("newlines").cast(pl.Int64)
        rows = rows.with_columns(
            line=pl.col("row") + self._newlines_in_fields + newlines.cum_sum() - newlines
        )
        self._next_row += rows.height
        self._newlines_in_fields += int(rows["newlines"].sum())
        return _one_row_per_lost_line(rows).drop("row", "newlines")


def _one_row_per_lost_line(rows: pl.DataFrame) -> pl.DataFrame:
    """A quote that is never closed swallows the lines after it. Each of them is reported."""
    swallowed = rows.filter(pl.col("problem").is_not_null(), pl.col("newlines") > 0).select(
        problem=pl.format("is inside a quote opened on line {}", "line"),
        line=pl.int_ranges(pl.col("line") + 1, pl.col("line") + pl.col("newlines") + 1),
        blank=False,
    )
    return pl.concat([rows, swallowed.explode("line")], how="diagonal")
