"""Stays in 1 million fixes, against trackintel and fastmob. Each starts from its own kind of frame.

Usage: python benchmarks/speed/stays.py DIR, on a simulated project with `lifelog_actions` built.
"""

import sys
import time
from pathlib import Path

import fastmob
import geopandas
import trackintel

from resources.project import Project
from whenwhere.database import scan
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.tables.lifelog import LIFELOG_ACTIONS

if __name__ == "__main__":
    actions = scan(Project(Path(sys.argv[1])).warehouse.paths(LIFELOG_ACTIONS))
    fixes = actions.filter(sensor="location").sort("user_id", "time").head(1_000_000).collect()
    plain = fixes.select(uid="user_id", datetime="local_time", lat="latitude", lng="longitude")
    points = geopandas.points_from_xy(fixes["longitude"], fixes["latitude"])
    table = fixes.select("user_id", tracked_at="time").to_pandas()
    tracked = trackintel.Positionfixes(geopandas.GeoDataFrame(table, geometry=points, crs=4326))
    tools = {
        "whenwhere": lambda: detect_events(fixes).filter(state="stationary"),
        "fastmob": lambda: fastmob.stay_locations(plain, 5, 0.05),
        "trackintel": lambda: tracked.generate_staypoints(dist_threshold=50, time_threshold=5)[1],
    }
    print(f"{len(fixes):,} fixes")
    for name, work in tools.items():
        seconds = []
        for _ in range(1 if name == "trackintel" else 5):
            started = time.perf_counter()
            stays = work()
            seconds.append(time.perf_counter() - started)
        print(f"{name}: {min(seconds):.3f} s, {len(stays):,} stays", flush=True)
