"""Prints how well journeys, plain trips and trackintel find the stops of travel diaries.

Usage: python benchmarks/journeys.py DIARIES... [--trackintel PYTHON]

A file is the Utrecht diaries, with `timestamp` and `stop`, or MobilityNet, with `time` in Unix
seconds and a `mode` that is empty at stops. PYTHON is an interpreter that has trackintel.
docs/methods/results.md explains the scores.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import whenwhere as ww

TOLERANCE_S, SHORTEST_JOURNEY_S, BETWEEN_DAYS_S = 600, 60, 6 * 3600
START, END = pl.col("start"), pl.col("end")


def read_diaries(path: Path) -> pl.DataFrame:
    """Returns fixes in order, with `time` in Unix seconds and `is_stop`."""
    rows = pl.read_csv(path, infer_schema_length=None)
    if "stop" in rows.columns:
        time, is_stop = pl.col("timestamp").str.to_datetime("%FT%TZ").dt.epoch("s"), pl.col("stop")
    else:
        time, is_stop = pl.col("time"), pl.col("mode").fill_null("") == ""
    fixes = rows.select("user_id", "^(latitude|longitude|accuracy_m)$", time=time, is_stop=is_stop)
    return fixes.sort("user_id", "time", maintain_order=True)


def true_journeys(fixes: pl.DataFrame) -> pl.DataFrame:
    """Returns the runs of fixes between stops, with the `day` of travel that each belongs to."""
    runs = (
        fixes.with_columns(run=pl.struct("user_id", "is_stop").rle_id())
        .filter(~pl.col("is_stop"))
        .group_by("run", maintain_order=True)
        .agg(pl.first("user_id"), start=pl.min("time"), end=pl.max("time"))
        .filter(END - START >= SHORTEST_JOURNEY_S)
    )
    is_first = (START - END.shift().over("user_id") > BETWEEN_DAYS_S).fill_null(True)
    return runs.with_columns(day=is_first.cum_sum())


def our_spans(fixes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    readings = fixes.drop("is_stop").with_columns(pl.from_epoch("time"))
    diary = ww.Diary.from_readings(readings, "UTC", follow_timezones=False)
    tables = {"Journeys": diary.journeys, "Trips": diary.events.filter(state="moving")}
    seconds = {end: pl.col(f"{end}_time").dt.epoch("s") for end in ("start", "end")}
    return {name: rows.select("user_id", **seconds) for name, rows in tables.items()}


def trackintel_spans(fixes: pl.DataFrame, python: str) -> pl.DataFrame:
    command = [python, Path(__file__).with_name("trackintel_trips.py")]
    given = fixes.drop("is_stop").write_csv().encode()
    return pl.read_csv(subprocess.check_output(command, input=given))


def stops_around(journeys: np.ndarray, first: float, last: float) -> np.ndarray:
    """Returns the start and end of each stretch from `first` to `last` that is in no journey."""
    stops = np.concatenate([[first], journeys.ravel(), [last]]).reshape(-1, 2)
    return stops[(stops[:, 1] > first) & (stops[:, 0] < last)]


def pairs(fits: np.ndarray) -> int:
    """Returns the size of the largest matching of rows to the columns that they fit."""
    return int((maximum_bipartite_matching(csr_array(fits)) >= 0).sum())


def count_day(true: pl.DataFrame, found: pl.DataFrame) -> list[int]:
    """Counts the true, found and matched stops of one day of travel, and then its journeys."""
    # The diaries call everything a stop on the days when they were not kept.
    first, last = true["start"].min() - TOLERANCE_S, true["end"].max() + TOLERANCE_S
    found = found.filter(END.gt(first), START.lt(last), user_id=true["user_id"][0]).sort("start")
    told, said = (rows.select(START, END).to_numpy() for rows in (true, found))
    is_same = (np.abs(told[:, None] - said) <= TOLERANCE_S).all(axis=2)
    stops, halts = stops_around(told, first, last), stops_around(said, first, last)
    overlaps = (stops[:, None, 0] <= halts[:, 1]) & (stops[:, None, 1] >= halts[:, 0])
    return [len(stops), len(halts), pairs(overlaps), len(told), len(said), pairs(is_same)]


def cells(true: int, found: int, matched: int) -> str:
    return f"{found} | {matched} of {true} | {2 * matched / (true + found):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diaries", nargs="+", type=Path)
    parser.add_argument("--trackintel", metavar="PYTHON")
    arguments = parser.parse_args()
    print("| Set | Method | Stops found | Right | F1 | Journeys found | Right | F1 |")
    for path in arguments.diaries:
        fixes = read_diaries(path)
        days, methods = true_journeys(fixes).partition_by("day"), our_spans(fixes)
        if arguments.trackintel:
            methods["trackintel"] = trackintel_spans(fixes, arguments.trackintel)
        for method, found in methods.items():
            counts = np.sum([count_day(day, found) for day in days], axis=0)
            scores = f"{cells(*counts[:3])} | {cells(*counts[3:])}"
            print(f"| {path.name.partition('.')[0]} | {method} | {scores} |", flush=True)
