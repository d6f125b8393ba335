"""The one rule for a log's last date, which a few wrong clocks must not decide.

A clock is a user's or, in totals, a location's. docs/how-to/history.md gives the rule in words.
"""

import bisect
import datetime as dt
import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from whenwhere.base.errors import impersonal

# The usual numbers of clocks and rows are those of so many dates.
_RECENT_DATES = 7
# Clocks are few if they are at most half the usual number, and at most this many or this share.
_FEW_CLOCKS, _FEW_SHARE = 10, 0.1
_THIN_ROWS_SHARE = 0.05
# A few clocks are the log once they have gone on alone for so many dates, and have logged as much
# as so many usual dates would. Jumps may take up these shares of that time, each and together.
_DATES_ALONE, _USUAL_DATES_ALONE = 32, 5
_MAX_JUMP_SHARE, _MAX_ALL_JUMPS_SHARE = 0.1, 0.5
# A phone whose clock was always a year ahead also goes on alone, for a year. Only the present can
# tell it from the last user, so in a log of the past a handful of clocks must outlast that.
_DAYS_ALONE_IN_THE_PAST = 400
# A jump is a step from one date to the next of more than so many usual steps.
_USUAL_STEPS_OF_A_JUMP = 5
# So few clocks cannot tell a pause from a jump of their own, and need so many dates after it.
_LONE_CLOCKS, _DATES_AFTER_A_JUMP = 2, 3
_CROWD_CLOCKS = 1000


class Day(NamedTuple):
    """Holds how many clocks and rows a log has on one date."""

    clocks: int
    rows: int


Days = Mapping[dt.date, Day]
"""The dates that have rows, in order."""


def count_days(shards: Iterable[pl.LazyFrame]) -> Days:
    """Counts the clocks and rows on each `local_date`. No clock may be in two shards.

    A condensed row counts as the `readings` that it stands for.
    """

    def count(rows: pl.LazyFrame) -> pl.DataFrame:
        names = rows.collect_schema()
        clock = "user_id" if "user_id" in names else "location_id"
        size = pl.sum("readings") if "readings" in names else pl.len().cast(pl.Int64)
        by_clock = rows.group_by("local_date", clock).agg(rows=size)
        by_date = by_clock.group_by("local_date").agg(pl.len().cast(pl.Int64), pl.sum("rows"))
        return by_date.collect(engine="streaming")

    sums = pl.concat(map(count, shards)).group_by("local_date").sum().sort("local_date")
    return {date: Day(clocks, rows) for date, clocks, rows in sums.iter_rows()}


def latest_possible_date() -> dt.date:
    """Returns tomorrow, which it may already be in the log's time zone."""
    return dt.date.today() + dt.timedelta(1)


def outnumbered_clocks(crowd_clocks: int) -> float:
    """Returns how many clocks can never move the last date past a date with `crowd_clocks`.

    Releases rely on this, and on one more clock raising it by at most 1.
    """
    return min(_FEW_SHARE * crowd_clocks, crowd_clocks - _CROWD_CLOCKS, _CROWD_CLOCKS)


def last_date(days: Days) -> dt.date:
    """Returns the latest date that is believed, of a log that has at least one.

    Each date is judged by the believed ones before it, so a log may shrink step by step.
    """
    dates, counts, jumps = list(days), list(days.values()), _jumped_days(list(days))
    tomorrow = latest_possible_date()
    believed, run_start, peak = [0], 0, counts[0].clocks
    for at, (clocks, rows) in enumerate(counts[1:], 1):
        last, recent = believed[-1], [counts[n] for n in believed[-_RECENT_DATES:]]
        days_since = (dates[at] - dates[last]).days
        # Across a gap, thin dates such as a pilot's must not outvote a crowd that has just begun.
        votes = [day.clocks if days_since > 1 else 1 for day in recent]
        usual = Day(*(_weighted_median(values, votes) for values in zip(*recent, strict=True)))
        run_start = at if jumps[at] else run_start
        is_few = clocks <= min(usual.clocks / 2, max(_FEW_CLOCKS, _FEW_SHARE * usual.clocks))
        if clocks <= outnumbered_clocks(peak):
            is_believed = False
        elif is_few or (days_since > 1 and rows <= _THIN_ROWS_SHARE * usual.rows):
            since, end = slice(last + 1, at + 1), _end_of_run(dates, jumps, at)
            is_past = clocks <= _FEW_CLOCKS and (tomorrow - end).days > _RECENT_DATES
            is_believed = (
                at - last >= _DATES_ALONE
                and max(jumps[since]) <= _MAX_JUMP_SHARE * days_since
                and sum(jumps[since]) <= _MAX_ALL_JUMPS_SHARE * days_since
                and sum(day.clocks for day in counts[since]) >= _USUAL_DATES_ALONE * usual.clocks
                and at > run_start
                and end <= tomorrow
                and not (is_past and days_since < _DAYS_ALONE_IN_THE_PAST)
            )
        elif clocks <= _LONE_CLOCKS:
            has_lasted = at - run_start + 1 >= min(_DATES_AFTER_A_JUMP, len(believed))
            is_believed = (run_start <= last or has_lasted) and not dates[0] <= tomorrow < dates[at]
        else:
            is_believed = True
        peak = max(peak, clocks)
        if is_believed:
            # A few clocks that have become the log set its usual size from then on.
            believed += range(last + 1, at + 1) if is_few else [at]
            peak = max(day.clocks for day in counts[max(at + 1 - _RECENT_DATES, 0) : at + 1])
    return dates[believed[-1]]


