"""Fits a ranker's weights to questions whose answers are known, by minimising log-loss."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.usage.predict.candidates import Candidates
from whenwhere.usage.predict.ranker import Ranker, Weights, softmax

_PASSES, _MIN_QUESTIONS_PER_STEP, _LEARNING_RATE = 4.5, 96, 0.02
# The weight of the prior, against one question's log-loss.
_PRIOR_STRENGTH = 3.0
# Added to the variance of the features in each direction: steps shrink along those in which many
# features agree, and grow along none.
_DAMPING = 1.0
# Of a question's wrong candidates, up to this many are drawn by their odds, and this many evenly.
_DRAWN_BY_ODDS, _DRAWN_EVENLY = 24, 12
# There is room for this many candidates for each question, and for one more block of them.
_CAPACITY_PER_QUESTION, _SPARE_CAPACITY = 40, 20_000


class Examples(NamedTuple):
    """Holds training questions, with their true candidates and a sample of the others."""

    sizes: Ints  # [question]
    inputs: Weights  # [candidate]: its features, and a 1 for the bias
    truth: Weights  # its share of its question's uses
    offset: Weights  # added to its score, for the candidates like it that were not drawn


def draw_examples(
    blocks: Iterable[tuple[Candidates, Floats]],
    questions: int,
    prior: Ranker,
    rng: np.random.Generator,
    effort: float,
) -> Examples:
    """Samples training examples from blocks of candidates with their true shares.

    There is room for about this many `questions`.

    Most candidates can hardly win and teach little, so those of low odds are seldom drawn. The
    offset is McFadden's correction for a sample of the alternatives. A true candidate is always
    kept, and takes the offset as far as it is its question's only answer.
    """
    room = _CAPACITY_PER_QUESTION * questions + _SPARE_CAPACITY
    inputs = np.empty((room, len(prior.linear) + 1), np.float32)
    truths, offsets = np.empty((2, room), np.float32)
    kept_sizes, used = [np.zeros(0, np.int64)], 0
    for (start, _, features, _), truth in blocks:
        sizes = np.diff(start)
        # The prior is only a rough guide, so its odds are flattened.
        odds = softmax(0.6 * np.einsum("cf,f->c", features, prior.linear), start)
        chance = (effort * (_DRAWN_BY_ODDS * odds + (_DRAWN_EVENLY / sizes).repeat(sizes))).clip(
            max=1
        )
        is_kept = (rng.random(len(chance)) < chance) | (truth > 0)
        kept = np.flatnonzero(is_kept)
        if used + len(kept) > room:
            break
        rows, chance, truth = slice(used, used + len(kept)), chance[kept], truth[kept]
        inputs[rows, :-1], inputs[rows, -1], truths[rows] = features.take(kept, axis=0), 1, truth
        offsets[rows] = -np.log(np.where(truth > 0, 1 - truth * (1 - chance), chance))
        kept_sizes.append(np.add.reduceat(is_kept, start[:-1]))
        used = rows.stop
    return Examples(np.concatenate(kept_sizes), inputs[:used], truths[:used], offsets[:used])


def fit_ranker(
    prior: Ranker, examples: Examples, rng: np.random.Generator, effort: float
) -> Ranker:
    """Fits a ranker to the examples by Adam, from a linear `prior` that also regularises it.

    Many features say nearly the same. The steps are taken in coordinates in which the features are
    less correlated, where fewer are needed. A lower `effort` takes fewer and longer steps.
    """
    questions = len(examples.sizes)
    # Fewer questions are learned in fewer steps.
    steps = int(effort * min(questions / 5, 3 * questions**0.5))
    if not steps:
        return prior
    start, whitening = run_offsets(examples.sizes), _whitening(examples.inputs)
    per_step = max(int(effort * _PASSES * questions / steps), _MIN_QUESTIONS_PER_STEP)
    order = [rng.permutation(questions) for _ in range(steps * per_step // questions + 1)]
    batches = np.concatenate(order)[: steps * per_step].reshape(steps, per_step)

    # A row for each unit: its weights, its bias and its output. The last is the linear term.
    centre = np.zeros((len(prior.bias) + 1, len(prior.linear) + 2))
    centre[-1, :-2], centre[-1, -1] = prior.linear, 1
    weights = centre.copy()
    weights[:-1, :-2] = rng.normal(0, 0.2, prior.hidden.T.shape)
    average, mean, square = np.zeros((3, *weights.shape))
    for step, batch in enumerate(batches, 1):
        sizes = examples.sizes[batch]
        offsets = run_offsets(sizes)
        rows = (start[batch] - offsets[:-1]).repeat(sizes) + np.arange(offsets[-1])
        taken = Examples(sizes, *(part.take(rows, axis=0) for part in examples[1:]))
        of_loss = gradient(weights.astype(np.float32), taken)
        slope = (of_loss + _PRIOR_STRENGTH / questions * (weights - centre)) @ whitening
        mean += 0.2 * (slope - mean)
        square += 0.02 * (slope * slope - square)
        direction = mean / (np.sqrt(square / (1 - 0.98**step)) + 1e-6)
        weights -= _LEARNING_RATE / effort**0.5 / (1 - 0.8**step) * direction @ whitening
        # The mean of the second half of the path is steadier than its end.
        average += (weights - average) / max(step - steps // 2, 1)
    found = average[-1, :-2], average[:-1, :-2].T, average[:-1, -2], average[:-1, -1]
    return Ranker(*(np.ascontiguousarray(part, np.float32) for part in found))


def gradient(weights: Weights, examples: Examples) -> Weights:
    """Returns the gradient of the mean log-loss, for weights laid out as in `fit_ranker`."""
    layer, output = weights[:, :-1], weights[:, -1].copy()
    units = layer @ examples.inputs.T
    np.maximum(units[:-1], 0, out=units[:-1])
    chances = softmax(output @ units + examples.offset, run_offsets(examples.sizes))
    errors = (chances - examples.truth) / len(examples.sizes)
    slope = np.zeros_like(weights)
    slope[:-1, -1] = units[:-1] @ errors
    units[-1] = 1
    slope[:, :-1] = np.multiply(units > 0, errors, out=units) @ examples.inputs * output[:, None]
    return slope


def _whitening(inputs: Weights) -> Floats:
    """Returns the damped inverse root of the inputs' second moments.

    A last row and column leave each unit's output weight as it is.
    """
    sample = inputs[:: len(inputs) // 20_000 + 1].astype(np.float64)
    values, vectors = np.linalg.eigh(sample.T @ sample / len(sample))
    whitening = np.eye(len(values) + 1)
    whitening[:-1, :-1] = vectors / np.sqrt(values + _DAMPING) @ vectors.T
    return whitening
