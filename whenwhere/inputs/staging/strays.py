"""Rows that are valid taken alone, but that the many around them contradict."""

import datetime as dt
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from whenwhere.base.last_date import Days
from whenwhere.base.ordering import in_order
from whenwhere.geography import geo
from whenwhere.inputs.shapes import POSITION

_EDGE_SHARE = 0.05
_THIN_DAY_SHARE = 0.2
_MIN_GAP_DAYS = 7
# One person's recording may pause for months, and so may a log whose few dates show no rhythm.
_MIN_PAUSE_DAYS, _MIN_DATES, _MAX_STRAY_READINGS = 30, 3, 10
# Time zones put a true date up to this far ahead of ours.
_AHEAD_DAYS = 2
_MAX_PILOT_PAUSE_DAYS = 300
# It takes this many rows to overrule one.
_MANY = 5
_NEAR_ZERO_DEGREES = 0.1
_JUMP_M, _MAX_STRAY_FIXES = 50_000, 20


def plausible_dates(
    rows_by_date: Mapping[dt.date, int], is_sensor_log: bool
) -> tuple[dt.date, dt.date]:
    """Returns the first and last date that is no stray, or `date.min` and `date.max`.

    Strays lie beyond a long silence of the whole log, and are far fewer than on a usual day, or
    else they lie in the future. `rows_by_date` is in order.
    """
    dates, counts = list(rows_by_date), np.array(list(rows_by_date.values()))
    if not dates:
        return dt.date.min, dt.date.max
    through = np.cumsum(counts)
    shares = np.array([_EDGE_SHARE, 1 - _EDGE_SHARE])
    early, late = np.searchsorted(through, shares * through[-1], "right").tolist()
    body_days = (dates[late] - dates[early]).days
    gap_days = max(_MIN_GAP_DAYS, body_days / 10)
    if is_sensor_log or late - early < _MIN_DATES - 1:
        gap_days = max(_MIN_PAUSE_DAYS, body_days)
    ordered = np.sort(counts)
    usual_rows = ordered[np.searchsorted(np.cumsum(ordered), through[-1] / 2)]

    def last_before_strays(outwards: Sequence[int]) -> dt.date | None:
        for step, (inner, outer) in enumerate(itertools.pairwise(outwards), 1):
            if (silence_days := abs(dates[outer] - dates[inner]).days) > gap_days:
                beyond = counts[outwards[step:]]
                # Several days within months of the rest may be a pilot, with a few of the users.
                is_brief = len(beyond) < _MIN_DATES or silence_days > _MAX_PILOT_PAUSE_DAYS
                is_few = beyond.sum() <= _MAX_STRAY_READINGS or (is_brief and not is_sensor_log)
                if is_few and beyond.max() <= _THIN_DAY_SHARE * usual_rows:
                    return dates[inner]
        return None

    latest = dt.date.today() + dt.timedelta(_AHEAD_DAYS)
    before_future = (
        inner
        for at, (inner, outer) in enumerate(itertools.pairwise(dates))
        if inner <= latest < outer and (outer - inner).days > 1
        if 2 * through[at] > through[-1] + _MANY
    )
    first = last_before_strays(range(early, -1, -1)) or dt.date.min
    last = last_before_strays(range(late, len(dates))) or dt.date.max
    return first, min(last, next(before_future, dt.date.max))


def sparing_the_many(days: Days, first: dt.date, last: dt.date) -> tuple[dt.date, dt.date]:
    """Opens an end of the plausible dates if a date beyond it has more clocks than any within.

    Otherwise one wrong clock with very many rows would make strays of everyone else's.
    """
    most = max((day.clocks for date, day in days.items() if first <= date <= last), default=0)
    fuller = [date for date, day in days.items() if day.clocks > most]
    return (
        dt.date.min if any(date < first for date in fuller) else first,
        dt.date.max if any(date > last for date in fuller) else last,
    )


