"""Turns the text of any format into typed rows, each with its status.

A row is `skipped` by a rule, `repeated`, rejected for a `reason`, or else kept.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
import polars_h3

from whenwhere.base.spreadsheets import without_apostrophe
from whenwhere.geography.timezones import on_the_wall
from whenwhere.inputs import shapes
from whenwhere.inputs.app_rules.matching import identify_apps
from whenwhere.inputs.containers.texts import codes, offsets
from whenwhere.inputs.formats import FORMATS
from whenwhere.inputs.formats.known_tables import PADDING, rejecting, skipping
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.parsing import (
    app_events,
    attributes,
    calls,
    corrections,
    dates,
    joined_columns,
    marks,
    participants,
    periods,
    rollover,
)
from whenwhere.inputs.parsing.numbers import (
    is_absent,
    parse_clock_durations,
    parse_degrees,
    parse_numbers,
    ungrouped,
    without_thousands_points,
)
from whenwhere.inputs.parsing.stated_zones import to_stated_instants
from whenwhere.inputs.parsing.times import parse_times, to_instants
from whenwhere.inputs.parsing.validation import has_position, rejection_reason
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import POSITION, Shape
from whenwhere.tables.lifelog import NAMING_SENSORS
from whenwhere.tables.schema import INSTANT

STATUSES = ("skipped", "repeated", "unmatched", "reason")
IS_KEPT = ~pl.col("skipped") & ~pl.col("repeated") & pl.col("reason").is_null()
_TIMES = ("time", "start_time", "end_time", "previous_time", *participants.ENDS, *shapes.PERIOD)
_SENSOR_NAMES = {"gps": "location", "wi-fi": "wifi", "wlan": "wifi"}
_WHOLE_NUMBERS = (
    "count",
    "bytes",
    *shapes.LABEL_IDS,
    "merge_into",
    *shapes.CAPACITIES,
    "population",
)
_MEASURES = ("accuracy_m", "rssi", "radius_m", "duration_s", "distance_m")
# In a log of totals, these may be means or shares.
_FRACTIONAL = ("count", "users")
_NUMBERS = (*_WHOLE_NUMBERS, "users", *POSITION, *_MEASURES)
_LOCAL_TIMES = ("local_time", "local_date", "is_wall_clock")
# The columns that cleaning adds for some shapes, and that stay beside the shape's own.
_ADDED = (*_LOCAL_TIMES, *corrections.CLOCKS, *participants.ARE_UTC, *periods.ARE_UTC, "attributes")


def clean_batches(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Reads a file, and yields typed batches of `line`, the `STATUSES` and the shape's columns."""

    def read() -> Iterator[pl.DataFrame]:
        return FORMATS[plan.format].read(path, plan)

    # Only a file with dates such as 3/4/2012 is read a second time, to settle them.
    @functools.cache
    def day_is_first() -> bool:
        names = (*_TIMES, "time_part_0", "end_time_part_0")
        return dates.settle_order(
            batch[name] for batch in read() for name in names if name in batch
        )

    for batch in filter(len, read()):
        yield clean(batch.with_columns(batch=0), plan, day_is_first).drop("batch")


def no_rows(shape: Shape) -> pl.DataFrame:
    """Returns the frame without rows that an empty file of a shape cleans to."""
    empty = pl.DataFrame(schema={"line": pl.Int64, "batch": pl.Int32})
    return clean(empty, ReadPlan(shape), lambda: True).drop("batch")


