"""Who has stopped sending, by the one rule of docs/how-to/participants.md."""

import datetime as dt
from typing import NamedTuple

import polars as pl

from whenwhere.geography.timezones import on_the_wall

_DAY = dt.timedelta(1)
# A log that ended longer ago is a finished study, unless somebody's `to` is yet to come.
_RUNNING_DAYS = 7
# People hand their phones in over a few days, so this much before their end is not early.
_GRACE = dt.timedelta(2)
# The usual end is taken high up, so that it is not that of those who dropped out.
_USUAL_QUANTILE = 0.75
# A sensor is silent once its owner's habits would give such a pause less often than this.
_CHANCE_OF_PAUSE = 0.01
_DATE, _FIRST, _LAST_READING = pl.col("local_date"), pl.col("first_date"), pl.col("last_reading")


class Attendance(NamedTuple):
    """Holds how each person of a study has kept up.

    `people` has each one's `first_date`, `last_date` and `last_reading`, their `days` and
    `days_with_readings` between those dates, `has_stopped`, `is_expected` (to send at present),
    and `silence`, which words what is missing, as in "nothing since 2025-04-18".
    """

    people: pl.DataFrame
    is_running: bool
    stalled_since: dt.date | None
    """The last day of anyone's readings, if the study is running and that was before yesterday."""


def today_in(zone: str) -> dt.date:
    """Returns the date that it now is in a time zone."""
    now: dt.datetime = on_the_wall(pl.Series([dt.datetime.now(dt.UTC)]), zone)[0]
    return now.date()


def judge_attendance(
    compliance: pl.DataFrame,
    participants: pl.DataFrame,
    coverage: pl.DataFrame,
    today: dt.date,
    project_end: dt.date | None = None,
) -> Attendance:
    """Works out who has stopped sending, and when. `project_end` is the project's `to`."""
    covered = compliance.filter(pl.col("hours_covered") > 0, today + _DAY >= _DATE)
    sent = covered.group_by("user_id").agg(
        last_reading=_DATE.max(), days_with_readings=_DATE.n_unique()
    )
    people = (
        compliance.group_by("user_id")
        .agg(first_date=_DATE.min(), last_date=_DATE.max())
        .join(sent, on="user_id", how="left")
        .join(participants.select("user_id", to="last_date"), on="user_id", how="left")
    )
    latest = sent.select(_LAST_READING.max()).item()
    is_running = bool(
        latest
        and (participants.height or people.height > 1)
        and (project_end or today) >= today
        and ((participants["last_date"] >= today).any() or (today - latest).days <= _RUNNING_DAYS)
    )
    # The log's last day may have been cut short by the export, unless it has only just ended.
    yesterday = today - _DAY
    last_whole = latest - _DAY if is_running and latest < yesterday else yesterday
    is_open = pl.lit(is_running) & (pl.col("to") >= today).fill_null(True)
    has_own_end = is_open | pl.col("to").is_not_null()
    end = pl.min_horizontal("last_date", pl.when(~has_own_end).then(_usual_end(people)))
    is_expected = is_open & (last_whole >= _FIRST)
    due = pl.when(is_open).then(pl.lit(last_whole)).otherwise(end - _GRACE)
    is_short = (due > _LAST_READING).fill_null(True)
    people = people.with_columns(
        pl.col("days_with_readings").fill_null(0),
        last_date=pl.max_horizontal(end, _LAST_READING),
        is_expected=is_expected,
        has_stopped=is_short & (is_expected | ~is_open),
    )
    expected = people.filter("is_expected")
    sensors = _silent_sensors(covered.join(expected, on="user_id", how="semi"), last_whole)
    nothing = pl.format("nothing since {}", _LAST_READING).fill_null(
        pl.when(is_open).then(pl.lit("nothing yet")).otherwise(pl.lit("nothing"))
    )
    # `compliance` ends before any dates that lie apart from the log's, though they may be true.
    apart = coverage.filter(
        pl.col("hours_covered") > 0, pl.lit(compliance["local_date"].max(), pl.Date) < _DATE
    )
    apart = apart.group_by("user_id").agg(
        apart=pl.format(", but for readings dated up to {}, apart from the study's", _DATE.max())
    )
    people = people.join(sensors, on="user_id", how="left").join(apart, on="user_id", how="left")
    people = people.with_columns(
        days=(pl.col("last_date") - _FIRST).dt.total_days() + 1,
        silence=pl.when("has_stopped")
        .then(nothing + pl.col("apart").fill_null(""))
        .otherwise("silence"),
    )
    is_stalled = expected.height and latest < yesterday
    return Attendance(
        people.drop("to", "apart").sort("user_id"), is_running, latest if is_stalled else None
    )


def name_silent(attendance: Attendance) -> list[str]:
    """Returns a sentence on each person who should be sending, and whose phone or sensor is not."""
    silent = attendance.people.filter("is_expected").drop_nulls("silence")
    since = attendance.stalled_since
    return [
        *([f"nobody has sent anything since {since}"] if since else []),
        *(f"{user} has sent {what}" for user, what in silent.select("user_id", "silence").rows()),
    ]


def _usual_end(people: pl.DataFrame) -> pl.Expr:
    """Returns the day on which a person's part in a finished study would usually have ended.

    A study ends on one date for all, or lasts equally long for each. Its people agree more on one.
    """
    dates, lengths = _LAST_READING.cast(pl.Int32), (_LAST_READING - _FIRST).dt.total_days()

    def spread(days: pl.Expr) -> float:
        return people.select((days - days.median()).abs().median()).item() or 0

    def usual(days: pl.Expr) -> pl.Expr:
        return days.quantile(_USUAL_QUANTILE, "higher").cast(pl.Int32)

    if spread(lengths) < spread(dates):
        return _FIRST + pl.duration(days=usual(lengths))
    return pl.max_horizontal(_FIRST, usual(dates).cast(pl.Date))


def _silent_sensors(covered: pl.DataFrame, last_whole: dt.date) -> pl.DataFrame:
    """Words each user's unusually silent sensors as their `silence`: "no call since" and a date.

    Days count only if the person sent something, so that a day without calls is no alarm.
    """
    day = pl.col("day")
    numbered = covered.with_columns(day=_DATE.rank("dense").over("user_id").cast(pl.Int64))
    numbered = numbered.with_columns(last_day=day.filter(last_whole >= _DATE).max().over("user_id"))
    # Laplace's rule of succession, so that a few days prove little.
    chance_of_none = 1 - (pl.len() + 1) / (day.max() - day.min() + 3)
    sensors = numbered.group_by("user_id", "sensor").agg(
        _DATE.max(), chance=chance_of_none ** (pl.first("last_day") - day.max())
    )
    silent = sensors.filter(pl.col("chance") < _CHANCE_OF_PAUSE).sort("sensor")
    words = pl.format("no {} since {}", "sensor", _DATE)
    return silent.group_by("user_id").agg(silence=words.str.join(", and "))
