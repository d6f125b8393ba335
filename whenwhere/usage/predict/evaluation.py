"""Scores the predictors on held-out records (sections 5.3 and 5.4)."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.base.arrays import Floats
from whenwhere.base.database import Rows
from whenwhere.base.progress import track
from whenwhere.base.shards import Compute
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.settings import AumSettings
from whenwhere.tables.prediction import PREDICTION_SCORES
from whenwhere.usage.predict.calibration import TENTH_COLUMNS, tenth_sums
from whenwhere.usage.predict.forecast import Forecast, in_pieces
from whenwhere.usage.predict.history import History, held_out, is_late
from whenwhere.usage.predict.predictors import MODELS, Model, Training
from whenwhere.usage.predict.question_kinds import FITTED_KINDS, kinds_of
from whenwhere.usage.predict.sampling import sample_recent
from whenwhere.usage.records import (
    NO_LOCATION,
    SIDES,
    Side,
    read_vocabulary,
    record_number,
    targets_of,
)

_SCORED_USERS, _SCORED_ROWS = 1000, 300_000
# More would hardly narrow the intervals, which mostly reflect how users differ.
_QUESTIONS_PER_SPLIT, _ITEMS_PER_USER = 20_000, 100
# Against the stored predictor's fit, this takes a third of the time and adds 0.02 or less
# to the log-loss.
_EFFORT = 0.5
MEASURES = ("bc", "residual", "log_loss", "top1", "top5")
SPLITS = ("five_fold", "forward", "day_ahead")
_DAY_AHEAD_SHARE = 0.1
_FOLDS = 5
_KEY = ("target", "model", "split")
_RESAMPLES = 500
_TRAITS = ("records", "entropy", "missing_ratio", "apps")
_USER_SUMS = {
    **dict.fromkeys((*_KEY, "user_id", "reason"), pl.String),
    **dict.fromkeys((*MEASURES, "records", *TENTH_COLUMNS), pl.Float64),
}


class Experiment(NamedTuple):
    """Holds the records to score on. As in the paper, all locations and apps count as known."""

    records: pl.DataFrame
    vocabulary: dict[Side, pl.Series]
    bin_minutes: int
    settings: AumSettings
    seed: int
    locations: pl.DataFrame | None = None
    calendar: Calendar = PLAIN_WEEK


def scored_records(usage_records: Rows, seed: int) -> pl.DataFrame:
    """Draws the sample that the models are fitted and scored on."""
    return sample_recent(usage_records, _SCORED_USERS, _SCORED_ROWS, seed)


def held_out_rows() -> list[tuple[str, pl.Expr]]:
    """Lists each trial's split, and which rows it holds out of records sorted by user and bin."""
    start = pl.col("bin_start")
    is_first_row = record_number().is_first_distinct()
    # Folds hold equal numbers of records, but one bin is never divided between two.
    earlier_records = start.filter(is_first_row).sort().search_sorted(start, "left")
    fold = earlier_records.cast(pl.Int64) * _FOLDS // is_first_row.sum()
    date = pl.col("local_date")
    before_cut = (is_first_row.sum() * (1 - _DAY_AHEAD_SHARE)).cast(pl.Int64)
    cut = date.filter(is_first_row).sort().head(before_cut + 1).max()
    return [
        *(("five_fold", fold == number) for number in range(_FOLDS)),
        ("forward", is_late(0.8)),
        ("day_ahead", (date >= cut) & (date > date.min())),
    ]


def score_users(
    experiment: Experiment,
    models: Mapping[str, Model],
    compute: Compute,
    splits: Sequence[str] = SPLITS,
) -> pl.DataFrame:
    """Returns each measure's sum over each user's held-out records, by target, model and split."""
    trials = [trial for trial in held_out_rows() if trial[0] in splits]
    # A fold asks a fifth of the questions, so the folds go last and no core waits long at the end.
    trials.sort(key=lambda trial: trial[0] == "five_fold")
    work = functools.partial(score_trial, experiment, models)
    parts = [
        part
        for parts in track(compute.map(work, trials), "scoring", len(trials), "fit")
        for part in parts
    ]
    sums = pl.concat([pl.DataFrame(schema=_USER_SUMS), *parts], how="diagonal_relaxed")
    return _add_up(sums, *_KEY, "user_id", "reason")


