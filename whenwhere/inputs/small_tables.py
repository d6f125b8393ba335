"""Tables that are read whole, and in which a bad row is an error: questions, rules and samples."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, summarised
from whenwhere.inputs import shapes
from whenwhere.inputs.app_rules.matching import Rule, make_rule
from whenwhere.inputs.formats import table
from whenwhere.inputs.parsing.cleaning import IS_KEPT, clean_batches, no_rows
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.shapes import Shape
from whenwhere.settings import LogSource, Source


def read_small_table(
    path: Path, shape: Shape, source: Source | None = None, timezone: str = "UTC"
) -> pl.DataFrame:
    """Reads and cleans a whole file. A bad row raises `UserError`."""
    source = source or Source(path=[str(path)])
    with about_file(path):
        if not path.is_file():
            raise UserError("is not a file.")
        plan = replace(table.plan_file(path, shape, source), timezone=timezone)
        if isinstance(source, LogSource):
            plan = replace(
                plan, time_format=source.time_format, input_timezone=source.input_timezone
            )
        rows = pl.concat([no_rows(shape), *clean_batches(path, plan)])
        rejected = rows.drop_nulls("reason")
        if rejected.height:
            raise UserError(f"line {rejected['line'][0]}: {rejected['reason'][0]}.")
    return rows.filter(IS_KEPT)


def read_rules(path: Path, source: Source) -> list[Rule]:
    """Reads a table of app rules. A wrong rule raises `UserError` with its line."""
    rules = []
    for line, *fields in read_small_table(path, shapes.RULES, source)["line", *Rule._fields].rows():
        try:
            rules.append(make_rule(*fields))
        except ValueError as error:
            summary = f"A file of usage.rules has a wrong rule in line {line}."
            raise UserError(summarised(f"{path} line {line}: {error}.", summary)) from error
    return rules
