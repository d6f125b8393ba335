"""Tables of calls and messages, whose rows may also say where the phone was."""

import re

import polars as pl

from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats import android_codes
from whenwhere.inputs.formats.known_tables import PADDING, TOWER
from whenwhere.inputs.parsing.numbers import is_absent
from whenwhere.inputs.reading import ReadPlan

SENSORS = ("call", "sms")
KINDS = {
    **dict.fromkeys(("call", "calls", "voice", "phone"), "call"),
    **dict.fromkeys(("sms", "text", "mms", "message"), "sms"),
}
"""The sensor of each word that such a table has for a kind of contact."""
CELL_COLUMN = re.compile(f"{TOWER}|locationid")
ANDROIDS_TYPE = re.compile(r"(call|message)?type")
_SENSOR = pl.col("sensor")


def with_whereabouts(rows: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Names the kinds and directions of a table's contacts, and gives their cells rows too."""
    rows = _in_our_words(rows, plan)
    is_contact = _SENSOR.is_in(SENSORS)
    if not rows.select(is_contact.any()).item():
        return rows
    nothing = pl.lit(None, pl.String)
    cell = pl.col("cell").str.strip_chars(PADDING).replace("", None) if "cell" in rows else nothing
    has_cell = cell.is_not_null()
    # Such as a data session among the calls.
    is_other = has_cell & ~_SENSOR.is_in([*SENSORS, "cell"]) & is_contact.any().over("batch")
    is_located = (is_contact & (has_cell | ~is_absent(pl.col("latitude")))) | is_other
    whereabouts = rows.filter(is_located, pl.col("problem").is_null()).with_columns(
        *(nothing.alias(name) for name in ("direction", "end_time", "duration_s")),
        sensor=pl.when(has_cell).then(pl.lit("cell")).otherwise(pl.lit("location")),
        value=cell,
    )
    own = pl.col("value", "direction", "duration_s", "latitude", "problem")
    rows = rows.remove(is_other & pl.all_horizontal(own.is_null()))
    return pl.concat([rows, whereabouts]).sort("batch", "line", maintain_order=True)


def _in_our_words(rows: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Turns a table's words for calls and messages, and Android's directions, into ours."""
    # In a column that is called `sensor`, a word such as `text` may be a sensor of its own.
    header = plan.layout.header
    names = {ours: folded(header[at]) for ours, at in plan.fields.items()}
    if "direction" in names or names.get("sensor", "sensor") != "sensor":
        rows = rows.with_columns(_SENSOR.replace(KINDS))
    if ANDROIDS_TYPE.fullmatch(names.get("direction", "")):
        return rows.with_columns(
            direction=android_codes.named_direction(_SENSOR, pl.col("direction"))
        )
    return rows