def measures(forecast: Forecast, truth: sparse.csr_array) -> dict[str, Floats]:
    """Scores each question's forecast by each of `MEASURES`. `truth` has their true counts."""
    question = np.repeat(np.arange(truth.shape[0]), np.diff(truth.indptr))
    true = truth.data / truth.sum(axis=1)[question]
    predicted = forecast.probabilities(question, truth.indices)
    is_ranked = forecast.top(5)[question] == truth.indices[:, None]
    terms = {
        "bc": np.sqrt(predicted * true),  # equation 12; the root covers both factors
        "residual": true - np.minimum(predicted, true),  # equation 13
        "log_loss": -true * np.log(predicted),
        "top1": true * is_ranked[:, 0],
        "top5": true * is_ranked.any(axis=1),
    }
    return {name: np.bincount(question, term).astype(np.float64) for name, term in terms.items()}


def summarise(user_sums: pl.DataFrame, seed: int, targets: Sequence[Side] = SIDES) -> pl.DataFrame:
    """Returns `prediction_scores`: means over records, with 95% intervals from resampling users."""
    scores = []
    by_key = user_sums.sort("user_id").partition_by(_KEY, as_dict=True)
    for name, model in MODELS.items():
        answered = (target for target in model.targets if target in targets)
        for key in ((target, name, split) for target in answered for split in SPLITS):
            score: dict[str, object] = dict(zip(_KEY, key, strict=True), records=0)
            users = by_key.get(key)
            if users is None:
                is_left_out = model.is_slow and user_sums.height
                score["reason"] = (
                    "set usage.slow_baselines" if is_left_out else "too few records to hold any out"
                )
            elif users["reason"][0]:
                score["reason"] = users["reason"][0]
            else:
                score |= _means(users, seed)
            scores.append(score)
    return pl.DataFrame(scores, PREDICTION_SCORES.schema)


