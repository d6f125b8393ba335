"""What the model expects, and how often it is right."""

import polars as pl

from whenwhere.base.database import scan
from whenwhere.geography.calendars import Calendar
from whenwhere.resources.carried_fit import stored_fit
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.resources.kept_forecasts import KEPT_RANKS, keep_blind, update_history
from whenwhere.settings import AumSettings, Method
from whenwhere.tables.internal import CLOSED_SCORES, KEPT_FORECASTS
from whenwhere.tables.prediction import (
    PREDICTION_BREAKDOWN,
    PREDICTION_CALIBRATION,
    PREDICTION_HISTORY,
    PREDICTION_SCORES,
    PREDICTIONS,
    PREDICTOR_WEIGHTS,
)
from whenwhere.tables.quality import USAGE_DAYS, USAGE_QUALITY
from whenwhere.tables.usage import LOCATIONS, PATTERNS, USAGE_RECORDS
from whenwhere.usage.predict import evaluation, nightly_scores, stored_predictor
from whenwhere.usage.predict.answers import forecast_day, likeliest
from whenwhere.usage.predict.calibration import calibrate
from whenwhere.usage.predict.predictors import MODELS
from whenwhere.usage.records import read_vocabulary, targets_of

_USER_SUMS = "user_sums.parquet"


@builds(
    PREDICTOR_WEIGHTS,
    graph="usage",
    reads=[PATTERNS, USAGE_RECORDS],
    settings=["seed", "usage.method"],
    on_worker=True,
    kind=Kind.PERIODIC,
)
def predictor_weights(step: Step, seed: int, method: Method) -> pl.DataFrame:
    """Learns how to weigh own habits and the population's, from the ends of users' records."""
    if method == "paper":
        return pl.DataFrame(schema=PREDICTOR_WEIGHTS.schema)
    folder = step.work_folder(PREDICTOR_WEIGHTS)
    return stored_predictor.fit_predictor(
        stored_fit(step), step.paths(USAGE_RECORDS), seed, folder, step.compute
    )


@builds(
    PREDICTIONS,
    graph="usage",
    kind=Kind.WINDOW,
    reads=[PATTERNS, PREDICTOR_WEIGHTS, USAGE_RECORDS],
    carries=[KEPT_FORECASTS],
    settings=["timezone"],
)
def predictions(step: Step, timezone: str) -> pl.DataFrame:
    """Predicts each user's next day by the hour, and keeps that for `prediction_history`."""
    fit = stored_fit(step)
    history = stored_predictor.history_of(
        fit, [step.shard_number], lambda _: step.read(USAGE_RECORDS)
    )
    forecaster = stored_predictor.forecaster(fit, history, step.work_folder(PREDICTOR_WEIGHTS))
    date = fit.patterns().next_date
    forecasts = forecast_day(forecaster, history, date, timezone, KEPT_RANKS, step.last_dates)
    keep_blind(step, date, forecasts, history.records)
    return likeliest(forecasts)


def predictions_hold_up(step: Step) -> str | None:
    """The latest date's score is not well below those before it."""
    return nightly_scores.describe_fall(step.read(PREDICTION_HISTORY))


@builds(
    PREDICTION_HISTORY,
    graph="usage",
    reads=[PREDICTIONS, USAGE_RECORDS, USAGE_DAYS],
    carries=[CLOSED_SCORES, KEPT_FORECASTS],
    settings=["usage.bin_minutes"],
    warnings=[predictions_hold_up],
)
def prediction_history(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Scores earlier nights' predictions on the records that have arrived since."""
    return update_history(step, bin_minutes)


@builds(
    PREDICTION_SCORES,
    graph="usage",
    reads=[USAGE_RECORDS, LOCATIONS],
    settings=["usage.bin_minutes", "usage.aum", "usage.slow_baselines", "seed", "calendar"],
    on_worker=True,
    kind=Kind.PERIODIC,
    locations_are_optional=True,
)
def prediction_scores(
    step: Step,
    bin_minutes: int,
    aum: AumSettings,
    slow_baselines: bool,
    seed: int,
    calendar: Calendar,
) -> pl.DataFrame:
    """Fits every model without some records, and scores it on them (sections 5.3 and 5.4)."""
    shards = step.paths(USAGE_RECORDS)
    sample = evaluation.scored_records(shards, seed)
    locations = step.read_if_possible(LOCATIONS)
    experiment = evaluation.Experiment(
        sample, read_vocabulary(shards), bin_minutes, aum, seed, locations, calendar
    )
    models = {name: model for name, model in MODELS.items() if slow_baselines or not model.is_slow}
    user_sums = evaluation.score_users(experiment, models, step.compute)
    user_sums.write_parquet(step.work_folder(PREDICTION_SCORES) / _USER_SUMS, mkdir=True)
    return evaluation.summarise(user_sums, seed, targets_of(experiment.vocabulary))


@builds(PREDICTION_BREAKDOWN, graph="usage", reads=[PREDICTION_SCORES, USAGE_QUALITY])
def prediction_breakdown(step: Step) -> pl.DataFrame:
    """Scores each model for quarters of the users, by their traits (figures 5 and 6)."""
    user_sums = scan([step.work_folder(PREDICTION_SCORES) / _USER_SUMS]).collect()
    return evaluation.break_down(user_sums, step.read(USAGE_QUALITY))


@builds(PREDICTION_CALIBRATION, graph="usage", reads=[PREDICTION_SCORES])
def prediction_calibration(step: Step) -> pl.DataFrame:
    """Compares the probability of each model's first guess with how often it is right."""
    return calibrate(scan([step.work_folder(PREDICTION_SCORES) / _USER_SUMS]).collect())
