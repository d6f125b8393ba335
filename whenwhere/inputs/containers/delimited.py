"""CSV and its kin. Arrow parses them, because it alone numbers both blank and broken rows."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.layout import (
    Layout,
    UnknownFileError,
    header_position,
    header_score,
)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
# Past this many, a file that is mostly broken is not worth reading to its end.
_MAX_BROKEN_ROWS_AT_ONCE = 200_000
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def find_layout(path: Path, wanted: Collection[str], encoding: str) -> Layout:
    """The delimiter is the one under which a row holds most of the wanted names."""
    sample = streams.read_sample(path, encoding)
    if not sample.strip():
        return Layout()
    if "\0" in sample.partition("\n")[0]:
        raise UnknownFileError(
            f'is not {encoding} text. If it was saved as "Unicode text", set encoding = "utf-16".'
        )
    layouts = {m: _layout(sample, m, wanted, encoding) for m in _DELIMITERS if m in sample}
    scores = {mark: header_score(layout.header, wanted) for mark, layout in layouts.items()}
    # The delimiters that never occur all give one column, which a header of two names beats.
    absent = next((mark for mark in _DELIMITERS if mark not in layouts), None)
    if absent and max(scores.values(), default=(0, 0)) <= (1, 1):
        layouts[absent] = _layout(sample, absent, wanted, encoding)
        scores[absent] = header_score(layouts[absent].header, wanted)
    return layouts[max((mark for mark in _DELIMITERS if mark in scores), key=scores.__getitem__)]


def _layout(sample: str, delimiter: str, wanted: Collection[str], encoding: str) -> Layout:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = zip(
        *((row, reader.line_num) for row in itertools.islice(reader, _SAMPLE_ROWS)), strict=True
    )
    at = header_position(rows, wanted)
    header, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
    # Some exporters end every row, but not the header, with a delimiter, or the other way round.
    usual = statistics.mode([len(row) for row in below] or [len(header)])
    surplus = [header[usual:], *(row[len(header) :] for row in below if len(row) == usual)]
    width = len(header) if any(map(any, surplus)) else usual
    return Layout(tuple(header), lines[at], encoding, delimiter, width)


def read_batches(path: Path, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Streams the fields as text. A broken row is reported with its line number."""
    line_limit, has_quotes = streams.LineLimit(), False

    def guard(chunk: bytes) -> None:
        nonlocal has_quotes
        line_limit(chunk)
        has_quotes = has_quotes or b'"' in chunk

    with streams.open_text(path, layout.encoding, guard) as stream:
        yield from _parse(stream, layout, fields, 1, lambda: has_quotes)


def row_lines(path: Path, layout: Layout, most_bytes: int) -> list[bytes] | None:
    """The lines below the header, if the file is that short and each line is one row."""
    with streams.open_text(path, layout.encoding) as stream:
        text = stream.read(most_bytes)
        if stream.read(1):
            return None
    lines = text.splitlines()[layout.lines_before_rows :]
    quoted_field = rf'(?<![^\n{layout.delimiter}])"(?:[^"\n]++|"")*+"'.encode()
    has_odd_quotes = b'"' in text and b'"' in re.sub(quoted_field, b"", b"\n".join(lines))
    return None if has_odd_quotes or len(lines) > _MAX_BROKEN_ROWS_AT_ONCE else lines


def read_together(
    files: Sequence[Sequence[bytes]], layout: Layout, fields: Mapping[str, int]
) -> pl.DataFrame:
    """What `read_batches` gives for the `row_lines` of each file, with its position as `batch`."""
    text = b"\n".join([b"header", *itertools.chain.from_iterable(files), b""])
    joined = replace(layout, lines_before_rows=1)
    rows = pl.concat(_parse(pa.BufferReader(text), joined, fields, 1, lambda: b'"' in text))
    batches = np.repeat(np.arange(len(files)), [len(lines) for lines in files])
    line = pl.int_range(pl.len()).over("batch") + layout.lines_before_rows + 1
    return rows.with_columns(batch=batches).with_columns(line=line)


def _parse(
    stream: pa.NativeFile,
    layout: Layout,
    fields: Mapping[str, int],
    first_line: int,
    has_quotes: Callable[[], bool],
) -> Iterator[pl.DataFrame]:
    lines = _LineCounter(layout, first_line)
    names = [f"field_{at}" for at in range(layout.fields_per_row)]
    end = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    for batch in itertools.chain(_split(stream, layout, names, lines), [end]):
        rows = _picked(batch, fields, has_quotes())
        if rows["newlines"].sum():
            rows = rows.hstack(batch.select(_swallowed_rows(layout)))
        rows = lines.number(rows, is_last=batch is end)
        yield rows.drop("swallowed")
        # A quote that is never closed swallows the lines after it. They get a second reading.
        for line, text in rows.drop_nulls("swallowed").select("line", "swallowed").iter_rows():
            if first_line == 1:
                rest = pa.BufferReader(text.encode())
                yield from _parse(
                    rest, replace(layout, lines_before_rows=0), fields, line + 1, has_quotes
                )
            else:
                lost = pl.int_range(
                    line + 1, line + 2 + text.removesuffix("\n").count("\n"), eager=True
                )
                problem = pl.lit("is inside a quote that is not closed")
                yield lost.to_frame("line").with_columns(problem=problem, skipped=False)


