"""Each library's own error, from a write that really finds no room."""

import os
import resource
import sqlite3
import sys
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet
import pytest

from whenwhere.base.errors import UserError
from whenwhere.base.full_disk import FullDiskError, explaining_full_disk
from whenwhere.resources.catalog import refresh_catalog
from whenwhere.store.store import Store
from whenwhere.tables import TABLES
from whenwhere.tables.usage import PATTERNS
from whenwhere.usage.aum.fitting import _save_array

ROWS = pl.DataFrame({"number": np.random.default_rng(0).random(10_000)})


@pytest.fixture(autouse=True)
def without_bytecode(monkeypatch):
    """Python would keep a module's compiled code that the limit has cut short."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@contextmanager
def room_for(most_bytes):
    """Pytest's own files are past the limit, so nothing may be printed in the block."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def in_sqlite(path, setting="journal_mode = wal"):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"pragma {setting}; create table t as select zeroblob(99999)")


def blamed_on_an_input(path):
    try:
        ROWS.write_csv(path)
    except OSError as error:
        raise UserError("a.zip cannot be read") from error


WRITERS = {
    "polars": ROWS.write_parquet,
    "polars lazily": lambda path: ROWS.lazy().sink_parquet(path),
    "polars as text": ROWS.write_csv,
    "pyarrow": lambda path: pyarrow.parquet.write_table(ROWS.to_arrow(), path),
    "duckdb": lambda path: duckdb.from_arrow(ROWS.to_arrow()).write_parquet(str(path)),
    "sqlite": in_sqlite,
    "sqlite's own code": lambda path: in_sqlite(":memory:", "max_page_count = 2"),
    "only the last bytes of an array": lambda path: _save_array(path, np.zeros(500)),
    "behind another error": blamed_on_an_input,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writer_gives_the_same_line(tmp_path, writer):
    expected = pytest.raises(
        FullDiskError, match=r"^A file could not be written: [\w /]+\. Nothing"
    )
    with expected, room_for(4096), explaining_full_disk():
        WRITERS[writer](tmp_path / "file")


@pytest.mark.parametrize(
    "error", [PermissionError(13, os.strerror(13)), UserError(f"{os.strerror(28)}.csv is empty")]
)
def test_other_errors_stay_as_they_are(error):
    with pytest.raises(type(error)), explaining_full_disk():
        raise error


@pytest.mark.parametrize("most_bytes", [4096, 14_000])
def test_a_catalog_that_found_no_room_is_made_by_the_next_run(tmp_path, most_bytes):
    catalog, store = tmp_path / "ours.duckdb", Store(tmp_path)
    with pytest.raises(FullDiskError), room_for(most_bytes), explaining_full_disk():
        refresh_catalog(catalog, store, TABLES.values(), ())
    refresh_catalog(catalog, store, [PATTERNS], ())
    with duckdb.connect(catalog, read_only=True) as client:
        assert ("patterns",) in client.sql("show tables").fetchall()
