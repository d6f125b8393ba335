"""Rows per day, against what the days around lead one to expect."""

import polars as pl

from whenwhere.base.errors import counted
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar

_NEIGHBOUR_DAYS = 7
_LOW_RATIO, _HIGH_RATIO = 0.6, 1.7
_MIN_DEVIATIONS = 4
_MIN_EXPECTED_ROWS = 20
_DAYS_NAMED = 5


def daily_volumes(counts: pl.DataFrame, calendar: Calendar = PLAIN_WEEK) -> pl.DataFrame:
    """Marks the unusual ones among the `rows` of each `sensor` and `local_date`, and adds gaps."""
    date, rows, expected = pl.col("local_date"), pl.col("rows"), pl.col("expected_rows")
    dates = (
        counts.group_by("sensor").agg(pl.date_range(date.min(), date.max())).explode("local_date")
    )
    days = dates.join(counts, on=["sensor", "local_date"], how="left").fill_null(0)
    around = pl.concat_list(
        rows.shift(step).over("sensor")
        for step in range(-_NEIGHBOUR_DAYS, _NEIGHBOUR_DAYS + 1)
        if step
    ).list.drop_nulls()
    deviation = around.list.eval((pl.element() - pl.element().median()).abs()).list.median()
    days = days.sort("sensor", "local_date").with_columns(
        expected_rows=around.list.median(),
        # The median deviation is two thirds of a standard one. Counts vary by their root at least.
        spread=pl.max_horizontal(1.5 * deviation, around.list.median().sqrt(), 1),
    )

    def stands_out(usual: pl.Expr) -> pl.Expr:
        is_far = (rows - usual).abs() > _MIN_DEVIATIONS * pl.col("spread")
        return is_far & ~rows.is_between(_LOW_RATIO * usual, _HIGH_RATIO * usual)

    # A quiet Sunday is usual if the Sundays beside it are quiet too. So is a quiet holiday.
    ordinary = pl.when(calendar.is_ordinary(date)).then(rows)
    beside = ordinary.shift(1).forward_fill(), ordinary.shift(-1).backward_fill()
    alike = (other.over("sensor", calendar.like_weekday(date)) for other in beside)
    weekly = (stands_out(other).fill_null(True) for other in alike)
    # The first day is as long as the hour at which logging began made it.
    can_be_judged = (date > date.min().over("sensor")) & (expected >= _MIN_EXPECTED_ROWS)
    is_unusual = can_be_judged & stands_out(expected) & pl.all_horizontal(weekly)
    return days.with_columns(is_unusual=is_unusual.fill_null(False)).filter(
        (rows > 0) | pl.col("is_unusual")
    )


def name_unusual_days(volumes: pl.DataFrame) -> str | None:
    """Describes the latest unusual days, which a nightly run has just met, or returns None."""
    unusual = volumes.filter("is_unusual").sort("local_date", descending=True, maintain_order=True)
    named = [
        f"{day['local_date']} has {counted(day['rows'], day.get('sensor', 'usage') + ' row')}, "
        f"where about {day['expected_rows']:,.0f} are usual"
        for day in unusual.head(_DAYS_NAMED).iter_rows(named=True)
    ]
    more = [f"{unusual.height - _DAYS_NAMED} more"] if unusual.height > _DAYS_NAMED else []
    return "; ".join(named + more) or None
