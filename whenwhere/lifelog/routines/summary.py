"""Routines, which the paper calls clusters (section 4.2), and what each is like."""

import math

import polars as pl

from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.lifelog.places import labels as given
from whenwhere.lifelog.places.at_home import homes_of_routines, name_then
from whenwhere.lifelog.places.identifiers import inner_minute, made_distinct
from whenwhere.lifelog.routines.frequency import tells_of_the_week, times_per_week
from whenwhere.lifelog.routines.paper_routines import assign_by_paper
from whenwhere.lifelog.routines.recurrence import assign_by_recurrence
from whenwhere.lifelog.routines.spans import NONE, on_the_clock
from whenwhere.settings import MINUTES_PER_DAY, Method

_ROUTINE = ("user_id", "routine")
_PLACES = ("place_id", "origin_place_id", "destination_place_id")
_USUAL_WEEKDAY_SHARE = 0.3  # of the commonest weekday's events


def find_routines(
    events: pl.DataFrame,
    lambda_minutes: float = 30.0,
    method: Method = "best",
    *,
    cluster_orphans: bool = True,
    calendar: Calendar = PLAIN_WEEK,
) -> pl.DataFrame:
    """Returns `event_clusters` without labels. `cluster_orphans` is the paper's second pass."""
    timed = on_the_clock(events)
    if method == "paper":
        routine = assign_by_paper(timed, float(lambda_minutes), cluster_orphans)
    else:
        routine = assign_by_recurrence(timed, float(lambda_minutes))
    is_whole = pl.col("starts_seen") & pl.col("ends_seen")
    timed = timed.with_columns(routine=routine, is_whole=is_whole | (method == "paper"))
    return _summarise(timed.filter(pl.col("routine") != NONE), timed, calendar)


def label_routines(
    routines: pl.DataFrame, events: pl.DataFrame, places: pl.DataFrame, labels: pl.DataFrame | None
) -> pl.DataFrame:
    """Adds each routine's `label`: the one given, or its place's, or such as "Home to Work"."""
    members, key = with_routines(events, routines), ("user_id", "cluster_id")
    homes = homes_of_routines(members, places).group_by(key).agg(homes="home_place_id")
    routines = routines.join(homes, on=key, how="left", maintain_order="left")
    for column in _PLACES:
        named = places.select("user_id", pl.col("place_id").alias(column), "label", "name")
        is_home = pl.col("homes").list.contains(pl.col(column))
        label = pl.coalesce(name_then(pl.col(name), is_home) for name in ("label", "name"))
        routines = (
            routines.join(named, on=["user_id", column], how="left", maintain_order="left")
            .with_columns(label.alias(f"{column}_label"))
            .drop("label", "name")
        )
    matches = None if labels is None else given.by_id(labels, members, "cluster_id")
    route = pl.format("{} to {}", "origin_place_id_label", "destination_place_id_label")
    return given.with_labels(routines, matches, "cluster_id").with_columns(
        label=pl.coalesce("given_label", "place_id_label", route)
    )


def with_routines(events: pl.DataFrame, routines: pl.DataFrame) -> pl.DataFrame:
    """Adds to each event the `cluster_id` of its routine, or null."""
    members = routines.select("user_id", "cluster_id", event_id="event_ids").explode("event_id")
    return events.join(members, on=["user_id", "event_id"], how="left", maintain_order="left")


def _summarise(members: pl.DataFrame, timed: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Returns a row for each routine, with its id, places, usual times and frequency."""
    # Times come from the events whose two ends were seen, if there are any.
    counts = pl.col("is_whole") | ~pl.col("is_whole").any().over(_ROUTINE)
    members = members.with_columns(counts=counts)
    for end in ("start", "end"):
        members = members.with_columns(_mean_minute(f"{end}_minute").alias(f"usual_{end}"))
        shift = pl.col(f"{end}_minute") - pl.col(f"usual_{end}") + MINUTES_PER_DAY / 2
        members = members.with_columns(
            (shift % MINUTES_PER_DAY - MINUTES_PER_DAY / 2).alias(f"{end}_shift")
        )
    # A night that starts at 00:10 belongs to the evening before, if that is when it usually does.
    day = (pl.col("start_days") - pl.col("usual_start") / MINUTES_PER_DAY).round().cast(pl.Int32)
    telling_days = pl.col("day").filter("tells").n_unique()
    members = (
        members.with_columns(day=day.cast(pl.Date))
        .with_columns(tells=tells_of_the_week(calendar, pl.lit(True)))
        .with_columns(on_weekday=telling_days.over(*_ROUTINE, pl.col("day").dt.weekday()))
    )
    is_usual_day = pl.col("on_weekday") >= _USUAL_WEEKDAY_SHARE * pl.col("on_weekday").max()
    minute = inner_minute(*(pl.col(name).dt.epoch("us") for name in ("start_time", "end_time")))
    miss = pl.max_horizontal(pl.col("start_shift", "end_shift").abs()).round()
    return (
        members.group_by(_ROUTINE)
        .agg(
            pl.col("state").first(),
            *(pl.col(place).drop_nulls().mode().min() for place in _PLACES),
            *_hour_and_spread("start"),
            *_hour_and_spread("end"),
            duration_minutes=pl.col("duration_minutes").filter("counts").mean().round(4),
            weekdays=pl.col("day").dt.weekday().filter(is_usual_day).unique().sort(),
            days=pl.col("day").n_unique(),
            first_date=pl.col("day").min(),
            last_date=pl.col("day").max(),
            events=pl.len(),
            event_ids=pl.col("event_id").sort(),
            # Of an early event, which new days leave alone, and a typical one, which stays in.
            cluster_id=minute.filter("counts").head(3).get(miss.filter("counts").head(3).arg_min()),
        )
        .join(times_per_week(members, timed, calendar), on=_ROUTINE)
        .sort("user_id", "cluster_id", "routine")
        .with_columns(made_distinct(pl.col("cluster_id")).over("user_id"))
        .sort("user_id", "events", "cluster_id", descending=[False, True, False])
        .with_columns(rank=pl.int_range(pl.len()).over("user_id"))
        .drop("routine")
    )


def _mean_minute(column: str) -> pl.Expr:
    """Returns the circular mean, over each routine, of a column of minutes of the day."""
    angle = pl.col(column).filter("counts") * (2 * math.pi / MINUTES_PER_DAY)
    turn = pl.arctan2(angle.sin().mean(), angle.cos().mean()).over(_ROUTINE) / (2 * math.pi)
    return (turn * MINUTES_PER_DAY).round(3) % MINUTES_PER_DAY


def _hour_and_spread(end: str) -> tuple[pl.Expr, pl.Expr]:
    """Returns a routine's usual hour of its `start` or `end`, and the spread in minutes."""
    hour = ((pl.col(f"usual_{end}").first() / 60).round(4) % 24).alias(f"{end}_hour")
    spread = (pl.col(f"{end}_shift").filter("counts") ** 2).mean().sqrt().round(1)
    return hour, spread.alias(f"{end}_spread_minutes")
