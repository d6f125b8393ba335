import datetime as dt
import re

import numpy as np
import polars as pl
import polars_h3
import pytest
from scipy.stats import norm

from tests.support import records
from whenwhere.base.errors import UserError
from whenwhere.privacy.aggregates import contributions, mechanism
from whenwhere.privacy.aggregates.contributions import PAIR, Scope, count_shard
from whenwhere.privacy.aggregates.datasheet import aggregates_datasheet
from whenwhere.privacy.aggregates.margins import margins, threshold
from whenwhere.privacy.aggregates.mechanism import aggregate_budget, budget_weights, draw_aggregates
from whenwhere.privacy.aggregates.release import COUNTED, AggregateTerms
from whenwhere.privacy.aggregates.zones import with_zones, zones_of_locations
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.release import UNIT, Listing, Spending
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.resources.compute import Threads
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.usage.features import cell_centres

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
ZONES = pl.DataFrame({"location_id": [f"l{n}" for n in range(200)]}).with_columns(
    zone_id=pl.format("z{}", pl.int_range(200) // 2)
)


def terms(epsilon=1.0, public=True, **more):
    listed = {"zone": Listing.of(ZONES)} if public else {}
    return AggregateTerms(
        epsilon=epsilon, delta=1e-9, timezone="UTC", bin_minutes=60, public=listed, **more
    )


def draw(rows, *options, **named):
    return draw_aggregates([rows], terms(*options, **named), ZONES, Threads(1))


def crowd(visits, users, name="u"):
    """So many users, who all have these (hours since Monday, location, uses)."""
    one = records([("", hours, location, "", uses) for hours, location, uses in visits])
    ids = pl.DataFrame({"user_id": [f"{name}{n}" for n in range(users)]})
    return ids.join(one.drop("user_id"), how="cross")


def test_with_little_noise_the_counts_are_those_worked_by_hand():
    visits = [
        *((8, "l0", 1), (8, "l1", 1), (8, "l4", 1)),  # twice in z0, and less in z2
        *((9, "l2", 1), (10, "unknown", 1), (11, "l0", 1)),
        *((23, "l2", 1), (25, "l0", 1)),  # after 12 hours, and then over midnight
    ]
    release = draw(crowd(visits, 30), epsilon=1000.0)
    # The noise is below 0.2, and may leave a count of 1 in an empty cell.
    presence, flows = (
        {row[:3]: row[3] for row in release.rows(table).rows() if row[3] > 2} for table in COUNTED
    )
    seen = [
        *(("z0", MONDAY, 8), ("z0", MONDAY, 11), ("z0", TUESDAY, 1)),
        *(("z1", MONDAY, 9), ("z1", MONDAY, 23), ("z2", MONDAY, 8)),
    ]
    assert presence == pytest.approx(dict.fromkeys(seen, 30), abs=1)
    trips = [("z0", "z1", MONDAY), ("z1", "z0", MONDAY), ("z1", "z0", TUESDAY)]
    assert flows == pytest.approx(dict.fromkeys(trips, 30), abs=1)


NEIGHBOURS = {
    "everywhere, for months": [(h * 3, f"l{h * 7 % 200}", 1 + h % 3) for h in range(900)],
    "shuttling all day": [(h, f"l{h % 2 * 2}", 10**9) for h in range(48)],
    "seen once": [(8, "l198", 1)],
    "in no zone": [(h, "unknown", 1) for h in range(99)],
}


@pytest.mark.parametrize("visits", NEIGHBOURS)
def test_one_user_moves_no_statistic_by_more_than_a_unit(visits):
    zones = ZONES["zone_id"].unique().to_list()
    pairs = pl.DataFrame([(a, b) for a in zones for b in zones], PAIR, orient="row")
    bounds = {PRIVATE_PRESENCE.name: 2.0, PRIVATE_FLOWS.name: 1.5}
    scope = Scope(terms(), ZONES, zones, [MONDAY, TUESDAY], pairs, bounds)
    others = pl.concat([crowd([(h, f"l{h % 6}", 1) for h in range(30)], 2, n) for n in "az"])
    both = pl.concat([others, crowd(NEIGHBOURS[visits], 1, "m")])
    moved = {}
    rounds = contributions.count_extent, contributions.count_reach, contributions.count_tables
    for counter in rounds:
        without, within = (count_shard(counter, scope, rows) for rows in (others, both))
        for name, counts in within.items():
            signed = pl.concat([counts, without[name].with_columns(-pl.col("units"))])
            moved[name] = signed.group_by(pl.exclude("units")).sum()["units"].to_numpy()
    assert moved.keys() == budget_weights(terms()).keys()
    assert all((change**2).sum() <= UNIT**2 for change in moved.values())
    assert np.count_nonzero(moved["zones"]) <= MAX_ITEMS_PER_USER
    if len(NEIGHBOURS[visits]) > 1 and visits != "in no zone":
        assert all(np.linalg.norm(moved[table.name]) > 0.99 * UNIT for table in COUNTED)


@pytest.mark.parametrize("public", [True, False])
def test_the_noise_of_all_statistics_adds_up_to_the_cost(public):
    budget = aggregate_budget(terms(public=public))
    rho = sum(0.5 / budget.noise_users(name) ** 2 for name in budget_weights(terms()))
    assert 0.999 * budget.cost.rho < rho <= budget.cost.rho
    assert (budget.cost.selection_delta > 0) != public
    assert budget.cost.rho == pytest.approx(TracesBudget(terms()).cost.rho, rel=0.05)


@pytest.mark.parametrize("true_sds", [0, 1.5, 3, 4, 5, 7, 20])
def test_the_margin_holds_among_published_cells_whatever_their_true_count(true_sds):
    from_normal = norm.isf(np.linspace(0, 1, 4002)[1:-1] * norm.sf(4.2 - true_sds))
    found = margins(30 * (true_sds + from_normal), 30 * 4.2, 30)
    assert np.mean(np.abs(30 * from_normal) <= found + 1e-6) >= 0.949
    if true_sds == 20:
        assert found == pytest.approx(30 * 1.96, abs=0.01)


@pytest.mark.parametrize("cells", [1, 5000, 4_000_000])
def test_few_empty_cells_clear_the_threshold(cells):
    assert cells * norm.sf(threshold(30, cells) / 30) <= 0.1001


def test_drawn_margins_hold_and_a_loner_leaves_no_zone_or_date():
    # Each zone's people are seen in four hours, so that nobody is clipped.
    sizes = {zone: 300 + 10 * zone for zone in range(50)}
    day = crowd([(hour, "l0", 1) for hour in range(4)], 1).drop("user_id", "location_id")
    people = pl.DataFrame(
        [(f"{zone}-{n}", f"l{2 * zone}") for zone, size in sizes.items() for n in range(size)],
        ["user_id", "location_id"],
        orient="row",
    )
    loner = crowd([(24 * 400, "l198", 1), (24 * 400 + 1, "l196", 1)], 1)
    rows = pl.concat([people.join(day, how="cross"), loner], how="diagonal")
    release = draw(rows, public=False)
    presence = release.rows(PRIVATE_PRESENCE)
    true = pl.col("zone_id").str.slice(1).cast(int).replace_strict(sizes)
    error = pl.col("users") - true * (pl.col("local_hour") < 4) * (pl.col("local_date") == MONDAY)
    assert 200 <= presence.height <= 204
    assert presence.select((error.abs() <= pl.col("margin")).mean()).item() > 0.87
    noise_sd = release.tables[PRIVATE_PRESENCE.name].noise_sd
    assert presence.select(error.abs().median()).item() == pytest.approx(0.674 * noise_sd, rel=0.4)
    assert release.rows(PRIVATE_FLOWS).height <= 3
    assert not any(text in release.model_dump_json() for text in ('"z99"', '"z98"', '"l0"'))
    assert release.zones == 50


def test_the_datasheet_says_what_clipping_takes(monkeypatch):
    monkeypatch.setattr(mechanism, "BOUNDS", np.full_like(mechanism.BOUNDS, 2.0))
    # Of 400 × 4 + 100 × 9 hours, the second crowd loses a third of theirs: 12% of all.
    light, heavy = ([(hour, "l0", 1) for hour in range(hours)] for hours in (4, 9))
    release = draw(pl.concat([crowd(light, 400), crowd(heavy, 100, "h")]), epsilon=1000.0)
    assert release.rows(PRIVATE_PRESENCE)["users"].sum() == pytest.approx(2200, abs=10)
    sheet = aggregates_datasheet(release, Account([Spending(release.cost)]), None)
    said = re.search(r"length of 2, which is 4 hours.*? by about ([\d.]+)%.*? about (\d+)%", sheet)
    assert [*map(float, said.groups())] == pytest.approx([12, 88], abs=1.01)


def test_of_many_zones_only_those_in_use_are_paired(monkeypatch):
    """Noise alone makes 16 ± 4 of the 98 empty zones look used."""
    sizes, add_noise = {}, Budget.add_noise

    def counted(budget, name, counts):
        sizes[name] = counts.size
        return add_noise(budget, name, counts)

    monkeypatch.setattr(Budget, "add_noise", counted)
    monkeypatch.setattr(mechanism, "ALWAYS_PAIRED_ZONES", 1)
    release = draw(crowd([(1, "l198", 1), (2, "l100", 1)], 50), epsilon=1000.0)
    assert sizes["pairs"] < 45**2
    assert release.rows(PRIVATE_FLOWS).filter(pl.col("trips") > 40).row(0)[:2] == ("z99", "z50")


def test_size_is_limited(monkeypatch):
    with pytest.raises(UserError, match="8,767,200 cells"):
        draw(None, first_date=dt.date(2020, 1, 1), last_date=dt.date(2029, 12, 31))
    monkeypatch.setattr(mechanism, "MAX_CELLS", 60)
    visits = [(1, "l0", 1), (2, "l0", 1), (3, "l2", 1)]
    release = draw(crowd(visits, 50), epsilon=1000.0)
    assert release.is_cut_to_size
    assert max(noisy.cells for noisy in release.tables.values()) <= 60
    monkeypatch.setattr(mechanism, "MAX_ZONES", 99)
    with pytest.raises(UserError, match="There are 100 zones"):
        draw(None)


@pytest.mark.parametrize(("logged", "zoned"), [(8, 6), (6, 6), (4, 4)])
def test_cells_and_towers_fall_in_coarse_cells(logged, zoned):
    # At the centre of a cell, since H3 cells do not nest exactly at their edges.
    centre = pl.DataFrame({"location_id": ["841fb47ffffffff"]}).select(cell_centres())
    towers = centre.with_columns(location_id=pl.lit("t"))

    def cell(resolution):
        return towers.select(
            polars_h3.latlng_to_cell("latitude", "longitude", resolution, pl.String)
        ).item()

    rows = pl.DataFrame({"location_id": [cell(logged)]})
    assert with_zones(rows, None, terms(zone_h3_resolution=6))["zone_id"].item() == cell(zoned)
    assert zones_of_locations(None, towers, False, zoned).rows() == [("t", cell(zoned))]
