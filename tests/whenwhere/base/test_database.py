import datetime as dt
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pytest

from whenwhere.base import database
from whenwhere.base.database import query
from whenwhere.base.errors import UserError


@pytest.fixture(autouse=True)
def statements_are_given_as_text(monkeypatch):
    monkeypatch.setattr(database, "statement", str)


def parquet(folder, value):
    folder.mkdir(exist_ok=True)
    pl.DataFrame({"value": [value]}).write_parquet(folder / "rows.parquet")
    return [folder / "rows.parquet"]


def meet_before(monkeypatch, text, threads):
    """Each thread's first query waits, with its session set up, until all have theirs."""
    barrier, met = threading.Barrier(threads, timeout=60), set()

    def statement(name):
        if name == text and threading.get_ident() not in met:
            met.add(threading.get_ident())
            barrier.wait()
        return name

    monkeypatch.setattr(database, "statement", statement)


def test_queries_that_run_together_keep_their_own_views_macros_and_zones(tmp_path, monkeypatch):
    text = """select file.value as file, frame.value as frame, mine() as macro,
        timestamptz '2025-01-01 00:00Z'::timestamp as clock from file, frame"""
    meet_before(monkeypatch, text, 4)

    def ask(n):
        tables = {"file": parquet(tmp_path / str(n), n), "frame": pl.DataFrame({"value": [n]})}
        macros = [f"create or replace macro mine() as {n}"]
        return query(text, tables, timezone=f"Etc/GMT-{n}", macros=macros).row(0)

    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(ask, range(1, 5))]
    assert found == [(n, n, n, dt.datetime(2025, 1, 1, n)) for n in range(1, 5)]
    for left_over in ("from file", "from frame", "select mine()"):
        with pytest.raises(duckdb.CatalogException):
            query(left_over, {})


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(database, "_QUERY_MEMORY_MB", 100)
    monkeypatch.setattr(database, "_DATABASE", database._SharedDatabase())


def test_threads_share_one_limit_and_a_query_that_lacks_memory_runs_again_alone(
    little_memory, monkeypatch
):
    # With nowhere to spill, the table of one query fits and those of two do not.
    hold = "create table held as select hash(range) as value from range(7_000_000)"
    query("select 1", {}, macros=["set max_temp_directory_size = '0B'", "set threads = 1"])
    attempts, first_holds, second_ended = [], threading.Event(), threading.Event()

    def second_waits_to_be_alone():
        return len(attempts) == 2 and database._DATABASE._entrance.locked()

    def statement(name):
        if name == hold:
            attempts.append(name)
        elif not first_holds.is_set():
            first_holds.set()
            while not (second_waits_to_be_alone() or second_ended.wait(0.01)):
                pass
        return name

    monkeypatch.setattr(database, "statement", statement)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(query, "select count(*) from held", {}, macros=[hold])
        assert first_holds.wait(60)
        second = pool.submit(query, "select count(*) from held", {}, macros=[hold])
        second.add_done_callback(lambda _: second_ended.set())
    assert [first.result().item(), second.result().item()] == [7_000_000] * 2
    assert len(attempts) == 3


def test_a_query_that_lacks_memory_alone_fails_and_the_next_runs(little_memory):
    with pytest.raises(duckdb.OutOfMemoryException):
        query("select len(list(hash(range))) from range(100_000_000)", {})
    assert query("select 1", {}).item() == 1


def test_a_replaced_file_is_read_anew(tmp_path):
    assert [query("from t", {"t": parquet(tmp_path, n)}).item() for n in range(3)] == [0, 1, 2]


@pytest.mark.parametrize("name", ["a?c", "a*c", "a[b]c", "**", "a'\"c", "a%20c#{b,c}", "~", "a\nc"])
def test_a_folder_is_taken_by_its_very_name(tmp_path, monkeypatch, name):
    parquet(tmp_path / "abc", 0)
    monkeypatch.chdir(tmp_path)
    files = [path.relative_to(tmp_path) for path in parquet(tmp_path / name, 1)]
    assert query("from t", {"t": files})["value"].to_list() == [1]


def test_a_backslash_is_refused_since_duckdb_would_take_it_for_a_slash(tmp_path):
    with pytest.raises(UserError, match="backslash"):
        query("from t", {"t": [tmp_path / "old\\new" / "rows.parquet"]})
