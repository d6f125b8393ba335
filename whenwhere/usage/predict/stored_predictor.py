"""The predictor over a fit on disk, a shard at a time."""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.shards import Compute
from whenwhere.usage.aum.fitting import StoredFit
from whenwhere.usage.predict.forecast import Forecaster
from whenwhere.usage.predict.history import History
from whenwhere.usage.predict.predictors import paper_forecaster
from whenwhere.usage.predict.question_kinds import FEATURES_OF
from whenwhere.usage.predict.sampling import sample_recent
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.predict.weights_file import load_weights, save_weights
from whenwhere.usage.records import SIDES

_POPULATION_USERS, _POPULATION_ROWS = 5000, 3_000_000
_WEIGHTS, _VOCABULARY = "weights.npz", "vocabulary.parquet"
_PREFIX = {"in_context": "", "day_ahead": "day ahead: ", "new_user": "new user: "}


def history_of(
    fit: StoredFit,
    shard_numbers: Iterable[int],
    records_of: Callable[[int], pl.DataFrame],
    user_ids: pl.Series | None = None,
) -> History:
    """Returns the history of these users, or of all, in some shards of the fitted records."""
    is_wanted = pl.lit(True) if user_ids is None else pl.col("user_id").is_in(user_ids.implode())
    parts = (fit.assigned(number, records_of(number)).filter(is_wanted) for number in shard_numbers)
    patterns, records = fit.patterns(), pl.concat(parts).sort("user_id", maintain_order=True)
    return History.of_records(records, patterns.vocabulary, patterns.bin_minutes, patterns.calendar)


def population_ids(usage_records: Sequence[Path], seed: int, first_date: dt.date) -> pl.Series:
    """Picks the seeded sample of users that the shared weights are learned from."""
    sample = sample_recent(usage_records, _POPULATION_USERS, _POPULATION_ROWS, seed, first_date)
    return sample["user_id"].unique()


def fit_predictor(
    fit: StoredFit, shards: Sequence[Path], seed: int, folder: Path, compute: Compute
) -> pl.DataFrame:
    """Fits the default predictor, saves it in `folder`, and returns `predictor_weights`."""
    patterns = fit.patterns()
    records = sample_recent(shards, _POPULATION_USERS, _POPULATION_ROWS, seed)
    history = History.of_records(
        records, patterns.vocabulary, patterns.bin_minutes, patterns.calendar
    )
    # The fit needs only their dates, and is the peak of a run's memory.
    records = records.select("local_date")
    history = replace(history, records=records)
    model = fit_weights(history, seed, compute=compute)
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(folder / _WEIGHTS, model)
    vocabulary = {side: ids.implode() for side, ids in history.vocabulary.items()}
    pl.DataFrame(vocabulary).write_parquet(folder / _VOCABULARY)
    return pl.concat(
        pl.DataFrame(
            {
                "target": side,
                "feature": [_PREFIX[kind] + name for name in FEATURES_OF[kind]],
                "weight": ranker.linear,
            }
        )
        for (side, kind), ranker in model.rankers.items()
    )


def forecaster(fit: StoredFit, history: History, folder: Path) -> Forecaster:
    """Returns the default predictor saved in `folder`, or the paper's if the fit is the paper's.

    Its weights may have been fitted on an earlier log, with other locations and apps.
    """
    patterns = fit.patterns()
    if patterns.priors.method == "paper":
        return paper_forecaster(patterns, history.records)
    model = load_weights(folder / _WEIGHTS)
    if (folder / _VOCABULARY).exists():  # without one, the weights are of the present log
        fitted = scan([folder / _VOCABULARY]).collect()
        model = model.renumbered({side: fitted[side][0] for side in SIDES}, history.vocabulary)
    return model.forecaster(history)
