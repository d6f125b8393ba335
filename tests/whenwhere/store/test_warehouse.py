import polars as pl
import pytest

from whenwhere.store.provenance import Provenance
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.schema import INTEGER, Column, Table

TABLE = Table("numbers", "", ("n",), (Column("n", INTEGER, ""),))
FIRST, SECOND = (Provenance(inputs={}, settings={}, code=code) for code in "ab")


@pytest.mark.parametrize("rows", [{"n": [1, None]}, {"n": ["one"]}, {"other": [1]}])
def test_rows_that_break_the_declaration_leave_the_earlier_table(tmp_path, rows):
    warehouse = Warehouse(tmp_path, 1)
    warehouse.write(TABLE, None, pl.DataFrame({"n": [7], "extra": [0]}), FIRST)
    with pytest.raises((ValueError, pl.exceptions.PolarsError)):
        warehouse.write(TABLE, None, pl.DataFrame(rows), SECOND)
    assert [path.name for path in (tmp_path / "numbers").iterdir()] == ["all.parquet"]
    assert pl.read_parquet(warehouse.path(TABLE, None)).rows() == [(7,)]
    assert warehouse.provenance(TABLE, None) == FIRST
