"""Which recipes a project's inputs allow."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from whenwhere.base.errors import UserError
from whenwhere.inputs.shapes import APP_LOG, TOTALS, USAGE_LOG, Shape
from whenwhere.pipelines.stages import STAGES, declared_recipes
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.lineage import parents_of, with_ancestors
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.forgotten import erase
from whenwhere.resources.project import Project
from whenwhere.settings import Settings
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES


def start_build(project: Project, is_unattended: bool = False) -> Build:
    """Prepares the store, erases anyone whom a killed `forget` left, and returns a `Build`."""
    recipes = recipes_for(project.settings, project.usage_kind)
    with project.lock():
        erase(project, recipes_for(project.settings))
        # A view of a table that no run builds would fail any client that looks at them all.
        is_drawn = project.ledger.latest("aggregates")
        project.prepare(
            recipe.table
            for recipe in recipes.values()
            if is_drawn or recipe.uses_release or not recipe.uses_aggregates
        )
    return Build(project, recipes, is_unattended)


def plan_for(project: Project, is_unattended: bool = False) -> Plan:
    """Returns the plan of all tables that a project can have. It writes nothing."""
    return Plan(project, recipes_for(project.settings, project.usage_kind), is_unattended)


def recipes_for(settings: Settings, usage_kind: Shape = USAGE_LOG) -> dict[str, Recipe]:
    """Returns the recipes of the tables that the settings and this kind of usage log allow."""
    impossible = impossible_tables(settings, usage_kind)
    allowed = {
        name: replace(recipe, reads=tuple(t for t in recipe.reads if t.name not in impossible))
        for name, recipe in _named_recipes(settings, usage_kind).items()
        if name not in impossible
    }
    return {name: _connected(recipe, allowed) for name, recipe in allowed.items()}


def impossible_tables(settings: Settings, usage_kind: Shape) -> dict[str, str]:
    """Returns the tables that this kind of usage log cannot give, each with "needs ..."."""
    recipes = _named_recipes(settings, usage_kind)

    @functools.cache
    def needs_missing_side(name: str) -> bool:
        recipe = recipes[name]
        needs, is_optional = (
            (recipe.needs_locations, recipe.locations_are_optional)
            if usage_kind is APP_LOG
            else (recipe.needs_apps, recipe.apps_are_optional)
        )
        return needs or (not is_optional and any(map(needs_missing_side, parents_of(recipe))))

    reasons = {}
    for name in recipes if usage_kind is not USAGE_LOG else ():
        needs_users = any(recipes[above].needs_users for above in with_ancestors(name, recipes))
        if usage_kind is TOTALS and needs_users:
            reasons[name] = "needs users, and the usage log has only totals"
        elif needs_missing_side(name):
            reasons[name] = (
                "needs locations, and the usage log has none"
                if usage_kind is APP_LOG
                else "needs apps, and the usage log has no app_id"
            )
    return reasons


def refuse_impossible(project: Project, names: Iterable[str]) -> None:
    """Raises `UserError`, which says why, if the project's usage log cannot give such a table."""
    impossible = impossible_tables(project.settings, project.usage_kind)
    for name in filter(impossible.get, names):
        raise UserError(f"{name} {impossible[name]}.")


def _named_recipes(settings: Settings, usage_kind: Shape) -> dict[str, Recipe]:
    """Returns the recipes for the logs that the settings name, even those that are impossible."""
    return {
        recipe.table.name: recipe
        for recipe in declared_recipes()
        if recipe.graph in (None, "report") or settings.lookup(recipe.graph)
        if recipe.from_lifelog in (None, settings.is_usage_from_lifelog)
        if usage_kind is TOTALS or not recipe.from_totals
    }


def stage_of(name: str, recipes: Mapping[str, Recipe]) -> str:
    """Returns a table's stage, such as `usage/records`, which is its group in the UI.

    That is the builder's module, or a later one of its graph that the table needs. No two stages
    then need each other, so they can be drawn from left to right.
    """
    recipe = recipes[name]
    own = module_of(recipe)
    if "." not in own:
        return f"{recipe.graph}/{own}" if recipe.graph not in (None, own) else "report"
    needed = {module_of(recipes[above]) for above in with_ancestors(name, recipes)}
    graph = own.partition(".")[0]
    return max((m for m in needed if m.startswith(graph)), key=STAGES.index).replace(".", "/")


def module_of(recipe: Recipe) -> str:
    """Returns the name of the builder's module within `assets/`, such as `usage.records`."""
    return recipe.builder.__module__.removeprefix("whenwhere.assets.")


def _connected(recipe: Recipe, allowed: dict[str, Recipe]) -> Recipe:
    """Returns the recipe with those dependencies that vary with which other tables there are."""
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
