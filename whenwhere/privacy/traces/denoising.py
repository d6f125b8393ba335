"""Turns noisy counts into shares, by empirical Bayes. It sees no real data."""

import functools
import itertools

import numpy as np
from scipy.special import gammainc

from whenwhere.base.arrays import Floats, Ints, sums_by

# In standard deviations of the noise. A count above the lattice needs no help.
_CLEAR_SIGMAS = 9.0
_LATTICE = np.concatenate(
    [[0, 0.01, 0.04, 0.12], np.arange(0.25, _CLEAR_SIGMAS + 4, 0.25), [np.inf]]
)
_NOISY_VALUES = np.arange(-5, _CLEAR_SIGMAS + 0.05, 0.1)
_STEPS_PER_OCTAVE = 4
_DISPERSIONS, _POWERS = np.transpose(
    [*itertools.product(2.0 ** np.arange(-4, 9), (1.0, 1.33, 1.67, 2.0))]
)
_MIN_GAIN_NATS = 6  # over pure noise, below which a table shows nothing and the guess stands
_RAKING_ROUNDS, _NEWTON_ROUNDS = 40, 10


def shrink(sigmas: Floats, expected: Floats, power: float = 1.0) -> Floats:
    """Estimates the true counts from noisy ones, in sigmas, and a guess at their shares.

    A true count is gamma distributed about its guess, with a variance that grows as a power of it.
    That is fitted to the table, so that one in which the guess holds is pulled onto it. The result
    is the posterior's power mean.
    """
    guess = expected / expected.sum() * max(sigmas.sum(), 1) + 1e-12
    octaves = np.log2(np.maximum(guess, 1e-6))
    steps, level = np.unique(np.round(octaves * _STEPS_PER_OCTAVE), return_inverse=True)
    means = 2 ** (steps / _STEPS_PER_OCTAVE)[:, None]
    seen = np.searchsorted(_NOISY_VALUES[1:] - 0.05, sigmas)
    shape = len(means), len(_NOISY_VALUES)
    cells = np.bincount((level * shape[1] + seen).ravel(), minlength=np.prod(shape)).reshape(shape)
    best = np.argmax(sum(map(np.dot, map(_log_likelihoods, steps), cells)))
    mass, value = _prior(means, _DISPERSIONS[best] * means ** _POWERS[best])
    gain = (cells * np.log(_marginal_likelihood(mass) / (_LIKELIHOODS[0] + 1e-300))).sum()
    if gain < _MIN_GAIN_NATS:
        return np.asarray(guess)
    posterior = (_marginal_likelihood(mass * value**power) / _marginal_likelihood(mass)) ** (
        1 / power
    )
    return np.where(sigmas >= _CLEAR_SIGMAS, sigmas, posterior[level, seen]) + 1e-9


def scaled_to(guess: Floats, cell: Ints, sigmas: Floats) -> Floats:
    """Scales the guessed shares within each `cell` to its denoised count, and keeps their total."""
    expected = sums_by(cell, guess, len(sigmas)) + 1e-300
    counts = shrink(sigmas, expected)
    return np.asarray(guess / expected[cell] * counts[cell] * (guess.sum() / counts.sum()))


@functools.cache
def _log_likelihoods(step: float) -> Floats:
    """Returns each noisy value's log likelihood under each candidate prior at a step's mean."""
    mean = 2 ** (step / _STEPS_PER_OCTAVE)
    return np.log(_marginal_likelihood(_mass(mean, (_DISPERSIONS * mean**_POWERS)[:, None])))


def _mass(mean: Floats | float, variance: Floats) -> Floats:
    """Returns the mass of a gamma distribution in each step of the lattice."""
    return np.maximum(np.diff(gammainc(mean**2 / variance, _LATTICE * mean / variance)), 1e-30)


def _prior(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Returns, for each gamma prior, the mass in each step of the lattice, and its mean there."""
    shape, edges, mass = mean**2 / variance, _LATTICE * mean / variance, _mass(mean, variance)
    value = mean * np.diff(gammainc(shape + 1, edges)) / mass
    return mass, np.clip(value, _LATTICE[:-1], np.minimum(_LATTICE[1:], _LATTICE[-2]))


def _likelihoods() -> Floats:
    """Returns each noisy value's likelihood by step of the lattice. The last is for all above."""
    middles = np.minimum((_LATTICE[:-1] + _LATTICE[1:]) / 2, _LATTICE[-2])[:, None]
    gap = np.where(
        _NOISY_VALUES < _CLEAR_SIGMAS - 0.05,
        _NOISY_VALUES - middles,
        np.maximum(_CLEAR_SIGMAS - middles, 0),
    )
    return np.asarray(np.exp(-(gap**2) / 2))


_LIKELIHOODS = _likelihoods()


def _marginal_likelihood(mass: Floats) -> Floats:
    """Returns each noisy value's likelihood under a prior with this mass on the lattice."""
    return mass @ _LIKELIHOODS + 1e-300


def rake(table: Floats, rows: Floats, columns: Floats, rounds: int = _RAKING_ROUNDS) -> Floats:
    """Scales rows and columns until they have these sums (iterative proportional fitting)."""
    by_row = np.ones(len(rows))
    for _ in range(rounds):
        by_column = columns / (by_row @ table + 1e-300)
        by_row = rows / (table @ by_column + 1e-300)
    return by_row[:, None] * table * by_column


def nearest_with_margins(table: Floats, rows: Floats, columns: Floats) -> Floats:
    """Returns the shares with these sums that lie at the least Hellinger distance from a table.

    They are its cells over (λ_row + μ_column)², and Newton's method finds each λ and μ in turn.
    Raking alone would give the least Kullback-Leibler divergence instead.
    """
    shares, divisor = table / table.sum() + 1e-30, np.ones_like(table)
    for axis, wanted in [(1, rows[:, None]), (0, columns)] * _NEWTON_ROUNDS:
        fitted = shares / divisor**2
        found, slope = (cells.sum(axis, keepdims=True) for cells in (fitted, fitted / divisor))
        step = found / slope * (np.sqrt(found / (wanted + 1e-15)) - 1)
        divisor += np.maximum(step, -divisor.min(axis, keepdims=True) / 2)
    return rake(shares / divisor**2, rows, columns)


def joint_shares(
    sigmas: Floats,
    rows: Floats,
    columns: Floats,
    likeness: Floats | None = None,
    guess: Floats | None = None,
    emphasis: Floats | None = None,
) -> Floats:
    """Estimates shares with known margins from a noisy table, pulled towards a `guess`.

    Without one, that is independence. The power of ½ gives the least Hellinger distance, and keeps
    a sparse table sparse. Given the `likeness` of each two columns, a cell is pulled towards its
    row in the other columns too. `emphasis` is what a record counted for in each cell.
    """
    emphasis = np.ones_like(sigmas) if emphasis is None else emphasis
    guess = (np.outer(rows, columns) if guess is None else guess) * emphasis
    if likeness is not None and len(columns) > 1:
        weights = likeness - np.diag(likeness.diagonal())
        weights /= np.linalg.norm(weights, axis=0)
        expected = guess @ weights + 1e-300
        around = guess / expected * shrink(sigmas @ weights, expected)
        guess = rake(around, guess.sum(axis=1), guess.sum(axis=0)) + 1e-300
    return nearest_with_margins(shrink(sigmas, guess, power=0.5) / emphasis, rows, columns)
