"""Delimited text with quotes, blank lines or broken rows, all of which only Arrow can number."""

import io
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.csv

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.layout import Layout

MAX_BROKEN_ROWS = 200_000
"""Past this many broken rows at once, a mostly broken file is not worth reading to its end."""
BLOCK_BYTES = 2 * limits.LINE_BYTES
"""The text that is split at once. More is slower, since it takes fresh memory each time."""


def read_blocks(
    sources: list[BinaryIO],
    layout: Layout,
    fields: Mapping[str, int],
    first_line: int,
    is_swallowed: bool = False,
) -> Iterator[pl.DataFrame]:
    """Yields the rows of the `sources`, laid end to end. A broken row has a `problem`."""
    blocks, lines = _Blocks(sources), _LineCounter(layout, first_line)
    names = [f"field_{at}" for at in range(layout.fields_per_row)]
    end = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    for batch in itertools.chain(_split_with_arrow(blocks, layout, names, lines), [end]):
        rows = _selected_fields(batch, fields, blocks.has_quotes)
        if rows["newlines"].sum():
            rows = rows.hstack(batch.select(_swallowed_rows(layout)))
        rows = lines.number(rows, is_last=batch is end)
        yield rows.drop("swallowed")
        # A quote that is never closed swallows the lines after it. They get a second reading.
        for line, text in rows.drop_nulls("swallowed").select("line", "swallowed").iter_rows():
            if not is_swallowed:
                rest, below = io.BytesIO(text.encode()), replace(layout, lines_before_rows=0)
                yield from read_blocks([rest], below, fields, line + 1, is_swallowed=True)
            else:
                lost = pl.int_range(
                    line + 1, line + 2 + text.removesuffix("\n").count("\n"), eager=True
                )
                problem = pl.lit("is inside a quote that is not closed")
                yield lost.to_frame("line").with_columns(problem=problem, skipped=False)


def _selected_fields(
    batch: pl.DataFrame, fields: Mapping[str, int], has_quotes: bool
) -> pl.DataFrame:
    """Selects the fields, whether each row is blank, and how many `newlines` its quotes hold."""
    texts = {name: pl.nth(at) for name, at in fields.items()}
    newlines = pl.repeat(0, pl.len(), dtype=pl.UInt32)
    if has_quotes:
        # Arrow takes no quote that follows a space for one.
        texts = {name: text.str.replace(r'^ +"(.*)"$', "$1") for name, text in texts.items()}
        newlines = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    return batch.select(**texts, skipped=is_blank(batch), newlines=newlines)


def is_blank(batch: pl.DataFrame) -> pl.Expr:
    """Tells whether all the fields of a row are white space."""
    first = batch.to_series()
    # Text sorts by its first byte, and white space comes before or after all of ASCII's signs.
    if first.is_empty() or "!" <= str(first.min()) <= str(first.max()) < "\x7f":
        return pl.lit(False)
    return pl.all_horizontal(pl.all().str.strip_chars() == "")


def _swallowed_rows(layout: Layout) -> list[pl.Expr]:
    """Returns the `problem` and `swallowed` lines of a row whose stray quote holds other rows."""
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


def _split_with_arrow(
    blocks: "_Blocks", layout: Layout, names: list[str], lines: "_LineCounter"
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
        yield from map(pl.DataFrame, pyarrow.csv.open_csv(blocks, *options))
    except pa.ArrowInvalid as error:
        if lines.fatal_problem:
            raise UserError(impersonal(lines.fatal_problem)) from error
        if "straddling" in str(error):
            raise UserError(
                impersonal(f"has a quote that is never closed, after line {lines.line}.")
            ) from error
        # Arrow takes a file that ends with its header for an error.
        if not any(words in str(error) for words in ("Could not skip initial", "Empty CSV")):
            raise


class _Blocks(io.RawIOBase):
    """Serves a stream in short reads, since Arrow reads up to 32 blocks ahead of its parser.

    A row must end in the block after its first, so blocks are long while a quote may be open.
    """

    def __init__(self, sources: list[BinaryIO]) -> None:
        self.has_quotes = False
        self._sources = sources
        self._quotes = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._take(min(size, BLOCK_BYTES))
        self.has_quotes = self.has_quotes or b'"' in block
        if self.has_quotes:
            last_line_end = max(block.rfind(b"\n"), block.rfind(b"\r"), 0)
            if (self._quotes + block.count(b'"', 0, last_line_end)) % 2 and size > len(block):
                block += self._take(size - len(block))
            self._quotes += block.count(b'"')
        return block

    def _take(self, size: int) -> bytes:
        taken = b""
        for source in self._sources:
            taken += source.read(size - len(taken))
        return taken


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
        """Records a row that Arrow could not split, and tells Arrow to skip it or give up."""
        is_blank = not row.text.strip(self._padding)
        problem = (
            None if is_blank else f"has {row.actual_columns} fields, not {row.expected_columns}"
        )
        swallowed = row.text.partition("\n")[2] or None
        self._broken.append((row.number, row.text.count("\n"), problem, swallowed))
        line = row.number + self._lines_ahead_of_rows
        mostly = len(self._broken) > max(MAX_BROKEN_ROWS, line / 2)
        self.fatal_problem = f"is mostly broken. Line {line} {problem}." if mostly else None
        return "error" if mostly else "skip"

    def number(self, parsed: pl.DataFrame, *, is_last: bool) -> pl.DataFrame:
        """Returns the parsed rows with the broken ones among them, each with its `line`."""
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
