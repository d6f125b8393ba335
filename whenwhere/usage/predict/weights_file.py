"""Stores the default predictor as plain arrays, which load without pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.usage.predict.candidates import FEATURES
from whenwhere.usage.predict.population import ContextWeights, Population
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side

# A file that does not name its features has these, in this order. Never edit the lists.
_UNNAMED_COUNTS = (
    "own",
    "latest",
    "recent",
    "hour",
    "hour and day type",
    "hour and weekday",
    "known",
    "known and hour",
    "known and recent",
    "after previous",
    "after previous and known",
    "after previous and hour",
    "after other previous",
    "hour and recent",
    "known and same hour",
    "known and weekday",
    "known and latest",
    "after previous and a like gap",
    "after both previous and known",
)
_UNNAMED_FEATURES = (
    *_UNNAMED_COUNTS,
    *(f"{name} share" for name in _UNNAMED_COUNTS),
    "is own",
    "popularity",
    "popularity given known",
    "known given item",
    "own known given item",
    "popularity after previous",
    "popularity at hour",
    "is previous",
    "is previous and soon",
    "is previous and known unchanged",
    "is the rest",
    "has known",
    "has previous",
    "gap",
    "known unchanged",
    "loyalty",
    "staleness",
    "known history",
)


def save_weights(
    path: Path, populations: Mapping[Side, Population], rankers: Mapping[Side, Ranker]
) -> None:
    """Writes one `.npz` file, which also names the feature of each of the rankers' rows."""
    arrays: dict[str, Any] = {"features": np.array(list(FEATURES))}
    for side in SIDES:
        for name, part in (populations[side]._asdict() | rankers[side]._asdict()).items():
            nested = part._asdict().items() if isinstance(part, ContextWeights) else [("", part)]
            arrays |= {f"{side}.{name}.{inner}": array for inner, array in nested}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_weights(path: Path) -> tuple[dict[Side, Population], dict[Side, Ranker]]:
    """Matches the weights to `FEATURES` by name, and refuses a file with other features."""
    with np.load(path) as file:
        arrays = dict(file)
    saved = list(map(str, arrays.get("features", _UNNAMED_FEATURES)))
    if differing := sorted(set(saved) ^ set(FEATURES)):
        raise UserError(
            f"{path} was fitted with other features than this whenwhere has "
            f"({', '.join(differing)}). Fit the predictor again."
        )
    rows = [saved.index(name) for name in FEATURES]

    def part(side: Side, name: str) -> object:
        if name.startswith("by_"):
            return ContextWeights._make(
                arrays[f"{side}.{name}.{inner}"] for inner in ContextWeights._fields
            )
        array = arrays[f"{side}.{name}."]
        return array[rows] if name in ("linear", "hidden") else array

    return (
        {side: Population._make(part(side, name) for name in Population._fields) for side in SIDES},
        {side: Ranker._make(part(side, name) for name in Ranker._fields) for side in SIDES},
    )
