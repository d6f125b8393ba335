"""Reads what each builder declares, without importing any builder.

The builders import Numba, SciPy and every model. That would be most of the time of `status` and of
a run with nothing to do, so their declarations are kept beside the compiled code.
"""

import functools
import importlib
from dataclasses import dataclass
from typing import Any

from whenwhere.base.code_versions import installed_source
from whenwhere.resources.engine.declarations import DECLARED
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.tables import TABLES
from whenwhere.tables.internal import INTERNAL_TABLES
from whenwhere.tables.quality import USAGE_DAYS

STAGES = (
    "inputs",
    "osm.extract",
    "usage.records",
    "usage.features",
    "usage.zones",
    "usage.quality",
    "usage.load",
    "usage.network",
    "usage.forecast",
    "usage.population",
    "usage.flows",
    "usage.app_mix",
    "usage.patterns",
    "usage.predictions",
    "usage.aggregates",
    "usage.releases",
    "usage.traces",
    "lifelog.events",
    "lifelog.legs",
    "lifelog.journeys",
    "lifelog.quality",
    "lifelog.study",
    "lifelog.routines",
    "lifelog.diary",
    "lifelog.contrasts",
    "lifelog.features",
    "osm.maps",
    "report",
)
_ALL_TABLES = TABLES | INTERNAL_TABLES


@functools.cache
def declared_recipes() -> list[Recipe]:
    """Returns all recipes in the order of the tables. A table may have one for each kind of log."""
    recipes = map(_recipe, installed_source().cached("declarations", _import_stages))
    return sorted(recipes, key=lambda r: ([*_ALL_TABLES].index(r.table.name), r.from_totals))


def _import_stages() -> list[dict[str, Any]]:
    """Imports every module of builders, and returns what they declare."""
    for stage in STAGES:
        importlib.import_module(f"whenwhere.assets.{stage}")
    return DECLARED


def _recipe(declared: dict[str, Any]) -> Recipe:
    """Returns the recipe of a declaration, with functions that are imported when called."""
    fields: dict[str, Any] = {name: tuple(texts) for name, texts in declared["texts"].items()}
    for name, tables in declared["tables"].items():
        fields[name] = tuple(_ALL_TABLES[table] for table in tables)
    for name, functions in declared["functions"].items():
        fields[name] = tuple(_Deferred(*function) for function in functions)
    table, builder = _ALL_TABLES[declared["table"]], _Deferred(*declared["builder"])
    kind, blocks = Kind(declared["kind"]), declared["blocks"] and _Deferred(*declared["blocks"])
    fields["arguments"] = fields["settings"]
    if kind.has_window:
        fields["reads"] = tuple(dict.fromkeys([*fields["reads"], USAGE_DAYS]))
        fields["settings"] += ("usage.window_days",)
    return Recipe(table, builder, declared["graph"], kind, blocks, **fields, **declared["flags"])


@dataclass(frozen=True)
class _Deferred:
    """Stands for a function, whose module it imports when it is first called."""

    module: str
    name: str
    docstring: str | None

    def __post_init__(self) -> None:
        vars(self).update(__module__=self.module, __name__=self.name, __doc__=self.docstring)

    def __call__(self, *arguments: object, **named: object) -> Any:  # noqa: ANN401
        function = getattr(importlib.import_module(self.module), self.name)
        return function(*arguments, **named)
