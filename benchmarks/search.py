"""Prints the time and the rows read of a search by the index and by a full scan, as Markdown.

Usage: python benchmarks/search.py DIR, on a simulated project with the lifelog's tables built.
"""

import json
import sys
import timeit
from dataclasses import asdict, replace
from pathlib import Path

import duckdb

from whenwhere.base.database import statement
from whenwhere.lifelog.diary.search import Question, ask
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables

QUESTIONS = {
    "Time, place, sensor, value": Question(
        place="Home", sensor="app", value=["games"], hours="21-24"
    ),
    "Place, sensor, value": Question(place="Work", sensor="sms", direction="incoming"),
    "Time, sensor, value": Question(sensor="activity", value=["running"], hours="6-22"),
    "Sensor, value": Question(sensor="call", value=["contact_01", "contact_02"]),
}


def rows_scanned(operator: object) -> int:
    """What the scans in a profile put out, after the filters that DuckDB pushes into them."""
    if isinstance(operator, list):
        return sum(map(rows_scanned, operator))
    if not isinstance(operator, dict):
        return 0
    own = operator.get("rows_scanned", 0)
    return own + sum(rows_scanned(part) for part in operator.values())


def measure(connection: duckdb.DuckDBPyConnection, question: Question) -> str:
    """Two cells of a Markdown table: the best of three times, and the rows that were scanned."""
    seconds = min(timeit.repeat(lambda: ask(connection, question).fetchall(), number=1, repeat=3))
    explain = f"explain (analyze, format json) {statement('lifelog/search')}"
    ((_, profile),) = connection.execute(explain, asdict(question)).fetchall()
    return f"{seconds:.2f} s | {rows_scanned(json.loads(profile)):,}"


if __name__ == "__main__":
    print("| Question | Of | Index | Rows read | Full scan | Rows read |")
    with open_tables(Project(Path(sys.argv[1]))) as connection:
        for name, question in QUESTIONS.items():
            for user in ("u000001", None):
                both = (replace(question, user_id=user, full_scan=full) for full in (False, True))
                cells = " | ".join(measure(connection, one) for one in both)
                print(f"| {name} | {'One user' if user else 'All'} | {cells} |", flush=True)
