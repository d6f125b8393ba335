"""People by zone against the simulator's truth, and a thinned log against the whole of it.

Usage: python benchmarks/population.py truth [--users N] [--days N] [--seed N] [--keep SHARE]
       python benchmarks/population.py thinned FILE [--keep SHARE] [--resolution H3]
FILE has user_id, time, location_id, latitude and longitude. An error is the sum of the absolute
differences over the true sum.
"""

import argparse
import datetime as dt
import tempfile
from pathlib import Path

import polars as pl
from scipy.spatial import KDTree

from whenwhere.geography import geo
from whenwhere.simulator import simulate
from whenwhere.usage.population.homes import latest_homes
from whenwhere.usage.population.stays import FixedTables, find_stays, span_days
from whenwhere.usage.population.zones import Zoning

UTC_OFFSET = pl.duration(hours=-7)
TRIP = ["origin_zone_id", "zone_id"]


def stays_of(log: pl.DataFrame, zoning: Zoning, towers: pl.DataFrame | None = None) -> pl.DataFrame:
    """Finds the stays of rows with `user_id`, `local_time` and `location_id`."""
    rows = log.lazy().with_columns(time="local_time", local_date=pl.col("local_time").dt.date())
    rows = rows.with_columns(count=1)
    return find_stays(rows, span_days(rows).collect(), FixedTables(zoning, towers))


def present(stays: pl.DataFrame) -> pl.DataFrame:
    """Lists each user's zone at half past each hour that a stay covers."""
    first = (pl.col("local_start") + dt.timedelta(minutes=29)).dt.truncate("1h")
    hours = pl.datetime_ranges(first + dt.timedelta(minutes=30), "local_end", "1h", closed="left")
    return stays.select("user_id", "zone_id", clock=hours).explode("clock").drop_nulls()


def last_seen(log: pl.DataFrame, zones: pl.DataFrame) -> pl.DataFrame:
    """Makes the simplest stays: each row's tower holds until the next row."""
    rows = log.join(zones, on="location_id").sort("user_id", "local_time")
    return rows.with_columns(
        local_start="local_time",
        local_end=pl.col("local_time").shift(-1).over("user_id").fill_null(pl.max("local_time")),
        origin_zone_id=pl.col("zone_id").shift().over("user_id"),
    )


def error(said: pl.DataFrame, true: pl.DataFrame, by: list[str]) -> float:
    """Compares the numbers of rows with each value of some columns."""
    both = true.group_by(by).len().join(said.group_by(by).len(), on=by, how="full").fill_null(0)
    return (both["len"].cast(float) - both["len_right"]).abs().sum() / len(true)


def compare(said: pl.DataFrame, true: pl.DataFrame) -> dict[str, float]:
    """Scores presence by zone and hour, the same over all dates, and trips between zones."""
    trips, true_trips = (s.filter(pl.col(TRIP[0]) != pl.col(TRIP[1])) for s in (said, true))
    here, there = (present(s).with_columns(hour=pl.col("clock").dt.hour()) for s in (said, true))
    return {
        "presence": error(here, there, ["zone_id", "clock"]),
        "typical_day": error(here, there, ["zone_id", "hour"]),
        "people_ratio": len(here) / len(there),
        "trips": error(trips, true_trips, TRIP),
        "trips_ratio": len(trips) / len(true_trips),
    }


def nearest_towers(rows: pl.DataFrame, towers: pl.DataFrame, prefix: str = "") -> pl.Series:
    """Returns the two towers that can serve each position, or null where there is no position."""
    places = rows.select(latitude=f"{prefix}latitude", longitude=f"{prefix}longitude")
    _, nearest = KDTree(geo.points_m(towers)).query(geo.points_m(places.fill_null(0)), k=2)
    both = pl.concat_list(towers["location_id"].gather(column) for column in nearest.T)
    return places.select(pl.when(pl.col("latitude").is_not_null()).then(both)).to_series()


