"""A caller's frames of readings and side tables, held to the same rules as files."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.api.keywords import validated
from whenwhere.api.staging import actions_of, name_rejections, scratch_folder, stage
from whenwhere.base.database import repeated_rows
from whenwhere.base.errors import UserError, counted
from whenwhere.geography.zone_map import zones_at
from whenwhere.inputs import frames, shapes
from whenwhere.inputs.formats import table
from whenwhere.inputs.parsing.cleaning import clean_batches
from whenwhere.inputs.small_tables import read_small_table
from whenwhere.inputs.staging import accounting
from whenwhere.lifelog.actions.listing import reading_numbers
from whenwhere.lifelog.actions.zones import wall_clocks
from whenwhere.settings import Settings, Source
from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.schema import INSTANT

SmallTable = frames.Frame | str | os.PathLike[str]
"""A frame, or the path of a file."""

_FILE = "frame.parquet"
_ROW = pl.format("row {}", pl.col("line") - 1)


def as_actions(
    readings: frames.Frame, timezone: str | None, follow_timezones: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Turns a caller's readings into `lifelog_actions`, with notices of what was left out."""
    rows = frames.to_polars(
        readings, ["time"], [*LIFELOG_ACTIONS.schema, *shapes.SENSOR_LOG.columns]
    )
    if rows.is_empty():
        raise UserError("The frame has no readings.")
    if rows.schema["time"] == pl.Date:
        raise UserError("time must have the time of day, and holds only dates.")
    is_read = set(rows.columns) >= set(LIFELOG_ACTIONS.schema) - {"number"}
    # Rows that were added to those of `read_lifelog` have yet to be checked.
    if is_read and not rows["is_carried"].has_nulls() and (follow_timezones or not timezone):
        return _already_read(rows, timezone)
    if not timezone:
        raise UserError('Give the time zone of the readings, as in timezone="Europe/Paris".')
    return _staged(frames.with_user(rows, readings), timezone, follow_timezones)


def as_side_table(given: SmallTable, shape: shapes.Shape, name: str, zone: str) -> pl.DataFrame:
    """Reads a side table of this shape from a file or a frame, which errors call `name`."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return read_small_table(path, shape, timezone=zone).with_columns(file=pl.lit(str(path)))
    others = list(getattr(given, "columns", ())) if shape.keeps_others else []
    rows = frames.to_polars(given, shape.required, list(dict.fromkeys([*shape.columns, *others])))
    if shape.choices and not any(set(rows.columns) >= set(group) for group in shape.choices[0]):
        groups = ", or ".join(" and ".join(group) for group in shape.choices[0])
        raise UserError(f"{name} needs {groups}.")
    with scratch_folder() as folder:
        zoned = pl.selectors.datetime(time_zone="*")
        rows.with_columns(zoned.cast(INSTANT)).write_parquet(folder / _FILE)
        try:
            rows = read_small_table(folder / _FILE, shape, timezone=zone)
        except UserError as error:
            raise UserError(str(error).replace(str(folder / _FILE), name)) from None
    return rows.with_columns(file=pl.lit(name))


def _already_read(rows: pl.DataFrame, timezone: str | None) -> tuple[pl.DataFrame, list[str]]:
    """Checks rows that came from `read_lifelog`, and returns them with any notices.

    They keep their zones, since only the files tell which times were bare wall clocks.
    """
    frames.require_values(rows, "user_id", "time", "timezone", "sensor")
    rows = frames.ids_as_text(rows, "user_id")
    rows = frames.with_instants(rows, timezone or rows["timezone"][0], "time", "end_time")
    clocks = wall_clocks(rows["time"], rows["timezone"])
    try:
        rows = rows.with_columns(reading_numbers(), local_time=clocks, local_date=clocks.dt.date())
        actions = LIFELOG_ACTIONS.conform(rows).collect()
    except pl.exceptions.InvalidOperationError as error:
        raise UserError(f"A column has the wrong type: {error}") from None
    is_off_the_map = (pl.col("latitude").abs() > 90) | (pl.col("longitude").abs() > 180)
    if actions.select(is_off_the_map.any()).item():
        raise UserError("latitude must be from -90 to 90, and longitude from -180 to 180.")
    if len(repeats := repeated_rows(actions.lazy(), LIFELOG_ACTIONS.key)):
        actions = actions.remove(pl.int_range(pl.len()).is_in(repeats.cast(pl.Int64).implode()))
    others = set(actions["timezone"].unique()) - {timezone} if timezone else set()
    if others and (others := others - set(zones_at(actions.drop_nulls("latitude")).unique())):
        return actions, [
            f"The readings were read in {min(others)}, and keep that clock. To have them in "
            f"{timezone}, read them so, or give follow_timezones=False."
        ]
    return actions, []


def _staged(
    rows: pl.DataFrame, timezone: str, follow_timezones: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Stages a frame of readings as a file, and returns `lifelog_actions` with any notices."""
    has_position = set(rows.columns) >= set(shapes.POSITION)
    if not (has_position or {"sensor", "value"} <= set(rows.columns)):
        raise UserError(
            "Readings need the columns latitude and longitude, or sensor and value. Of ours, the "
            f"frame has {', '.join(rows.columns)}."
        )
    if "sensor" not in rows:
        rows = rows.with_columns(sensor=pl.lit("location"))
    rows = rows.select(
        pl.selectors.by_name(*shapes.SENSOR_LOG.columns, "timezone", require_all=False)
    )
    lifelog = {"sources": [{"path": _FILE}], "follow_timezones": follow_timezones}
    settings = validated(Settings, {"timezone": timezone, "lifelog": lifelog})
    with scratch_folder() as folder:
        zoned = pl.selectors.datetime(time_zone="*")
        rows.with_columns(zoned.cast(INSTANT)).write_parquet(folder / _FILE)
        _refuse_invalid(folder / _FILE, timezone)
        files = stage(folder, settings, "lifelog.sources")
        actions, rejected = (
            actions_of(files, None, settings),
            accounting.rejected_rows(files, accounting.list_statuses(files).lazy()).collect(),
        )
    if rejected.is_empty():
        return actions, []
    reasons = name_rejections(rejected, _ROW).replace("; if it is right, set `from` and `to`", "")
    return actions, [f"Rejected {counted(rejected.height, 'row')}: {reasons}."]


def _refuse_invalid(path: Path, timezone: str) -> None:
    """Raises if any reading is wrong in itself. Unlike a file, a frame is easily mended."""
    reading = table.plan_file(path, shapes.SENSOR_LOG, Source(path=[_FILE]))
    batches = clean_batches(path, replace(reading, timezone=timezone))
    invalid = pl.concat(batch.select("line", "reason").drop_nulls() for batch in batches)
    if invalid.height:
        raise UserError(
            f"Some readings cannot be used: {name_rejections(invalid, _ROW)}. Mend or drop them."
        )
