"""What a page is made of. Charts are in `vega_lite.py`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from whenwhere.report.vega_lite import Chart


class Grid(NamedTuple):
    """A grid is a block of the page that is shown as a table."""

    title: str
    rows: pl.DataFrame
    note: str = ""


class Sentences(NamedTuple):
    """Holds a block of the page that is shown as text."""

    title: str
    rows: list[str]


class Terms(NamedTuple):
    """Holds the meanings of the words in the block before this one."""

    rows: Mapping[str, str]


class View(NamedTuple):
    """A view is an interactive block. `templates/NAME.html` lays it out, and a script fills it."""

    name: str
    rows: Mapping[str, Any]


class Details(NamedTuple):
    """Holds blocks that stay folded until the reader asks for them, or prints."""

    title: str
    rows: Sequence["Block"]


Block = Chart | Grid | Sentences | Terms | View | Details


class Section(NamedTuple):
    """A section is a part of the page with a heading, and a sentence that leads it."""

    title: str
    blocks: Sequence[Block]
    lead: str = ""


def anchor(title: str) -> str:
    """Returns the id of a section's heading, such as `the-input`."""
    return title.lower().replace(" ", "-")


def filled(blocks: Sequence[Block]) -> list[Block]:
    """Returns the blocks that have anything to show."""
    inner = (b._replace(rows=filled(b.rows)) if isinstance(b, Details) else b for b in blocks)
    return [block for block in inner if len(block.rows)]


def packed(rows: pl.DataFrame, *rising: str) -> dict[str, list[Any]]:
    """Packs a frame as a list for each column, which `rowsOf` in `scripts/dom.js` unpacks.

    The `rising` columns of integers change little from row to row, so only their steps are kept.
    """
    steps = (pl.col(name).diff().fill_null(pl.col(name)).alias(f"+{name}") for name in rising)
    columns = rows.with_columns(steps).drop(rising).select(pl.all().implode())
    return dict(json.loads(columns.write_json(), parse_float=_shortest)[0])


def _shortest(text: str) -> float:
    """Reads a whole number as an integer, which takes two characters less in a page."""
    return int(text[:-2]) if text.endswith(".0") else float(text)
