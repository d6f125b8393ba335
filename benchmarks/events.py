"""Prints how well each mix of sensors finds the simulator's planted diary, as Markdown.

Usage: python benchmarks/events.py DIR, on a simulated project where `lifelog_actions` is built.
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.metrics import adjusted_rand_score, f1_score

from whenwhere.base.database import scan
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.resources.project import Project
from whenwhere.settings import EventSettings
from whenwhere.tables.lifelog import LIFELOG_ACTIONS

SENSOR = pl.col("sensor")
SPARSE = (pl.col("time").rank("dense").over("user_id", "sensor") % 8 == 0) & (SENSOR == "location")
MIXES = {
    "GPS, every 150 s": lambda rows: rows.filter(sensor="location"),
    "GPS, no accuracy": lambda rows: rows.filter(sensor="location").with_columns(accuracy_m=-1.0),
    "GPS, every 20 min": lambda rows: rows.filter(SPARSE),
    "Wi-Fi, every 6 min": lambda rows: rows.filter(sensor="wifi"),
    "Cells, every 15 min": lambda rows: rows.filter(sensor="cell"),
    "Cell ids alone": lambda rows: rows.filter(sensor="cell").with_columns(
        latitude=pl.lit(None, float)
    ),
    "Sparse GPS, Wi-Fi, cells": lambda rows: rows.filter(SPARSE | SENSOR.is_in(["wifi", "cell"])),
    "All": lambda rows: rows,
}


def at_moments(moments: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The event that each moment falls in. Before a user's first event the state is unknown."""
    events = events.with_columns(pl.col("start_time", "end_time").dt.cast_time_unit("us"))
    found = moments.join_asof(
        events.sort("start_time"),
        left_on="time",
        right_on="start_time",
        by="user_id",
        check_sortedness=False,
    )
    return found.with_columns(pl.col("state").fill_null("unknown"))


def score(events: pl.DataFrame, diary: pl.DataFrame, actions: pl.DataFrame) -> list[str]:
    """Judged at the activity readings, which come every 5 minutes and no detector uses."""
    users = pl.col("user_id").is_in(events["user_id"].unique().implode())
    moments = actions.filter(users, sensor="activity").select("user_id", "time").sort("time")
    true, found = at_moments(moments, diary), at_moments(moments, events)
    f1 = f1_score(true["state"], found["state"], labels=["moving", "stationary"], average=None)
    places = true.select("user_id", "latitude", found["place_id"]).drop_nulls()
    agreement = [
        adjusted_rand_score(own["latitude"].rank("dense"), own["place_id"])
        for own in places.partition_by("user_id")
    ]
    stays, planted = (rows.filter(users, state="stationary").height for rows in (events, diary))
    return [
        f"{f1[0]:.2f} / {f1[1]:.2f}",
        f"{stays / planted:.2f}",
        f"{pl.Series(agreement).mean() or 0:.2f}",
    ]


if __name__ == "__main__":
    project = Project(Path(sys.argv[1]))
    actions = project.warehouse.read_by_user(LIFELOG_ACTIONS, None)
    diary = scan(sorted(project.folder.glob("truth/diary/*"))).collect()
    print("| Sensors | F1 | Stays found per planted | Places, ARI | The paper's F1 |")
    for name, choose in MIXES.items():
        best, paper = (
            score(detect_events(choose(actions), EventSettings(method=method)), diary, actions)
            for method in ("best", "paper")
        )
        print("|", " | ".join([name, *best, paper[0]]), "|", flush=True)
