"""Events with their labels and routines, and the tables made from those in SQL."""

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.lifelog.diary.macros import ACTION_MACROS, DIARY_SPANS, SCANNED_ACTIONS
from whenwhere.lifelog.places.at_home import name_then, with_homes
from whenwhere.lifelog.routines.anomalies import find_anomalies
from whenwhere.lifelog.routines.summary import with_routines
from whenwhere.settings import Method


def write_diary(
    events: pl.DataFrame,
    places: pl.DataFrame,
    routines: pl.DataFrame,
    method: Method = "best",
    calendar: Calendar = PLAIN_WEEK,
) -> pl.DataFrame:
    """Returns the table `diary`: events with their place, routine, labels and anomalies."""
    named_places = places.select("user_id", "place_id", "role", "name", place_label="label")
    named_routines = routines.select("user_id", "cluster_id", routine_label="label")
    members = with_homes(with_routines(events, routines), places)
    may_be_home = pl.col("role").ne_missing("home") | pl.col("is_at_home").fill_null(False)
    words = ("place_label", "role", "name", "routine_label")
    names = pl.concat_list(pl.col(words).str.to_lowercase())
    anomalies = find_anomalies(members, method, calendar)
    return (
        members.join(anomalies, on=["user_id", "event_id"], how="left", maintain_order="left")
        .join(named_places, on=["user_id", "place_id"], how="left", maintain_order="left")
        .join(named_routines, on=["user_id", "cluster_id"], how="left", maintain_order="left")
        .with_columns(name_then(pl.col(word), may_be_home) for word in words)
        .with_columns(
            place_label=pl.coalesce("place_label", "name"),
            is_anomaly=pl.when(pl.col("state") != "unknown").then(
                pl.col("anomaly_reason").is_not_null()
            ),
            labels=names.list.drop_nulls().list.unique().list.sort(),
        )
    )


def index_actions(lifelog_actions: Rows, diary: Rows, contrast_sets: Rows) -> pl.DataFrame:
    """Returns the table `diary_actions`: what people did, ordered so that a search reads little."""
    tables = {"lifelog_actions": lifelog_actions, "diary": diary, "contrast_sets": contrast_sets}
    return query("lifelog/index_actions", tables, macros=[*ACTION_MACROS, SCANNED_ACTIONS])


def list_town_days(diary: Rows, places: Rows) -> pl.DataFrame:
    """Returns the table `town_days`: the time spent in each town on each date."""
    return query("lifelog/town_days", {"diary": diary, "places": places}, macros=[DIARY_SPANS])


def as_usage_log(lifelog_actions: Rows, events: Rows | None) -> pl.DataFrame:
    """Returns a `usage_log` of the apps used during stays or, with no `events`, of all."""
    if events is None:
        log = query("lifelog/as_app_log", {"lifelog_actions": lifelog_actions})
    else:
        log = query("lifelog/as_usage_log", {"lifelog_actions": lifelog_actions, "events": events})
    return log.with_columns(end_time=pl.lit(None, log.schema["time"]))
