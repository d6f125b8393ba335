"""Stays in 1 million fixes, against trackintel and fastmob. Each starts from its own kind of frame.

"whenwhere, stays" does what the others do: it gives each stay's user, start, end and position.
"whenwhere, events" goes on to places, the trips' distances and local times.

Usage: python benchmarks/speed/stays.py DIR, on a simulated project with `lifelog_actions` built.
"""

import sys
import time
from pathlib import Path

import fastmob
import geopandas
import polars as pl
import trackintel

from whenwhere.geography import geo
from whenwhere.lifelog.events.detection import detect_events, detect_stays
from whenwhere.lifelog.events.frames import STATIONARY
from whenwhere.resources.project import Project
from whenwhere.settings import EventSettings
from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.schema import INSTANT


def list_stays(fixes: pl.DataFrame) -> pl.DataFrame:
    """The first stage of `detect_events`, with ids, times and degrees in place of its numbers."""
    found = detect_stays(fixes, EventSettings())
    stays = found.events.filter(state=STATIONARY)
    return stays.select(
        found.users["user_id"].gather(stays["user"]),
        *geo.to_degrees(),
        start_time=pl.col("start_us").cast(INSTANT),
        end_time=pl.col("end_us").cast(INSTANT),
    )


if __name__ == "__main__":
    actions = Project(Path(sys.argv[1])).warehouse.read_by_user(LIFELOG_ACTIONS, None).lazy()
    fixes = actions.filter(sensor="location").sort("user_id", "time").head(1_000_000).collect()
    plain = fixes.select(uid="user_id", datetime="local_time", lat="latitude", lng="longitude")
    points = geopandas.points_from_xy(fixes["longitude"], fixes["latitude"])
    table = fixes.select("user_id", tracked_at="time").to_pandas()
    tracked = trackintel.Positionfixes(geopandas.GeoDataFrame(table, geometry=points, crs=4326))
    tools = {
        "whenwhere, stays": lambda: list_stays(fixes),
        "whenwhere, events": lambda: detect_events(fixes).filter(state="stationary"),
        "fastmob": lambda: fastmob.stay_locations(plain, 5, 0.05),
        "trackintel": lambda: tracked.generate_staypoints(dist_threshold=50, time_threshold=5)[1],
    }
    print(f"{len(fixes):,} fixes")
    for name, work in tools.items():
        seconds = []
        for _ in range(1 if name == "trackintel" else 5):
            started, cpu_started = time.perf_counter(), time.process_time()
            stays = work()
            seconds.append((time.perf_counter() - started, time.process_time() - cpu_started))
        wall_s, cpu_s = min(seconds)
        print(f"{name}: {wall_s:.3f} s, {cpu_s:.3f} s of CPU, {len(stays):,} stays", flush=True)
