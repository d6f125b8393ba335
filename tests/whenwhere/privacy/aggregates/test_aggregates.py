import datetime as dt
import json
import re

import numpy as np
import polars as pl
import polars_h3
import pytest
from scipy.stats import norm

from tests.support import at_hours
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import Calendar
from whenwhere.privacy.aggregates import contributions, mechanism, own_counts
from whenwhere.privacy.aggregates.datasheet import aggregates_datasheet
from whenwhere.privacy.aggregates.grains import GRAINS, PAIR
from whenwhere.privacy.aggregates.margins import margins, threshold
from whenwhere.privacy.aggregates.mechanism import aggregate_budget, budget_weights, draw_aggregates
from whenwhere.privacy.aggregates.own_counts import SideTables
from whenwhere.privacy.aggregates.release import AggregateRelease, AggregateTerms
from whenwhere.privacy.aggregates.zones import with_zones, zones_of_locations
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.release import UNIT, Listing, NoisyCounts, Spending
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.resources.compute import Threads
from whenwhere.tables.aggregates import (
    COUNTED,
    PRIVATE_COMMUTERS,
    PRIVATE_FLOWS,
    PRIVATE_POOLED_FLOWS,
    PRIVATE_POOLED_PRESENCE,
    PRIVATE_PRESENCE,
    PRIVATE_RESIDENTS,
)
from whenwhere.usage.features import cell_centres

