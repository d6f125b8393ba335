"""For formats that keep each sensor in a table of its own, told apart by its columns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, find_column
from whenwhere.inputs.containers.streams import content_suffix

# Android's codes, which are the same for calls and messages as far as they go.
_DIRECTIONS = {"1": "incoming", "2": "outgoing", "3": "missed"}


class SensorTable(NamedTuple):
    sensor: str
    required: Mapping[str, str]  # our name to the file's
    optional: Mapping[str, str] = {}


class Match(NamedTuple):
    sensor: str
    layout: Layout
    fields: dict[str, int]

    def batches(self, path: Path) -> Iterator[pl.DataFrame]:
        for batch in tables.read_batches(path, self.layout, self.fields):
            yield batch.with_columns(sensor=pl.lit(self.sensor))


def match(path: Path, known: tuple[SensorTable, ...], encoding: str = "utf-8") -> Match | None:
    """The first of the known tables whose required columns the file has."""
    if content_suffix(path) not in (".csv", ".tsv", ".parquet"):
        return None
    wanted = {name for table in known for name in table.required.values()}
    layout = tables.find_layout(path, wanted, encoding)
    for sensor, required, optional in known:
        found = {
            ours: find_column(layout.header, name)
            for ours, name in {**required, **optional}.items()
        }
        fields = {ours: at for ours, at in found.items() if at is not None}
        if fields.keys() >= required.keys():
            return Match(sensor, layout, fields)
    return None


def named_directions(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.with_columns(pl.selectors.matches("^direction$").replace(_DIRECTIONS))


def skipping(batch: pl.DataFrame, rule: pl.Expr) -> pl.DataFrame:
    """Skips the rows that meet a rule. A broken line has no fields, and stays rejected."""
    already = pl.col("skipped") if "skipped" in batch else pl.lit(False)
    return batch.with_columns(skipped=already | rule.fill_null(False))
