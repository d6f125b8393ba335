import itertools

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

from tests.support import random_records, records
from tests.whenwhere.usage.aum import reference
from whenwhere.usage.aum import gibbs
from whenwhere.usage.aum.chain import Chain
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.shared_factors import shared_factors
from whenwhere.usage.records import read_vocabulary


class Case:
    def __init__(self, table, columns, **priors):
        vocabulary = read_vocabulary(table)
        self.dense = reference.dense_records(table, vocabulary["location"], vocabulary["app"])
        self.packed, self.columns = pack_records(table, 60, "paper"), columns
        sizes = len(vocabulary["location"]), len(vocabulary["app"])
        self.priors = Priors(0.3, 1.5, 12.0, 0.1, 8.0, 2.0, 0.4, 0.7, *sizes)._replace(**priors)

    def counts(self, z):
        return gibbs.count_bins(self.packed, np.array(z), 24, self.columns)

    def sweep(self, z, uniforms):
        shared = shared_factors(self.counts(z), self.priors)
        return gibbs.sweep(self.packed, np.array(z, np.int16), shared, self.priors, uniforms)[0]

    def measured_conditional(self, z, uniforms, at):
        """The length of the stretch of random numbers that leads to each pattern."""

        def drawn(uniform):
            return self.sweep(z, np.where(np.arange(len(z)) == at, uniform, uniforms))[at]

        lengths, low = np.zeros(self.columns), 0.0
        while low < 1:
            pattern, inside, outside = drawn(low), low, 1.0
            for _ in range(40):
                middle = (inside + outside) / 2
                inside, outside = (
                    (middle, outside) if drawn(middle) == pattern else (inside, middle)
                )
            lengths[pattern] += outside - low
            low = outside
        return lengths


@pytest.mark.parametrize("seed", range(3))
def test_first_draw_of_a_sweep_follows_equations_3_to_9(seed):
    case = Case(random_records(seed, users=3, rows=12), columns=7)
    rng = np.random.default_rng(seed)
    z = rng.integers(0, 5, len(case.dense)).tolist()
    measured = case.measured_conditional(z, rng.random(len(z)), at=0)
    assert measured == pytest.approx(
        reference.conditional(case.dense, 0, z, case.priors, 7), abs=1e-9
    )


def test_later_draws_see_the_users_own_moves_but_not_those_of_others():
    case = Case(random_records(3, users=3, rows=12), columns=7)
    rng = np.random.default_rng(3)
    z, uniforms = rng.integers(0, 5, len(case.dense)).tolist(), rng.random(len(case.dense))
    at = len(z) - 2
    so_far = [*case.sweep(z, uniforms)[:at], *z[at:]]
    expected = reference.conditional(case.dense, at, so_far, case.priors, 7, shared_z=z)
    assert so_far != z
    assert case.measured_conditional(z, uniforms, at) == pytest.approx(expected, abs=1e-9)


def test_a_records_chance_is_equation_3_and_alone_that_of_a_new_pattern():
    case = Case(random_records(1, users=3, rows=12), columns=7)
    z = [5, *np.random.default_rng(1).integers(0, 5, len(case.dense) - 1).tolist()]
    found = gibbs.chances(case.packed, np.array(z, np.int16), case.counts(z), case.priors)
    drawn = [6, *z[1:]]
    expected = [
        reference.conditional(case.dense, at, z, case.priors, 7)[k] for at, k in enumerate(drawn)
    ]
    assert found == pytest.approx(expected, abs=0.00005)


def test_a_record_alone_in_its_pattern_cannot_stay():
    case = Case(random_records(0, users=2, rows=5), columns=4)
    z = [2] + [0] * (len(case.dense) - 1)
    assert case.measured_conditional(z, np.full(len(z), 0.5), at=0)[2] == 0


def test_counts_past_the_lookup_table_give_the_same_conditional():
    rows = [("u", hour, "l0", "a0", 40_000 + hour) for hour in (8, 9, 10)]
    case = Case(records([*rows, ("u", 11, "l1", "a1", 1)]), columns=3, alpha=20.0)
    z = [0, 0, 1, 1]
    expected = reference.conditional(case.dense, 0, z, case.priors, 3)
    assert case.measured_conditional(z, np.full(4, 0.5), at=0) == pytest.approx(expected, abs=1e-8)


