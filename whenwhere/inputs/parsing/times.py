"""Times in any of the spellings that logs use, as instants."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import duckdb
import polars as pl
import pyarrow as pa

from whenwhere.base.database import query
from whenwhere.base.errors import UserError, summarised
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.inputs.parsing import dates
from whenwhere.inputs.parsing.numbers import parse_numbers
from whenwhere.tables.schema import INSTANT, WALL_CLOCK

MAX_OFFSET_HOURS = 14
_TEXT = pl.col("text")
_ISO = r"20[0-9][0-9]-[0-9][0-9]-[0-9][0-9][ T][0-9][0-9]:[0-9][0-9]:[0-9][0-9](?:\.[0-9]{1,6})?"
_OFFSET = "[+-](?:0[0-9]|1[0-4]):?[0-5][0-9]"
SPREADSHEET_DAYS_TO_1970 = 25_569
_SPREADSHEET_DAYS = (36_892, 73_051)  # 2001 to 2099

Parser = Callable[[pl.DataFrame], pl.DataFrame]
"""A parser turns `text` and `batch` into `clock`, and whether that `is_utc` or a wall clock."""


def parse_times(
    texts: pl.Series,
    time_format: str | None,
    day_is_first: Callable[[], bool],
    batches: pl.Series | None = None,
) -> pl.DataFrame:
    """Parses each text into `clock` and `is_utc`. Each parser gets what those before it left.

    Where the texts are those of several `batches`, none has a say in how another is read.
    """
    rows = texts.to_frame("text").with_columns(batch=0 if batches is None else batches)
    parsers: list[Parser] = [
        _iso_like_the_first,
        _plain_iso,
        _numeric,
        lambda rows: _parse_written_times(
            rows, (lambda: _order_in(time_format)) if time_format else day_is_first
        ),
    ]
    if time_format:
        parsers.insert(0, lambda rows: _parse_with_format(rows, time_format))
    clock = pl.repeat(None, len(texts), dtype=WALL_CLOCK, eager=True)
    is_utc = pl.repeat(False, len(texts), eager=True)
    for parser in parsers:
        left = (clock.is_null() & texts.is_not_null()).arg_true()
        if left.is_empty():
            break
        if len(left) == len(texts):
            clock, is_utc = parser(rows).cast({"clock": WALL_CLOCK})
            continue
        parsed = parser(rows[left])
        clock, is_utc = clock.scatter(left, parsed["clock"]), is_utc.scatter(left, parsed["is_utc"])
    return pl.DataFrame({"clock": clock, "is_utc": is_utc})


def _order_in(time_format: str) -> bool | None:
    """Returns whether a format puts the day first, for rows that differ from it in their clock."""
    order = re.match(r"%-?([dm])\W+%-?[dm]", time_format)
    return order[1] == "d" if order else None


def check_time_format(time_format: str, setting: str) -> None:
    """Raises `UserError` if DuckDB cannot parse times with this format."""
    try:
        _parse_with_format(pl.DataFrame({"text": [""]}), time_format)
    except duckdb.Error as error:
        key = f"{setting}.time_format"
        raise UserError(summarised(f"{key}: {error}", f"{key} is not a valid format.")) from error


def to_instants(times: pl.DataFrame, zone: str, writers: Sequence[pl.Series]) -> pl.DataFrame:
    """Converts parsed times to `instant` and `latest`, which differ only in a repeated hour.

    There, a writer's times belong to the second pass once they have stepped back, if they do once.
    If the times have a `batch`, each is judged by itself.
    """
    clock = pl.col("clock")
    if times["is_utc"].all():
        return times.select(instant=clock.cast(INSTANT), latest=clock.cast(INSTANT))
    instant = pl.when("is_utc").then(clock.cast(INSTANT))
    times = times.with_columns(
        instant=instant.otherwise(from_the_wall(times["clock"], zone)),
        latest=instant.otherwise(from_the_wall(times["clock"], zone, "latest")),
    )
    repeated = (times["instant"] != times["latest"]).arg_true()
    batch = ["batch"] if "batch" in times else []
    if not repeated.is_empty():
        is_newest_first = (clock.diff().dt.total_seconds() < 0).mean() > 0.5
        backwards = times.with_columns(is_newest_first.over(batch or pl.lit(0)))["clock"]
        repeated = repeated.filter(~backwards.gather(repeated).fill_null(False))
    if not repeated.is_empty():
        stepped_back = (clock < clock.shift()).fill_null(False)
        is_second = (stepped_back.cum_max() & (stepped_back.sum() == 1)).over(
            clock.dt.date(), *batch, *(writer.gather(repeated) for writer in writers)
        )
        if [writer.name for writer in writers] == ["location_id"]:
            is_second |= _ends_doubled_run(times.with_columns(writers), batch).gather(repeated)
        chosen = times[repeated].select(pl.when(is_second).then("latest").otherwise("instant"))
        times = times.with_columns(times["instant"].scatter(repeated, chosen.to_series()))
    return times.select("instant", "latest")


def moved_to_zone(rows: pl.DataFrame, zone: str, writers: Sequence[str]) -> pl.DataFrame:
    """Moves rows to a zone. Times written with no offset keep their clock, others their instant."""
    clocks = rows.select(clock="local_time", is_utc=False)
    instants = to_instants(clocks, zone, [rows[name] for name in writers])["instant"]
    is_misplaced = pl.col("local_time") != on_the_wall(rows["time"], zone)
    moved = pl.lit(instants) - pl.col("time")
    shift = pl.when("is_wall_clock", is_misplaced).then(moved).otherwise(pl.duration(seconds=0))
    rows = rows.with_columns(pl.selectors.matches("^(end_)?time$") + shift)
    wall_clock = on_the_wall(rows["time"], zone)
    return rows.with_columns(local_time=wall_clock, local_date=wall_clock.dt.date())


def _ends_doubled_run(totals: pl.DataFrame, batch: Sequence[str]) -> pl.Series:
    """Marks the second half of each hour in which a location has twice its usual rows."""
    # Hourly totals never step back, so only this shows the hour that the clocks repeat.
    location, rows = [*batch, "location_id"], pl.col("rows")
    runs = totals.with_columns(run=pl.col("clock").rle_id().over(location)).with_columns(
        rows=pl.len().over(*location, "run"), place=pl.int_range(pl.len()).over(*location, "run")
    )
    is_doubled = rows == 2 * rows.filter(pl.col("place") == 0).median().over(location)
    return runs.select(is_doubled & (2 * pl.col("place") >= rows)).to_series()


def _parse_with_format(rows: pl.DataFrame, time_format: str) -> pl.DataFrame:
    clock = query("inputs/parse_times", {"texts": rows}, time_format=time_format)["clock"]
    is_utc = isinstance(clock.dtype, pl.Datetime) and clock.dtype.time_zone is not None
    return clock.cast(WALL_CLOCK).to_frame().with_columns(is_utc=is_utc)


def _iso_like_the_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Parses the ISO times that are spelled as the first is, or none if any of them is invalid."""
    clock = pl.repeat(None, rows.height, dtype=WALL_CLOCK, eager=True)
    first = re.fullmatch(f"{_ISO}(Z|{_OFFSET}|)", rows["text"][0])
    if not first:
        return clock.to_frame("clock").with_columns(is_utc=False)
    is_alike = (_TEXT.str.len_bytes() == first.end()) & _TEXT.str.ends_with(first[1])
    if first[1] not in ("", "Z"):
        is_alike = _TEXT.str.contains(f"^{_ISO}{_OFFSET}$")
    texts = rows.select(pl.when(is_alike).then(_TEXT)).to_series()
    with suppress(pa.ArrowInvalid):
        array = texts.to_arrow(compat_level=pl.CompatLevel.oldest())
        clock = pl.Series(array.cast(pa.timestamp("us", "UTC" if first[1] else None)))
    return clock.cast(WALL_CLOCK).to_frame("clock").with_columns(is_utc=bool(first[1]))


