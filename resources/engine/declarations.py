"""What each builder declares, which can be read without importing any builder.

The builders import Numba, SciPy and every model. That would be most of the time of `status` and of
a run with nothing to do, so their declarations are kept beside the compiled code.
"""

import functools
import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from whenwhere.base.code_versions import installed_source
from whenwhere.resources.engine.recipes import Builder, Check, Recipe
from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

STAGES = (
    "inputs",
    "usage.records",
    "usage.features",
    "usage.quality",
    "usage.load",
    "usage.network",
    "usage.forecast",
    "usage.flows",
    "usage.app_mix",
    "usage.patterns",
    "usage.predictions",
    "usage.aggregates",
    "usage.releases",
    "usage.traces",
    "lifelog.events",
    "lifelog.legs",
    "lifelog.quality",
    "lifelog.study",
    "lifelog.routines",
    "lifelog.diary",
    "lifelog.contrasts",
    "lifelog.features",
    "report",
)
_DECLARED: list[dict[str, Any]] = []


def builds(
    table: Table,
    *,
    graph: str | None,
    reads: Iterable[Table] = (),
    files: Iterable[str] = (),
    settings: Iterable[str] = (),
    checks: Iterable[Check] = (),
    warnings: Iterable[Check] = (),
    after: Iterable[Table] = (),
    **flags: bool,
) -> Callable[[Builder], Builder]:
    """Registers a function that returns one part of a table. It stays a plain function.

    It and its checks are found again by name, so each must stand at the top of a module.
    """

    def named(function: Callable[..., object]) -> list[str | None]:
        return [function.__module__, function.__name__, function.__doc__]

    def register(builder: Builder) -> Builder:
        _DECLARED.append(
            {
                "table": table.name,
                "builder": named(builder),
                "graph": graph,
                "texts": {"files": [*files], "settings": [*settings]},
                "tables": {"reads": [t.name for t in reads], "after": [t.name for t in after]},
                "functions": {"checks": [*map(named, checks)], "warnings": [*map(named, warnings)]},
                "flags": flags,
            }
        )
        return builder

    return register


@functools.cache
def declared_recipes() -> list[Recipe]:
    """In the order of the tables. A table may have several, for different kinds of project."""
    recipes = map(_recipe, installed_source().cached("declarations", _import_stages))
    return sorted(recipes, key=lambda r: ([*TABLES].index(r.table.name), r.from_totals))


def _import_stages() -> list[dict[str, Any]]:
    for stage in STAGES:
        importlib.import_module(f"whenwhere.assets.{stage}")
    return _DECLARED


def _recipe(declared: dict[str, Any]) -> Recipe:
    fields: dict[str, Any] = {name: tuple(texts) for name, texts in declared["texts"].items()}
    for name, tables in declared["tables"].items():
        fields[name] = tuple(TABLES[table] for table in tables)
    for name, functions in declared["functions"].items():
        fields[name] = tuple(_Deferred(*function) for function in functions)
    table, builder = TABLES[declared["table"]], _Deferred(*declared["builder"])
    return Recipe(table, builder, declared["graph"], **fields, **declared["flags"])


@dataclass(frozen=True)
class _Deferred:
    """A function whose module is imported when it is first called."""

    module: str
    name: str
    docstring: str | None

    def __post_init__(self) -> None:
        vars(self).update(__module__=self.module, __name__=self.name, __doc__=self.docstring)

    def __call__(self, *arguments: object, **named: object) -> Any:  # noqa: ANN401
        function = getattr(importlib.import_module(self.module), self.name)
        return function(*arguments, **named)
