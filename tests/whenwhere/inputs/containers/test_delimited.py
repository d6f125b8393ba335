"""Plain rows and irregular ones are split by different engines, and nothing may show it."""

import random

import polars as pl
import pytest

from whenwhere.inputs.containers import delimited, irregular_rows, streams
from whenwhere.inputs.containers.layout import Layout

LAYOUT, FIELDS = Layout(("a", "b", "c"), 1, fields_per_row=3), {"a": 0, "c": 2}
PLAIN = ["1,2,3", "x^,,", ",,", " , ,\t", "é, y ,z", "#,\0,NA"]
ODD = ["", "1,2", "1,2\n1,2,3,", "1,2,3,4\n1,2", "1,2,3\r4,5,6", '"1,\n2",3,4', '1,2,3"']


def read(path):
    return as_tuples(delimited.read_batches(path, LAYOUT, FIELDS))


def as_tuples(batches):
    rows = pl.concat(batches, how="diagonal")
    problem = rows.get_column("problem", default=pl.Series([None] * rows.height))
    return rows.select("line", "a", "c", "skipped", problem=problem).rows()


@pytest.mark.parametrize("odd", ODD)
def test_an_odd_line_gives_the_same_wherever_it_comes(tmp_path, monkeypatch, odd):
    rng, path = random.Random(0), tmp_path / "log.csv"
    monkeypatch.setattr(streams, "BATCH_BYTES", 64)
    for at, ending in [(0, "\n"), (17, "\r\n"), (30, "\n")]:
        lines = rng.choices(PLAIN, k=30)
        lines.insert(at, odd)
        path.write_bytes(ending.join(["a,b,c", *lines]).encode())
        with path.open("rb") as file:
            assert read(path) == as_tuples(irregular_rows.read_blocks([file], LAYOUT, FIELDS, 1))


def test_a_stray_quote_may_swallow_many_blocks_of_a_later_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(irregular_rows, "BLOCK_BYTES", 64)
    path = tmp_path / "log.csv"
    path.write_text("a,b,c\n" + "1,2,3\n" * 50 + '1,"2,3\n' + "4,5,6\n" * 50)
    rows = read(path)
    assert [line for line, *_ in rows] == [*range(2, 103)]
    assert [line for line, *_, problem in rows if problem] == [52]
