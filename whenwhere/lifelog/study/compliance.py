"""How much each person's phone sent on each day of a study, and who has gone silent."""

import datetime as dt

import polars as pl

from whenwhere.base.database import Rows, query

_DAY = dt.timedelta(1)
# A log that ended longer ago is a finished study, unless somebody's `to` is yet to come.
_RUNNING_DAYS = 7
# A sensor is silent once its owner's habits would give such a pause less often than this.
_CHANCE_OF_PAUSE = 0.01


def measure_compliance(
    coverage: Rows, participants: Rows, days: pl.DataFrame, first_date: dt.date | None
) -> pl.DataFrame:
    """Returns `compliance`, from `first_date` on. `days` is the table `lifelog_days`."""
    tables = {"lifelog_coverage": coverage, "participants": participants, "lifelog_days": days}
    return query("lifelog/compliance", tables, first_kept=first_date)


def name_silent(compliance: pl.DataFrame, participants: pl.DataFrame, today: dt.date) -> list[str]:
    """Returns a sentence on each enrolled person whose phone, or some sensor, has gone silent."""
    date, yesterday = pl.col("local_date"), today - _DAY
    covered = compliance.filter(pl.col("hours_covered") > 0, date <= today + _DAY)
    latest = covered.select(date.max()).item()
    is_study = participants.height or compliance["user_id"].n_unique() > 1
    is_planned = (participants["last_date"] >= today).any()
    if not (latest and is_study and (is_planned or (today - latest).days <= _RUNNING_DAYS)):
        return []
    # The log's last day may have been cut short by the export, unless it has only just ended.
    last_whole = yesterday if latest >= yesterday else latest - _DAY
    left = participants.filter(pl.col("last_date") < today)
    enrolled = compliance.filter(date <= last_whole).join(left, on="user_id", how="anti")
    people = enrolled.select("user_id").unique()
    covered = covered.join(people, on="user_id", how="semi")
    people = people.join(covered.group_by("user_id").agg(date.max()), on="user_id", how="left")
    silent = people.filter((date < last_whole).fill_null(True))
    sentences = {
        user: f"{user} has sent nothing {f'since {last}' if last else 'yet'}"
        for user, last in silent.iter_rows()
    }
    for user, sensors in _silent_sensors(covered, last_whole).iter_rows():
        sentences.setdefault(user, f"{user} has sent no {', and no '.join(sensors)}")
    is_stalled = latest < yesterday and people.height
    return [
        *([f"nobody has sent anything since {latest}"] if is_stalled else []),
        *(sentences[user] for user in sorted(sentences)),
    ]


def _silent_sensors(covered: pl.DataFrame, last_whole: dt.date) -> pl.DataFrame:
    """Returns for each user the sensors that are unusually silent, as "call since" and a date.

    Days count only if the person sent something, so that a day without calls is no alarm.
    """
    date, day = pl.col("local_date"), pl.col("day")
    numbered = covered.with_columns(day=date.rank("dense").over("user_id").cast(pl.Int64))
    numbered = numbered.with_columns(last_day=day.filter(date <= last_whole).max().over("user_id"))
    # Laplace's rule of succession, so that a few days prove little.
    chance_of_none = 1 - (pl.len() + 1) / (day.max() - day.min() + 3)
    sensors = numbered.group_by("user_id", "sensor").agg(
        date.max(), chance=chance_of_none ** (pl.first("last_day") - day.max())
    )
    silent = sensors.filter(pl.col("chance") < _CHANCE_OF_PAUSE).sort("sensor")
    return silent.group_by("user_id").agg(pl.format("{} since {}", "sensor", date))