def _picked(batch: pl.DataFrame, fields: Mapping[str, int], has_quotes: bool) -> pl.DataFrame:
    """The fields, whether the row is blank, and its inner `newlines`, which take a quote."""
    texts = {name: pl.nth(at) for name, at in fields.items()}
    newlines = pl.repeat(0, pl.len(), dtype=pl.UInt32)
    if has_quotes:
        # Arrow takes no quote that follows a space for one.
        texts = {name: text.str.replace(r'^ +"(.*)"$', "$1") for name, text in texts.items()}
        newlines = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    some_start_blank = (batch.to_series().str.strip_chars() == "").any()
    is_blank = pl.all_horizontal(pl.all().str.strip_chars() == "") if some_start_blank else False
    return batch.select(**texts, skipped=is_blank, newlines=newlines)


def _swallowed_rows(layout: Layout) -> list[pl.Expr]:
    """A stray quote may leave the right number of fields, with other rows inside one of them."""
    field = pl.all()
    has_fields = (
        field.str.count_matches(layout.delimiter, literal=True) >= layout.fields_per_row - 1
    )
    has_time = field.str.contains(r"(?s)\n.*(\d:\d\d|\d{4}-\d\d|\d{9})|(\d:\d\d|\d{9}).*\n")
    is_stray = pl.any_horizontal(has_fields & (has_time | field.str.ends_with("\n")))
    later_lines = pl.concat_str(field, separator=layout.delimiter).str.extract(r"(?s)\n(.+)")
    return [
        pl.when(is_stray).then(pl.lit("has a quote that is not closed")).alias("problem"),
        pl.when(is_stray).then(later_lines).alias("swallowed"),
    ]


def _split(
    stream: pa.NativeFile, layout: Layout, names: list[str], lines: "_LineCounter"
) -> Iterator[pl.DataFrame]:
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=streams.BATCH_BYTES,
            column_names=names,
            skip_rows=layout.lines_before_rows,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lines.note_broken,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    try:
        yield from map(pl.DataFrame, pyarrow.csv.open_csv(stream, *options))
    except pa.ArrowInvalid as error:
        if lines.fatal_problem:
            raise UserError(lines.fatal_problem) from error
        if "straddling" in str(error):
            raise UserError(
                f"has a quote that is never closed, after line {lines.line}."
            ) from error
        # Arrow takes a file that ends with its header for an error.
        if not any(words in str(error) for words in ("Could not skip initial", "Empty CSV")):
            raise


class _LineCounter:
    """Puts the rows that Arrow could not split back among the others, and gives each its line."""

    def __init__(self, layout: Layout, first_line: int) -> None:
        self.fatal_problem: str | None = None
        self._padding = " \t" + layout.delimiter
        self._broken: list[tuple[int, int, str | None, str | None]] = []
        self._next_row = layout.lines_before_rows + 1
        self._lines_ahead_of_rows = first_line - 1

    @property
    def line(self) -> int:
        return self._next_row + self._lines_ahead_of_rows - 1

    def note_broken(self, row: pyarrow.csv.InvalidRow) -> str:
        is_blank = not row.text.strip(self._padding)
        problem = (
            None if is_blank else f"has {row.actual_columns} fields, not {row.expected_columns}"
        )
        swallowed = row.text.partition("\n")[2] or None
        self._broken.append((row.number, row.text.count("\n"), problem, swallowed))
        mostly = len(self._broken) > max(_MAX_BROKEN_ROWS_AT_ONCE, row.number / 2)
        self.fatal_problem = f"is mostly broken. Line {row.number} {problem}." if mostly else None
        return "error" if mostly else "skip"

    def number(self, parsed: pl.DataFrame, *, is_last: bool) -> pl.DataFrame:
        schema = {"row": pl.Int64, "newlines": pl.UInt32, "problem": str, "swallowed": str}
        broken = pl.DataFrame(self._broken, schema, orient="row")
        if not is_last:
            # The parser may have looked ahead into the next batch.
            parsed_before = pl.col("row") - self._next_row - pl.int_range(pl.len())
            broken = broken.filter(parsed_before <= parsed.height)
        del self._broken[: broken.height]
        numbers = pl.int_range(parsed.height + broken.height, eager=True) + self._next_row
        if broken.height:
            numbers = numbers.filter(~numbers.is_in(broken["row"].implode()))
        rows = pl.concat(
            [
                parsed.with_columns(row=numbers),
                broken.with_columns(skipped=pl.col("problem").is_null()),
            ],
            how="diagonal",
        )
        rows = rows.sort("row") if broken.height else rows
        newlines = pl.col("newlines").cast(pl.Int64)
        rows = rows.with_columns(
            line=pl.col("row") + self._lines_ahead_of_rows + newlines.cum_sum() - newlines
        )
        self._next_row += rows.height
        self._lines_ahead_of_rows += int(rows["newlines"].sum())
        return rows.drop("row", "newlines")
