import numpy as np
import pytest

from whenwhere.usage.predict import learning
from whenwhere.usage.predict.candidates import Candidates
from whenwhere.usage.predict.ranker import Ranker


def listed(features, size):
    start = np.arange(0, len(features) + 1, size)
    return Candidates(start, np.arange(len(features)), features, np.zeros(len(start) - 1))


def test_a_rankers_chances_are_those_of_plain_matrix_products():
    rng = np.random.default_rng(0)
    shapes = [7, (7, 32), 32, 32]
    ranker = Ranker(*(rng.normal(0, 0.3, shape).astype(np.float32) for shape in shapes))
    x = rng.random((300, 7), np.float32)
    scores = x @ ranker.linear + np.maximum(x @ ranker.hidden + ranker.bias, 0) @ ranker.output
    odds = np.exp(scores).reshape(-1, 10)
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert ranker.probabilities(listed(x, 10)) == pytest.approx(expected.ravel(), rel=1e-4)


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    weights, inputs, offset = rng.normal(0, 0.5, (4, 6)), rng.random((6, 5)), rng.random(6)
    truth = np.array([0, 1, 0, 0.5, 0, 0.5])

    def loss(weights):
        units = inputs @ weights[:, :-1].T
        odds = np.exp(units[:, :-1].clip(0) @ weights[:-1, -1] + units[:, -1] + offset)
        return -truth @ np.log(odds / odds.reshape(2, 3).sum(axis=1).repeat(3)) / 2

    weights[-1, -1] = 1
    steps = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps]
    found = learning.gradient(weights, learning.Examples(np.array([3, 3]), inputs, truth, offset))
    assert found.ravel() == pytest.approx(slopes, abs=1e-6)


def test_planted_chances_are_learned_from_a_sample_of_the_candidates_under_a_wrong_prior():
    rng, questions, size = np.random.default_rng(0), 3000, 150
    features = rng.normal(size=(questions * size, 2)).astype(np.float32)
    candidates = listed(features, size)
    chances = Ranker.linear_in({"a": 1.0, "b": 1.0}, "ab").probabilities(candidates)
    truth = rng.multinomial(1, chances.reshape(-1, size)).ravel().astype(float)
    prior = Ranker.linear_in({"a": 2.0}, "ab")
    examples = learning.draw_examples([(candidates, truth)], questions, prior, rng, 1.0)
    assert len(examples.truth) < len(truth) / 3
    found = learning.fit_ranker(prior, examples, rng, 1.0).probabilities(candidates)
    assert chances @ np.log(chances / found) / questions < 0.015