def first_of_last_days(days: Days, count: int) -> dt.date:
    """Returns the first of the log's last `count` days, or an earlier date where there is doubt.

    A wrong clock still tells how much time has passed, but not across its own jump. So the jumps
    that only lone clocks have come after are not counted.
    """
    last = last_date(days)
    first = last - dt.timedelta(count - 1)
    for date, jumped_days in reversed([*zip(days, _jumped_days(list(days)), strict=True)]):
        if date <= last:
            if date <= first or days[date].clocks > _LONE_CLOCKS:
                break
            first -= dt.timedelta(jumped_days)
    return first


def doubt(days: Days) -> pl.Expr:
    """Returns the column `doubt` of a table of days: null up to the last date.

    Later dates are `thin` if they follow on from it or end at present, as when a feed fails or
    people drop out. Otherwise, or if they run on into the future, they are `apart`.
    """
    if not days:
        return pl.lit(None, pl.String).alias("doubt")
    dates, last, date = list(days), last_date(days), pl.col("local_date")
    end = _end_of_run(dates, _jumped_days(dates), dates.index(last))
    tomorrow = latest_possible_date()
    if 0 <= (tomorrow - dates[-1]).days <= _RECENT_DATES:
        end = dates[-1]
    is_thin = date <= (end if end <= tomorrow else last)
    kind = pl.when(is_thin).then(pl.lit("thin")).otherwise(pl.lit("apart"))
    return pl.when(date > last).then(kind).alias("doubt")


def is_up_to_last_date(days: pl.DataFrame, *, with_thin: bool = False) -> pl.Expr:
    """Tells whether a `local_date` is before all the doubted ones in a table of days."""
    doubted = days.filter(doubt="apart") if with_thin else days.drop_nulls("doubt")
    # The last sessions may reach into a date whose own rows are still to come.
    is_logged = pl.col("local_date") <= (days["local_date"].max() or dt.date.max)
    return is_logged & (pl.col("local_date") < (doubted["local_date"].min() or dt.date.max))


def name_long_doubt(days: pl.DataFrame) -> str | None:
    """Returns a warning if a table of days has over a month of dates after its last date."""
    dates = days.filter(pl.col("rows") > 0).select("local_date", "doubt").unique()
    if (doubted := dates["doubt"].count()) <= _DATES_ALONE:
        return None
    last = dates.filter(is_up_to_last_date(days))["local_date"].max()
    return impersonal(
        f"The log's last date is taken to be {last!s}, since the {doubted:,} dates after it have "
        "too few users. keep_days and the forecasts count from it. If their clocks are right, set "
        "`from` to a later date"
    )


def _weighted_median(values: Sequence[int], votes: Sequence[int]) -> int:
    """Returns the lowest value that, with the lower ones, has more than half of the votes."""
    ranked = sorted(zip(values, votes, strict=True))
    through = list(itertools.accumulate(count for _, count in ranked))
    return ranked[bisect.bisect(through, through[-1] / 2)][0]


def _jumped_days(dates: Sequence[dt.date]) -> list[int]:
    """Returns the silent days before each date that follows a jump, and 0 for the others."""
    steps = [1, *((later - earlier).days for earlier, later in itertools.pairwise(dates))]
    longest = _USUAL_STEPS_OF_A_JUMP * statistics.median_low(steps)
    return [step - 1 if step > longest else 0 for step in steps]


def _end_of_run(dates: Sequence[dt.date], jumps: Sequence[int], start: int) -> dt.date:
    """Returns the last date that is reached from this position without a jump."""
    return next((dates[at - 1] for at in range(start + 1, len(dates)) if jumps[at]), dates[-1])