def clean(batch: pl.DataFrame, plan: ReadPlan, day_is_first: Callable[[], bool]) -> pl.DataFrame:
    """Types and validates rows of text. What is inferred from rows stays within their `batch`.

    While the rows are judged, `NAME_text` keeps what each typed column was read from.
    """
    shape = plan.shape
    given = [name for name in shape.columns if name in batch]
    if plan.format == "table":
        batch, plan = _with_parts_joined(batch, plan)
    rows = _completed(batch, plan)
    if shape is shapes.SENSOR_LOG and plan.format == "table":
        rows = calls.with_whereabouts(rows, plan)
    if shape.keeps_others:
        rows = attributes.with_attributes(rows, plan)
    comma_is_decimal = plan.layout.delimiter == ";"
    if comma_is_decimal:
        numbers = [name for name in given if name in _NUMBERS]
        rows = without_thousands_points(rows, numbers, _MEASURES, rows["batch"])
        if shape is shapes.SENSOR_LOG:
            rows = rows.with_columns(_value_with_decimal_point())
        if shape is shapes.TOTALS:
            rows = rows.with_columns(ungrouped(pl.col(name), rows["batch"]) for name in _FRACTIONAL)
        elif "duration_s" in given and shape is not shapes.SENSOR_LOG:
            rows = rows.with_columns(ungrouped(pl.col("duration_s"), rows["batch"]))
    for name in shape.columns:
        if name in (*_NUMBERS, *_TIMES):
            text = pl.col(name)
            rows = rows.with_columns(pl.when(~is_absent(text)).then(text).alias(f"{name}_text"))
        if name in _NUMBERS:
            rows = rows.with_columns(_numbers(rows, name, plan, comma_is_decimal).alias(name))
    if shape is shapes.SENSOR_LOG:
        rows = marks.without_placeholders(rows, plan.format)
    if "time" in shape.columns:
        rows = _with_times(rows, plan, day_is_first)
    if shape is shapes.CORRECTIONS:
        ends = {end: _instants(rows, end, plan, day_is_first) for end in corrections.ENDS}
        rows = corrections.typed(rows, ends, plan.timezone)
        rows = rows.with_columns(without_apostrophe(pl.col("user_id")))
    if shape is shapes.PARTICIPANTS:
        rows = participants.typed(rows, plan.time_format, day_is_first)
    if shape is shapes.LOCATIONS:
        rows = periods.typed(rows, day_is_first)
    if shape in (shapes.POI_COUNTS, shapes.WIDE_POI_COUNTS):
        rows = _with_poi_counts(rows, plan, comma_is_decimal)
    if "sensor" in rows or (shape.is_log and "app_id" in rows):
        rows = _with_uses_only(rows)
    if "location_id" in shape.required:
        is_total = pl.col("location_id").str.contains(r"(?i)^(grand )?(totals?|sum):?$")
        rows = rejecting(rows, is_total, "is a row of totals")
    if shape is shapes.SUBSCRIBERS:
        # Such a row says no more than a missing one.
        rows = skipping(rows, is_absent(pl.col("device_type")))
    if shape is shapes.LABELS:
        removal = pl.when(pl.col("saved_at").is_not_null()).then(pl.lit(shapes.NO_LABEL))
        rows = rows.with_columns(pl.col("label").fill_null(removal))
        # A list of places is labelled by filling in some of its rows.
        rows = skipping(rows, pl.col("label").is_null())
        rows = rows.with_columns(without_apostrophe(pl.col("user_id", "label")))
    is_live = ~pl.col("skipped") & ~pl.col("repeated")
    rows = rows.with_columns(reason=pl.when(is_live).then(rejection_reason(plan, given)))
    return _finished(rows, plan)


def _with_parts_joined(batch: pl.DataFrame, plan: ReadPlan) -> tuple[pl.DataFrame, ReadPlan]:
    """Joins the columns that make one of ours, and returns the plan for reading the result."""
    name = joined_columns.PATH_DATE
    if name in plan.constants and "time" in batch:
        batch = batch.with_columns(pl.lit(plan.constants[name]).alias(name))
    rows = joined_columns.with_parts_joined(batch, plan.time_format)
    if name in rows:
        plan = replace(plan, time_format=joined_columns.format_when_joined(plan.time_format))
    return rows, plan


