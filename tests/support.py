"""Builders of small logs and projects."""

import datetime as dt
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from whenwhere.lifelog.diary.macros import MACROS
from whenwhere.pipelines import execution
from whenwhere.pipelines.cli import app
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.factory import build_and_check
from whenwhere.resources.catalog import refresh_catalog
from whenwhere.resources.engine.lineage import parents_first
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables
from whenwhere.tables import TABLES
from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.schema import INSTANT
from whenwhere.usage.aum.fitting import fit
from whenwhere.usage.aum.model import count_user_patterns
from whenwhere.usage.records import bin_records

MONDAY = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
METRES_PER_DEGREE = 111_195.08
# A whole run draws no release of aggregates, and the simulated city has no extract.
FROM_OSM = ("osm_extract", "osm_pois", "map_lines")
OF_A_WHOLE_RUN = [name for name in TABLES if TABLES[name] not in COUNTED and name not in FROM_OSM]


def at_hours(column):
    return pl.lit(MONDAY) + pl.duration(seconds=(pl.col(column) * 3600).round().cast(pl.Int64))


def records(rows, bin_minutes=60):
    """`usage_records` in UTC, from (user, hours since Monday, location, app, count)."""
    names = ["user_id", "hours", "location_id", "app_id", "count"]
    log = pl.DataFrame(rows, names, orient="row").with_columns(time=at_hours("hours"))
    log = log.with_columns(
        local_time=pl.col("time").dt.replace_time_zone(None), bytes=pl.lit(None, pl.Int64)
    )
    return bin_records(log, bin_minutes, "UTC")


def random_records(seed, users=4, rows=30, locations=4, apps=5):
    rng = np.random.default_rng(seed)
    return records(
        [
            (
                f"u{user}",
                int(rng.choice([8, 9, 14, 21])) + 24 * int(rng.integers(4)),
                f"l{rng.integers(locations)}",
                f"a{rng.integers(apps)}",
                int(rng.integers(1, 4)),
            )
            for user in range(users)
            for _ in range(rows)
        ]
    )


def planted_records(hours=(4, 12, 20), users=60, days=12, seed=0):
    """Everyone has one pattern around each hour, with a place and an app of their own for it."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        places, apps = rng.permutation(30), rng.permutation(20)
        for day in range(days):
            for number, hour in enumerate(hours):
                time = 24 * day + hour + float(np.clip(rng.normal(0, 1.2), -3.9, 3.9))
                rows.append((f"u{user}", time, f"l{places[number]}", f"a{apps[number]}", 2))
    return records(rows, 30)


def fitted(table, bin_minutes, *options, **named):
    """The shared patterns and `user_patterns`."""
    patterns, assigned = fit(table, bin_minutes, *options, **named)
    return patterns, count_user_patterns(assigned)


def actions(rows, user="me", timezone="UTC"):
    """Readings from (minutes since Monday, sensor, a value or metres north of 10°N 20°E)."""
    table = [
        (minutes / 60, sensor, what, None, None)
        if isinstance(what, str)
        else (minutes / 60, sensor, None, 10 + what / METRES_PER_DEGREE, 20.0)
        for minutes, sensor, what in rows
    ]
    schema = {"hours": float, "sensor": str, "value": str, "latitude": float, "longitude": float}
    frame = pl.DataFrame(table, schema, orient="row", strict=False)
    return frame.with_columns(
        user_id=pl.lit(user),
        time=at_hours("hours"),
        timezone=pl.lit(timezone),
        end_time=pl.lit(None, INSTANT),
        accuracy_m=pl.lit(None, float),
        category=pl.lit(None, str),
        place_name=pl.lit(None, str),
        distance_m=pl.lit(None, float),
        device=pl.lit(None, str),
        is_carried=True,
    )


def write_project(folder, settings, **files):
    """A keyword such as `log` becomes log.csv. `files={...}` gives whole names."""
    named = files.pop("files", {}) | {f"{stem}.csv": text for stem, text in files.items()}
    for name, content in {"whenwhere.toml": settings, **named}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def build(folder, *tables):
    """Runs the project, and returns the names of the tables that were out of date."""
    return {
        table.name for table, rebuilt in run(Project(folder), tables).was_rebuilt.items() if rebuilt
    }


def execute_directly(build, recipes, shards):
    """Does the assets' work with no events, plots or history, which take most of a small run."""
    rebuilt = set()
    for recipe in parents_first(recipes):
        own = [*shards] if recipe.table.sharded else [None]
        built, problems = build_and_check(
            build, recipe, [] if build.is_left_out(recipe.table) else own
        )
        assert problems.keys() <= {check.__name__ for check in recipe.warnings}
        rebuilt |= {recipe.table.name} if built else set()
    return rebuilt


@contextmanager
def only_tables(has_catalog=False):
    """Leaves out Dagster, and the catalog, which takes longer to make than a few tables do."""
    with (
        mock.patch.object(execution, "execute", execute_directly),
        mock.patch(
            "whenwhere.resources.project.refresh_catalog",
            refresh_catalog if has_catalog else lambda *_: None,
        ),
    ):
        yield


def command(*arguments):
    """What the command prints, on one line."""
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return " ".join(result.stdout.split())


def ask(folder, query):
    with open_tables(Project(folder), named_in(query)) as connection:
        return connection.sql(query).pl()


def ask_among_all(folder, query):
    """As `whenwhere sql` does, which makes a view of every table, however old or damaged."""
    with open_tables(Project(folder), with_comments=True) as connection:
        return connection.sql(query).pl()


def named_in(query):
    """The tables that a query can need. A view of every table takes far longer than the query."""
    words = set(re.findall(r"\w+", query))
    has_macro = any(macro.removeprefix("macros/") in words for macro in MACROS)
    named = [table for name, table in TABLES.items() if name in words]
    return named if named and not has_macro else TABLES.values()


def copy_inputs(project, folder, more_settings):
    """The same inputs and releases, with nothing built."""
    for name in ("inputs", "whenwhere.releases"):
        shutil.copytree(project / name, folder / name)
    return write_project(folder, more_settings + (project / "whenwhere.toml").read_text())


def assert_same_tables(folder, other, names):
    tables = [TABLES[name] for name in names]
    with (
        open_tables(Project(folder), tables) as ours,
        open_tables(Project(other), tables) as theirs,
    ):
        for name in names:
            # The audit's private trial draws fresh noise, and warnings are worded shard by shard.
            rows = "where traces != 'synthetic_traces'" if name == "privacy_metrics" else ""
            rows = (
                "where topic not in ('Synthetic traces', 'Needs attention')"
                if name == "report"
                else rows
            )
            query = f"from {name} {rows} order by all"
            assert_frame_equal(ours.sql(query).pl(), theirs.sql(query).pl(), check_exact=True)


def start(*arguments, **options):
    """The command, in a process of its own."""
    command = [
        sys.executable,
        "-c",
        "from whenwhere.pipelines.cli import main; main()",
        *map(str, arguments),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes | options)


def wait_for(is_there, process):
    while not is_there():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def snapshot(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