def stationary_distribution(case, serial):
    """Of the whole sweep's transition matrix, enumerated over every state and path."""
    size = len(case.dense)
    states = list(itertools.product(range(case.columns), repeat=size))
    transitions = np.zeros((len(states), len(states)))
    for row, start in enumerate(states):
        paths = {start: 1.0}
        for at in range(size):
            paths = {
                (*z[:at], k, *z[at + 1 :]): so_far * chance
                for z, so_far in paths.items()
                for k, chance in enumerate(
                    reference.conditional(
                        case.dense, at, z, case.priors, case.columns, z if serial else start
                    )
                )
            }
        transitions[row] = [paths[state] for state in states]
    return dict(zip(states, np.linalg.matrix_power(transitions, 512)[0], strict=True))


def test_long_run_frequencies_match_the_stationary_distribution():
    table = records([("u", 8, "l0", "a0", 1), ("u", 11, "l1", "a0", 2), ("v", 9, "l0", "a1", 1)])
    case = Case(table, columns=3)
    expected = stationary_distribution(case, serial=False)
    shared = {z: shared_factors(case.counts(z), case.priors) for z in expected}
    visits, z = dict.fromkeys(expected, 0), np.zeros(3, np.int16)
    for uniforms in np.random.default_rng(0).random((60_000, 3)):
        z, _ = gibbs.sweep(case.packed, z, shared[tuple(z)], case.priors, uniforms)
        visits[tuple(z)] += 1 / 60_000
    assert sum(abs(visits[z] - expected[z]) for z in expected) / 2 < 0.02
    assert sum(abs(1 / 27 - chance) for chance in expected.values()) / 2 > 0.1


def test_holding_the_shared_table_fixed_barely_moves_the_conditionals():
    """The sweep against the serial sampler, at the paper's priors, over a whole sweep."""
    table = random_records(0, users=25, rows=10)
    size = table.n_unique(["user_id", "bin_start"])
    case = Case(table, 16, alpha=1 / size, epsilon=5.0, nu0=size / 40, psi0=size / 20)
    rng = np.random.default_rng(0)
    z = rng.integers(0, 4, size)
    for _ in range(20):
        z = case.sweep(z, rng.random(size))
    before, after = z.tolist(), case.sweep(z, rng.random(size)).tolist()
    distances = []
    for at in range(0, size, 4):
        state = (case.dense, at, after[:at] + before[at:], case.priors, 16)
        fixed, serial = reference.conditional(*state, before), reference.conditional(*state)
        distances.append(np.abs(fixed - serial).sum() / 2)
    print(f"mean total variation {np.mean(distances):.4f} over {size} records")
    assert 0 < np.mean(distances) < 0.05


def test_log_likelihood_is_the_product_of_each_record_given_the_earlier_ones():
    case = Case(random_records(5, users=3, rows=10), columns=6)
    z = np.arange(len(case.dense)) % 3
    chain = Chain(case.priors, 0, [], case.counts(z), np.arange(6))
    z, totals = chain.sweep(case.packed, z)
    expected = 0.0
    for at, record in enumerate(case.dense):
        members = [other for other, k in zip(case.dense[:at], z, strict=False) if k == z[at]]
        own = [member for member in members if member.user == record.user]
        expected += np.log(reference.likelihood(record, members, own, case.priors))
    assert chain.advanced([totals]).history[0].log_likelihood == pytest.approx(expected, abs=1e-4)


