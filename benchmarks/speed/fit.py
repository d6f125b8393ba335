"""The whole fit on two cores against one. Each is a process that is tied to its cores.

Usage: python benchmarks/speed/fit.py DIR, where `usage_records` is built. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.settings import AumSettings
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.aum.fitting import FitSettings, StoredFit


def fit_s(shards: list[Path], settings: AumSettings) -> float:
    """Times a fit of the default method in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        StoredFit(Path(folder)).run(shards, FitSettings(30, "UTC", settings, "best", 0), Threads())
        return time.perf_counter() - started


def on_cores(count: int) -> float:
    """Runs this script again on that many cores, and returns the seconds of its fit."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    command = ["taskset", "--cpu-list", cores, sys.executable, *sys.argv, "here"]
    return float(subprocess.check_output(command))


if __name__ == "__main__" and sys.argv[2:]:
    warehouse = Project(Path(sys.argv[1])).warehouse
    shards = [warehouse.single_file(USAGE_RECORDS, s) for s in warehouse.shards(USAGE_RECORDS)]
    fit_s(shards[:1], AumSettings(sweeps=8))  # loads the kernels
    print(fit_s(shards, AumSettings()))
elif __name__ == "__main__":
    one, two = on_cores(1), on_cores(2)
    print(f"One core {one:.1f} s, two {two:.1f} s: {one / two:.2f} times faster")
