"""Time and peak memory of a run on a new simulated project, start-up included.

Usage: python benchmarks/speed/scale.py usage|lifelog USERS [OPTION...] [TABLE...]
The tables are built in turn; with none, all are. `--whale` gives one user a quarter of all rows.
`--large-city` has 10,875 towers for any number of users. `--against CHECKOUT` then does the same
with the code in that folder. The first run of any code also compiles its kernels.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import polars as pl

HERE = Path(__file__).resolve().parents[2]


def command_of(checkout: Path) -> list[str]:
    """Returns the words that start a checkout's `whenwhere`, if that is the working folder."""
    scripts = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["whenwhere"].split(":")
    return [sys.executable, "-c", f"from {module} import {function}; {function}()"]


COMMAND = command_of(HERE)


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float
    has_failed: bool

    def __str__(self) -> str:
        figures = f"{self.wall_s:.0f} s ({self.cpu_s:.0f} s of CPU), {self.peak_gb:.2f} GB"
        return figures + ", FAILED" * self.has_failed


def measure(*arguments: object, checkout: Path = HERE) -> Cost:
    started, command = time.perf_counter(), [*command_of(checkout), *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return Cost(wall_s, cpu_s, usage.ru_maxrss / 1e6, status != 0)


def write_project(folder: Path, given: argparse.Namespace) -> None:
    """Simulates the logs. It has a process of its own, or its memory would count as the run's."""
    from whenwhere.simulator import city, simulate, simulation

    if given.large_city:
        simulation.City = lambda _, random: city.City(10**6, random)
    simulate(folder, users=given.users, days=7 if given.log == "usage" else 14, only=given.log)
    settings = folder / "whenwhere.toml"
    if given.shards:
        settings.write_text(f"shards = {given.shards}\n{settings.read_text()}")
    for path in sorted(folder.glob("inputs/usage/*"))[::4] if given.whale else ():
        pl.read_csv(path).with_columns(subscriber=pl.lit("whale")).write_csv(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("log", choices=["usage", "lifelog"])
    parser.add_argument("users", type=int)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--shards")
    parser.add_argument("--whale", action="store_true")
    parser.add_argument("--large-city", action="store_true")
    parser.add_argument("--against", type=Path)
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, copy = Path(scratch, "ours"), Path(scratch, "theirs")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            apart.submit(write_project, folder, given).result()
        if given.against:
            shutil.copytree(folder, copy)
        for table in given.tables or [None]:
            selection = ["--select", table] if table else []
            ours = measure("run", folder, *selection)
            print(f"{table or 'Every table'}: {ours}", flush=True)
            if given.against:
                theirs = measure("run", copy, *selection, checkout=given.against)
                print(f"  against {theirs}: {ours.wall_s / theirs.wall_s:.2f} of its time")
        print(f"Nothing to do: {measure('run', folder, *selection)}", flush=True)
