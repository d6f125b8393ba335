"""Memory is bounded however many locations users have. The bounds are scaled down to be quick."""

import pickle
import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tests.support import records
from tests.whenwhere.usage.predict.habits import habitual_records
from whenwhere.resources.compute import Threads
from whenwhere.settings import AumSettings
from whenwhere.usage.predict import candidates, forecast, learning, training
from whenwhere.usage.predict.evaluation import measures
from whenwhere.usage.predict.history import History, held_out, is_late
from whenwhere.usage.predict.predictors import MODELS, Training
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.records import read_vocabulary


def roaming_records(towers):
    """The same number of rows, whatever the number of towers."""
    rng = np.random.default_rng(0)
    hours = [(user, hour) for user in range(12) for hour in range(300)]
    return records([(f"u{u}", h, f"l{rng.integers(towers)}", f"a{h % 3}", 1) for u, h in hours])


def scores(name, log):
    history = History.of_records(log.filter(~is_late(0.7)), read_vocabulary(log), 60)
    forecaster = MODELS[name].fit(Training(history, AumSettings(sweeps=2), 0))
    rows = held_out(log, is_late(0.7))
    questions = history.encode(rows, "location")
    truth = history.counts(rows, "location", len(questions.user))
    pieces = forecast.in_pieces(forecaster, history, questions, "location")
    found = [measures(answers, truth[which]) for which, answers in pieces]
    return {name: np.concatenate([piece[name] for piece in found]) for name in found[0]}


def peak_bytes(name, log):
    tracemalloc.start()
    try:
        scores(name, log)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def population_bytes(log):
    history = History.of_records(log.filter(~is_late(0.7)), read_vocabulary(log), 60)
    return len(pickle.dumps(fit_weights(history, 0, kinds=()).populations))


@pytest.fixture
def small_bounds(monkeypatch):
    monkeypatch.setattr(training, "_QUESTIONS_PER_STRETCH", 30)
    monkeypatch.setattr(training, "_NEW_USER_QUESTIONS", 30)
    monkeypatch.setattr(learning, "_MIN_QUESTIONS_PER_STEP", 10)
    monkeypatch.setattr(learning, "_SPARE_CAPACITY", 3000)
    monkeypatch.setattr(candidates, "_CANDIDATES_AT_ONCE", 3000)
    monkeypatch.setattr(forecast, "_CELLS_AT_ONCE", 10_000)


@pytest.mark.parametrize("name", ["best", "paper", "repeat_previous", "pred"])
def test_memory_does_not_grow_with_questions_times_towers(name, small_bounds):
    few, many = roaming_records(10), roaming_records(50_000)
    scores(name, few)  # compiling takes memory too
    # A fit holds up to six populations, which have rows for each tower but none for a question.
    counted = 6 * population_bytes(many) if name == "best" else 0
    # 1,000 questions of users with 200 towers each. The margin is for what has a row per tower.
    assert peak_bytes(name, many) - counted < peak_bytes(name, few) + (1 if counted else 3) * 10**6


def test_answers_do_not_depend_on_the_size_of_pieces_and_blocks(monkeypatch):
    log = habitual_records(users=8)
    whole = scores("best", log)
    monkeypatch.setattr(candidates, "_CANDIDATES_AT_ONCE", 100)
    monkeypatch.setattr(forecast, "_CELLS_AT_ONCE", 150)
    np.testing.assert_equal(scores("best", log), whole)


def test_habits_are_learned_from_the_share_of_the_questions_that_fits(monkeypatch):
    log = habitual_records(users=20)
    whole = scores("best", log)["log_loss"].mean()
    monkeypatch.setattr(candidates, "_CANDIDATES_AT_ONCE", 3000)
    monkeypatch.setattr(training, "_CANDIDATES_PER_QUESTION", 1)
    assert whole != scores("best", log)["log_loss"].mean() < whole + 0.05


def test_a_fit_is_the_same_on_two_threads():
    log = habitual_records(users=6, hours=40)
    history = History.of_records(log, read_vocabulary(log), 60)
    np.testing.assert_equal(*(fit_weights(history, 0, compute=Threads(n)).rankers for n in (1, 2)))


def test_wide_answers_do_not_depend_on_the_threads_of_blas_which_are_restored(small_bounds):
    log, found = roaming_records(50_000), []
    for threads in (1, 4):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            found.append(scores("best", log))
            assert threadpool_info() == before
    np.testing.assert_equal(*found)
