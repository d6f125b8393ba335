"""Towns and countries, at spots that any atlas settles."""

import polars as pl
import pytest

from whenwhere.geography import towns


def named(*positions):
    rows = pl.DataFrame(positions, {"latitude": pl.Float64, "longitude": pl.Float64}, orient="row")
    return towns.with_towns(rows).select("town", "country").rows()


@pytest.mark.parametrize(
    ("position", "town", "country"),
    [
        pytest.param((48.8867, 2.3431), "Paris", "FR", id="a district is its city"),
        pytest.param((48.8049, 2.1204), "Versailles", "FR", id="a neighbour is itself"),
        pytest.param((-33.8568, 151.2153), "Sydney", "AU", id="south and east"),
        pytest.param((48.5725, 7.8100), "Kehl", "DE", id="across a river from a large city"),
        pytest.param((42.3150, -83.0364), "Windsor", "CA", id="south of the border, in Canada"),
        pytest.param((23.0, 3.0), None, "DZ", id="desert"),
        pytest.param((22.6, 102.4), None, "VN", id="in the time zone of another country"),
        pytest.param((30.0, -40.0), None, None, id="ocean"),
        pytest.param((None, None), None, None, id="no position"),
    ],
)
def test_a_position_has_its_town_and_country(position, town, country):
    assert named(position) == [(town, country)]


def test_rows_keep_their_order_however_many_are_named_at_once(monkeypatch):
    monkeypatch.setattr(towns, "_POSITIONS_AT_ONCE", 2)
    oslo, lima, cairo = (59.91, 10.75), (-12.05, -77.04), (30.05, 31.24)
    found = [town for town, _ in named(oslo, lima, (None, None), cairo, oslo)]
    assert found == ["Oslo", "Lima", None, "Cairo", "Oslo"]
