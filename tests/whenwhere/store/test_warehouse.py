import datetime as dt

import polars as pl
import pytest

from whenwhere.store.store import Store
from whenwhere.store.warehouse import Warehouse
from whenwhere.store.writing import commit_written, write_rows
from whenwhere.tables.schema import DATE, INTEGER, Column, Table

TABLE = Table("numbers", "", ("n",), (Column("n", INTEGER, ""),))


@pytest.mark.parametrize("rows", [{"n": [1, None]}, {"n": ["one"]}, {"other": [1]}])
def test_rows_that_break_the_declaration_leave_the_earlier_table(tmp_path, rows):
    warehouse = Warehouse(Store(tmp_path), 1)
    first = write_rows(warehouse, TABLE, None, pl.DataFrame({"n": [7], "extra": [0]}))
    commit_written(warehouse, [first])
    index = warehouse.index(TABLE)
    with pytest.raises((ValueError, pl.exceptions.PolarsError)):
        write_rows(warehouse, TABLE, None, pl.DataFrame(rows))
    warehouse.store.publish()
    assert [pl.read_parquet(path).rows() for path in tmp_path.rglob("*.parquet")] == [[(7,)]]
    assert warehouse.index(TABLE) == index


def test_a_date_is_written_again_when_only_the_name_of_a_column_changes(tmp_path):
    warehouse, monday = Warehouse(Store(tmp_path), 1), dt.date(2024, 1, 1)
    for name in ("metres", "distance_m"):
        columns = Column("local_date", DATE, ""), Column(name, INTEGER, "")
        table = Table("walks", "", ("local_date",), columns, dated=True)
        rows = pl.DataFrame({"local_date": [monday], name: [7]})
        commit_written(warehouse, [write_rows(warehouse, table, None, rows)])
        assert warehouse.scan(table).collect().rows() == [(monday, 7)]
