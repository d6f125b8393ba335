"""The columns of a side table that are its owner's and not ours, such as a study's groups."""

from dataclasses import replace

import polars as pl

from whenwhere.inputs.containers.layout import repeated_column
from whenwhere.inputs.formats.known_tables import rejecting
from whenwhere.inputs.reading import ReadPlan
from whenwhere.tables.schema import NAMED_TEXTS

_FIELD = "attribute_"


def with_other_columns(plan: ReadPlan) -> ReadPlan:
    """Returns the plan with a field for each named column that it does not read yet."""
    others = plan.unread_columns(plan.layout.header)
    names = list(others.values())
    for name in names:
        if (count := names.count(name)) > 1:
            raise repeated_column(name, count)
    return replace(plan, fields=plan.fields | {f"{_FIELD}{at}": at for at in others})


def with_attributes(rows: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Gathers a side table's own columns in `attributes`. A garbled one gives a `problem`."""
    values = {
        plan.layout.header[at].strip(): _trimmed(pl.col(field) if field in rows else pl.lit(None))
        for field, at in plan.fields.items()
        if field.startswith(_FIELD)
    }
    entries = [pl.struct(name=pl.lit(name), value=value) for name, value in values.items()]
    is_garbled = pl.any_horizontal(False, *(v.str.contains("\ufffd") for v in values.values()))
    rows = rejecting(rows, is_garbled, f"is not {plan.layout.encoding} text")
    return rows.with_columns(
        attributes=pl.concat_list(entries) if entries else pl.lit([], NAMED_TEXTS)
    )


def _trimmed(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
