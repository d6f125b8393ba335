"""The recipe of every table, and which of them a project's inputs allow."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from resources.build.engine import Build
from resources.build.lineage import with_ancestors
from resources.build.recipes import Builder, Check, Recipe
from resources.forgotten import erase
from resources.project import Project
from whenwhere.settings import Settings
from whenwhere.tables import TABLES
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES
from whenwhere.tables.schema import Table

_STAGES = (
    "inputs",
    "usage.records",
    "usage.features",
    "usage.quality",
    "usage.network",
    "usage.flows",
    "usage.app_mix",
    "usage.patterns",
    "usage.predictions",
    "usage.releases",
    "usage.traces",
    "lifelog.events",
    "lifelog.legs",
    "lifelog.quality",
    "lifelog.routines",
    "lifelog.diary",
    "lifelog.contrasts",
    "lifelog.features",
    "report",
)
_RECIPES: list[Recipe] = []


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
    """Registers a function that returns one part of a table. It stays a plain, picklable one."""

    def register(builder: Builder) -> Builder:
        _RECIPES.append(
            Recipe(
                table,
                builder,
                graph,
                tuple(reads),
                tuple(files),
                tuple(settings),
                tuple(checks),
                tuple(warnings),
                tuple(after),
                **flags,
            )
        )
        return builder

    return register


def start_build(project: Project, is_unattended: bool = False) -> Build:
    """Prepares the store, and erases anyone whom a `forget` that was cut short left in it."""
    recipes = recipes_for(project.settings)
    with project.lock():
        erase(project, recipes)
        project.prepare(recipe.table for recipe in recipes.values())
    return Build(project, recipes, project.compute, is_unattended)


def recipes_for(settings: Settings) -> dict[str, Recipe]:
    """The recipes of the graphs that the settings give inputs for."""
    for stage in _STAGES:
        importlib.import_module(f"assets.{stage}")
    recipes = sorted(_RECIPES, key=lambda recipe: [*TABLES].index(recipe.table.name))
    allowed = {
        recipe.table.name: recipe
        for recipe in recipes
        if recipe.graph in (None, "report") or settings.lookup(recipe.graph)
        if recipe.bridged in (None, settings.is_bridged)
    }
    return {name: _connected(recipe, allowed) for name, recipe in allowed.items()}


def stage_of(name: str, recipes: Mapping[str, Recipe]) -> str:
    """Such as `usage/records`: the builder's module, or a later one of its graph that it needs.

    No two stages then need each other, so they can be drawn from left to right.
    """
    recipe = recipes[name]
    own = _module(recipe)
    if "." not in own:
        return f"{recipe.graph}/{own}" if recipe.graph not in (None, own) else "report"
    needed = {_module(recipes[above]) for above in with_ancestors(name, recipes)}
    graph = own.partition(".")[0]
    return max((m for m in needed if m.startswith(graph)), key=_STAGES.index).replace(".", "/")


def _module(recipe: Recipe) -> str:
    return recipe.builder.__module__.removeprefix("assets.")


def _connected(recipe: Recipe, allowed: dict[str, Recipe]) -> Recipe:
    """With the links that depend on which other tables there are."""
    if recipe.is_report:
        return replace(recipe, reads=tuple(r.table for r in allowed.values() if r is not recipe))
    after = tuple(
        table
        for table in (USAGE_FILES, LIFELOG_FILES)
        if table.name in allowed
        and table is not recipe.table
        and set(recipe.files) & set(allowed[table.name].files)
    )
    return replace(recipe, after=(*recipe.after, *after))
