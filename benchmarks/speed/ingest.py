"""CSV to `usage_records`, against one DuckDB statement that reads, bins and writes Parquet.

Usage: python benchmarks/speed/ingest.py DIR, on a simulated project. It works in a scratch folder.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

import whenwhere.pipelines.execution  # noqa: F401 (start-up is not timed)
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.instance import open_instance
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project

BARE = """
copy (
    select subscriber, time_bucket(interval 30 minutes, local_time) as bin_start, tower, app,
        count(*) as count, sum(traffic_bytes) as bytes
    from read_csv('inputs/usage/*.csv')
    group by all
) to 'bare.parquet'
"""


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds of the wall clock, and of the CPU."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall_s, time.process_time() - cpu_s


if __name__ == "__main__":
    source = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        Path("inputs").symlink_to(source / "inputs")
        Path("whenwhere.toml").write_text((source / "whenwhere.toml").read_text())
        project = Project(Path())
        start_build(project)
        open_instance(project).dispose()
        bare = timed(lambda: duckdb.execute(f"set enable_progress_bar = false; {BARE}").fetchall())
        ours = timed(lambda: run(project, ["usage_records"]))
    for clock, bare_s, our_s in zip(("Wall", "CPU"), bare, ours, strict=True):
        print(
            f"{clock}: bare {bare_s:.1f} s, ours {our_s:.1f} s, {our_s / bare_s:.1f} times as long"
        )
