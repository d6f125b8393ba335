"""H3 cells and towers without a public list. The noise cannot be seeded, so the bounds are wide."""

import numpy as np
import polars as pl
import polars_h3
import pytest
from scipy.stats import norm

from tests.support import write_project
from tests.whenwhere.privacy.traces.town import (
    cell_rows,
    cells_at,
    release_of,
    tower_release_of,
    tower_rows,
)
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.h3_cells import parents
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.privacy.traces.districts import children
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.resources.project import Project

TOWN = cell_rows(600)
(HIDEOUT,) = cells_at([-30.0])


@pytest.fixture(scope="module")
def release():
    loner = [("loner", 170 + hour, HIDEOUT, "mail", 10**6) for hour in range(200)]
    return release_of(TOWN + loner, epsilon=8, public={}, h3_resolution=8)


@pytest.fixture(scope="module")
def of_towers():
    loner = [("loner", 170 + hour, "hideout", "mail", 10**6) for hour in range(200)]
    return tower_release_of(tower_rows(400) + loner, epsilon=20)


def districts(cells):
    return pl.DataFrame({"cell": cells}).select(polars_h3.cell_to_parent("cell", 6))[:, 0]


def test_thinly_used_cells_stay_in_their_district(release):
    invented = InventedPeople(release, 0).traces(np.arange(600))["location_id"]
    assert (invented == "other").mean() < 0.15
    real = districts([row[2] for row in TOWN])
    assert districts(invented.filter(invented != "other")).is_in(real.implode()).mean() > 0.9


def test_the_list_shows_whole_districts_and_nothing_of_one_users_place(release):
    listed = release.cells.listings["location"].ids
    assert set(districts(listed).value_counts()["count"]) == {49}
    assert districts([HIDEOUT]).item() not in release.cells.districts
    assert HIDEOUT not in release.model_dump_json()


def test_thinly_used_towers_count_for_their_district(of_towers):
    invented = InventedPeople(of_towers, 0).traces(np.arange(400))["location_id"]
    road = districts(cells_at(np.linspace(50, 50.2, 400)))
    assert invented.is_in(road.implode()).mean() == pytest.approx(0.6, abs=0.2)
    assert (invented == "other").mean() < 0.1


def test_only_selected_towers_show_and_only_at_the_centre_of_their_district(of_towers):
    listed = of_towers.cells.listings["location"].table("id")
    cell = polars_h3.latlng_to_cell("latitude", "longitude", 6, pl.String)
    found = listed.with_columns(cell=cell)
    towers = found.filter(pl.col("id").ne_missing(pl.col("cell"))).select("id", "cell")
    assert towers.rows() == [("hub", districts(cells_at([50.5])).item()), ("unplaced", None)]
    centres = found.drop_nulls().select(polars_h3.cell_to_lat("cell") - pl.col("latitude"))
    assert centres[:, 0].abs().max() < 1e-6
    stored = of_towers.model_dump_json()
    for private in ("street", "hideout", "unused", *districts(cells_at([-30.0, 20.0]))):
        assert private not in stored


def test_the_export_places_districts_and_no_tower(of_towers, tmp_path):
    project = Project(write_project(tmp_path / "p", 'timezone = "UTC"\n[usage]\npath = "log.csv"'))
    project.ledger.count_path.parent.mkdir(exist_ok=True)
    project.ledger.add(of_towers, "")
    export_releases(project, tmp_path / "out", "parquet", personal=True)
    listed = pl.read_parquet(tmp_path / "out/locations.parquet")
    unplaced = listed.filter(pl.col("latitude").is_null() & pl.col("longitude").is_null())
    assert unplaced["location_id"].to_list() == ["hub", "unplaced"]
    assert listed.height > 2


def test_three_selections_stay_within_delta(of_towers):
    budget, votes = TracesBudget(of_towers.terms), [n for n in of_towers.statistics if "votes" in n]
    sigmas = np.array([(budget.threshold_users(n) - 1) / budget.noise_users(n) for n in votes])
    assert len(votes) == 3
    assert MAX_ITEMS_PER_USER * norm.sf(sigmas).sum() <= of_towers.cost.selection_delta < 1e-9


@pytest.mark.parametrize(
    ("drawn", "level"), [("release", "districts"), ("of_towers", "district_votes")]
)
def test_every_level_is_paid_for(request, drawn, level):
    release = request.getfixturevalue(drawn)
    scales = [noisy.noise_scale for noisy in release.statistics.values()]
    assert level in release.statistics
    assert sum((UNIT / scale) ** 2 / 2 for scale in scales) == pytest.approx(release.cost.rho)


def test_when_no_region_is_selected_everyone_is_at_other():
    release = release_of(TOWN[:2], public={}, h3_resolution=8)
    assert set(InventedPeople(release, 0).traces(np.arange(9))["location_id"]) == {"other"}


@pytest.mark.parametrize("resolution", [0, 1, 8])
def test_a_cell_is_among_the_children_of_its_parent(resolution):
    cell = parents(pl.Series([HIDEOUT]), resolution)
    parent = parents(cell, max(resolution - 2, 0))
    assert cell.item() in children(parent.to_list(), resolution).ids
