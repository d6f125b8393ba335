import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from tests.support import records
from tests.whenwhere.privacy.traces.town import PUBLIC, release_of, terms, town_rows
from whenwhere.base.errors import UserError
from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.release import UNIT, Listing, NoisyCounts
from whenwhere.privacy.traces.budget import TracesBudget, budget_weights
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.resources.compute import Threads


def exact_delta(epsilon, *releases):
    """Gaussian mechanisms compose into one, whose curve Balle and Wang (2018) give."""
    scales = [noisy.noise_scale for release in releases for noisy in release.statistics.values()]
    mu = math.hypot(*(UNIT / scale for scale in scales))
    return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)


@pytest.mark.parametrize("public", [PUBLIC, {}])
@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-9), (0.1, 1e-12), (8, 1e-5)])
def test_the_noise_that_was_added_pays_for_the_guarantee(epsilon, delta, public):
    release = release_of(town_rows(5), epsilon=epsilon, delta=delta, public=public)
    budget = TracesBudget(release.terms)
    leaks = sum(
        MAX_ITEMS_PER_USER * norm.sf((budget.threshold_users(name) - 1) / budget.noise_users(name))
        for name in ([] if public else ["location_votes", "app_votes"])
    )
    assert exact_delta(epsilon, release) + leaks <= delta < exact_delta(0.8 * epsilon, release)


@pytest.mark.parametrize("apps", ["one", "none"])
def test_without_apps_their_share_goes_to_locations_and_moves(apps):
    rows = records([(*row[:3], "mail", 1) for row in town_rows(5)])
    public = PUBLIC | {"app": Listing(ids=["mail"])}
    if apps == "none":
        rows, public = (
            rows.with_columns(app_id=pl.lit(None, pl.String)),
            {"location": PUBLIC["location"]},
        )
    release = draw_release([rows], terms(public=public), Threads())
    scales = {name: noisy.noise_scale for name, noisy in release.statistics.items()}
    assert sum((UNIT / scale) ** 2 / 2 for scale in scales.values()) == pytest.approx(
        release.cost.rho
    )
    assert "location_apps" not in scales
    assert scales["moves"] / UNIT < 0.6 * TracesBudget(release.terms).noise_users("moves")
    assert set(InventedPeople(release, 0).traces(np.arange(9))["app_id"]) <= {"mail", "other"}


def test_without_positions_the_share_for_distances_goes_to_apps_by_location():
    release = release_of(town_rows(5), public=PUBLIC | {"location": Listing(ids=["n0", "s0"])})
    scales = {name: noisy.noise_scale / UNIT for name, noisy in release.statistics.items()}
    assert sum(scale**-2 / 2 for scale in scales.values()) == pytest.approx(release.cost.rho)
    assert "move_lengths" not in scales
    assert scales["location_apps"] < TracesBudget(release.terms).noise_users("location_apps")


def test_a_log_without_apps_spends_their_whole_share_on_movement():
    with_apps, without = (
        budget_weights(terms(has_apps=has_apps, public=PUBLIC)) for has_apps in (True, False)
    )
    assert sum(without.values()) == pytest.approx(sum(with_apps.values()))
    assert not [name for name in without if "app" in name]
    assert without["commutes"] > 2 * with_apps["commutes"]
    assert without["records"] == with_apps["records"]


def test_a_lone_spike_of_noise_does_not_set_the_bounds(monkeypatch):
    add_noise = TracesBudget.add_noise

    def with_spike(budget, name, counts):
        noisy = add_noise(budget, name, counts)
        if name != "lengths":
            return noisy
        sigmas = np.zeros(counts.shape)
        sigmas[:, 8:10], sigmas[:, -2] = 20, 4
        return NoisyCounts.of((sigmas * noisy.noise_scale).astype(int), noisy.noise_scale)

    monkeypatch.setattr(TracesBudget, "add_noise", with_spike)
    assert max(release_of(town_rows(200), epsilon=500).cells.bounds.values()) < 10


def test_every_cell_of_a_large_table_gets_noise_of_its_own():
    """The bounds are over six standard errors wide."""
    counts = np.arange(10_000).reshape(100, 100) * 10**9
    noisy = TracesBudget(terms()).add_noise("moves", counts)
    noise = (np.reshape(noisy.values, noisy.shape) - counts).ravel() / noisy.noise_scale
    assert noise.std() == pytest.approx(1, abs=0.05)
    assert len(set(noise)) > 9500


def test_releases_add_up():
    releases = [release_of(town_rows(5), epsilon=epsilon) for epsilon in (1, 1, 0.5)]
    assert total_spent([releases[0].cost]) == (1, 1e-9)
    epsilon, delta = total_spent([release.cost for release in releases])
    assert delta == pytest.approx(3e-9)
    assert exact_delta(epsilon, *releases) <= delta < exact_delta(0.8 * epsilon, *releases)


def test_noise_has_its_stated_scale_is_fresh_and_is_paid_once():
    """The bounds are over seven standard errors wide."""
    first, second = TracesBudget(terms()), TracesBudget(terms())
    noise = [budget.add_noise("hours", np.zeros(3000, int)) for budget in (first, second)]
    assert noise[0].sigmas.std() == pytest.approx(1, abs=0.1)
    assert abs(np.corrcoef(noise[0].sigmas, noise[1].sigmas)[0, 1]) < 0.15
    with pytest.raises(RuntimeError, match="nothing left"):
        first.add_noise("hours", np.zeros(1, int))


@pytest.mark.parametrize(("epsilon", "delta"), [(50, 1e-9), (1e5, 0.5)])
def test_what_only_one_user_has_never_appears(epsilon, delta):
    loner = [("loner", 170 + hour, "hideout\0x", "secret", 10**6) for hour in range(2000)]
    release = release_of(town_rows(600) + loner, epsilon=epsilon, delta=delta, public={})
    assert release.cells.listings["app"].ids == ["alarm", "mail", "video"]
    assert "hideout" not in release.model_dump_json()
    assert "secret" not in release.model_dump_json()


def test_with_public_lists_what_they_lack_is_other():
    rows = [
        (user, hour, place, app.replace("mail", "new"), 1)
        for user, hour, place, app, _ in town_rows(600)
    ]
    traces = InventedPeople(release_of(rows, epsilon=200), 0).traces(np.arange(600))
    assert (traces["app_id"] == "other").mean() == pytest.approx(1 / 3, abs=0.08)
    assert "new" not in traces["app_id"]


def test_a_delta_too_small_to_account_for_is_refused():
    with pytest.raises(UserError, match=r"privacy\.delta must be at least 4e-14"):
        TracesBudget(terms(delta=1e-20, public={}))
    assert TracesBudget(terms(delta=4e-14, public={})).threshold_users("app_votes") > 1
