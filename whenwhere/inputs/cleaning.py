"""Turns a file's text into typed rows, each with its fate: kept, skipped or rejected."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import polars_h3

from whenwhere.database import connect, instants_in_utc, register, statement
from whenwhere.inputs.readers import read_batches
from whenwhere.inputs.shapes import Shape
from whenwhere.inputs.sources import Reading

_MACROS = (
    "is_missing",
    "is_absent_number",
    "to_number",
    "to_instant",
    "bad_value",
    "bad_position",
    "bad_time",
)


def clean_batches(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """Batches with `line`, `skipped`, `reason` (null unless rejected) and the shape's columns."""
    category_fields = {f"count_{at}": at for at in reading.category_fields.values()}
    for batch in read_batches(path, reading.fields | category_fields):
        yield clean(batch, reading)


def no_rows(shape: Shape) -> pl.DataFrame:
    """What `clean` returns for an empty file."""
    schema = {"line": pl.Int64, "problem": pl.String, "blank": pl.Boolean}
    return clean(pl.DataFrame(schema=schema), Reading(shape, {}))


def clean(batch: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    absent = [name for name in reading.shape.columns if name not in reading.fields]
    raw = batch.with_columns(
        pl.lit(reading.constants.get(name), pl.String).alias(name) for name in absent
    )
    texts = pl.col(reading.shape.columns)
    undecodable = pl.any_horizontal(texts.str.contains("\ufffd", literal=True))
    raw = raw.with_columns(
        problem=pl.coalesce("problem", pl.when(undecodable).then(pl.lit("is not UTF-8 text")))
    )
    if reading.shape.name == "poi_counts":
        raw = _gather_counts(raw, reading)
    rows = _typed(raw, reading)
    if "time" in rows.columns:
        rows = _localised(rows, reading)
    if reading.h3_resolution is not None:
        cell = polars_h3.latlng_to_cell("latitude", "longitude", reading.h3_resolution, pl.String)
        rows = rows.with_columns(location_id=cell)
    return rows.with_columns(reason=pl.when(~pl.col("skipped")).then("reason"))


def _typed(raw: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    sql = statement(f"inputs/clean_{reading.shape.name}")
    options = {"time_format": reading.time_format, "has_ids": reading.h3_resolution is None}
    parameters = {name: value for name, value in options.items() if f"${name}" in sql}
    with connect(reading.input_timezone) as connection:
        for macro in _MACROS:
            connection.execute(statement(f"inputs/macros/{macro}")).fetchall()
        register(connection, "raw", raw)
        return instants_in_utc(connection.sql(sql, params=parameters or None).pl())


def _localised(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    wall_clock = pl.col("time").dt.convert_time_zone(reading.timezone).dt.replace_time_zone(None)
    date = pl.col("local_date")
    outside = (date < pl.lit(reading.first_date, pl.Date)) | (
        date > pl.lit(reading.last_date, pl.Date)
    )
    return rows.with_columns(local_time=wall_clock, local_date=wall_clock.dt.date()).with_columns(
        skipped=pl.col("skipped") | outside.fill_null(False)
    )


def _gather_counts(raw: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """One list of (category, count) per row, whether categories were rows or columns."""
    wide = [
        pl.struct(category=pl.lit(category), count=f"count_{at}")
        for category, at in reading.category_fields.items()
    ]
    count = pl.col("count") if "count" in reading.fields else pl.lit("1")
    return raw.with_columns(counts=pl.concat_list(wide or [pl.struct("category", count=count)]))