MONDAY = dt.date(2024, 1, 1)
ZONES = pl.DataFrame({"location_id": [f"l{n}" for n in range(200)]}).with_columns(
    zone_id=pl.format("z{}", pl.int_range(200) // 2)
)
FEW_ZONES = ZONES.head(30)


def date(day):
    return MONDAY + dt.timedelta(day)


def terms(epsilon=1.0, public=True, zones=ZONES, timezone="UTC", **more):
    listed = {"zone": Listing.of(zones)} if public else {}
    return AggregateTerms(
        epsilon=epsilon, delta=1e-9, timezone=timezone, bin_minutes=60, public=listed, **more
    )


@pytest.fixture
def draw(tmp_path_factory):
    def drawn(rows, *options, zones=FEW_ZONES, machines=(), **named):
        side_tables = SideTables(zones, None, pl.Series(machines, dtype=pl.String))
        stated, scratch = terms(*options, zones=zones, **named), tmp_path_factory.mktemp("counts")
        shards = rows if isinstance(rows, list) else [rows]
        return draw_aggregates(shards, stated, side_tables, Threads(1), scratch)

    return drawn


@pytest.fixture
def noiseless(monkeypatch):
    """Leaves out the noise and keeps the thresholds. It lists each statistic as it is drawn."""
    exact, spend = {}, Budget.add_noise

    def add_none(budget, name, counts):
        exact[name] = counts.copy()
        return NoisyCounts.of(counts, spend(budget, name, counts[:1]).noise_scale)

    monkeypatch.setattr(Budget, "add_noise", add_none)
    return exact


def crowd(visits, users, name="u"):
    """So many users, who all have rows at these (hours since Monday, location)."""
    one = pl.DataFrame(visits, ["hours", "location_id"], orient="row").select(
        "location_id", time=at_hours("hours"), count=1
    )
    clock = pl.col("time").dt.replace_time_zone(None)
    one = one.with_columns(local_time=clock, local_date=clock.dt.date())
    return pl.DataFrame({"user_id": [f"{name}{n}" for n in range(users)]}).join(one, how="cross")


def routine(home, work, days, hours=range(24)):
    """A row in each of the hours: at work from 09:00 to 17:00, and otherwise at home."""
    return [(24 * d + h, work if 9 <= h < 17 else home) for d in days for h in hours]


def totals(release, table, *by):
    count = pl.col(COUNTED[table]) * (pl.col("hours") if "hours" in table.schema else 1)
    return {row[:-1]: row[-1] for row in release.rows(table).group_by(by).agg(count.sum()).rows()}


def sheet_of(release):
    return aggregates_datasheet(release, Account([Spending(release.cost)]), None)


def test_people_are_counted_through_silent_nights_and_machines_are_not(draw, noiseless):
    awake, ends = range(7, 22), [(0, "l0"), (71, "l0")]
    people = crowd(routine("l0", "l2", range(3), awake) + ends, 30)
    meters = crowd(routine("l4", "l4", range(3)), 20, "m")
    unzoned = crowd(routine("l6", "unknown", range(3), awake), 10, "x")
    shards = [pl.concat([people, meters]), unzoned, people.clear()]
    release = draw(shards, 1000.0, machines=meters["user_id"].unique().to_list())
    hours = [(day, hour, 9 <= hour < 17) for day in map(date, range(3)) for hour in range(24)]
    assert totals(release, PRIVATE_PRESENCE, *PRIVATE_PRESENCE.key) == {
        **{("z1" if at_work else "z0", day, hour): 30 for day, hour, at_work in hours},
        **{("z3", day, hour): 10 for day, hour, at_work in hours if not at_work},
    }
    trips = [(*pair, date(day)) for pair in (("z0", "z1"), ("z1", "z0")) for day in range(3)]
    assert totals(release, PRIVATE_FLOWS, *PRIVATE_FLOWS.key) == dict.fromkeys(trips, 30)
    assert totals(release, PRIVATE_RESIDENTS, "zone_id") == {("z0",): 30, ("z3",): 10}
    assert release.rows(PRIVATE_COMMUTERS).drop("margin").rows() == [
        ("pair", "z0", "z1", date(0), date(2), 30)
    ]
    assert release.rows(PRIVATE_POOLED_PRESENCE).is_empty()
    assert release.rows(PRIVATE_POOLED_FLOWS).is_empty()
    assert release.users == 40


def test_small_counts_are_pooled_and_nothing_is_counted_twice(draw, noiseless):
    week = range(7)
    rows = [
        crowd(routine("l0", "l2", week), 200, "many"),
        crowd(routine("l4", "l6", week), 22, "some"),
        *(crowd(routine("l8", f"l{n}", week), 7, f"few{n}-") for n in range(10, 30, 2)),
        # On Tuesday alone, these lift z2 and the way from z2 to z3 above the threshold.
        crowd(routine("l4", "l6", [1]), 150, "guest"),
    ]
    release = draw(pl.concat(rows), 10.0, calendar=Calendar(days_off=(date(4),)))
    assert release.days_off == [date(4), date(5), date(6)]
    pooled = release.rows(PRIVATE_POOLED_PRESENCE)
    at_three = pooled.filter(zone_id="z4", local_hour=3).select("is_day_off", "hours", "users")
    assert at_three.rows() == [(False, 4, 70)]
    assert pooled.filter(zone_id="z4", grain="period")["hours"].item() == 168 - 4 * 16
    assert pooled.filter(zone_id="z2")["hours"].sum() == 168 - 16
    fine, coarse = (totals(release, t, "zone_id") for t in list(COUNTED)[:2])
    for zone, hours in {"z0": 200 * 112, "z2": 22 * 112 + 150 * 16, "z4": 70 * 112}.items():
        assert fine.get((zone,), 0) + coarse.get((zone,), 0) == pytest.approx(hours, rel=0.005)

    assert totals(release, PRIVATE_FLOWS, *PAIR) == {
        **{("z0", "z1"): 1400, ("z1", "z0"): 1400, ("z2", "z3"): 172, ("z3", "z2"): 172}
    }
    assert release.rows(PRIVATE_POOLED_FLOWS).select("grain", *PAIR, "days", "trips").rows() == [
        ("origin", "z4", None, None, 490),
        ("pair", "z2", "z3", 6, 132),
        ("pair", "z3", "z2", 6, 132),
    ]
    assert totals(release, PRIVATE_COMMUTERS, *PRIVATE_COMMUTERS.key) == {
        **{("pair", "z0", "z1"): 200, ("pair", "z2", "z3"): 22, ("home", "z4", None): 70}
    }
    assert AggregateRelease.model_validate_json(release.model_dump_json()) == release


def test_times_that_were_not_logged_are_filled_with_nobody(draw, noiseless):
    # The log runs from 15:00 to 02:00, lacks one date, and has next to nobody on another.
    rows = crowd(routine("l0", "l0", [3, 4, 6, 8])[15:-22], 90)
    rows = pl.concat([rows, crowd([(24 * 7 + 12, "l0")], 6)])
    release = draw(rows, 1000.0, first_date=date(0), last_date=date(30))
    hours = {(date(day),): 90 * hours for day, hours in {3: 9, 4: 24, 6: 24, 8: 2}.items()}
    assert totals(release, PRIVATE_PRESENCE, "local_date") == hours
    said = "2024-01-04 to 2024-01-05, 2024-01-07, 2024-01-09, from 15:00 on the first to 01:59"
    assert said in sheet_of(release)


def test_an_hour_that_the_clocks_skip_is_not_counted(draw, noiseless):
    release = draw(crowd(routine("l0", "l0", [90]), 9), 1000.0, timezone="Europe/Paris")
    assert release.rows(PRIVATE_PRESENCE)["local_hour"].to_list() == [0, 1, *range(3, 24)]


def test_one_date_spends_all_of_its_budget_on_presence_and_trips(draw, noiseless, monkeypatch):
    budget = aggregate_budget(terms(1000.0))
    monkeypatch.setattr(mechanism, "aggregate_budget", lambda _: budget)
    release = draw(crowd(routine("l0", "l2", [0]), 9), 1000.0)
    assert [*filter(release.holds, COUNTED)] == [*COUNTED][:4]
    assert release.rows(PRIVATE_RESIDENTS).is_empty()
    rho = sum(0.5 / budget.noise_users(name) ** 2 for name in noiseless)
    assert 0.999 * budget.cost.rho < rho <= budget.cost.rho


def test_a_log_that_is_too_small_gives_empty_tables(draw, noiseless):
    release = draw(crowd(routine("l0", "l2", range(2)), 3), public=False)
    assert all(release.rows(table).is_empty() for table in COUNTED)
    assert "No date had enough users" in sheet_of(release)


def test_neither_other_dates_nor_batches_change_a_statistic(draw, noiseless, monkeypatch):
    stated = {"first_date": date(7), "last_date": date(13)}
    inside = crowd(routine("l0", "l2", range(7, 14), (8, 12, 20)), 12)
    draw(inside, 1000.0, **stated)
    alone = {name: counts.tolist() for name, counts in noiseless.items()}
    assert alone.keys() == budget_weights(terms()).keys()
    # Another home and workplace before and after, and a session that runs into the first date.
    outside = crowd(routine("l4", "l6", [*range(7), *range(14, 21)]), 30)
    outside = outside.with_columns(end_time=pl.col("time") + dt.timedelta(hours=9))
    monkeypatch.setattr(own_counts, "_BATCH_USER_HOURS", 1200)
    draw(pl.concat([inside, outside], how="diagonal"), 1000.0, **stated)
    assert {name: counts.tolist() for name, counts in noiseless.items()} == alone


NEIGHBOURS = {
    "everywhere, for months": [(h * 2, f"l{h * 7 % 200}") for h in range(-200, 500)],
    "shuttling all day": [(h, f"l{h // 3 % 2 * 2}") for h in range(24 * 8)],
    "commuting, on the half hour": [(h + 0.5, at) for h, at in routine("l8", "l4", range(8))],
    "alone at either end of the log": [(0, "l198"), (24 * 8 - 0.1, "l0")],
    "in no zone": [(h, "unknown") for h in range(99)],
}


@pytest.fixture(scope="module")
def statistics_of(tmp_path_factory):
    """Counts every statistic of a log, through its stays, within one scope."""
    zones, dates = ZONES["zone_id"].unique().to_list(), [*map(date, range(8))]

    def count(rows):
        scope = contributions.Scope(terms(), SideTables(ZONES), dates, zones)
        for grain in GRAINS:
            axes = (pl.DataFrame({name: zones}) for name in grain.places)
            scope.places[grain.name], scope.bounds[grain.name] = mechanism._cross(*axes), 1.0
        task = rows, tmp_path_factory.mktemp("counts")
        hours = own_counts.hours_of(dates, scope.terms)
        (batch,) = own_counts.write_own_counts(scope.terms, scope.side_tables, hours, task)
        counts = contributions.count_months(scope, rows) | contributions.count_dates(scope, rows)
        counts |= contributions.count_end_hours(scope, rows)
        counts |= contributions.count_zones(scope, batch) | contributions.count_reach(scope, batch)
        while drawn := contributions.count_next_grains(scope, batch):
            counts |= drawn
            for name, cells in drawn.items():
                scope.published[name] = cells.filter(pl.first() == "z0").drop("units")
                scope.published[name] = published.setdefault(name, scope.published[name])
        return counts | contributions.count_totals(scope, batch)

    # Sparse, so that their stays hang on the timeline, and on both sides of the added user.
    sparse = routine("l0", "l2", range(1, 7), (7, 11, 15, 19))
    others, published = pl.concat([crowd(sparse, 2, "a"), crowd(sparse[::3], 1, "z")]), {}
    return count(others), lambda added: count(pl.concat([others, added]))


@pytest.mark.parametrize("visits", NEIGHBOURS)
def test_one_user_moves_no_statistic_by_more_than_a_unit(visits, statistics_of):
    without, count_with = statistics_of
    added, moved = crowd(NEIGHBOURS[visits], 1, "m"), {}
    for name, counts in count_with(added).items():
        signed = pl.concat([counts, without[name].with_columns(-pl.col("units"))])
        moved[name] = signed.group_by(pl.exclude("units")).sum()["units"].to_numpy()
    assert moved.keys() == budget_weights(terms()).keys()
    assert all((change**2).sum() <= UNIT**2 for change in moved.values())
    assert all((change >= 0).all() for change in moved.values())
    assert np.count_nonzero(moved["zones"]) <= MAX_ITEMS_PER_USER
    if visits.startswith("commuting"):
        assert all(np.linalg.norm(moved[grain.name]) > 0.99 * UNIT for grain in GRAINS)


def test_no_zone_is_named_after_a_position_in_the_log():
    towers = pl.DataFrame({"location_id": ["l0"], "latitude": 48.0, "longitude": 2.0})
    side_tables = SideTables(zones_of_locations(None, towers, False, 6), towers)
    log = crowd(routine("l0", "unlisted", range(3)), 1).with_columns(latitude=9.0, longitude=9.0)
    hours = own_counts.hours_of([*map(date, range(3))], terms())
    counts = own_counts.own_counts(log, terms(zone_h3_resolution=6), side_tables, hours)
    named = {z for rows in counts.values() for z in rows.select("^.*zone_id$").to_numpy().flat}
    assert named == set(side_tables.zones["zone_id"])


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


def test_drawn_margins_hold_and_a_loner_leaves_no_zone_or_date(draw):
    sizes = {zone: 200 + 10 * zone for zone in range(10)}
    day = (0, 6, 12, 18, 23)
    people = [crowd([(h, f"l{2 * z}") for h in day], size, f"{z}-") for z, size in sizes.items()]
    loner = crowd([(24 * 400, "l198"), (24 * 400 + 1, "l196"), (9, "l194")], 1)
    release = draw(pl.concat([*people, loner]), 3.0, public=False, zones=ZONES)
    presence = release.rows(PRIVATE_PRESENCE)
    error = pl.col("users") - pl.col("zone_id").str.slice(1).cast(int).replace_strict(sizes)
    assert presence.height == 240
    assert presence.select((error.abs() <= pl.col("margin")).mean()).item() > 0.87
    noise_sd = release.tables[PRIVATE_PRESENCE.name].noise_sd
    assert presence.select(error.abs().median()).item() == pytest.approx(0.674 * noise_sd, rel=0.4)
    assert release.rows(PRIVATE_FLOWS).height <= 3
    assert not any(text in release.model_dump_json() for text in ('"z99"', '"z97"', '"l0"'))
    assert (release.zones, release.dates) == (10, [MONDAY])


def test_the_datasheet_says_what_clipping_takes(draw, noiseless, monkeypatch):
    monkeypatch.setattr(mechanism, "BOUNDS", np.full_like(mechanism.BOUNDS, 2.0))
    # Of 40 × 4 + 10 × 9 hours, the second crowd loses a third of theirs: 12% of all.
    light, heavy = ([(hour, "l0") for hour in range(hours)] for hours in (4, 9))
    release = draw(pl.concat([crowd(light, 40), crowd(heavy, 10, "h")]), 1000.0)
    assert release.rows(PRIVATE_PRESENCE)["users"].sum() == pytest.approx(220, abs=3)
    said = re.search(r"presence by about ([\d.]+)%.*? about (\d+)%", sheet_of(release))
    assert [*map(float, said.groups())] == pytest.approx([12, 88], abs=0.2)


def test_a_release_that_counted_records_keeps_its_tables_and_its_words():
    table = {"noise_sd": 10, "threshold": 40, "cells": 24, "bound": 2, "counts": [800.2]}
    table |= {"kept": 900, "clipped": 100, "outside": 0, "totals_noise_sd": 5}
    hour = {"zone_id": ["z0"], "local_date": [19723], "local_hour": [8]}
    pair = {PAIR[0]: ["z0"], PAIR[1]: ["z1"], "local_date": [19723]}
    stored = {
        "terms": terms().model_dump(mode="json"),
        "cost": aggregate_budget(terms()).cost.model_dump(),
        **{"users": 900, "dates": ["2024-01-01"], "zones": 2, "is_cut_to_size": False},
        "tables": {
            "private_presence": table | {"keys": hour},
            "private_flows": table | {"keys": pair},
        },
    }
    release = AggregateRelease.model_validate_json(json.dumps(stored))
    assert release.rows(PRIVATE_PRESENCE).rows() == [("z0", MONDAY, 8, 800, 21)]
    assert [*filter(release.holds, COUNTED)] == [PRIVATE_PRESENCE, PRIVATE_FLOWS]
    assert release.rows(PRIVATE_COMMUTERS).is_empty()
    sheet = sheet_of(release)
    assert "whose phone was silent counts in none" in sheet
    assert "lowers all trips by about 10.0%" in sheet
    assert not any(word in sheet for word in ("pooled", "residents", "routine"))


def test_of_many_zones_only_those_in_use_are_paired(draw, noiseless, monkeypatch):
    monkeypatch.setattr(mechanism, "ALWAYS_PAIRED_ZONES", 1)
    release = draw(crowd(routine("l198", "l100", [0]), 50), 1000.0, zones=ZONES)
    assert noiseless["pairs"].size == 2
    assert totals(release, PRIVATE_FLOWS, *PAIR) == {("z99", "z50"): 50, ("z50", "z99"): 50}


def test_size_is_limited(draw, monkeypatch):
    with pytest.raises(UserError, match="8,767,200 cells"):
        draw(None, zones=ZONES, first_date=dt.date(2020, 1, 1), last_date=dt.date(2029, 12, 31))
    monkeypatch.setattr(mechanism, "MAX_CELLS", 60)
    release = draw(crowd([(1, "l0"), (2, "l0"), (3, "l2")], 50), 1000.0)
    assert release.is_cut_to_size
    assert max(noisy.cells for noisy in release.tables.values()) <= 60
    monkeypatch.setattr(mechanism, "MAX_ZONES", 99)
    with pytest.raises(UserError, match="There are 100 zones"):
        draw(None, zones=ZONES)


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
