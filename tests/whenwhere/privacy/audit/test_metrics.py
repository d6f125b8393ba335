import math

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, records
from whenwhere.privacy.audit.attacks import Outcome, privacy_metrics
from whenwhere.privacy.audit.comparison import Comparison, real_rows, synthetic_rows, visits
from whenwhere.privacy.audit.fidelity import fidelity_metrics
from whenwhere.privacy.audit.planted_users import CANDIDATES
from whenwhere.privacy.audit.profiles import Profile, Tallies, contact_degree
from whenwhere.privacy.audit.trace_gaps import gap_metrics

# y is 4 km north of x.
LOCATIONS = pl.DataFrame(
    {"location_id": ["x", "y"], "latitude": [0, 4000 / METRES_PER_DEGREE], "longitude": 180.0},
    strict=False,
)
REAL = [("u", 1, "x", "a", 7), ("u", 2, "x", "a", 1), ("u", 2, "y", "b", 1)]
SYNTHETIC = [("u", 2, "x", "a", 1), ("u", 5, "x", "a", 1)]


def measure(real, synthetic, locations=LOCATIONS):
    traces = records(synthetic).rename({"bin_start": "time"})
    sides = real_rows(records(real)), synthetic_rows(traces, traces["user_id"], 60, "UTC")
    tallies = [Tallies.of(rows, locations) for rows in sides]
    fidelity = fidelity_metrics(*(Profile.of([each]) for each in tallies))
    gaps = gap_metrics(Comparison(*(each.visits for each in tallies)))
    return {metric.metric: metric for metric in fidelity + gaps}


def test_hand_worked_measures():
    """The real weights are 1 at (1h, x), ½ at (2h, x) and ½ at (2h, y)."""
    metrics = measure(REAL, SYNTHETIC)
    at_x = math.sqrt(1 / 3 * 1 / 2)
    assert {name: metric.value for name, metric in metrics.items()} == pytest.approx(
        {
            "hourly_visits_bc_busiest": at_x / 2,
            "hourly_visits_bc_all": at_x * 3 / 4,
            "hour_bc": 0.5,
            "location_bc": math.sqrt(3 / 4),
            "app_bc": math.sqrt(3 / 4),
            "hour_location_bc": math.sqrt(1 / 8),
            "hour_app_bc": math.sqrt(1 / 8),
            "location_app_bc": math.sqrt(3 / 4),
            "hour_location_app_bc": math.sqrt(1 / 8),
            "records_mean": 2,
            "records_ks": 0,
            "location_entropy_mean": 0,
            "location_entropy_ks": 1,
            "app_entropy_mean": 0,
            "app_entropy_ks": 1,
            "radius_of_gyration_km_mean": 0,
            "radius_of_gyration_km_ks": 1,
            "top_apps_share": 1,
            "top_apps_bc": math.sqrt(3 / 4),
            "contact_degree_mean": 0,
            "contact_degree_ks": 0,
            "time_gap_hours_mean": 2 / 3,
            "time_gap_hours_median": 1,
            "time_gap_unmatched_share": 1 / 4,
            "distance_gap_km_mean": 2,
            "distance_gap_km_median": 0,
        },
        abs=1e-5,
    )
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert metrics["location_entropy_mean"].real_value == pytest.approx(entropy, abs=1e-5)
    assert metrics["radius_of_gyration_km_mean"].real_value == pytest.approx(3**0.5, abs=1e-5)


def test_rows_with_no_location_are_neither_a_place_nor_a_meeting():
    nowhere = [(user, 9, "", "a", 3) for user in "uv"]
    expected = measure(REAL, SYNTHETIC)
    assert measure(REAL + nowhere, SYNTHETIC) == expected
    assert measure(REAL + nowhere, SYNTHETIC + nowhere) == expected


def test_without_coordinates_distances_are_null_with_the_reason():
    unplaced = LOCATIONS.with_columns(
        pl.lit(None, float).alias(n) for n in ("latitude", "longitude")
    )
    nulls = {n: m.reason for n, m in measure(REAL, SYNTHETIC, unplaced).items() if m.value is None}
    assert {name.split("_km")[0] for name in nulls} == {"radius_of_gyration", "distance_gap"}
    assert all("usage.locations" in reason for reason in nulls.values())


