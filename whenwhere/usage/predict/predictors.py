"""Every predictor by name, and how to fit it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree

from whenwhere.base.arrays import Floats, run_offsets
from whenwhere.geography import geo
from whenwhere.settings import AumSettings
from whenwhere.usage.aum.fitting import fit
from whenwhere.usage.aum.model import Patterns, UserCounts, count_user_patterns
from whenwhere.usage.features import NO_POSITIONS
from whenwhere.usage.predict import baselines, slow_baselines
from whenwhere.usage.predict.forecast import Forecast, Forecaster
from whenwhere.usage.predict.history import History, Questions
from whenwhere.usage.predict.own_rows import Baseline, OwnRows, smoothed
from whenwhere.usage.predict.paper_model import forecast_by_paper
from whenwhere.usage.predict.question_kinds import FITTED_KINDS, Kind
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.records import SIDES, Side

_LEVY_EXPONENT, _LEVY_NEAREST_M, _LEVY_LISTED = 1.6, 1000.0, 300
_SINGLE_INITIAL_PATTERNS = 6


@dataclass(frozen=True)
class Training:
    """Holds all that a predictor may be fitted on."""

    history: History
    settings: AumSettings
    seed: int
    locations: pl.DataFrame | None = None
    kinds: tuple[Kind, ...] = FITTED_KINDS  # of the questions that will be asked
    effort: float = 1.0  # of the default predictor's fit

    @functools.cached_property
    def own_rows(self) -> dict[Side, OwnRows]:
        """Returns each user's latest rows for each target, which the baselines share."""
        return {side: OwnRows.of_history(self.history, side) for side in SIDES}

    @functools.cached_property
    def points_m(self) -> Floats:
        """Returns the x, y and z of the vocabulary's locations, NaN where they have none."""
        ids = self.history.vocabulary["location"].to_frame("location_id")
        if self.locations is None:
            return np.full((ids.height, 3), np.nan)
        return geo.points_m(
            ids.join(self.locations, on="location_id", how="left", maintain_order="left")
        )


class Model(NamedTuple):
    """Says how to fit one of the predictors in `MODELS`, and what it answers and needs."""

    fit: Callable[[Training], Forecaster]
    targets: tuple[Side, ...] = SIDES
    is_slow: bool = False
    needs_positions: bool = False

    def missing_input(self, training: Training) -> str | None:
        """Says why the model cannot be fitted on this input, or returns None if it can."""
        is_lacking = self.needs_positions and np.isnan(training.points_m).all()
        return NO_POSITIONS if is_lacking else None


def fit_best(training: Training, without: tuple[str, ...] = ()) -> Forecaster:
    """Fits the default predictor. `without` names parts of it to switch off."""
    model = fit_weights(training.history, training.seed, without, training.kinds, training.effort)
    return model.forecaster(training.history)


def paper_forecaster(patterns: Patterns, assigned: pl.DataFrame) -> Forecaster:
    """Returns the paper's forecaster, from the fitted records with their `pattern_id`."""
    users = UserCounts.of_table(count_user_patterns(assigned), patterns)
    return functools.partial(forecast_by_paper, patterns, users)


def _fit_paper(training: Training) -> Forecaster:
    """Fits the AUM by the paper's method, and returns its forecaster."""
    history, settings, seed = training.history, training.settings, training.seed
    found = fit(history.records, history.bin_minutes, settings, "paper", seed, history.vocabulary)
    return paper_forecaster(*found)


