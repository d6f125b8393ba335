"""Files of one kind, which become one source of the settings."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.discovery import sources
from whenwhere.inputs.parsing import app_events
from whenwhere.inputs.shapes import Shape

# A side table's kind is the last word of its setting, such as `pois` for `usage.pois`.
SHAPES = {role.rpartition(".")[2]: shape for role, shape in sources.SHAPES.items()}
SHAPES["sensors"] = SHAPES.pop("sources")


@dataclass
class Group:
    """A group is files that one source can read. `kind` is a key of `SHAPES`."""

    kind: str
    format: str
    files: list[Path]
    columns: dict[str, str] = field(default_factory=dict)
    sensor: str | None = None
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    times: dict[str, pl.DataFrame] = field(default_factory=dict)
    time_format: str | None = None
    notes: list[str] = field(default_factory=list)
    # Only the files' names say which sensor it is.
    sensor_is_in_name: bool = False
    # A plain table of calls or messages.
    has_calls: bool = False
    # Of a usage log in a plain table, which may lack apps or users.
    shape: Shape | None = None
    ignored: list[str] = field(default_factory=list)
    # Every column that was recognised, whether or not this kind reads it.
    guessed: dict[str, str] = field(default_factory=dict)
    # By the last of some columns that make one cell or one time: all of them.
    parts: dict[str, list[str]] = field(default_factory=dict)
    # Of a time of day that is bare digits.
    clock_digits: int | None = None
    # Of polygons, in a file that has several.
    layer: str | None = None

    @property
    def is_log(self) -> bool:
        """Returns whether the group is a usage or sensor log, and not a side table."""
        return self.kind in ("usage", "sensors")

    @property
    def columns_setting(self) -> dict[str, str | list[str]]:
        """Returns the setting `columns`: those of the file's names that differ from ours."""
        # A lifelog's cell is a reading's `value`, which is one column.
        parts = {o: self.parts.get(name) for o, name in self.columns.items() if o != "value"}
        return {
            ours: parts.get(ours) or name
            for ours, name in self.columns.items()
            if folded(ours) != folded(name) or ours == app_events.EVENT_TYPE or parts.get(ours)
        }

    def spellings_of(self, ours: str) -> tuple[str, str]:
        """Returns the ways in which `--column` could name the file's column for one of ours."""
        name = self.columns.get(ours, "")
        return name, "+".join(self.parts.get(name, ()))

    @property
    def key(self) -> tuple[object, ...]:
        """Returns a value that is equal for groups that one source can read."""
        needed = sorted(self.columns.keys() - SHAPES[self.kind].optional)
        columns = map(str, self.columns_setting.items())
        return (
            self.kind,
            self.format,
            self.sensor,
            self.layer,
            *columns,
            *self.times,
            *map(str, self.parts.values()),
            *needed,
        )
