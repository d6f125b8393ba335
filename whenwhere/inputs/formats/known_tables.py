"""For formats that keep each sensor in a table of its own, told apart by its columns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.inputs.containers import tables, workbook
from whenwhere.inputs.containers.layout import Layout, columns_named, find_column, folded
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.parsing.numbers import parse_numbers

PADDING = " \t\r\n\0\xa0"
MAX_ROWS_READ_WHOLE = 20_000_000
_MEASURES = ("accuracy_m", "duration_s")
PERSON = r"(user|participant|subject|person|subscriber|customer|student|patient|member|respondent)"
TOWER = "(tower|cell|base|basestation|bs|site|sector|antenna)(id)?"
# What a study may call these columns of a known table, the likeliest first.
_OTHER_NAMES = {
    "user_id": (f"{PERSON}(id|name)?|uid|pid", "device(id)?"),
    "time": ("(unix|epoch|utc)?(time|timestamp|ts)(ms|s|utc)?|epoch(ms)?", "datetime(utc)?"),
}


class SensorTable(NamedTuple):
    """Holds the columns by which one table of a known format is recognised."""

    sensor: str
    required: Mapping[str, str]  # our name to the file's
    optional: Mapping[str, str] = {}
    file_name: str = ""  # a pattern, where the columns alone cannot tell
    # Ours that the file may have under another name, since its other columns tell enough.
    renamable: tuple[str, ...] = ()


class Match(NamedTuple):
    """Holds a file's fit to a `SensorTable`: the position of each of our columns in it."""

    sensor: str
    layout: Layout
    fields: dict[str, int]

    def batches(self, path: Path) -> Iterator[pl.DataFrame]:
        """Streams the rows, each batch `respelt`."""
        return map(self.respelt, tables.read_batches(path, self.layout, self.fields))

    def respelt(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows with their `sensor`, and with numbers in one plain spelling."""
        plain = (
            pl.coalesce(
                self.numbers(batch[name], is_whole=name == "duration_s").cast(pl.String),
                batch[name].cast(pl.String),
            ).alias(name)
            for name in _MEASURES
            if name in batch
        )
        return batch.with_columns(*plain, sensor=pl.lit(self.sensor))

    def numbers(self, texts: pl.Series, *, is_whole: bool) -> pl.Series:
        """Parses numbers, by what a comma or a point means in this file."""
        return parse_numbers(
            texts.cast(pl.String).str.strip_chars(),
            is_whole=is_whole and self.layout.fields_per_row > 0,
            comma_is_decimal=self.layout.delimiter == ";",
        )


def match(path: Path, known: tuple[SensorTable, ...], encoding: str = "utf-8") -> Match | None:
    """Matches a file to the first known table whose required columns it has, if any."""
    if content_suffix(path) not in (".csv", ".tsv", ".parquet", ".xlsx"):
        return None
    wanted = {name for table in known for name in table.required.values()}
    if not tables.is_workbook(path):
        return match_layout(path.name, tables.find_layout(path, wanted, encoding), known)
    layouts = workbook.sheet_layouts(path, wanted)
    matches = [table for layout in layouts if (table := match_layout(path.name, layout, known))]
    if len(matches) > 1:
        sheets = ", ".join(repr(table.layout.sheet) for table in matches)
        message = f"has logs on several sheets: {sheets}. Save each as a file of its own."
        raise UserError(summarised(message, "has logs on several sheets."))
    return matches[0] if matches else None


def match_layout(name: str, layout: Layout, known: tuple[SensorTable, ...]) -> Match | None:
    """Matches a file's name and header to the first known table that they fit, if any."""
    columns = set(map(folded, layout.header))
    for sensor, required, optional, file_name, renamable in known:
        names = {**required, **optional}
        for ours in renamable:
            if folded(names[ours]) not in columns:
                # Of two that are as likely, neither is taken.
                others = columns_named(layout.header, *_OTHER_NAMES[ours])
                names[ours] = others[0] if len(others) == 1 else names[ours]
        has_all = columns.issuperset(folded(names[ours]) for ours in required)
        if has_all and re.search(file_name, name, re.I):
            found = {ours: find_column(layout.header, theirs) for ours, theirs in names.items()}
            fields = {ours: at for ours, at in found.items() if at is not None}
            if fields.get("device", -1) == fields.get("user_id"):
                del fields["device"]
            return Match(sensor, layout, fields)
    return None


def read_whole(batches: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
    """Joins a file's batches into one with `skipped` and `problem`, or None if it has no rows."""
    parts, rows = [pl.DataFrame(schema={"skipped": pl.Boolean, "problem": pl.String})], 0
    for batch in batches:
        if (rows := rows + batch.height) > MAX_ROWS_READ_WHOLE:
            raise UserError(
                impersonal(
                    f"has over {MAX_ROWS_READ_WHOLE:,} rows, the limit for a table that is read "
                    "whole. Split it by participant."
                )
            )
        parts.append(batch)
    whole = pl.concat(parts, how="diagonal").with_columns(pl.col("skipped").fill_null(False))
    return whole if rows else None


def skipping(batch: pl.DataFrame, rule: pl.Expr) -> pl.DataFrame:
    """Skips the rows that meet a rule. A broken line stays rejected."""
    if "problem" in batch:
        rule &= pl.col("problem").is_null()
    already = pl.col("skipped") if "skipped" in batch else pl.lit(False)
    return batch.with_columns(skipped=already | rule.fill_null(False))


def rejecting(batch: pl.DataFrame, rule: pl.Expr, problem: str) -> pl.DataFrame:
    """Gives a problem to the rows that meet a rule, unless they have one."""
    already = pl.col("problem") if "problem" in batch else pl.lit(None, pl.String)
    return batch.with_columns(problem=pl.coalesce(already, pl.when(rule).then(pl.lit(problem))))


def numbers_in(batch: pl.DataFrame, name: str) -> pl.Series:
    """Parses a column of text as numbers, with null for any other text."""
    return parse_numbers(batch[name].cast(pl.String).str.strip_chars())


def with_numbers(batch: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    """Makes the numbers the rows' `value`, in one spelling. A row without one is rejected."""
    batch = batch.with_columns(value=numbers.round(4).cast(pl.String).str.strip_suffix(".0"))
    return rejecting(batch, pl.lit(numbers < 0).fill_null(True), "value is not a number from 0 up")


def with_percentages(batch: pl.DataFrame, full: pl.Series | int) -> pl.DataFrame:
    """Turns a battery's level in `value` into a percentage of the level when it is `full`."""
    percent = 100 * numbers_in(batch, "value") / full
    # A phone that does not know its level gives a negative one.
    batch = with_numbers(skipping(batch, pl.lit(percent < 0)), percent)
    return rejecting(batch, pl.lit(percent > 100), "battery is over 100%")