def _plain_iso(rows: pl.DataFrame) -> pl.DataFrame:
    """Parses plain ISO times, at a tenth of the cost of `_parse_written_times`."""
    is_plain = _TEXT.str.contains(r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?Z?$")
    text = pl.when(is_plain).then(_TEXT.str.strip_suffix("Z").str.replace("T", " ", literal=True))
    clock = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return rows.select(clock=clock, is_utc=_TEXT.str.ends_with("Z"))


def _numeric(rows: pl.DataFrame) -> pl.DataFrame:
    """Parses Unix times, packed digits and spreadsheet days, told apart by their ranges."""
    # A spreadsheet that shows 1.36441E+12 has thrown the last digits away.
    is_rounded = _TEXT.str.contains(r"(?i)^\d([.,]\d{0,5})?e")
    texts = rows.select(pl.when(~is_rounded & ~_TEXT.str.contains(":", literal=True)).then(_TEXT))
    number = pl.lit(parse_numbers(texts.to_series()))
    digits = number.cast(pl.Int64, strict=False)
    # YYYYMMDDHH overlaps the Unix seconds of the 2030s, few of which would pass for it.
    as_hours = (digits * 10**4).cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", strict=False)
    is_ten_digits = digits.is_between(2001 * 10**6, 2100 * 10**6)
    are_hours = pl.lit(False)
    if pl.select(is_ten_digits.any()).item():
        fits = rows.select("batch", is_hour=pl.when(is_ten_digits).then(as_hours.is_not_null()))
        is_hour = pl.col("is_hour")
        are_hours = pl.lit(fits.select((is_hour.any() & is_hour.all()).over("batch")).to_series())
    packed = pl.coalesce(
        pl.when(digits.is_between(1970 * scale, 2100 * scale), are_hours | (scale != 10**6)).then(
            digits * (10**10 // scale)
        )
        for scale in (10**10, 10**8, 10**4, 10**6)
    )
    seconds = ((number - SPREADSHEET_DAYS_TO_1970) * 86_400).round()
    microseconds = pl.coalesce(
        pl.when(number.is_between(*_SPREADSHEET_DAYS)).then(seconds * 1e6),
        *(
            pl.when(number.abs() < 1e11 * unit).then(number * (1e6 / unit))
            for unit in (1, 1e3, 1e6, 1e9)
        ),
    )
    return rows.select(
        clock=pl.when(packed.is_not_null())
        .then(packed.cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False))
        .otherwise(microseconds.round().cast(pl.Int64).cast(WALL_CLOCK)),
        is_utc=(packed.is_null() & ~number.is_between(*_SPREADSHEET_DAYS)).fill_null(False),
    )


def _parse_written_times(
    rows: pl.DataFrame, day_is_first: Callable[[], bool | None]
) -> pl.DataFrame:
    """Parses a date and a clock in any spelling into `clock` and `is_utc`, applying any offset."""
    parts = rows.select(
        dates.tidied(_TEXT).str.extract_groups(dates.CLOCK).struct.unnest(),
        date=dates.date_part(_TEXT),
    )
    known = {text: dates.parse_date(text, day_is_first) for text in parts["date"].unique()}
    hour, minute, second, offset_hours, offset_minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "offset_hours", "offset_minutes")
    )
    is_afternoon = pl.col("half").str.to_lowercase().str.starts_with("p")
    hour_of_day = pl.coalesce(hour % 12 + 12 * is_afternoon, hour)
    offset_s = (offset_hours * 60 + offset_minutes) * pl.when(sign="-").then(-60).otherwise(60)
    microseconds = ((hour_of_day * 3600 + minute * 60 + second - offset_s) * 1e6).round()
    midnight = pl.col("date").replace_strict(known, return_dtype=pl.Date).cast(WALL_CLOCK)
    is_valid = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 61)
    is_valid &= offset_hours <= MAX_OFFSET_HOURS
    return parts.select(
        clock=pl.when(is_valid).then(midnight + pl.duration(microseconds=microseconds)),
        is_utc=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )
