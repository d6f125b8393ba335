"""The forward and backward passes, against the sum over every path."""

import itertools

import numpy as np

from whenwhere.usage.population import routine_model


def test_posteriors_and_expected_moves_equal_those_of_all_paths():
    rng, sighted, first, day_types = np.random.default_rng(0), [0, -1, 2, -1, -1, 1], 45, [0, 1]
    leaving, arriving = rng.uniform(0.05, 0.6, (2, 48, 3)), rng.dirichlet([1] * 3, (2, 48))
    emission = rng.dirichlet([1] * 3, 3).T
    bins = [(day_types[(first + step) // 48], (first + step) % 48) for step in range(6)]

    true_posterior, (true_left, true_arrived) = np.zeros((6, 3)), np.zeros((2, 2, 48, 3))
    for path in itertools.product(range(3), repeat=6):
        chance = arriving[bins[0]][path[0]] / leaving[bins[0]][path[0]]
        steps = [*zip(bins[1:], path, path[1:], strict=False)]
        for at, old, new in steps:
            move = leaving[at][old] * arriving[at][new] / (1 - arriving[at][old])
            chance *= 1 - leaving[at][old] if old == new else move
        chance *= np.prod([emission[t, s] for t, s in zip(sighted, path, strict=True) if t >= 0])
        true_posterior[range(6), path] += chance
        for at, old, new in steps:
            true_left[at][old] += chance * (old != new)
            true_arrived[at][new] += chance * (old != new)

    chain = sighted, day_types, first, leaving, arriving, emission
    posterior, scales, work = np.zeros((6, 3)), np.zeros(6), np.zeros((2, 3))
    stayed, left, arrived = np.zeros((3, 2, 48, 3))
    routine_model._forward(chain, posterior, scales, work[0])
    routine_model._backward(
        chain, posterior, scales, (stayed, left, arrived, np.zeros((3, 3))), work
    )
    total = true_posterior[0].sum()
    assert np.allclose(posterior, true_posterior / total)
    assert np.allclose(left, true_left / total)
    assert np.allclose(arrived, true_arrived / total)
    assert np.allclose([stayed[at] for at in bins[1:]], posterior[:-1])
