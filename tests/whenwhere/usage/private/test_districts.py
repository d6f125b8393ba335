"""H3 cells without a public list. The noise cannot be seeded, so the bounds are wide."""

import numpy as np
import polars as pl
import polars_h3
import pytest

from tests.whenwhere.usage.private.town import cell_rows, cells_at, release_of
from whenwhere.usage.private.districts import children, parents
from whenwhere.usage.private.invented_people import InventedPeople
from whenwhere.usage.private.release import UNIT

TOWN = cell_rows(600)
(HIDEOUT,) = cells_at([-30.0])


@pytest.fixture(scope="module")
def release():
    loner = [("loner", 170 + hour, HIDEOUT, "mail", 10**6) for hour in range(200)]
    return release_of(TOWN + loner, epsilon=8, public={}, h3_resolution=8)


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


def test_every_level_is_paid_for(release):
    scales = [noisy.noise_scale for noisy in release.statistics.values()]
    assert "districts" in release.statistics
    assert sum((UNIT / scale) ** 2 / 2 for scale in scales) == pytest.approx(release.cost.rho)


def test_when_no_region_is_selected_everyone_is_at_other():
    release = release_of(TOWN[:2], public={}, h3_resolution=8)
    assert set(InventedPeople(release, 0).traces(np.arange(9))["location_id"]) == {"other"}


@pytest.mark.parametrize("resolution", [0, 1, 8])
def test_a_cell_is_among_the_children_of_its_parent(resolution):
    cell = parents(pl.Series([HIDEOUT]), resolution)
    parent = parents(cell, max(resolution - 2, 0))
    assert cell.item() in children(parent.to_list(), resolution).ids
