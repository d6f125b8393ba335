import json

import polars as pl
import pytest

from tests.support import ask
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.table_export import export_tables
from whenwhere.resources.project import Project


def test_tables_leave_in_three_formats_and_personal_ones_need_the_flag(city, tmp_path):
    with pytest.raises(UserError, match="places holds personal data"):
        export_tables(Project(city), tmp_path, ["patterns", "places"], "csv", personal=False)
    assert not any(tmp_path.iterdir())
    for suffix in ("csv", "parquet", "geojson"):
        export_tables(Project(city), tmp_path, ["places", "diary"], suffix, personal=True)
    places = ask(city, "from places")
    assert pl.read_parquet(tmp_path / "places.parquet").equals(places)
    assert (
        len(pl.read_csv(tmp_path / "diary.csv")) == ask(city, "select count(*) from diary").item()
    )
    features = json.loads((tmp_path / "places.geojson").read_text())["features"]
    points = [(f["properties"]["place_id"], *f["geometry"]["coordinates"]) for f in features]
    assert points == places.select("place_id", "longitude", "latitude").drop_nulls().rows()
