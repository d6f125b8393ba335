"""Stores the default predictor as plain arrays, which load without pickle."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from whenwhere.base.arrays import load_arrays
from whenwhere.base.errors import UserError
from whenwhere.base.files import replacing
from whenwhere.usage.predict.default_model import BestModel
from whenwhere.usage.predict.population import ContextWeights, Population
from whenwhere.usage.predict.question_kinds import FEATURES_OF, FITTED_KINDS, Kind
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side

_SUFFIX = {kind: "" if kind == "in_context" else kind for kind in FITTED_KINDS}


def save_weights(path: Path, model: BestModel) -> None:
    """Writes one `.npz` file, which also names the feature of each of the rankers' rows."""
    arrays: dict[str, Any] = {}
    for side, population in model.populations.items():
        for name, part in population._asdict().items():
            nested = part._asdict().items() if isinstance(part, ContextWeights) else [("", part)]
            arrays |= {f"{side}.{name}.{inner}": array for inner, array in nested}
    for (side, kind), ranker in model.rankers.items():
        arrays[f"features{_SUFFIX[kind]}"] = np.array(FEATURES_OF[kind])
        arrays |= {f"{side}.{n}.{_SUFFIX[kind]}": array for n, array in ranker._asdict().items()}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_weights(path: Path) -> BestModel:
    """Reads the rankers that the file has, by their features' names. Other features are refused."""
    arrays = load_arrays(path)

    def population_part(side: Side, name: str) -> object:
        if f"{side}.{name}." in arrays:
            return arrays[f"{side}.{name}."]
        found = ContextWeights._make(arrays[f"{side}.{name}.{n}"] for n in ContextWeights._fields)
        if name != "by_hour":
            return found
        # Earlier files have the hours as a sparse matrix.
        shape = len(found.total), len(arrays[f"{side}.share."])
        return sparse.csr_array((found.weight, found.item, found.start), shape).toarray()

    def ranker(side: Side, kind: Kind) -> Ranker:
        # The first files did not name their features. They have today's, in today's order.
        saved = list(map(str, arrays.get(f"features{_SUFFIX[kind]}", FEATURES_OF[kind])))
        if differing := sorted(set(saved) ^ set(FEATURES_OF[kind])):
            raise UserError(
                f"{path} was fitted with other features than this whenwhere has "
                f"({', '.join(differing)}). Fit the predictor again."
            )
        rows = [saved.index(name) for name in FEATURES_OF[kind]]
        found = Ranker._make(arrays[f"{side}.{name}.{_SUFFIX[kind]}"] for name in Ranker._fields)
        return found._replace(linear=found.linear[rows], hidden=found.hidden[rows])

    populations = {
        side: Population._make(population_part(side, name) for name in Population._fields)
        for side in SIDES
    }
    rankers = {
        (side, kind): ranker(side, kind)
        for kind in FITTED_KINDS
        for side in SIDES
        if f"{side}.linear.{_SUFFIX[kind]}" in arrays
    }
    return BestModel(populations, rankers)
