"""Time and peak memory of a whole run on a log with very many towers or apps.

Usage: python benchmarks/speed/network.py [--rows N] [--users N] [--towers N] [--apps N] [TABLE...]
Each row's tower and app are drawn evenly, so fewer users have more of them each: the worst case.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scale import measure

SETTINGS = """timezone = "UTC"
[usage]
path = "log.csv"
locations = "towers.csv"
[privacy]
public_side_tables = true
"""


def write_project(folder: Path, rows: int, users: int, towers: int, apps: int) -> None:
    """Four weeks of rows, and towers over some 1,000 km each way."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(28 * 24 * 3600, size=rows).astype("m8[s]")
    log = {
        "user_id": rng.integers(users, size=rows),
        "time": np.datetime64("2025-03-03", "ms") + seconds,
        "location_id": rng.integers(towers, size=rows),
        "app_id": rng.integers(apps, size=rows),
    }
    pl.DataFrame(log).write_csv(folder / "log.csv")
    latitude, longitude = rng.uniform(40, 50, (2, towers))
    positions = {"location_id": np.arange(towers), "latitude": latitude, "longitude": longitude}
    pl.DataFrame(positions).write_csv(folder / "towers.csv")
    (folder / "whenwhere.toml").write_text(SETTINGS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, default in {"rows": 200_000, "users": 500, "towers": 50_000, "apps": 50}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("tables", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), given.rows, given.users, given.towers, given.apps)
        for table in given.tables or [None]:
            selection = ["--select", table] if table else []
            print(f"{table or 'Every table'}: {measure('run', folder, *selection)}", flush=True)
