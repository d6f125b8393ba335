"""The paper's predictor: equations 10 and 11 on the AUM as published."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from whenwhere.base.arrays import Floats, Ints, expand_runs
from whenwhere.usage.aum.model import Patterns, UserCounts
from whenwhere.usage.predict.forecast import Forecast, entries
from whenwhere.usage.predict.history import Questions
from whenwhere.usage.records import Side, other_side


def forecast_by_paper(
    patterns: Patterns, users: UserCounts, questions: Questions, target: Side
) -> Forecast:
    """Answers questions by equations 10 and 11, with a user's unoccupied patterns pooled."""
    # Each question is paired with each of its user's rows. A new user's -1 picks the appended 0.
    rows_per_user = np.append(np.diff(users.user_start), 0)
    question, row = expand_runs(users.user_start[questions.user], rows_per_user[questions.user])
    pattern, asked = users.column[row], len(questions.user)
    hours, hour = np.unique(questions.hour, return_inverse=True)
    density = patterns.density(hours, np.zeros(len(hours), bool))
    shared_mass = patterns.priors.alpha * patterns.records * density

    # Equation 10, which the paper leaves unnormalised.
    occupied_shared = shared_mass[hour[question], pattern]
    mass = users.records[row] * density[hour[question], pattern] + occupied_shared
    rest = shared_mass.sum(axis=1)[hour] - np.bincount(question, occupied_shared, asked)
    log_odds = _known_log_odds(patterns, users, questions, other_side(target), question, row)
    with np.errstate(divide="ignore"):
        log_mass, log_rest = np.log(mass) + log_odds, np.log(np.maximum(rest, 0))
    best = log_rest.copy()
    np.maximum.at(best, question, log_mass)
    mass, rest = np.exp(log_mass - best[question]), np.exp(log_rest - best)
    total = rest + np.bincount(question, mass, asked)

    # Equation 11.
    counts, prior = users.counts[target], patterns.prior(target)
    per_use = mass / total[question] / (counts.sum(axis=1)[row] + prior * counts.shape[1])
    mixture = sparse.csr_array((per_use, (question, row)), (asked, counts.shape[0]))
    floor = prior * np.bincount(question, per_use, asked) + rest / total / counts.shape[1]
    listed = mixture @ counts
    listed.data += np.repeat(floor, np.diff(listed.indptr))
    return Forecast(listed, floor, np.ones(counts.shape[1]))


def _known_log_odds(
    patterns: Patterns,
    users: UserCounts,
    questions: Questions,
    side: Side,
    question: Ints,
    row: Ints,
) -> Floats:
    """Returns the log of equation 7 for the known side under each row, less an empty pattern's."""
    known, counts, prior = questions.known, users.counts[side], patterns.prior(side)

    def log_gain(start: float, held: Floats, added: Floats) -> Floats:
        rising = gammaln(start + held + added) - gammaln(start + held)
        return np.asarray(rising - gammaln(start + added) + gammaln(start))

    pair, entry = expand_runs(known.indptr[question], np.diff(known.indptr)[question])
    held = entries(counts, row[pair], known.indices[entry])
    items = np.bincount(pair, log_gain(prior, held, known.data[entry]), len(row))
    totals = counts.sum(axis=1)[row], known.sum(axis=1)[question]
    return items - log_gain(prior * counts.shape[1], *totals)
