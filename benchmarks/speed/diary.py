"""From a million fixes to `Diary.days`, against DuckDB's read of their CSV.

Usage: python benchmarks/speed/diary.py [--seed N] [--csv FILE --timezone ZONE] [--first]
Without a file, the fixes are those of simulated people. `--first` instead times the first diary
after installing, which compiles the kernels, and the first of a later process, on 20,000 fixes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl

import whenwhere as ww
from whenwhere.simulator import simulate

FIXES, _FIXES_A_MONTH = 1_000_000, 13_000
SIMULATED_ZONE = "America/Phoenix"


def write_fixes(folder: Path, count: int, seed: int) -> Path:
    """Writes a CSV of that many fixes, from four weeks of as many simulated people as it takes."""
    simulate(folder, users=count // _FIXES_A_MONTH + 1, days=28, seed=seed, only="lifelog")
    time = pl.from_epoch("timestamp").dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    fixes = pl.read_csv(folder / "inputs/location/*.csv").head(count)
    fixes.select(
        "latitude", "longitude", user_id="participant", time=time, accuracy_m="accuracy"
    ).write_csv(folder / "fixes.csv")
    return folder / "fixes.csv"


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Returns the seconds that a call takes, on the wall clock and of CPU."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall_s, time.process_time() - cpu_s


def compare(seconds: dict[str, list[tuple[float, float]]]) -> None:
    """Prints the best times of each piece of work, and their ratios to those of the first."""
    best = {name: [min(kind) for kind in zip(*runs, strict=True)] for name, runs in seconds.items()}
    base_wall_s, base_cpu_s = next(iter(best.values()))
    for name, (wall_s, cpu_s) in best.items():
        print(
            f"{name}: {wall_s:.3f} s ({wall_s / base_wall_s:.1f} times), "
            f"{cpu_s:.3f} s of CPU ({cpu_s / base_cpu_s:.1f} times)"
        )


def time_days(path: Path, timezone: str) -> None:
    readings = ww.read_lifelog(path, timezone=timezone)
    print(f"{len(readings):,} fixes: {ww.Diary.from_readings(readings)}")
    works = {
        "DuckDB's read": lambda: duckdb.read_csv(str(path)).pl(),
        "Diary.days": lambda: ww.Diary.from_readings(readings).days,
    }
    compare({name: [timed(work) for _ in range(4)] for name, work in works.items()})


def time_first(path: Path, timezone: str, cache: Path) -> None:
    script = (
        "import sys, time, whenwhere as ww; from numba.core.event import install_timer\n"
        "readings, compiling_s = ww.read_lifelog(sys.argv[1], timezone=sys.argv[2]), []\n"
        "started_s, cpu_s = time.perf_counter(), time.process_time()\n"
        "with install_timer('numba:compile', compiling_s.append):\n"
        "    ww.Diary.from_readings(readings)\n"
        "print(f'{time.perf_counter() - started_s:.1f} s ({time.process_time() - cpu_s:.1f} s of "
        "CPU), with {sum(compiling_s):.1f} s of compiling')"
    )
    for name in ("The first diary after installing", "That of a later process"):
        print(f"{name}: ", end="", flush=True)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        subprocess.run([sys.executable, "-c", script, path, timezone], env=environment, check=True)


def parser_of_fixes(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser of the options that choose the fixes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--timezone", default=SIMULATED_ZONE)
    return parser


if __name__ == "__main__":
    parser = parser_of_fixes(__doc__)
    parser.add_argument("--first", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = given.csv or write_fixes(Path(folder), 20_000 if given.first else FIXES, given.seed)
        if given.first:
            time_first(path, given.timezone, Path(folder, "cache"))
        else:
            time_days(path, given.timezone)
