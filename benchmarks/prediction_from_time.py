"""How often the first guess is right when a question gives only the user and the time.

Usage: python benchmarks/prediction_from_time.py DIR, where DIR has `usage_records` built.
Each user's last fifth is held out, as in prediction.py.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from resources.compute import Threads
from resources.project import Project
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.predict import evaluation
from whenwhere.usage.predict.forecast import Forecast, Forecaster
from whenwhere.usage.predict.history import Questions
from whenwhere.usage.predict.predictors import MODELS, Model, Training
from whenwhere.usage.records import Side, read_vocabulary, sample_users


def from_time_alone(model: Model) -> Model:
    """The same fit, asked without the other side and the previous record."""

    def fit(training: Training) -> Forecaster:
        forecaster = model.fit(training)

        def forecast(questions: Questions, target: Side) -> Forecast:
            bare = questions._replace(
                previous=np.full_like(questions.previous, -1),
                gap_h=np.full_like(questions.gap_h, -1),
                known=sparse.csr_array(questions.known.shape, dtype=questions.known.dtype),
            )
            return forecaster(bare, target)

        return forecast

    return model._replace(fit=fit)


project = Project(Path(sys.argv[1]))
shards, setting = project.last_warehouse().paths(USAGE_RECORDS), project.settings.lookup
experiment = evaluation.Experiment(
    sample_users(shards, evaluation.SCORED_USERS, setting("seed")),
    read_vocabulary(shards),
    *map(setting, ("usage.bin_minutes", "usage.aum", "seed")),
)
models = {name: from_time_alone(MODELS[name]) for name in ("best", "paper", "own_frequencies")}
sums = evaluation.score_users(experiment, models, Threads(), ["forward"])
print(sums.group_by("target", "model").agg(top1=pl.sum("top1") / pl.sum("records")).write_csv())
