"""The columns of a side table that are its owner's and not ours, such as a study's groups."""

from dataclasses import replace

import polars as pl

from whenwhere.inputs.containers.layout import find_column, repeated_column
from whenwhere.inputs.reading import ReadPlan

ATTRIBUTES = pl.List(pl.Struct({"name": pl.String, "value": pl.String}))
"""One entry for each such column, in the file's order. The value of an empty cell is null."""
_FIELD = "attribute_"


def with_other_columns(plan: ReadPlan) -> ReadPlan:
    """The plan with a field for each named column that it does not read yet."""
    header = plan.layout.header
    used = {*plan.fields.values(), *(find_column(header, name) for name in plan.constants)}
    others = {at: name.strip() for at, name in enumerate(header) if name.strip() and at not in used}
    names = list(others.values())
    for name in names:
        if (count := names.count(name)) > 1:
            raise repeated_column(name, count)
    return replace(plan, fields=plan.fields | {f"{_FIELD}{at}": at for at in others})


def with_attributes(rows: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Gathers those fields in `attributes`. A row in which one is garbled has a `problem`."""
    values = {
        plan.layout.header[at].strip(): _trimmed(field if field in rows else pl.lit(None))
        for field, at in plan.fields.items()
        if field.startswith(_FIELD)
    }
    entries = [pl.struct(name=pl.lit(name), value=value) for name, value in values.items()]
    is_garbled = pl.any_horizontal(False, *(v.str.contains("\ufffd") for v in values.values()))
    garbled = pl.when(is_garbled).then(pl.lit(f"is not {plan.layout.encoding} text"))
    return rows.with_columns(
        attributes=pl.concat_list(entries) if entries else pl.lit([], ATTRIBUTES),
        problem=pl.coalesce("problem", garbled),
    )


def _trimmed(column: str | pl.Expr) -> pl.Expr:
    text = (pl.col(column) if isinstance(column, str) else column).cast(pl.String)
    return text.str.strip_chars().str.normalize("NFC").replace("", None)
