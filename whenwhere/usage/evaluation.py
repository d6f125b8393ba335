"""Scores the predictors on held-out records (sections 5.3 and 5.4)."""

import functools
import itertools

import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.progress import track
from whenwhere.settings import AumSettings
from whenwhere.shards import Compute
from whenwhere.usage.fitting import fit
from whenwhere.usage.forecast import Forecast
from whenwhere.usage.model import UserCounts, count_matrix, positions_in
from whenwhere.usage.prediction import encode, forecasts
from whenwhere.usage.predictors import PREDICTORS
from whenwhere.usage.records import SIDES, Side, bin_hour, read_vocabulary, record_number

SCORED_USERS = 2000
MEASURES = ("bc", "residual", "log_loss", "top1", "top5")
_FOLDS = 5
_KEY = ("target", "model", "split")


def held_out_rows() -> list[tuple[str, pl.Expr]]:
    """Each trial's split, and which rows it holds out."""
    start = pl.col("bin_start")
    is_first_row = record_number().is_first_distinct()
    # Folds hold equal numbers of records, but one bin is never divided between two.
    earlier_records = start.filter(is_first_row).sort().search_sorted(start, "left")
    fold = earlier_records.cast(pl.Int64) * _FOLDS // is_first_row.sum()
    own_rank = start.rank("dense").over("user_id").cast(pl.Int64) - 1
    is_late = own_rank * _FOLDS >= start.n_unique().over("user_id") * (_FOLDS - 1)
    return [*(("five_fold", fold == number) for number in range(_FOLDS)), ("forward", is_late)]


def score_predictors(
    usage_records: pl.DataFrame,
    vocabulary: dict[Side, pl.Series],
    bin_minutes: int,
    settings: AumSettings,
    seed: int,
    compute: Compute,
) -> pl.DataFrame:
    """`prediction_scores`. As in the paper, the sets of locations and apps are taken as known."""
    trials = held_out_rows()
    work = functools.partial(_trial, usage_records, vocabulary, bin_minutes, settings, seed)
    results = track(compute.map(work, trials), "prediction_scores", len(trials), "fit")
    sums = [row for rows in results for row in rows]
    scores = []
    for key in itertools.product(SIDES, PREDICTORS, dict(trials)):
        parts = [totals for trial_key, totals in sums if trial_key == key]
        records = int(sum(totals["records"] for totals in parts))
        means = {
            name: sum(totals[name] for totals in parts) / records if records else None
            for name in MEASURES
        }
        reason = None if records else "too few records to hold any out"
        scores.append(dict(zip(_KEY, key, strict=True), **means, records=records, reason=reason))
    return pl.DataFrame(scores)


def total_scores(forecast: Forecast, truth: sparse.csr_array) -> dict[str, float]:
    """Each measure, added over the questions. `truth` has their true counts."""
    question = np.repeat(np.arange(truth.shape[0]), np.diff(truth.indptr))
    true = truth.data / truth.sum(axis=1)[question]
    predicted = forecast.probabilities(question, truth.indices)
    is_ranked = forecast.top(5)[question] == truth.indices[:, None]
    return {
        "records": truth.shape[0],
        "bc": np.sqrt(predicted * true).sum(),  # equation 12; the root covers both factors
        "residual": truth.shape[0] - np.minimum(predicted, true).sum(),  # equation 13
        "log_loss": -(true * np.log(predicted)).sum(),
        "top1": true[is_ranked[:, 0]].sum(),
        "top5": true[is_ranked.any(axis=1)].sum(),
    }


def _trial(
    usage_records: pl.DataFrame,
    vocabulary: dict[Side, pl.Series],
    bin_minutes: int,
    settings: AumSettings,
    seed: int,
    trial: tuple[str, pl.Expr],
) -> list[tuple[tuple[Side, str, str], dict[str, float]]]:
    split, is_held_out = trial
    training, held_out = usage_records.filter(~is_held_out), usage_records.filter(is_held_out)
    if training.is_empty() or held_out.is_empty():
        return []
    # Ties go to the more used item, so that order must come from the training rows alone.
    seen = read_vocabulary(training)
    vocabulary = {
        side: pl.concat([seen[side], ids.sort()]).unique(maintain_order=True)
        for side, ids in vocabulary.items()
    }
    patterns, user_patterns = fit(training, bin_minutes, settings, seed, vocabulary)
    users = UserCounts.of_table(user_patterns, patterns)
    rows = held_out.with_columns(question=record_number(), hour=bin_hour(bin_minutes))
    totals = []
    for target in SIDES:
        questions = encode(rows, patterns, users, target)
        truth = count_matrix(
            rows["question"].to_numpy(),
            positions_in(vocabulary[target], rows[f"{target}_id"]),
            rows["count"].to_numpy(),
            (len(questions.user), len(vocabulary[target])),
        )
        for model in PREDICTORS:
            for start, forecast in forecasts(patterns, users, questions, target, model):
                piece = truth[start : start + len(forecast.floor)]
                totals.append(((target, model, split), total_scores(forecast, piece)))
    return totals
