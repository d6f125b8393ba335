"""CSV to `usage_records`, against one DuckDB statement that reads, bins and writes Parquet.

Usage: python benchmarks/speed/ingest.py DIR, on a simulated project. It works in a scratch folder.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import pipelines.execution  # noqa: F401 (start-up is not timed)
from assets.registry import start_build
from pipelines.commands.run import run
from pipelines.instance import open_instance
from resources.project import Project

BARE = """
copy (
    select subscriber, time_bucket(interval 30 minutes, local_time) as bin_start, tower, app,
        count(*) as count, sum(traffic_bytes) as bytes
    from read_csv('inputs/usage/*.csv')
    group by all
) to 'bare.parquet'
"""

if __name__ == "__main__":
    source = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        Path("inputs").symlink_to(source / "inputs")
        Path("whenwhere.toml").write_text((source / "whenwhere.toml").read_text())
        project = Project(Path())
        start_build(project)
        open_instance(project).dispose()
        started = time.perf_counter()
        duckdb.execute(f"set enable_progress_bar = false; {BARE}").fetchall()
        bare_s, started = time.perf_counter() - started, time.perf_counter()
        run(project, ["usage_records"])
        our_s = time.perf_counter() - started
    print(f"Bare {bare_s:.1f} s, ours {our_s:.1f} s: {our_s / bare_s:.1f} times as long")
