"""The fitted model that a project holds, or another fitted on its records."""

import polars as pl

from whenwhere.base.errors import UserError, suggest
from whenwhere.base.shards import user_keys
from whenwhere.resources.project import Project
from whenwhere.store.provenance import Provenance, of_shards
from whenwhere.tables.prediction import PREDICTOR_WEIGHTS
from whenwhere.tables.usage import LOCATIONS, PATTERNS, USAGE_RECORDS
from whenwhere.usage.aum.fitting import StoredFit
from whenwhere.usage.predict import stored_predictor
from whenwhere.usage.predict.forecast import Forecaster
from whenwhere.usage.predict.history import History
from whenwhere.usage.predict.predictors import MODELS, Training
from whenwhere.usage.records import Side


def load_forecaster(
    project: Project, name: str, target: Side, user_ids: pl.Series
) -> tuple[Forecaster, History]:
    """Returns the forecaster of the model `name`, and the history that it answers from.

    A model other than the stored one is fitted now, on these users and a sample of the rest.
    """
    choices = [choice for choice, model in MODELS.items() if target in model.targets]
    if name not in choices:
        raise UserError(f"There is no model {name!r} for the {target}. {suggest(name, choices)}")
    project.migrate()
    warehouse = project.last_warehouse()
    patterns, weights = (
        warehouse.provenance(table, None) for table in (PATTERNS, PREDICTOR_WEIGHTS)
    )
    shards = warehouse.shards(USAGE_RECORDS)
    records = [warehouse.provenance(USAGE_RECORDS, shard) for shard in shards]
    if not (
        patterns
        and weights
        and _are_of_one_method(weights, patterns)
        and all(records)
        and of_shards(filter(None, records)) == patterns.inputs[USAGE_RECORDS.name]
    ):
        raise UserError(
            "The model is not fitted, is damaged, or is older than the records. "
            "Build it with `whenwhere run --select predictions`."
        )
    fit = StoredFit(warehouse.attachments(PATTERNS))

    def records_of(number: int) -> pl.DataFrame:
        return warehouse.read_by_user(USAGE_RECORDS, shards[number], fit.dates())

    if name == patterns.settings["usage.method"]:
        numbers = {0, *user_keys(user_ids) % len(shards)}
        history = stored_predictor.history_of(fit, numbers, records_of, user_ids)
        folder = warehouse.attachments(PREDICTOR_WEIGHTS)
        return stored_predictor.forecaster(fit, history, folder), history
    seed, files = project.settings.seed, warehouse.files(USAGE_RECORDS)
    paths = [*map(files.path, warehouse.parts(USAGE_RECORDS, None, fit.dates()))]
    trained_on = pl.concat([user_ids, stored_predictor.population_ids(paths, seed, fit.dates()[0])])
    history = stored_predictor.history_of(fit, range(len(shards)), records_of, trained_on)
    locations = warehouse.scan(LOCATIONS).collect() if warehouse.is_built(LOCATIONS) else None
    training = Training(history, project.settings.lookup("usage.aum"), seed, locations)
    if missing := MODELS[name].missing_input(training):
        raise UserError(f"{name} cannot answer, as {missing} and build the table `locations`.")
    return MODELS[name].fit(training), history


def _are_of_one_method(weights: Provenance, patterns: Provenance) -> bool:
    """Returns whether the weights come from this fit, or from an earlier one by the same method."""
    is_same_fit = weights.inputs[PATTERNS.name] == patterns.fingerprint
    return is_same_fit or weights.settings.get("usage.method") == patterns.settings["usage.method"]
