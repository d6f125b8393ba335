"""Flows, homes and workplaces against the simulator's truth, with and without removing flips.

Usage: python benchmarks/flows.py [--users N] [--days N] [--seed N] [--keep SHARE]
`--keep` thins the log to that share of its rows, as sparse as call records.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from scipy.spatial import KDTree

from whenwhere.base.database import query
from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK
from whenwhere.resources.compute import Threads
from whenwhere.simulator import simulate
from whenwhere.usage.network.flows import find_neighbours, locate_records
from whenwhere.usage.records import bin_records

BIN_MINUTES = 30


def read_log(folder: Path, keep: float) -> pl.DataFrame:
    """The simulated requests as `usage_log`. The city's clock never changes."""
    log = pl.read_csv(folder / "inputs/usage/*.csv", try_parse_dates=True)
    return log.sample(fraction=keep, seed=0).select(
        "local_time",
        user_id="subscriber",
        time=pl.col("local_time").dt.replace_time_zone("UTC") + pl.duration(hours=7),
        location_id="tower",
        app_id="app",
        count=1,
        bytes="traffic_bytes",
    )


def nearest_towers(rows: pl.DataFrame, towers: pl.DataFrame, prefix: str = "") -> pl.Series:
    """The two towers that can serve each position; null where there is no position."""
    places = rows.select(latitude=f"{prefix}latitude", longitude=f"{prefix}longitude")
    _, nearest = KDTree(geo.points_m(towers)).query(geo.points_m(places.fill_null(0)), k=2)
    both = pl.concat_list(towers["location_id"].gather(column) for column in nearest.T)
    return places.select(pl.when(pl.col("latitude").is_not_null()).then(both)).to_series()


def true_records(log: pl.DataFrame, diary: pl.DataFrame) -> pl.DataFrame:
    """The true stay or trip in which most of each record's requests were made."""
    events = diary.with_row_index("event").sort("start_time")
    requests = log.sort("time").join_asof(
        events, left_on="time", right_on="start_time", by="user_id", check_sortedness=False
    )
    return (
        requests.group_by("user_id", bin_start=pl.col("time").dt.truncate(f"{BIN_MINUTES}m"))
        .agg(pl.col("event").mode().min())
        .join(events.select("event", "towers"), on="event")
    )


def score_moves(located: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """A move is false within one stay. A trip counts if the stays at its ends differ in tower."""
    rows = located.join(truth, on=["user_id", "bin_start"]).sort("user_id", "bin_start")
    is_move, is_stay = pl.col("origin_id").is_not_null(), pl.col("towers").is_not_null()
    is_false = is_move & is_stay & (pl.col("event") == pl.col("event").shift())
    stays = rows.with_columns(moves=is_move.cum_sum()).filter(is_stay)
    steps = stays.with_columns(
        pl.col("towers", "moves", "bin_start").shift().over("user_id").name.suffix("_before")
    )
    trips = steps.filter(
        pl.col("towers").list.first() != pl.col("towers_before").list.first(),
        pl.col("bin_start") - pl.col("bin_start_before") <= pl.duration(hours=3),
    )
    moves, false = rows.select(is_move.sum(), is_false.sum().alias("false")).row(0)
    found = (trips["moves"] > trips["moves_before"]).sum()
    return {"moves": moves, "false": false / moves, "trips_found": found / len(trips)}


def score_places(located: pl.DataFrame, people: pl.DataFrame) -> dict[str, float]:
    """A place is right at either tower that serves it. `found` is of the people who have one."""
    tables = {"record_locations": located, "swapped_days": PLAIN_WEEK.swapped_days()}
    rows = people.join(query("usage/home_and_work", tables), on="user_id")
    scores = {}
    for place in ("home", "work"):
        given = rows[f"{place}_location_id"]
        right = rows.select(pl.col(place).list.contains(given)).to_series().sum()
        scores[f"{place}_right"] = right / given.count()
        scores[f"{place}_found"] = right / rows[place].count()
    return scores


def compare(folder: Path, keep: float) -> pl.DataFrame:
    """A row of scores for each way of finding neighbours."""
    log, towers = read_log(folder, keep), pl.read_parquet(folder / "truth/towers.parquet")
    diary = pl.read_parquet(folder / "truth/diary/*.parquet")
    truth = true_records(log, diary.with_columns(towers=nearest_towers(diary, towers)))
    people = pl.read_parquet(folder / "truth/people.parquet")
    people = people.with_columns(
        **{place: nearest_towers(people, towers, f"{place}_") for place in ("home", "work")}
    )
    records = bin_records(log, BIN_MINUTES, "UTC")
    log.write_parquet(shard := folder / "log.parquet")
    placed, unplaced = (
        find_neighbours([shard], known, Threads(), folder / "scratch")
        for known in (towers, towers.clear())
    )
    trials = {"flips kept": placed.clear(), "no positions": unplaced, "positions": placed}
    scores = []
    for trial, neighbours in trials.items():
        located = locate_records(records, neighbours, BIN_MINUTES)
        scores.append(
            {"trial": trial} | score_moves(located, truth) | score_places(located, people)
        )
    return pl.DataFrame(scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, default in {"users": 300, "days": 14, "seed": 0, "keep": 1.0}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), users=given.users, days=given.days, seed=given.seed, only="usage")
        print(compare(Path(folder), given.keep).write_csv(float_precision=3))
