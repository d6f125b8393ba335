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

import duckdb
from scale import COMMAND, measure

BY_DAY = """
set enable_progress_bar = false;
set memory_limit = '400MB';
copy (select *, local_time[:10] as date from read_csv('{logs}/*.csv', all_varchar = true))
to '{days}' (format csv, partition_by (date))
"""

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
        # A child's peak memory starts from this process's, so the log is never held here.
        days, seconds = Path(folder, "days"), []
        duckdb.execute(BY_DAY.format(logs=logs, days=days)).fetchall()
        dates = sorted(days.iterdir())
        for name, new in (("The first build", dates[:-1]), ("One more day", dates[-1:])):
            shutil.rmtree(logs)
            logs.mkdir()
            for date in new:
                for part in date.iterdir():
                    part.rename(logs / f"{date.name[-10:]}-{part.name}")
            started = time.perf_counter()
            print(f"{name}: {measure('run', folder)}", flush=True)
            seconds.append(time.perf_counter() - started)
        print(f"The night takes {seconds[1] / seconds[0]:.0%} of the first build's time.")