def _value_with_decimal_point() -> pl.Expr:
    """Respells a numeric sensor's `value`, such as `72,5`, with a decimal point."""
    pointed = pl.col("value").str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    names = pl.col("sensor").str.to_lowercase().is_in(NAMING_SENSORS)
    return pl.when(~names).then(pointed).otherwise("value")


def _completed(batch: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Adds any missing columns, and makes text trimmed, composed (NFC) and null where empty."""
    defaults = {name: pl.lit(plan.constants.get(name), pl.String) for name in plan.shape.columns}
    defaults |= {"problem": pl.lit(None, pl.String)} | dict.fromkeys(STATUSES[:3], pl.lit(False))
    rows = batch.with_columns(
        **{
            name: value
            for name, value in defaults.items()
            if name not in batch or name in plan.constants
        }
    )
    given = [name for name in plan.shape.columns if name in batch or name in plan.constants]
    rows = rows.with_columns(pl.col(given).cast(pl.String))
    looks = {
        name: _look_at(rows[name].head(1 if name in plan.constants else len(rows)))
        for name in given
    }
    foreign = [name for name, (is_ascii, _) in looks.items() if not is_ascii]
    untidy = [name for name, look in looks.items() if not all(look)]
    rows = rows.with_columns(pl.col(untidy).str.strip_chars(PADDING).replace("", None))
    others = pl.col(foreign)
    is_garbled = pl.any_horizontal(False, others.str.contains("\ufffd", literal=True))
    rows = rejecting(rows, is_garbled, f"is not {plan.layout.encoding} text")
    rows = rows.with_columns(others.str.normalize("NFC").str.replace_all("\xa0", " "))
    if "sensor" not in rows:
        return rows
    sensor = pl.col("sensor").str.normalize("NFKC") if "sensor" in foreign else pl.col("sensor")
    return rows.with_columns(sensor.str.to_lowercase().str.strip_suffix(".").replace(_SENSOR_NAMES))


def _look_at(texts: pl.Series) -> tuple[bool, bool]:
    """Returns whether texts are all ASCII, and whether none is empty or has a blank at an end.

    A look at their bytes takes half the time of trimming them.
    """
    array = texts.drop_nulls().to_arrow(compat_level=pl.CompatLevel.oldest())
    if not len(array):
        return True, True
    bounds, letters = offsets(array), codes(array)
    is_trimmed = (bounds[:-1] < bounds[1:]).all() and all(
        letters.take(at).min() > ord(" ") for at in (bounds[:-1], bounds[1:] - 1)
    )
    return bool(letters.max(initial=0) < 0x80), bool(is_trimmed)


def _numbers(rows: pl.DataFrame, name: str, plan: ReadPlan, comma_is_decimal: bool) -> pl.Series:
    """Parses one column of text as numbers, in our unit."""
    texts, scale = rows[f"{name}_text"], plan.scales.get(name)
    if name in POSITION:
        return parse_degrees(texts, name, scale, rows.get_column(f"{name}_side", default=None))
    # Where numbers have a type of their own, a point parts no thousands.
    is_whole = name in _WHOLE_NUMBERS and plan.layout.fields_per_row > 0 and not scale
    is_whole &= not (plan.shape is shapes.TOTALS and name in _FRACTIONAL)
    numbers = parse_numbers(texts, is_whole=is_whole, comma_is_decimal=comma_is_decimal)
    numbers = numbers * scale if scale else numbers
    if name == "duration_s" and numbers.count() < texts.count():
        return numbers.fill_null(parse_clock_durations(texts))
    return numbers


def _with_uses_only(rows: pl.DataFrame) -> pl.DataFrame:
    """Skips the events of apps that are no use, such as going to the background."""
    if "sensor" in rows:
        is_no_use = app_events.is_no_use(rows.columns, pl.col("value"))
        is_no_use &= pl.col("sensor").eq_missing("app")
    else:
        is_no_use = app_events.is_no_use(rows.columns, pl.col("app_id").fill_null(""))
    return skipping(rows, is_no_use)


def _instants(
    rows: pl.DataFrame,
    name: str,
    plan: ReadPlan,
    day_is_first: Callable[[], bool],
    days_later: int = 0,
) -> pl.DataFrame:
    """Parses a column of times, in their own zone or the source's, header's, row's or project's."""
    writers = [rows[column] for column in shapes.writer_columns(rows.columns)]
    times = parse_times(rows[f"{name}_text"], plan.time_format, day_is_first, rows["batch"])
    times = times.with_columns(rows["batch"], pl.col("clock") + pl.duration(days=days_later))
    if plan.shape is shapes.SENSOR_LOG:
        times = _without_rollover(times, rows, name)
    column = next((column for column in ("utc_offset", "zone") if column in rows), None)
    if plan.input_timezone or not (column or name in plan.zones):
        instants = to_instants(times, plan.input_timezone or plan.timezone, writers)
        return instants.with_columns(is_certain=times["is_utc"] | bool(plan.input_timezone))
    if column and name not in plan.zones:
        stated = rows[column].str.strip_chars()
    else:
        stated = pl.repeat(plan.zones[name], rows.height, eager=True)
    return to_stated_instants(
        times, stated, plan.timezone, writers, numbers_are_offsets=column == "utc_offset"
    )


def _without_rollover(times: pl.DataFrame, rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Mends the times that a GPS rollover made 1,024 weeks early."""
    # An end is judged by itself, beside the starts of its file.
    own = times.select("batch", "clock", rows["user_id"], is_fix=rows["latitude"].is_not_null())
    if name != "time":
        starts = rows["time"].dt.replace_time_zone(None)
        own = pl.concat([own.with_columns(is_fix=True), own.with_columns(clock=starts)])
    if not rollover.spans_a_rollover(own.lazy().select("clock")):
        return times
    clock = pl.col("clock")
    has_slipped = rollover.has_slipped(clock, pl.col("is_fix"), ["batch", "user_id"])
    mended = own.select(pl.when(has_slipped).then(clock + rollover.ROLLOVER).otherwise(clock))
    return times.with_columns(mended.head(times.height))


def _with_times(
    rows: pl.DataFrame, plan: ReadPlan, day_is_first: Callable[[], bool]
) -> pl.DataFrame:
    """Parses a log's times, adds the local ones, and skips rows outside the project's dates."""
    start = _instants(rows, "time", plan, day_is_first)
    rows = rows.with_columns(time=start["instant"], is_wall_clock=~start["is_certain"])
    if "sent_time" in rows and rows["sent_time"].count():
        rows = rows.with_columns(sent_time_text=pl.col("sent_time").str.strip_chars())
        sent = _instants(rows, "sent_time", plan, day_is_first)
        rows = marks.with_repeats_as_sent(rows, sent["instant"])
    if "previous_time" in rows:
        previous = _instants(rows, "previous_time", plan, day_is_first)
        rows = rows.with_columns(previous_time=previous["instant"])
    if "end_time" in rows:
        rows = rows.with_columns(end_time=_ends(rows, plan, day_is_first))
    wall_clock = on_the_wall(rows["time"], plan.timezone)
    rows = rows.with_columns(local_time=wall_clock).with_columns(
        local_date=pl.col("local_time").dt.date()
    )
    first_date, last_date = (pl.lit(date, pl.Date) for date in (plan.first_date, plan.last_date))
    is_outside = (pl.col("local_date") < first_date) | (pl.col("local_date") > last_date)
    return rows.with_columns(pl.col("skipped") | is_outside.fill_null(False))


def _ends(rows: pl.DataFrame, plan: ReadPlan, day_is_first: Callable[[], bool]) -> pl.Expr:
    """Returns each row's end: as it is written, or else from its duration."""
    start, written = pl.col("time"), pl.lit(None, INSTANT)
    if rows["end_time_text"].count():
        end = _instants(rows, "end_time", plan, day_is_first)
        first, latest = pl.lit(end["instant"]), pl.lit(end["latest"])
        written = pl.when(first < start).then(latest).otherwise(first)
    if joined_columns.END_IS_CLOCK in rows:
        next_day = _instants(rows, "end_time", plan, day_is_first, days_later=1)["instant"]
        is_overnight = pl.col(joined_columns.END_IS_CLOCK) & (written < start)
        written = pl.when(is_overnight).then(next_day).otherwise(written)
    lasting = pl.duration(milliseconds=pl.col("duration_s").clip(-1, 1e9) * 1000)
    return pl.coalesce(written, start + lasting)


def _with_poi_counts(rows: pl.DataFrame, plan: ReadPlan, comma_is_decimal: bool) -> pl.DataFrame:
    """Adds `counts`, a list of (category, pois), whether categories were rows or columns."""
    if plan.shape is shapes.POI_COUNTS:
        pois = pl.col("count").fill_null(0.0 if "count" in plan.fields else 1.0)
        return rows.with_columns(counts=pl.concat_list(pl.struct("category", pois=pois)))
    entries = [pl.struct(category=pl.lit(""), pois=pl.lit(0.0))]
    for column, category in plan.categories.items():
        text = rows[column].str.strip_chars().replace("", None)
        numbers = parse_numbers(text, is_whole=True, comma_is_decimal=comma_is_decimal)
        # A column with no number in it is a name or a remark.
        pois = pl.lit(numbers if numbers.count() else numbers.fill_null(0))
        is_bad = ~is_absent(pl.lit(text)) & (pois < 0).fill_null(True)
        rows = rejecting(rows, is_bad, f"{category} is not a count")
        entries.append(pl.struct(category=pl.lit(category), pois=pois.fill_null(0)))
    return rows.with_columns(counts=pl.concat_list(entries).list.slice(1))


def _finished(rows: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Derives cells and apps, casts whole numbers, and selects the columns of the result."""
    shape = plan.shape
    if "counts" in rows:
        return rows.select("batch", "line", *STATUSES, "location_id", "counts")
    if "latitude" in rows:
        rows = rows.with_columns(pl.when(has_position()).then(pl.col(POSITION)))
    if plan.h3_resolution is not None:
        cell = polars_h3.latlng_to_cell(*POSITION, plan.h3_resolution, pl.String)
        rows = rows.with_columns(location_id=cell)
    if shape is shapes.TOTALS:
        rows = rows.with_columns(pl.col("bytes").round().cast(pl.Int64, strict=False))
    elif "bytes" in rows:
        whole = pl.col("count").fill_null(1), pl.col("bytes").round()
        rows = rows.with_columns(number.cast(pl.Int64, strict=False) for number in whole)
    if shape is shapes.LABELS:
        ids = pl.col("place_id"), pl.coalesce("cluster_id", "routine_id")
        rows = rows.with_columns(number.cast(pl.Int64, strict=False) for number in ids)
    if shape is shapes.CORRECTIONS:
        places = pl.col("place_id", "merge_into").cast(pl.Int64, strict=False)
        # With its owner's id, so that `forget` finds the row.
        owner = pl.col("user_id").fill_null(SOLE_USER)
        rows = rows.with_columns(places, owner)
    if shape is shapes.ACCESS_LOG:
        found = identify_apps(rows.select(shapes.REQUEST), plan.rules)
        rows = rows.with_columns(pl.col("app_id").fill_null(found))
        is_unmatched = IS_KEPT & pl.col("app_id").is_null()
        rows = rows.with_columns(pl.col("skipped") | is_unmatched, unmatched=is_unmatched)
    added = (name for name in _ADDED if name in rows)
    return rows.select("batch", "line", *STATUSES, *shape.columns, *added)
