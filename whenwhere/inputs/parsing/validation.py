"""Why a row is rejected. A reason never quotes the row, so it holds no personal data."""

import datetime as dt
from collections.abc import Collection, Iterator

import polars as pl

from whenwhere.inputs import limits, shapes
from whenwhere.inputs.parsing import corrections, participants, periods
from whenwhere.inputs.reading import ReadPlan

# The lowest and highest value, and how a reason puts that.
_RANGES = {
    "count": (1, 1e9, "a whole number from 1 to a billion"),
    "users": (0, 1e10, "a number of users"),
    "population": (0, 1e10, "a number from 0 up"),
    "bytes": (0, 1e15, "a number of bytes"),
    "accuracy_m": (-1e9, 1e9, "a number"),
    "rssi": (-1e9, 1e10, "a number"),
    "duration_s": (0, 1e9, "a number of seconds"),
    "distance_m": (0, 1e9, "a number of metres"),
    "radius_m": (1e-3, 1e8, "a number above 0"),
    **dict.fromkeys((*shapes.LABEL_IDS, "merge_into"), (0, 1e9, "an id from `whenwhere places`")),
}
_DEGREES = {"latitude": 90, "longitude": 180}

Fault = tuple[pl.Expr, str]


def has_position() -> pl.Expr:
    """Tells whether a row's coordinates have none of the faults that reject a position."""
    return ~pl.any_horizontal(is_wrong for is_wrong, _ in _position_faults())


def rejection_reason(plan: ReadPlan, given: Collection[str]) -> pl.Expr:
    """Returns the first fault of each row, or null. `given` are the columns that the file has."""
    faults = (pl.when(wrong).then(pl.lit(reason)) for wrong, reason in _faults(plan, given))
    return pl.coalesce("problem", *faults)


def _faults(plan: ReadPlan, given: Collection[str]) -> Iterator[Fault]:
    """Yields each condition that rejects a row of the plan's shape, with its reason."""
    shape = plan.shape
    for name in shape.required:
        if name == "time":
            yield pl.col("time_text").is_null(), "time is missing"
            unread = pl.when(pl.col("time").is_null()).then("time_text")
            yield unread.str.contains(r"^[0-9]{1,2}:[0-9:.]+$"), "time has no date"
            yield from _time_faults("time")
        elif name not in shapes.POSITION:
            yield pl.col(name).is_null(), f"{name} is missing"
    if "latitude" in shape.columns:
        needed = _needs_position(plan)
        yield from ((needed & is_wrong, reason) for is_wrong, reason in _position_faults())
    if shape is shapes.SENSOR_LOG:
        yield from _sensor_faults()
    elif "duration_s" in shape.columns and not set(given).isdisjoint(shapes.SESSION):
        if "duration_s" in given:
            yield _range_fault("duration_s", shape)
        yield from _length_faults(limits.SESSION_DAYS)
    if shape is shapes.TOTALS:
        stated = (pl.col(f"{name}_text").is_not_null() for name in shapes.TOTAL_COLUMNS)
        yield ~pl.any_horizontal(stated), "the total is missing"
    if shape is shapes.QUESTIONS:
        yield from _time_faults("previous_time")
    if shape is shapes.CORRECTIONS:
        for name in corrections.ENDS:
            yield from _time_faults(name)
        yield from corrections.faults()
    if shape is shapes.PARTICIPANTS:
        yield from participants.faults()
    if shape is shapes.LOCATIONS:
        yield from periods.faults()
    for name in given:
        if name in _RANGES:
            yield _range_fault(name, shape)


def _needs_position(plan: ReadPlan) -> pl.Expr:
    if plan.shape is shapes.SENSOR_LOG:
        return pl.col("sensor") == "location"
    if plan.shape is shapes.LABELS:
        return pl.all_horizontal(pl.col(f"{name}_text").is_null() for name in shapes.LABEL_IDS)
    if plan.h3_resolution is not None:
        # A use with no position still counts for its user and its app.
        is_stated = pl.all_horizontal(pl.col("latitude_text", "longitude_text").is_not_null())
        return is_stated & ~pl.all_horizontal(pl.col(shapes.POSITION).eq_missing(0))
    if plan.shape in (shapes.LOCATIONS, shapes.CORRECTIONS):
        return pl.col("latitude_text").is_not_null() | pl.col("longitude_text").is_not_null()
    return pl.lit("latitude" in plan.shape.required)


def _position_faults() -> Iterator[Fault]:
    for name, most in _DEGREES.items():
        yield pl.col(f"{name}_text").is_null(), f"{name} is missing"
        yield (
            (pl.col(name).abs() > most).fill_null(True),
            f"{name} is not a number from -{most} to {most}",
        )
    # Receivers write this when they have no fix.
    yield (pl.col("latitude") == 0) & (pl.col("longitude") == 0), "position is (0, 0)"


def _time_faults(name: str) -> Iterator[Fault]:
    time, years = pl.col(name), (limits.FIRST_YEAR, limits.LAST_YEAR)
    yield time.is_null() & pl.col(f"{name}_text").is_not_null(), f"{name} is not in a known format"
    first, end = (dt.datetime(year, 1, 1, tzinfo=dt.UTC) for year in (years[0], years[1] + 1))
    yield (time < first) | (time >= end), "{} is not in the years {} to {}".format(name, *years)


def _sensor_faults() -> Iterator[Fault]:
    # A call from a withheld number is still a call.
    says_nothing = pl.all_horizontal(pl.col("value", "direction", "end_time").is_null())
    yield says_nothing & ~has_position(), "value is missing"
    yield from _length_faults(limits.ACTION_DAYS)


def _length_faults(max_days: int) -> Iterator[Fault]:
    yield from _time_faults("end_time")
    length = pl.col("end_time") - pl.col("time")
    yield length < pl.duration(seconds=0), "end_time is before time"
    yield length > pl.duration(days=max_days), f"lasts over {max_days} days"


def _range_fault(name: str, shape: shapes.Shape) -> Fault:
    number, (lowest, highest, wording) = pl.col(name), _RANGES[name]
    if shape is shapes.POI_COUNTS:
        is_good, wording = number >= 0, "a number from 0 up"
    elif shape is shapes.TOTALS and name == "count":
        is_good, wording = number.is_between(0, 1e15), "a number from 0 to 1e15"
    else:
        is_good = number.is_between(lowest, highest) & (
            (name != "count") | (number == number.floor())
        )
    if name == "distance_m":
        # Only a trip's distance is used, so no other reading is lost for its sake.
        is_good |= pl.col("sensor") != "trip"
    is_given = pl.col(f"{name}_text").is_not_null()
    return is_given & ~is_good.fill_null(False), f"{name} is not {wording}"