def test_the_backed_off_circular_conditional_against_scipy():
    table = random_records(2, users=2, rows=12).with_columns(
        pl.col("local_time") + pl.duration(days=3)
    )
    case = Case(table, columns=5, method="best", beta=2.0, gamma=0.5)
    case.packed = pack_records(table, 60, "best")
    case.counts = lambda z: gibbs.count_bins(case.packed, np.array(z), 48, 5)
    dense = [r._replace(locations=np.sign(r.locations), apps=np.sign(r.apps)) for r in case.dense]
    z, is_weekend = np.arange(len(dense)) % 4, case.packed.slot >= 24
    own = np.array([record.user == dense[0].user for record in dense])
    sides, turn = np.array([[*r.locations, *r.apps] for r in dense]), 2 * np.pi / 24
    angles, cut = np.array([record.hour for record in dense]) * turn, case.priors.locations
    masses = []
    for k in range(5):
        members = (z == k) & (np.arange(len(z)) > 0)
        n, pull = members.sum(), np.exp(1j * angles[members]).sum()
        length = (abs(pull) + 4 * np.exp(-(turn**2))) / (n + 4)
        kappa = optimize.brentq(lambda x, r=length: special.i1e(x) / special.i0e(x) - r, 0.01, 99)
        weekend = (is_weekend[members].sum() + 8 / 7) / (n + 4)
        mass = ((members & own).sum() + 0.3 * (n or 1.5)) * (
            weekend if is_weekend[0] else 1 - weekend
        )
        mass *= stats.vonmises.pdf(angles[0], kappa * n / (n + 1) + 1e-12, np.angle(pull))
        for part, concentration in ((sides[:, :cut], 2.0), (sides[:, cut:], 0.5)):
            held = concentration * part[own].sum(axis=0) / part[own].sum() + part[
                members & own
            ].sum(axis=0)
            mass *= reference.beta_ratio(held[held > 0], part[0][held > 0])
        masses.append(mass)
    measured = case.measured_conditional(z.tolist(), np.full(len(z), 0.5), at=0)
    assert measured == pytest.approx(np.array(masses) / sum(masses), rel=0.03)


def many_patterns(method, apps_per_record):
    """Two users, of whom the first has more patterns than a vector has lanes."""
    rng = np.random.default_rng(0)
    rows = [
        (user, hour, f"l{rng.integers(3)}", f"a{app}", 1 + app % 2)
        for user, hours in (("u", 60), ("v", 9))
        for hour in range(hours)
        for app in rng.choice(apps_per_record + 2, apps_per_record, replace=False)
    ]
    case = Case(records(rows), 42, method=method)
    case.packed = pack_records(records(rows), 60, method)
    case.counts = lambda z: gibbs.count_bins(
        case.packed, np.array(z), 48 if method == "best" else 24, 42
    )
    return case, (np.arange(69) * 7 % 40).tolist()


@pytest.mark.parametrize("at", [0, 25, 45])
def test_a_user_with_more_patterns_than_lanes_follows_equations_3_to_9(at):
    case, z = many_patterns("paper", 2)
    measured = case.measured_conditional(z, np.full(len(z), gibbs.HELD), at)
    assert measured == pytest.approx(
        reference.conditional(case.dense, at, z, case.priors, 42), abs=1e-9
    )


@pytest.mark.parametrize("method", ["best", "paper"])
def test_products_and_logarithms_make_the_same_draws(method, monkeypatch):
    case, z = many_patterns(method, 5)
    uniforms = np.random.default_rng(1).random(len(z))
    by_products = case.sweep(z, uniforms)
    tables = gibbs.dirichlets_of(case.priors, case.packed)
    monkeypatch.setattr(gibbs, "dirichlets_of", lambda *_: tables._replace(max_plain_uses=1))
    assert case.sweep(z, uniforms).tolist() == by_products.tolist() != z


@pytest.mark.parametrize(("apps", "prior"), [(300, 0.7), (10, 1e-40), (10, 1e6)])
def test_long_records_and_extreme_priors_do_not_overflow(apps, prior):
    rows = [("u", hour, "l", f"a{app + hour}", 1) for hour in range(4) for app in range(apps)]
    case, z = Case(records(rows), 3, gamma=prior), np.array([0, 0, 1, 1])
    log_masses = []
    for hours, weight in (([1], 1.3), ([2, 3], 2.6), ([], 0.3 * 1.5)):
        held = [sum(hour <= app < hour + apps for hour in hours) for app in range(apps)]
        totals = prior * (apps + 3) + (apps * len(hours) + np.arange(apps))
        density = reference.time_density(0.5, [case.dense[hour] for hour in hours], case.priors)
        log_masses.append(np.log(weight * density) + np.log(np.add(held, prior) / totals).sum())
    measured = case.measured_conditional(z, np.full(4, gibbs.HELD), at=0)
    assert measured == pytest.approx(special.softmax(log_masses), abs=1e-6)


def test_patterns_of_other_records_are_refused():
    case = Case(random_records(0, users=2, rows=5), columns=4)
    z = np.zeros(len(case.dense), np.int16)
    shared = shared_factors(case.counts(z), case.priors)
    for wrong in (z[1:], z + 4, z - 1):
        with pytest.raises(ValueError, match="not those of these records"):
            gibbs.sweep(case.packed, wrong, shared, case.priors, np.full(len(z), 0.5))
