"""The time of a night that adds one day to a log, as a share of the first build of every table.

Usage: python benchmarks/speed/night.py USERS DAYS [--shards N]
The raw files are cleared away before the night, so it can read nothing but the new day.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl
from scale import COMMAND, measure

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("users")
    parser.add_argument("days", type=int)
    parser.add_argument("--shards")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--users", given.users, "--days", str(given.days + 1), "--only", "usage"]
        subprocess.run([*COMMAND, "simulate", folder, *options], check=True)
        settings, logs = Path(folder, "whenwhere.toml"), Path(folder, "inputs/usage")
        if given.shards:
            settings.write_text(f"shards = {given.shards}\n{settings.read_text()}")
        rows = pl.read_csv(logs / "*.csv", infer_schema=False)
        days = rows.with_columns(date=pl.col("local_time").str.head(10)).partition_by(
            "date", as_dict=True, include_key=False
        )
        dates, seconds = sorted(days), []
        for name, new in (("The first build", dates[:-1]), ("One more day", dates[-1:])):
            shutil.rmtree(logs)
            logs.mkdir()
            for date in new:
                days[date].write_csv(logs / f"{date[0]}.csv")
            started = time.perf_counter()
            print(f"{name}: {measure('run', folder)}", flush=True)
            seconds.append(time.perf_counter() - started)
        print(f"The night takes {seconds[1] / seconds[0]:.0%} of the first build's time.")
