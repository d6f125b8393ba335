"""Device Analyzer: a file for each device, of `id;milliseconds;wall_clock;key;value`."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.containers.streams import content_suffix, first_lines, read_lines
from whenwhere.inputs.formats import android_codes
from whenwhere.inputs.reading import ReadPlan

_LINE = re.compile(r"\d+;\d+;(\(invalid date\)|\d{4}-\d\d-\d\dT[^;]+);[^;]*\|[^;]*;")


def user_of(path: Path) -> str:
    """Returns the user of a file, which is its name up to the first dot."""
    return path.name.partition(".")[0]


def recognises(path: Path) -> bool:
    """Returns whether a file is text with Device Analyzer's fields in its first 100 lines."""
    is_text = content_suffix(path) in ("", ".csv", ".txt")
    return is_text and any(map(_LINE.match, first_lines(path)[:100]))


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a device's readings. Calls, cells and fixes take several lines, so they come last."""
    waiting = []
    for lines in read_lines(path, plan.layout.encoding):
        rows = query("formats/device_analyzer", {"lines": lines})
        waiting.append(rows.filter("is_part").select("line", "sensor", "time", "key", "logged"))
        yield android_codes.decoded(rows.filter(~pl.col("is_part")))
    if waiting:
        parts = {"parts": pl.concat(waiting)}
        yield android_codes.decoded(query("formats/device_analyzer_calls", parts))
        yield query("formats/device_analyzer_positions", parts)