def test_contact_degrees_equal_those_from_every_pair():
    rng = np.random.default_rng(0)
    seen = [
        (f"u{u:03}", int(rng.integers(20)), f"l{rng.integers(9)}") for u in list(range(150)) * 3
    ]
    expected = [
        len({other for other, *b in seen for own, *a in seen if own == user and a == b}) - 1
        for user in sorted({visit[0] for visit in seen})[:140:20]
    ]
    degrees = contact_degree(records([(*visit, "a", 1) for visit in seen]))
    assert degrees.to_list()[:140:20] == expected


def test_a_profile_is_the_same_from_any_split_of_the_users():
    rng = np.random.default_rng(0)
    rows = [(f"u{n % 9}", *map(str, rng.integers(4, size=2)), n % 5) for n in range(300)]
    log = real_rows(records([(user, hour, place, app, 1) for user, place, app, hour in rows]))
    is_early = pl.col("user_id") < "u4"
    whole, pooled = (
        Profile.of([Tallies.of(part, LOCATIONS) for part in parts])
        for parts in ([log], [log.filter(~is_early), log.clear(), log.filter(is_early)])
    )
    for metric in fidelity_metrics(whole, pooled):
        if metric.metric.endswith(("_bc", "_ks")) and not metric.reason:
            assert metric.value == pytest.approx(metric.metric.endswith("_bc") * 1.0), metric


def test_membership_auc_equals_that_from_every_pair():
    """There are too many users for the attack to compare them all at once."""
    real, traces, trials = crowd(0, users=600), crowd(1, users=600), []

    def trial(kept_out, is_planted):
        trials.append(real["user_id"].unique(maintain_order=True).is_in(kept_out.implode()))
        copies = real.filter(pl.col("user_id") < "u2", ~pl.col("user_id").is_in(kept_out.implode()))
        trials.append(pl.concat([copies, traces.with_columns(user_id="v" + pl.col("user_id"))]))
        return Outcome(trials[-1], np.zeros(CANDIDATES))

    def counts(rows):
        wide = rows.pivot("location_id", index="user_id", values="weight", aggregate_function="sum")
        return wide.select(f"l{n}" for n in range(60)).fill_null(0).to_numpy()

    found = {metric.metric: metric.value for metric in privacy_metrics(real, trial, 0)}
    idf, aucs = np.log(601 / (1 + (counts(real) > 0).sum(axis=0))) + 1, []
    for is_out, let_out in zip(trials[::2], trials[1::2], strict=True):
        ours, theirs = (counts(rows) * idf for rows in (real, let_out))
        lengths = np.outer(*(np.linalg.norm(rows, axis=1) for rows in (ours, theirs)))
        likeness = (ours @ theirs.T / lengths).max(axis=1).round(9)
        lead = likeness[~is_out.to_numpy(), None] - likeness[is_out.to_numpy()]
        aucs.append((np.sign(lead).mean() + 1) / 2)
    assert 0.55 < found["membership_auc"] == pytest.approx(np.mean(aucs))
    assert found["planted_users_auc"] == 0.5


def crowd(seed, users=400):
    rng = np.random.default_rng(seed)
    rows = [(f"u{n // 8}", n % 8, f"l{rng.integers(60)}", "a", 1) for n in range(8 * users)]
    return visits(real_rows(records(rows)), LOCATIONS)


def test_attacks_find_copies_under_other_names_and_nothing_in_strangers():
    real = crowd(0)

    def copies(kept_out, is_planted):
        kept = real.filter(~pl.col("user_id").is_in(kept_out.implode()))
        return Outcome(kept.with_columns(user_id="copy of " + pl.col("user_id")), is_planted * 1.0)

    copied = {m.metric: m for m in privacy_metrics(real, copies, 0)}
    assert copied["membership_auc"].value == copied["planted_users_auc"].value == 1
    assert (
        copied["home_inference_share"].value
        > 0.9
        > 0.1
        > copied["home_inference_share"].chance_value
    )
    assert (copied["link_back_share"].value, copied["link_back_share"].chance_value) == (1, 0)
    assert copied["time_gap_hours_mean"].value == 0 < copied["time_gap_hours_mean"].chance_value
    strangers = Outcome(crowd(1), np.arange(CANDIDATES))
    for metric in privacy_metrics(real, lambda *_: strangers, 0):
        if metric.chance_value is not None:
            assert metric.value == pytest.approx(metric.chance_value)


def test_call_records_have_the_same_measures_but_for_those_of_apps():
    calls = measure(*([(*row[:3], "", row[4]) for row in rows] for rows in (REAL, SYNTHETIC)))
    assert calls == {name: m for name, m in measure(REAL, SYNTHETIC).items() if "app" not in name}
