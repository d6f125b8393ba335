"""Time and peak memory of a run on a new simulated project, start-up included.

Usage: python benchmarks/speed/scale.py usage|lifelog USERS [--shards N] [--whale] [TABLE...]
The tables are built in turn; with none, all are. `--whale` gives one user a quarter of all rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

COMMAND = [sys.executable, "-c", "from whenwhere.pipelines.cli import main; main()"]


def measure(*arguments: object) -> str:
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    outcome = "" if status == 0 else ", FAILED"
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.0f} s ({cpu_s:.0f} s of CPU), {usage.ru_maxrss / 1e6:.1f} GB{outcome}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("log", choices=["usage", "lifelog"])
    parser.add_argument("users")
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--shards")
    parser.add_argument("--whale", action="store_true")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        days = "7" if given.log == "usage" else "14"
        options = ["--users", given.users, "--days", days, "--only", given.log]
        subprocess.run([*COMMAND, "simulate", folder, *options], check=True)
        settings = Path(folder, "whenwhere.toml")
        if given.shards:
            settings.write_text(f"shards = {given.shards}\n{settings.read_text()}")
        for path in sorted(Path(folder).glob("inputs/usage/*"))[::4] if given.whale else ():
            pl.read_csv(path).with_columns(subscriber=pl.lit("whale")).write_csv(path)
        for table in given.tables or [None]:
            selection = ["--select", table] if table else []
            print(f"{table or 'Every table'}: {measure('run', folder, *selection)}", flush=True)
        print(f"Nothing to do: {measure('run', folder, *selection)}", flush=True)
