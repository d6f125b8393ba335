"""Prints the trips that trackintel finds with its defaults, as CSV, for `journeys.py`.

Usage: python benchmarks/trackintel_trips.py < FIXES, where trackintel is installed. The fixes are
CSV with `user_id`, `time` in Unix seconds, `latitude` and `longitude`.
"""

import sys

import geopandas as gpd
import pandas as pd
import trackintel as ti

if __name__ == "__main__":
    rows = pd.read_csv(sys.stdin)
    numbers, users = pd.factorize(rows["user_id"])
    fixes = gpd.GeoDataFrame(
        {"user_id": numbers, "tracked_at": pd.to_datetime(rows["time"], unit="s", utc=True)},
        geometry=gpd.points_from_xy(rows["longitude"], rows["latitude"], crs="EPSG:4326"),
    )
    fixes, stays = ti.Positionfixes(fixes).generate_staypoints()
    fixes, stages = fixes.generate_triplegs(stays)
    *_, trips = ti.preprocessing.generate_trips(stays.create_activity_flag(), stages)
    found = {
        "user_id": users[trips["user_id"].to_numpy(int)],
        "start": trips["started_at"].map(pd.Timestamp.timestamp).to_numpy(),
        "end": trips["finished_at"].map(pd.Timestamp.timestamp).to_numpy(),
    }
    pd.DataFrame(found).to_csv(sys.stdout, index=False)
