"""Time and peak memory from a week of call records in CSV to every table of people by zone.

Usage: python benchmarks/speed/zones.py [--copies N] [--keep SHARE]
The log is that many copies of 10,000 simulated users, each with its own random share of the rows.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from scale import measure

from whenwhere.simulator import simulate

SETTINGS = """timezone = "UTC"
[usage]
path = "calls/*.csv"
locations = { path = "inputs/towers.csv", columns = { location_id = "tower" } }
"""
TABLES = ("zone_presence", "zone_trips", "zone_visitors", "relocations", "location_population")


def write_project(folder: Path, copies: int, keep: float) -> None:
    """Simulates the users, and writes a file for each copy of them."""
    simulate(folder, users=10_000, days=7, seed=0, only="usage")
    log = pl.read_csv(folder / "inputs/usage/*.csv", columns=["subscriber", "local_time", "tower"])
    (folder / "calls").mkdir()
    for copy in range(copies):
        log.sample(fraction=keep, seed=copy).select(
            user_id=pl.col("subscriber") + f"-{copy}", time="local_time", location_id="tower"
        ).write_csv(folder / f"calls/{copy}.csv")
    (folder / "whenwhere.toml").write_text(SETTINGS)
    print(f"{int(len(log) * keep) * copies:,} rows", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--keep", type=float, default=0.1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), given.copies, given.keep)
        for tables in (["usage_days"], ["usage_stays"], TABLES):
            selection = [word for table in tables for word in ("--select", table)]
            print(f"{', '.join(tables)}: {measure('run', folder, *selection)}", flush=True)
