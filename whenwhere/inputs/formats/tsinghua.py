"""The Tsinghua App Usage Dataset: a trace, each app's category, and each tower's POI counts."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import shapes
from whenwhere.inputs.containers.streams import first_lines, read_lines
from whenwhere.inputs.formats import table
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import Shape
from whenwhere.settings import Source

_TRACE_LINE = re.compile(r"\S+ \d{14} \S+ \S+ \S+")
_TRACE_FIELDS = ("user_id", "time", "location_id", "app_id", "bytes")
CATEGORY_NAMES = re.compile(r"categor(y|ie)s\.txt", re.I)


def shape_of(path: Path) -> Shape | None:
    """Returns the shape of the data set's trace, apps or POIs, or None for any other file."""
    name = path.name.lower()
    if name.startswith("app2category."):
        return shapes.APPS
    if name.startswith("base_poi."):
        return shapes.POI_POINTS
    is_trace = ".txt" in name and any(map(_TRACE_LINE.fullmatch, first_lines(path)[:5]))
    return shapes.USAGE_LOG if is_trace else None


def recognises(path: Path) -> bool:
    """Returns whether a file is the trace, by its first lines, or a side table, by its name."""
    return shape_of(path) is not None


def plan_file(path: Path, shape: Shape, source: Source) -> ReadPlan:
    """Returns the plan for reading the trace, the apps or the POIs. Refuses any other shape."""
    if shape is shapes.POI_POINTS:
        by_base = source.model_copy(update={"columns": {"location_id": "BaseID"} | source.columns})
        return table.plan_file(path, shape, by_base)
    if shape is shapes.APPS:
        return ReadPlan(shape, "tsinghua", categories=_category_names(path.parent, source.encoding))
    if shape is not shapes.USAGE_LOG:
        raise UserError(
            impersonal("cannot be in the format tsinghua, which has only a trace, apps and POIs.")
        )
    return ReadPlan(shape, "tsinghua", fields={name: at for at, name in enumerate(_TRACE_FIELDS)})


def _category_names(folder: Path, encoding: str) -> dict[str, str]:
    """Returns each category's name by its number, or nothing without the file of names."""
    files = sorted(path for path in folder.iterdir() if CATEGORY_NAMES.fullmatch(path.name))
    pairs = (line.split(maxsplit=1) for file in files[:1] for line in first_lines(file, encoding))
    return {pair[0]: pair[-1] for pair in pairs}


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Splits the lines of the trace, or of the apps' categories, at white space."""
    names = _TRACE_FIELDS if plan.shape is shapes.USAGE_LOG else ("app_id", "category")
    fields = pl.col("text").str.extract_all(r"\S+")
    is_header = (pl.col("line") == 1) & ~pl.col("text").str.contains(r"\d")
    for lines in read_lines(path, plan.layout.encoding):
        count = fields.list.len()
        rows = lines.select(
            "line",
            pl.col("skipped") | is_header,
            *(fields.list.get(at, null_on_oob=True).alias(name) for at, name in enumerate(names)),
            problem=pl.when(count != len(names)).then(
                pl.format("has {} fields, not {}", count, len(names))
            ),
        )
        yield rows.with_columns(pl.selectors.matches("^category$").replace(plan.categories))
