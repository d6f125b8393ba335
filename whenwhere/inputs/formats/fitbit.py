"""Fitbit's summaries, in the tables of RAPIDS and of Fitabase. Their times are wall clocks."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.inputs.formats import known_tables
from whenwhere.inputs.formats.known_tables import (
    Match,
    SensorTable,
    numbers_in,
    rejecting,
    skipping,
    with_numbers,
)
from whenwhere.inputs.parsing.numbers import is_absent
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.reading import ReadPlan

_DAY, _SLEEP = "day", "sleep"
_RAPIDS = {"user_id": "device_id", "time": "local_date_time"}
_ID = {"user_id": "Id"}
_ACTIVITY = {
    "calories": "Calories",
    "sedentary_minutes": "SedentaryMinutes",
    "lightly_active_minutes": "LightlyActiveMinutes",
    "fairly_active_minutes": "FairlyActiveMinutes",
    "very_active_minutes": "VeryActiveMinutes",
}
# A row has several sensors, so a table's `sensor` says only what span a row covers.
_AS_EXPORTED = (
    SensorTable(_DAY, _RAPIDS | {"steps": "steps"}),
    SensorTable(_DAY, _RAPIDS | {"resting_heart_rate": "heartrate_daily_restinghr"}),
    SensorTable(
        _SLEEP,
        _RAPIDS
        | {"time": "local_start_date_time", "end_time": "local_end_date_time"}
        | {"sleep_minutes": "minutes_asleep"},
    ),
    SensorTable(_DAY, {"time": "ActivityDate", "steps": "TotalSteps"}, _ID | _ACTIVITY),
    SensorTable(_DAY, {"time": "ActivityDay", "steps": "StepTotal"}, _ID),
    SensorTable(_DAY, {"time": "SleepDay", "sleep_minutes": "TotalMinutesAsleep"}, _ID),
)
_TABLES = tuple(table._replace(renamable=("user_id",)) for table in _AS_EXPORTED)
_SENSORS = ("steps", "resting_heart_rate", "sleep_minutes", *_ACTIVITY)
# A tracker that lies in a drawer reports 0 of these, and fills in the rest of the day.
_ZERO_IF_NOT_WORN = ("steps", "resting_heart_rate")
_ONE_PERSONS = re.compile(r"(.+)_(?:dailyActivity|dailySteps|sleepDay)_\d{8}_\d{8}\.", re.I)


def user_of(path: Path) -> str | None:
    """Returns the person whom Fitabase names in a file's name. A merged file has a column."""
    name = _ONE_PERSONS.match(path.name)
    return name[1] if name else None


def recognises(path: Path) -> bool:
    """Returns whether a file has the columns of a Fitbit summary, by day or by sleep."""
    # RAPIDS's steps by the minute have the same columns, but not only midnights.
    table = known_tables.match(path, _TABLES)
    if table is None or table.sensor == _SLEEP:
        return table is not None
    clocks = (_clocks(batch["time"], None) for batch in table.batches(path))
    first = next(filter(len, clocks), pl.Series(dtype=pl.Datetime))
    return bool(2 * (first != first.dt.truncate("1d")).sum() <= first.count())


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a reading for each number of each row."""
    table = known_tables.match(path, _TABLES, plan.layout.encoding)
    if table is None or (rows := known_tables.read_whole(table.batches(path))) is None:
        return
    if table.sensor == _DAY:
        rows = _as_whole_days(rows, plan.time_format)
    sensors = [name for name in _SENSORS if name in table.fields]
    if sensors[0] in _ZERO_IF_NOT_WORN:
        rows = skipping(rows, pl.lit(numbers_in(rows, sensors[0]) == 0))
    # A row that gives no reading is counted once.
    is_dead = pl.col("skipped") | pl.col("problem").is_not_null()
    parts = (
        _readings(rows if sensor == sensors[0] else rows.filter(~is_dead), sensor, table)
        for sensor in sensors
    )
    yield pl.concat(parts).sort("line", maintain_order=True)


def _clocks(texts: pl.Series, time_format: str | None) -> pl.Series:
    """Parses wall clocks with the month first, as Fitabase does, unless a date rules that out."""
    texts = texts.cast(pl.String).str.strip_chars()
    leading = texts.str.extract(r"^(\d\d?)[/-]\d\d?[/-]").cast(pl.Int8, strict=False)
    return parse_times(texts, time_format, lambda: bool((leading > 12).any()))["clock"]


def _as_whole_days(rows: pl.DataFrame, time_format: str | None) -> pl.DataFrame:
    clock = pl.lit(_clocks(rows["time"], time_format))
    rows = rejecting(rows, clock != clock.dt.truncate("1d"), "time is not the start of a day")
    return rows.with_columns(
        time=pl.coalesce(clock.dt.strftime("%F %T"), "time"),
        end_time=clock.dt.offset_by("1d").dt.strftime("%F %T"),
    )


def _readings(rows: pl.DataFrame, sensor: str, table: Match) -> pl.DataFrame:
    """Returns one sensor's rows. Each sync may write a day's total again, and the last stands."""
    text = pl.col(sensor).cast(pl.String).str.strip_chars().fill_null("")
    rows = skipping(rows, (text == "") | is_absent(text))
    rows = with_numbers(rows, table.numbers(rows[sensor], is_whole=True))
    is_live = ~pl.col("skipped") & pl.col("problem").is_null()
    span = pl.struct(pl.selectors.matches("^(user_id|time)$"), is_live=is_live)
    return rows.with_columns(sensor=pl.lit(sensor), repeated=is_live & ~span.is_last_distinct())