def break_down(user_sums: pl.DataFrame, usage_quality: pl.DataFrame) -> pl.DataFrame:
    """Returns `prediction_breakdown`: scores by quarters of the users, as in figures 5 and 6."""
    users = user_sums.join(
        usage_quality.rename({"records": "own_records"}), on="user_id"
    ).with_columns(
        entropy=pl.when(target="location").then("location_entropy").otherwise("app_entropy"),
        scored=pl.col("records"),
        records=pl.col("own_records"),
    )
    value = pl.col("value")
    return (
        users.unpivot(_TRAITS, index=[*_KEY, "user_id", "scored", *MEASURES], variable_name="trait")
        .filter((pl.col("trait") != "apps") | (value > 0))
        .sort("user_id")
        .with_columns(quarter=((value.rank("min") - 1) * 4 // pl.len() + 1).over(*_KEY, "trait"))
        .group_by(*_KEY, "trait", "quarter")
        .agg(
            (pl.col(MEASURES).sum() / pl.col("scored").sum()).round(9),
            lowest=value.min(),
            highest=value.max(),
            users=pl.len(),
        )
        .sort(*_KEY, "trait", "quarter")
    )


def _add_up(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Adds up each group's rows in their order. Polars' grouped sum may pick another each time."""
    lists = rows.group_by(by, maintain_order=True).all()
    return lists.with_columns(pl.exclude(by).list.sum())


def _means(users: pl.DataFrame, seed: int) -> dict[str, float]:
    """Returns each measure's mean over these users' records, and its 95% bootstrap interval."""
    sums, records = users.select(MEASURES).to_numpy(), users["records"].to_numpy()
    draws = np.random.default_rng(seed).integers(users.height, size=(_RESAMPLES, users.height))
    resampled = np.array([column.take(draws).sum(axis=1) for column in sums.T])
    low, high = np.quantile(resampled / records.take(draws).sum(axis=1), [0.025, 0.975], axis=1)
    ends = {"": sums.sum(axis=0) / records.sum(), "_low": low, "_high": high}
    means = {
        f"{name}{end}": float(row[at])
        for end, row in ends.items()
        for at, name in enumerate(MEASURES)
    }
    return means | {"records": int(records.sum())}


def _sample_questions(
    rows: pl.DataFrame, questions: float, history: History, seed: int
) -> pl.DataFrame:
    """Returns a random sample of at most this many questions, fewer if users have many items."""
    items = max(counts[:-1].mean() for counts in history.distinct_items.values())
    question = rows["question"].to_numpy()
    turn = np.random.default_rng(seed).permutation(question[-1] + 1)
    is_scored = turn < questions * min(_ITEMS_PER_USER / items, 1)
    return rows.filter(is_scored[question]).with_columns(question=record_number())


def score_trial(
    experiment: Experiment, models: Mapping[str, Model], trial: tuple[str, pl.Expr]
) -> list[pl.DataFrame]:
    """Fits each model without one trial's held-out rows, and returns each user's scores on them."""
    split, is_held_out = trial
    records, rows = (
        experiment.records.filter(~is_held_out),
        held_out(experiment.records, is_held_out),
    )
    if split == "day_ahead":
        # `predictions` is only about users whom the log already has.
        rows = rows.join(records, on="user_id", how="semi", maintain_order="left")
        rows = rows.with_columns(question=record_number())
    if records.is_empty() or rows.is_empty():
        return []
    # Ties go to the more used item, so that order must come from the training rows alone.
    seen = read_vocabulary(records)
    vocabulary = {
        side: pl.concat([seen[side], ids.sort()]).unique(maintain_order=True)
        for side, ids in experiment.vocabulary.items()
    }
    history = History.of_records(records, vocabulary, experiment.bin_minutes, experiment.calendar)
    most = _QUESTIONS_PER_SPLIT / (_FOLDS if split == "five_fold" else 1)
    rows = _sample_questions(rows, most, history, experiment.seed)
    user_ids = rows.unique("question", maintain_order=True)["user_id"]
    asked = {side: history.encode(rows, side) for side in vocabulary}
    if split == "day_ahead":
        asked = {side: questions.bare() for side, questions in asked.items()}
    kinds = tuple(
        kind for kind in FITTED_KINDS if any(kinds_of(own)[kind].any() for own in asked.values())
    )
    training = Training(
        history,
        experiment.settings,
        experiment.seed,
        experiment.locations,
        kinds,
        _EFFORT,
    )
    # A row with no position does not tell whether the guess of its location was right.
    telling = {"location": rows.filter(pl.col("location_id") != NO_LOCATION), "app": rows}
    truths = {side: history.counts(telling[side], side, len(user_ids)) for side in vocabulary}
    parts = []
    for name, model in models.items():
        if not (targets := [side for side in model.targets if side in targets_of(vocabulary)]):
            continue
        missing = model.missing_input(training)
        forecaster = None if missing else model.fit(training)
        for target in targets:
            key = {"target": pl.lit(target), "model": pl.lit(name), "split": pl.lit(split)}
            if forecaster is None:
                parts.append(pl.DataFrame({"reason": [missing]}).with_columns(**key))
                continue
            told = np.flatnonzero(np.diff(truths[target].indptr))
            questions, truth = asked[target].take(told), truths[target][told]
            for which, forecast in in_pieces(forecaster, history, questions, target):
                found = measures(forecast, truth[which])
                scores = pl.DataFrame(found | tenth_sums(forecast, found["top1"])).with_columns(
                    user_ids.gather(told[which]), records=1.0
                )
                parts.append(_add_up(scores, "user_id").with_columns(**key))
    return parts
