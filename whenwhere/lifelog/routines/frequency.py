"""How often a routine happens, in a log with gaps."""

import polars as pl

from whenwhere.geography.calendars import Calendar
from whenwhere.settings import MINUTES_PER_DAY

_ROUTINE = ("user_id", "routine")
# A day of the week counts as observed at least this often, against the best observed. A work
# phone that was on for one Saturday in ten must not make that Saturday stand for them all.
_MIN_OBSERVED_SHARE = 0.5


def times_per_week(members: pl.DataFrame, timed: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Returns each routine's `times_per_week`, from the days on which it could have been seen.

    That is the sum, over the days of the week, of the share of observed days on which it happened.
    A gap therefore takes nothing away, and a day of the week that is never observed adds nothing.
    `members` have `routine`, `day` and `usual_start`, and `timed` is every event, on the clock.
    """
    happened = members.select(*_ROUTINE, "day", happened=True).unique()
    days = pl.concat([happened, _observed_days(members, timed).with_columns(happened=False)])
    days = days.filter(tells_of_the_week(calendar, pl.col("happened")))
    observed = pl.col("observed").clip(_MIN_OBSERVED_SHARE * pl.col("observed").max())
    return (
        days.group_by(*_ROUTINE, weekday=pl.col("day").dt.weekday())
        .agg(pl.col("happened").sum(), observed=pl.col("day").n_unique().cast(pl.Float64))
        .sort("weekday")
        .group_by(_ROUTINE)
        .agg(times_per_week=(pl.col("happened") / observed).sum().round(2))
    )


def tells_of_the_week(calendar: Calendar, happened: pl.Expr) -> pl.Expr:
    """Marks each ordinary `day`, or every one for a routine that has happened only on holidays."""
    is_ordinary = calendar.is_ordinary(pl.col("day"))
    return is_ordinary | ~(happened & is_ordinary).any().over(_ROUTINE)


def _observed_days(members: pl.DataFrame, timed: pl.DataFrame) -> pl.DataFrame:
    """Returns for each routine the days on which the user's state is known at its usual middle."""
    start, middle = pl.col("start_days"), pl.col("middle_days")
    spans = timed.select(
        "user_id",
        "state",
        start,
        end_days=start + (pl.col("end_minute") - pl.col("start_minute")) / MINUTES_PER_DAY,
    )
    periods = spans.group_by("user_id").agg(
        first=start.min().cast(pl.Int32) - 1, stop=pl.col("end_days").max().cast(pl.Int32) + 1
    )
    middle_minute = pl.col("usual_start").first() + pl.col("duration_minutes").median() / 2
    return (
        members.group_by(_ROUTINE)
        .agg(middle_days=middle_minute / MINUTES_PER_DAY)
        .join(periods, on="user_id")
        .with_columns(day=pl.int_ranges("first", "stop", dtype=pl.Int32))
        .explode("day")
        .with_columns(middle + pl.col("day"))
        .sort(middle)
        .join_asof(
            spans.sort(start, "end_days"),
            left_on="middle_days",
            right_on="start_days",
            by="user_id",
            check_sortedness=False,
        )
        .filter(pl.col("state") != "unknown", middle <= pl.col("end_days"))
        .select(*_ROUTINE, pl.col("day").cast(pl.Date))
    )
