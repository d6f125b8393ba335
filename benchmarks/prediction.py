"""Every predictor on the forward or the day-ahead split, or what each part of the default adds.

Usage: python benchmarks/prediction.py DIR [--parts | --day-ahead], where DIR has `locations`
and `usage_records` built.
"""

import functools
import sys
from pathlib import Path

import polars as pl

from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.tables.usage import LOCATIONS, USAGE_RECORDS
from whenwhere.usage.predict import evaluation
from whenwhere.usage.predict.predictors import MODELS, Model, fit_best
from whenwhere.usage.records import read_vocabulary

PARTS = ("recency", "time", "known", "previous", "population")

project = Project(Path(sys.argv[1]))
warehouse, setting = project.last_warehouse(), project.settings.lookup
shards = [warehouse.single_file(USAGE_RECORDS, s) for s in warehouse.shards(USAGE_RECORDS)]
experiment = evaluation.Experiment(
    evaluation.scored_records(shards, setting("seed")),
    read_vocabulary(shards),
    setting("usage.bin_minutes"),
    setting("usage.aum"),
    setting("seed"),
    warehouse.scan(LOCATIONS).collect(),
)
models = MODELS
if "--parts" in sys.argv:
    models = {"best": MODELS["best"]}
    models |= {f"no {part}": Model(functools.partial(fit_best, without=(part,))) for part in PARTS}
split = "day_ahead" if "--day-ahead" in sys.argv else "forward"
sums = evaluation.score_users(experiment, models, Threads(), [split])
means = (pl.col("bc", "log_loss", "top1").sum() / pl.col("records").sum()).round(3)
print(sums.group_by("target", "model", maintain_order=True).agg(means).write_csv())
