"""The size of the report, and the time that it takes to open, at the sizes that it is made for.

Usage: python -m benchmarks.speed.report DIR. It builds two projects there, or uses those that it
built before: ten years of one simulated person, and eight weeks of totals for 10,000 towers.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from tests.browser import chromium
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project
from whenwhere.simulator import simulate

SETTINGS = 'timezone = "UTC"\n[usage]\npath = "load.parquet"\nlocations = "towers.csv"\n'


def write_network(folder: Path, towers: int = 10_000, weeks: int = 8) -> None:
    """Half-hourly counts, with a daily rhythm that peaks at another hour for each tower."""
    rng, bins = np.random.default_rng(0), np.arange(weeks * 7 * 48)
    rhythm = 1.2 + np.sin(2 * np.pi * (bins / 48 + rng.uniform(size=(towers, 1))))
    counts = rng.poisson(rng.lognormal(5, 1, (towers, 1)) * rhythm)
    times = np.datetime64("2025-03-03", "ms") + (30 * bins).astype("m8[m]")
    load = {"location_id": np.arange(towers).repeat(len(bins)), "time": np.tile(times, towers)}
    folder.mkdir(parents=True)
    pl.DataFrame(load | {"count": counts.ravel()}).write_parquet(folder / "load.parquet")
    latitude, longitude = rng.normal((45, 9), 0.1, (towers, 2)).T
    positions = {"location_id": np.arange(towers), "latitude": latitude, "longitude": longitude}
    pl.DataFrame(positions).write_csv(folder / "towers.csv")
    (folder / "whenwhere.toml").write_text(SETTINGS)


def seconds_to_open(path: Path) -> float:
    """In a new browser, until every chart and map is drawn."""
    with chromium() as browser:
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        return time.perf_counter() - start


if __name__ == "__main__":
    person, network = (Path(sys.argv[1]) / name for name in ("person", "network"))
    if not person.exists():
        simulate(person, users=1, days=3653, only="lifelog")
    if not network.exists():
        write_network(network)
    for folder in (person, network):
        run(Project(folder))
        path = folder / "report.html"
        times = ", ".join(f"{seconds_to_open(path):.1f}" for _ in range(3))
        print(f"{folder.name}: {path.stat().st_size / 1e6:.1f} MB, open in {times} s", flush=True)
