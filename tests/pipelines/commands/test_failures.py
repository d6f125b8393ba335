"""Crashes, a full disk and rival runs, with real processes."""

import json
import re
import resource
import shutil

import duckdb
import numpy as np
import pytest

from tests.support import (
    ask,
    assert_same_tables,
    build,
    only_tables,
    start,
    wait_for,
    write_project,
)
from whenwhere.resources.project import Project

SETTINGS = 'timezone = "UTC"\nshards = 24\n[usage]\npath = "*.csv"\n[usage.aum]\nsweeps = 60\n'
USES = "select sum(count)::int from usage_records"


def day(number, rows=600):
    """Its bytes are random, so that many rows make a large part however it is compressed."""
    lines = (
        f"u{n % 150},2024-01-0{number} {n % 23:02}:00,l{n % 7},a{n % 5},{size}\n"
        for n, size in enumerate(np.random.default_rng(0).integers(1 << 36, size=rows))
    )
    return "user_id,time,location_id,app_id,bytes\n" + "".join(lines)


@pytest.fixture(scope="module")
def before_and_after(tmp_path_factory):
    """A project with one day built and a second waiting, and the same with both built."""
    before, after = (tmp_path_factory.mktemp(name) for name in ("before", "after"))
    build(write_project(before, SETTINGS, monday=day(1)), "usage_records")
    write_project(before, SETTINGS, tuesday=day(2))
    with only_tables():
        build(write_project(after, SETTINGS, monday=day(1), tuesday=day(2)), "patterns")
    return before, after


@pytest.fixture
def folder(before_and_after, tmp_path):
    return shutil.copytree(before_and_after[0], tmp_path / "moved")


def test_kills_leave_tables_whole_and_the_fit_goes_on(folder, before_and_after):
    store = folder / ".whenwhere"
    with start("run", folder, "--select", "patterns") as process:
        wait_for(lambda: any(store.glob("pending/usage_records/0*")), process)
        process.kill()
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as client:
        assert client.sql(USES).fetchall() == [(600,)]

    def sweeps():
        chains = store.glob("scratch/patterns/*/chain.json")
        return sum(len(json.loads(chain.read_text())["history"]) for chain in chains)

    with start("run", folder, "--select", "patterns") as process:
        wait_for(lambda: sweeps() >= 3, process)
        process.kill()
    # A fit that began again would write this anew.
    (vocabulary,) = store.glob("scratch/patterns/*/log.json")
    written = vocabulary.stat().st_mtime_ns
    assert build(folder, "patterns") == {"patterns"}
    (vocabulary,) = store.glob("data/patterns/*/log.json")
    assert vocabulary.stat().st_mtime_ns == written
    assert_same_tables(folder, before_and_after[1], ["usage_records", "patterns"])


@pytest.mark.parametrize(
    ("most_bytes", "rows"), [(1 << 20, 300_000), (1 << 15, 600)], ids=["rows", "history"]
)
def test_a_full_disk_gets_one_line_and_loses_nothing(folder, most_bytes, rows, monkeypatch):
    """No file may grow past a limit, which to a writer is the same."""
    write_project(folder, SETTINGS.replace("24", "1"), wednesday=day(3, rows))
    # Python would keep compiled code that the limit has cut short.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    process = start("run", folder, "--select", "usage_records", preexec_fn=limit)
    # Lines of progress start with the time.
    (line,) = re.findall(r"^(?!\d\d:).+", process.communicate()[1], re.M)
    assert (process.returncode, line[:34]) == (1, "Error: A file could not be written")
    assert ask(folder, USES).item() == 600
    build(folder, "usage_records")
    assert ask(folder, USES).item() == 1200 + rows


def test_a_second_run_waits_for_the_first(folder):
    with Project(folder).lock():
        second = start("run", folder, "--select", "usage_records")
        assert "Waiting for it to finish" in second.stderr.readline()
        build(folder, "usage_records")
    assert second.communicate()[0].startswith("Nothing to do")