def _single_user_aum(training: Training) -> Forecaster:
    """Fits the AUM to each user alone, as a Dirichlet process with α = 1 and ν₀ = 2."""
    history, seed = training.history, training.seed
    settings = training.settings.model_copy(update={"initial_patterns": _SINGLE_INITIAL_PATTERNS})
    # Equation 3 with no shared weight, and α ε = 1.
    alone = {"alpha": 1e-9, "epsilon": 1e9, "nu0": 2.0, "psi0": 4.0}

    @functools.cache
    def of_user(user: int) -> Forecaster:
        start, stop = history.rows.user_start[user : user + 2]
        own = history.records[start:stop]
        found = fit(own, history.bin_minutes, settings, "paper", seed, history.vocabulary, alone)
        return paper_forecaster(*found)

    def forecast(questions: Questions, target: Side) -> Forecast:
        parts, scales, order = [], [], np.argsort(questions.user, kind="stable")
        for which in np.split(order, np.flatnonzero(np.diff(questions.user[order])) + 1):
            user = int(questions.user[which[0]])
            # Alone, the user is the first; a new user stays unknown to any one user's model.
            own = questions.take(which)._replace(user=np.full(len(which), min(user, 0)))
            listed, scale, base, _ = of_user(max(user, 0))(own, target)
            parts.append(listed)
            scales.append(scale)
        back = np.argsort(order)
        listed = sparse.csr_array(sparse.vstack(parts))[back]
        return Forecast(listed, np.concatenate(scales)[back], base)

    return forecast


def _levy_flight(training: Training) -> Forecaster:
    """Fits a Lévy flight from the previous location, with everyone's rate of staying put."""
    rows, points_m = training.history.rows, training.points_m
    placed = np.flatnonzero(~np.isnan(points_m[:, 0]))
    tree, size = KDTree(points_m[placed]), len(points_m)
    stay = np.clip(np.average(rows.previous[0] == rows.item[0], weights=rows.weight), 0.01, 0.98)

    def forecast(questions: Questions, _: Side) -> Forecast:
        previous = questions.previous[0]
        can_fly = np.isin(previous, placed)
        ranks = range(1, min(_LEVY_LISTED, len(placed)) + 1)
        origins, origin = np.unique(previous[can_fly], return_inverse=True)
        distance_m, near = tree.query(points_m[origins], list(ranks))
        is_origin = placed[near] == origins[:, None]
        flight = (distance_m + _LEVY_NEAREST_M) ** -_LEVY_EXPONENT * ~is_origin + 1e-300
        chances = (1 - stay) * flight / flight.sum(axis=1, keepdims=True) + stay * is_origin
        chances *= 0.95 / chances.sum(axis=1, keepdims=True)
        arrays = (
            (chances + 0.05 / size)[origin].ravel(),
            placed[near][origin].ravel(),
            run_offsets(can_fly * len(ranks)),
        )
        return Forecast(
            sparse.csr_array(arrays, (len(previous), size)),
            np.where(can_fly, 0.05, 1),
            np.full(size, 1 / size),
        )

    return forecast


def _counting_model(baseline: Baseline, *targets: Side) -> Model:
    """Makes the `Model` that smooths a baseline's counts. With no targets, it has every side."""
    return Model(lambda training: smoothed(baseline, training.own_rows), targets or SIDES)


def _per_user_model(baseline: slow_baselines.SlowBaseline, *targets: Side) -> Model:
    """Makes the `Model` of a slow baseline, which is fitted to each user in turn."""

    def fit_each(training: Training) -> Forecaster:
        each = functools.partial(slow_baselines.user_by_user, baseline, training.seed)
        return smoothed(each, training.own_rows)

    return Model(fit_each, targets or SIDES, is_slow=True)


MODELS = {
    "best": Model(fit_best),
    "paper": Model(_fit_paper),
    "own_frequencies": _counting_model(baselines.own_frequencies),
    "habits": _counting_model(baselines.habits),
    "repeat_previous": _counting_model(baselines.repeat_previous),
    "hmm": _per_user_model(slow_baselines.hidden_markov_model, "location"),
    "pred": _counting_model(baselines.travel_time_model, "location"),
    "nn": _per_user_model(slow_baselines.neural_network),
    "law": Model(_levy_flight, ("location",), needs_positions=True),
    "single": Model(_single_user_aum, ("location",), is_slow=True),
    "mm": _counting_model(baselines.markov_model, "app"),
    "nb": _per_user_model(slow_baselines.naive_bayes, "app"),
    "rf": _per_user_model(slow_baselines.random_forest, "app"),
    "tan": _per_user_model(slow_baselines.tree_augmented_bayes, "app"),
    # The mean of the user's records is their own frequencies, under the paper's name.
    "mf": _counting_model(baselines.own_frequencies, "app"),
}
