"""The time of each feature through the command, the Python API, SQL and the UI.

Usage: python -m benchmarks.speed.interfaces DIR USERS. It simulates two weeks of so many users
there, with both logs, and builds them. A second call uses what the first built.
"""

import shlex
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

import whenwhere as ww
from tests.browser import chromium
from tests.support import start
from whenwhere.resources.project import Project

QUERIES = {
    "A count of records": "select count(*) from usage_records",
    "The log by app": "select app_id, count(*) from usage_log group by all",
    "One user's log": "from usage_log where user_id = 'u000001'",
    "A search for stays": "from search_diary(place := 'Home')",
    "A search for actions": "from search_diary(sensor := 'app', hours := '22-6')",
}


@contextmanager
def timed(interface: str, work: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{time.perf_counter() - started:7.2f} s  {interface}: {work}", flush=True)


def command(line: str, folder: Path, scratch: str = "") -> None:
    name, *options = (word.replace("OUT", scratch) for word in shlex.split(line))
    with timed("command", line):
        process = start(name, folder, *options)
        _, errors = process.communicate()
    if process.returncode:
        sys.exit(errors)


def time_commands(folder: Path) -> None:
    zone = ww.open(folder).table("zone_presence").sort("people")["zone_id"][-1]
    with tempfile.TemporaryDirectory() as scratch:
        questions = "query_id,user_id,time\n1,u000001,2025-03-17 09:00\n"
        Path(scratch, "questions.csv").write_text(questions)
        for line in (
            *("status", "run", "sql 'select count(*) from usage_records'", "places"),
            *("search --place Home", "search --sensor app --hours 22-6", "search --country US"),
            f"event --zone {zone} --from '2025-03-12 18:00' --to 22:00",
            *(f"predict OUT/questions.csv --target {target}" for target in ("location", "app")),
            *("report --user u000001 --out OUT/page.html", "release --aggregates --dry-run"),
            *("export OUT/traces", "export OUT/counts --min-count 15"),
            "export OUT/days --table daily_features --format csv --personal",
            "export OUT/diary --table diary --format geojson --personal",
        ):
            command(line, folder, scratch)


def time_api(folder: Path) -> None:
    zone, inputs = Project(folder).settings.timezone, folder / "inputs"
    with timed("API", "open, and a table"):
        ww.open(folder).table("places")
    with timed("API", "read_lifelog"):
        readings = ww.read_lifelog([inputs / "location", inputs / "wifi"], timezone=zone)
    with timed("API", f"Diary of {len(readings):,} readings"):
        ww.Diary.from_readings(readings, zone)
    with timed("API", "read_usage"):
        log = ww.read_usage(inputs / "usage", timezone=zone)
    with timed("API", f"UsagePatterns of {len(log):,} rows"):
        patterns = ww.UsagePatterns.fit(log, zone)
    with timed("API", "and transform"):
        patterns.transform(log)
    with timed("API", "UsagePredictor"):
        predictor = ww.UsagePredictor.fit(log, zone)
    with timed("API", "and 10,000 answers"):
        predictor.predict_proba(log.select("user_id", "time").head(10_000), "location", top=3)
    with timed("API", "LoadForecast, with its anomalies"):
        load = ww.LoadForecast.fit(log, zone)
        _ = load.forecast, load.anomalies
    towers = pl.read_csv(inputs / "towers.csv").rename({"tower": "location_id"})
    with timed("API", "Population, with presence and trips"):
        people = ww.Population.fit(log, zone, locations=towers)
        _ = people.zone_presence, people.zone_trips


def time_sql(folder: Path) -> None:
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as client:
        for work, text in QUERIES.items():
            with timed("SQL", work):
                client.sql(text).pl()


def time_ui(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with chromium() as browser, start("ui", folder, "--port", port, stdout=None) as server:
        try:
            server.stderr.readline()
            page = browser.new_page()
            page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
            for work, path, text in (
                ("from the start to a table's page", "assets/events", "Finds stays and trips"),
                ("another table's page", "assets/places", "Sums up the stays"),
                ("the list of tables", "assets", "action_contrasts"),
            ):
                with timed("UI", work):
                    page.goto(f"http://127.0.0.1:{port}/{path}", timeout=120_000)
                    page.get_by_text(text).first.wait_for(timeout=120_000)
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


if __name__ == "__main__":
    project, users = Path(sys.argv[1]), int(sys.argv[2])
    if not project.exists():
        command(f"simulate --users {users} --days 14 --seed 7", project)
    command("run", project)
    for measure in (time_commands, time_api, time_sql, time_ui):
        measure(project)