def true_stays(diary: pl.DataFrame, towers: pl.DataFrame, zones: pl.DataFrame) -> pl.DataFrame:
    """Returns the simulator's stays, at the nearest tower. Each lasts until the next begins."""
    stays = diary.filter(state="stationary")
    start = pl.col("start_time").dt.replace_time_zone(None) + UTC_OFFSET
    end = pl.col("end_time").dt.replace_time_zone(None) + UTC_OFFSET
    log = stays.select(
        "user_id", local_time=start, location_id=nearest_towers(stays, towers).list.first(), end=end
    )
    return last_seen(log, zones).with_columns(local_end=pl.max_horizontal("local_end", "end"))


def score_places(stays: pl.DataFrame, people: pl.DataFrame) -> dict[str, float]:
    """A place is right at either tower that serves it. `found` is of the people who have one."""
    homes = latest_homes(stays.lazy(), stays["local_date"].unique().sort().to_list())
    rows, scores = people.join(homes, on="user_id"), {}
    for place in ("home", "work"):
        given = rows[f"{place}_location_id"]
        right = rows.select(pl.col(place).list.contains(given)).to_series().sum()
        scores[f"{place}_right"] = right / given.count()
        scores[f"{place}_found"] = right / rows[place].count()
    return scores


def against_truth(folder: Path, keep: float, zoning: Zoning) -> pl.DataFrame:
    """Returns a row of scores for the stays, and one for the last tower seen."""
    log = pl.read_csv(folder / "inputs/usage/*.csv", try_parse_dates=True)
    log = log.sample(fraction=keep, seed=0).select(
        "local_time", user_id="subscriber", location_id="tower"
    )
    towers = pl.read_parquet(folder / "truth/towers.parquet")
    zones = towers.select("location_id", zone_id=zoning.assign(towers))
    true = true_stays(pl.read_parquet(folder / "truth/diary/*.parquet"), towers, zones)
    people = pl.read_parquet(folder / "truth/people.parquet")
    people = people.with_columns(
        **{place: nearest_towers(people, towers, f"{place}_") for place in ("home", "work")}
    )
    stays = stays_of(log, zoning, towers)
    scores = [
        {"method": "stays"} | compare(stays, true) | score_places(stays, people),
        {"method": "last tower"} | compare(last_seen(log, zones), true),
    ]
    return pl.DataFrame(scores)


def against_whole(file: Path, keep: float, zoning: Zoning) -> pl.DataFrame:
    """Returns how far each method's tables move when only a random share of the rows is kept."""
    log = pl.read_csv(file, try_parse_dates=True).rename({"time": "local_time"})
    log = log.with_columns(pl.col("user_id", "location_id").cast(str))
    towers = log.unique("location_id").select("location_id", "latitude", "longitude")
    zones = towers.select("location_id", zone_id=zoning.assign(towers))
    logs = log.sample(fraction=keep, seed=0), log
    stays = [stays_of(rows, zoning) for rows in logs]
    dates = stays[1]["local_date"].unique().sort().to_list()
    homes = [
        latest_homes(rows.lazy(), dates).drop_nulls("zone_id").select("user_id", "zone_id")
        for rows in stays
    ]
    same = {
        "same_home_zone": len(homes[0].join(homes[1], homes[1].columns)) / max(1, len(homes[1]))
    }
    scores = [
        {"method": "stays"} | compare(*stays) | same,
        {"method": "last tower"} | compare(*(last_seen(rows, zones) for rows in logs)),
    ]
    return pl.DataFrame(scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("trial", choices=["truth", "thinned"])
    parser.add_argument("file", type=Path, nargs="?")
    for name, default in {
        "users": 2000,
        "days": 14,
        "seed": 0,
        "keep": 0.25,
        "resolution": 6,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    zoning = Zoning(None, given.resolution)
    if given.trial == "thinned":
        found = against_whole(given.file, given.keep, zoning)
    else:
        with tempfile.TemporaryDirectory() as name:
            simulate(Path(name), users=given.users, days=given.days, seed=given.seed, only="usage")
            found = against_truth(Path(name), given.keep, zoning)
    print(found.write_csv(float_precision=3))