def stray_positions(rows: pl.LazyFrame, are_fixes: bool) -> pl.DataFrame:
    """Returns the `row` and `reason` of each wrong position, among rows that have a `row`.

    Only fixes, which have times, are held to a possible speed.
    """
    owners = [name for name in ("user_id", "device") if name in rows.collect_schema()]
    if are_fixes:
        rows = rows.select("row", *owners, "time", *POSITION).collect().lazy()
    zeros = pl.concat(_lost_coordinates(rows, name, owners) for name in POSITION)
    if not are_fixes:
        return zeros
    fixes = rows.filter(~pl.col("row").is_in(zeros["row"].implode())) if zeros.height else rows
    too_fast = _unreachable(fixes.collect(), owners)
    reason = pl.lit("position cannot be reached in time from the fixes around it")
    return pl.concat([zeros, too_fast.to_frame().with_columns(reason=reason)])


def _lost_coordinates(rows: pl.LazyFrame, name: str, owners: list[str]) -> pl.DataFrame:
    """Returns the `row` and `reason` of each 0 in the coordinate `name` that means "unknown".

    A coordinate of exactly 0 is real only where its owner's others come near 0, or are rare.
    """
    is_zero = pl.col(name) == 0
    is_far = pl.col(name).abs().filter(~is_zero).min() > _NEAR_ZERO_DEGREES
    is_outnumbered = (~is_zero).sum() > is_zero.sum() + _MANY
    is_lost = is_zero & (is_far & is_outnumbered).over(owners or pl.lit(0))
    if not rows.select(is_zero.any()).collect().item():
        rows = rows.head(0)
    reason = f"{name} is 0, far from the other positions"
    return rows.filter(is_lost).select("row", reason=pl.lit(reason)).collect()


def _unreachable(fixes: pl.DataFrame, owners: list[str]) -> pl.Series:
    """Returns the `row` of each fix that is too far from its neighbours to be reached in time.

    Jumps cut a track into runs. The fixes of a short run must fit the long runs beside it.
    """
    place = (*geo.AXES, "time")

    def is_too_fast(one: str, other: str) -> pl.Expr:
        apart_m = sum((pl.col(a + one) - pl.col(a + other)) ** 2 for a in geo.AXES) ** 0.5
        apart_s = (pl.col(f"time{one}") - pl.col(f"time{other}")).dt.total_seconds().abs()
        return apart_m > (apart_s * geo.TOP_SPEED_M_PER_S).clip(_JUMP_M)

    fixes = in_order(fixes, *owners, "time")
    # No way is longer than that along a meridian and a parallel, which needs no sines.
    step_m = pl.sum_horizontal(pl.col(POSITION).diff().abs()).radians() * geo.EARTH_RADIUS_M
    if not fixes.select((step_m > _JUMP_M).any()).item():
        return fixes["row"].clear()
    fixes = fixes.with_columns(*geo.to_axes(), track=pl.struct(owners).rle_id())
    is_jump = pl.sum_horizontal(pl.col(geo.AXES).diff() ** 2) > _JUMP_M**2
    run = (is_jump | pl.col("track").diff().ne_missing(0)).cum_sum()
    fixes = fixes.with_columns(run=run).with_columns(run_fixes=pl.len().over("run"))
    longest = pl.col("run_fixes").max().over("track")
    is_long = pl.col("run_fixes") >= (longest / _MANY).clip(upper_bound=_MAX_STRAY_FIXES + 1)
    fixes = fixes.with_columns(is_long=is_long)
    if fixes["is_long"].all():
        return fixes["row"].clear()
    trusted = pl.when("is_long").then(pl.col(place))
    fixes = fixes.with_columns(
        trusted.forward_fill().over("track").name.suffix("_before"),
        trusted.backward_fill().over("track").name.suffix("_after"),
    )
    from_before, to_after = is_too_fast("", "_before"), is_too_fast("", "_after")
    # Where the long runs contradict each other too, it is enough to fit one of them.
    is_stray = (
        pl.when(is_too_fast("_before", "_after"))
        .then(from_before & to_after)
        .otherwise(from_before | to_after)
    )
    return fixes.filter(~pl.col("is_long") & is_stray)["row"]
