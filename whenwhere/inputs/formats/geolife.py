"""GeoLife: `USER/Trajectory/START.plt` has the fixes, and `USER/labels.txt` the travel modes."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.streams import content_suffix, first_lines, read_lines
from whenwhere.inputs.formats import known_tables
from whenwhere.inputs.formats.known_tables import Match, SensorTable
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import MODE_LABEL

_LABELS = SensorTable(
    "trip", {"time": "Start Time", "end_time": "End Time", "value": "Transportation Mode"}
)
# Latitude, longitude, 0, feet, days since 1899, date and time.
_FIELDS = 7
_FIX = re.compile(r"(-?[\d.]+, *){5}\d{4}-\d\d-\d\d, *\d+:")
_HEADER_LINES = 6
_BARE_CLOCK = r"(?i)[\sT]\d+:[\d:.]+(\s?[ap]m)?\s*$"


def user_of(path: Path) -> str:
    """Returns the user of a file, which is its folder's name, or the one above `Trajectory`."""
    return (path.parent.parent if path.parent.name.lower() == "trajectory" else path.parent).name


def recognises(path: Path) -> bool:
    """Returns whether a file is a track, by title or first fix, or labels, by name and header."""
    if content_suffix(path) != ".plt":
        return _match_labels(path) is not None
    return any(
        line.lower().startswith("geolife") or _FIX.match(line)
        for line in first_lines(path)[: _HEADER_LINES + 1]
    )


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a track's fixes, or a person's labels. The times of both are in UTC."""
    if content_suffix(path) == ".plt":
        yield from _read_fixes(path, plan.layout.encoding)
    elif labels := _match_labels(path, plan.layout.encoding):
        # Written into each time, so that `input_timezone` cannot part the labels from the fixes.
        in_utc = pl.col("time", "end_time").str.replace(_BARE_CLOCK, "${0} UTC")
        for batch in labels.batches(path):
            yield batch.with_columns(in_utc, category=pl.lit(MODE_LABEL))


def _match_labels(path: Path, encoding: str = "utf-8") -> Match | None:
    if not (path.name.lower().startswith("labels.") and content_suffix(path) == ".txt"):
        return None
    layout = tables.find_layout(path, _LABELS.required.values(), encoding)
    return known_tables.match_layout(path.name, layout, (_LABELS,))


def _read_fixes(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    fields = pl.col("fields").list
    latitude, longitude, date, clock = (fields.get(at, null_on_oob=True) for at in (0, 1, 5, 6))
    texts_before = 0
    for lines in read_lines(path, encoding):
        is_text = ~pl.col("skipped")
        # A track that has lost its header starts with a fix.
        is_header = (texts_before + is_text.cum_sum() <= _HEADER_LINES) & ~clock.str.contains(
            ":", literal=True
        ).fill_null(False)
        yield lines.with_columns(fields=pl.col("text").str.split(",")).select(
            "line",
            pl.col("skipped") | is_header,
            sensor=pl.lit("location"),
            time=pl.format("{} {}Z", date.str.strip_chars(), clock.str.strip_chars()),
            latitude=latitude,
            longitude=longitude,
            problem=pl.when(fields.len() != _FIELDS).then(
                pl.format("has {} fields, not {}", fields.len(), _FIELDS)
            ),
        )
        texts_before += int((~lines["skipped"]).sum())
