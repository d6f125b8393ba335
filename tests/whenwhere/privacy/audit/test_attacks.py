"""The attacks on planted users and on homes, through real releases, whose noise has no seed."""

import numpy as np
import polars as pl
import polars_h3
import pytest

from tests.support import METRES_PER_DEGREE, fitted, records
from whenwhere.privacy.audit.attacks import Outcome, privacy_metrics
from whenwhere.privacy.audit.comparison import real_rows, visits
from whenwhere.privacy.audit.planted_users import CANDIDATES, Candidates
from whenwhere.privacy.audit.sampled_audit import Audit
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.resources.compute import Threads
from whenwhere.usage.aum.personal_traces import synthesise

USERS, USED = 400, 40
# Ten listed locations are not in use, and every listed app is.
LOCATIONS = pl.DataFrame(
    {
        "location_id": [f"l{n}" for n in range(USED + 10)],
        "latitude": [500 * n / METRES_PER_DEGREE for n in range(USED + 10)],
        "longitude": 10.0,
    }
)
PUBLIC = {"location": Listing.of(LOCATIONS), "app": Listing(ids=["mail", "video"])}


def terms(**changes):
    usual = {"epsilon": 1, "delta": 1e-9, "timezone": "UTC", "bin_minutes": 60, "public": PUBLIC}
    return Terms(**usual | changes)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Everybody has a home and four places by day, which are all drawn at random."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(USERS):
        home, *away = rng.permutation(USED)[:5]
        visits = [(2, home), (22, home), *zip((9, 12, 15, 17), away, strict=True)]
        rows += [
            (f"u{user}", 24 * day + hour, f"l{place}", ("mail", "video")[hour % 2], 1)
            for day in range(4)
            for hour, place in visits
        ]
    table, path = records(rows), tmp_path_factory.mktemp("town") / "records.parquet"
    table.write_parquet(path)
    return table, Audit([path], LOCATIONS, 60, "UTC", 0)


def used_in(table):
    return {side: table[f"{side}_id"].unique().sort() for side in ("location", "app")}


def by_name(metrics):
    return {metric.metric: metric for metric in metrics}


def attack_private(town, **changes):
    return by_name(town[1].attack_private(used_in(town[0]), terms(**changes), Threads()))


def test_both_attacks_succeed_against_the_personal_traces(town):
    table, audit = town
    patterns, user_patterns = fitted(table, 60)
    traces = synthesise(patterns, user_patterns, table, LOCATIONS, "UTC", 0)
    metrics = by_name(audit.attack_personal(traces, patterns, terms()))
    assert metrics["planted_users_auc"].value == 1
    homes = metrics["home_inference_share"]
    assert homes.value > 0.8
    assert homes.chance_value < 0.1


def test_planted_users_show_at_an_epsilon_of_1000(town):
    """Each stands over ten standard deviations above the noise."""
    assert attack_private(town, epsilon=1000)["planted_users_auc"].value > 0.95


def test_both_attacks_fail_at_the_default_epsilon(town):
    """Each bound is over 4.4 standard deviations away, which is once in 200,000 runs.

    Two trials of 16 against 16 give an AUC of 0.52 ± 0.073. Two shares of 400 people differ by a
    standard deviation of 0.035 at most.
    """
    metrics = attack_private(town)
    assert metrics["planted_users_auc"].value < 0.85
    homes = metrics["home_inference_share"]
    assert homes.value < homes.chance_value + 0.16


def test_homes_that_habits_give_away_count_as_chance():
    """All who work at one place live at one other, so a stranger's trace tells as much."""
    rows = [
        (f"u{user}", hour, f"l{user % 5 + offset}", "mail", 1)
        for user in range(60)
        for hour, offset in ((3, 0), (12, 5), (13, 5))
    ]
    real = visits(real_rows(records(rows)), LOCATIONS)
    strangers = Outcome(real.with_columns(user_id="v" + pl.col("user_id")), np.zeros(CANDIDATES))
    homes = by_name(privacy_metrics(real, lambda *_: strangers, 0))["home_inference_share"]
    assert (homes.value, homes.chance_value) == (1, 1)
    by_day = real.filter(pl.col("local_time").dt.hour() > 6)
    homes = by_name(privacy_metrics(by_day, lambda *_: strangers, 0))["home_inference_share"]
    assert homes.value is None
    assert "at night" in homes.reason


def test_traces_that_name_only_districts_are_attacked_by_district():
    rows = [
        (f"u{user}", hour, f"l{2 * user + offset}", "mail", 1)
        for user in range(20)
        for hour, offset in ((3, 0), (12, 1))
    ]
    real = visits(real_rows(records(rows)), LOCATIONS)
    districts = {f"l{n}": f"district{n}" for n in range(40)}

    def copies(kept_out, _):
        kept = real.filter(~pl.col("user_id").is_in(kept_out.implode()))
        traces = kept.with_columns(pl.col("location_id").replace(districts))
        return Outcome(traces, np.zeros(CANDIDATES))

    metrics = by_name(privacy_metrics(real, copies, 0, district_of_tower=districts))
    assert (metrics["membership_auc"].value, metrics["home_inference_share"].value) == (1, 1)


def test_unused_listed_items_come_first_and_only_the_trials_lists_grow(town):
    real_terms = terms()
    candidates = Candidates.of(town[0], used_in(town[0]), real_terms)
    assert candidates.items["location"][:10].to_list() == [f"l{n}" for n in range(USED, USED + 10)]
    trial = candidates.listed_in(real_terms).public
    for side, ids in candidates.items.items():
        assert len(set(ids) - set(town[0][f"{side}_id"])) == CANDIDATES
        assert set(trial[side].ids) == {*PUBLIC[side].ids, *ids}
    assert None not in trial["location"].details["latitude"]
    assert len(real_terms.public["location"].ids) == USED + 10


def test_without_a_list_cells_are_planted_beside_the_used_ones():
    points = pl.DataFrame({"latitude": np.linspace(10, 11, 8), "longitude": 20.0})
    cells = points.select(polars_h3.latlng_to_cell("latitude", "longitude", 8, pl.String))
    table = records([("u", 1, cell, "", 1) for cell in cells.to_series()])
    candidates = Candidates.of(table, used_in(table), terms(public={}, locations_are_cells=True))
    planted = candidates.records(np.ones(CANDIDATES, bool))
    assert len(set(planted["location_id"]) - set(table["location_id"])) == CANDIDATES
    assert (
        planted.select(polars_h3.get_resolution("location_id") == 8).to_series().sum() == CANDIDATES
    )
    assert set(planted["app_id"]) == {""}


def test_call_records_are_attacked_without_their_machines(town, tmp_path):
    calls = town[0].with_columns(app_id=pl.lit(""))
    calls.write_parquet(path := tmp_path / "calls.parquet")
    audit = Audit([path], LOCATIONS, 60, "UTC", 0, machines=[f"u{n}" for n in range(300)])
    public = {"location": PUBLIC["location"]}
    metrics = attack_private((calls, audit), epsilon=1000, has_apps=False, public=public)
    assert metrics["audited_users"].value == USERS - 300
    assert metrics["planted_users_auc"].value > 0.95
