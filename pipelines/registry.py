"""Which recipes a project's inputs allow."""

import functools
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Any

from whenwhere.base.errors import UserError, impersonal, suggest
from whenwhere.inputs.shapes import APP_LOG, TOTALS, USAGE_LOG, Shape
from whenwhere.pipelines.stages import STAGES, declared_recipes
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.lineage import parents_of, with_ancestors
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.forgotten import erase
from whenwhere.resources.project import Project
from whenwhere.settings import Settings
from whenwhere.tables import TABLES
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES


def start_build(project: Project, is_unattended: bool = False) -> Build:
    """Prepares the store, erases anyone whom a killed `forget` left, and returns a `Build`."""
    recipes = recipes_for(project.settings, project.usage_kind)
    with project.lock():
        erase(project, recipes_for(project.settings))
        if project.store.find_rot():
            project.reload()
        is_drawn = project.ledger.latest("aggregates")
        project.prepare(
            recipe.table
            for recipe in recipes.values()
            if is_drawn or recipe.uses_release or not recipe.uses_aggregates
        )
        build = Build(project, recipes, is_unattended)
        if project.settings.skip:
            discard_left_out(build, skipped_tables(project.settings, project.usage_kind))
    return build


def discard_left_out(build: Build, names: Container[str]) -> None:
    """Deletes these tables, which are now left out, and the sums that no other table needs.

    They would be stale for ever, and keep rows that have expired or were dropped.
    """
    wanted = {own.table for recipe in build.recipes.values() for own in (recipe, *recipe.sums)}
    for recipe in _named_recipes(build.project.settings, build.project.usage_kind).values():
        if recipe.table.name in names or (recipe.table.internal and recipe.table not in wanted):
            build.discard(recipe.table)
            if recipe.kind is Kind.REPORT:
                build.project.delete_pages()


def plan_for(project: Project, is_unattended: bool = False) -> Plan:
    """Returns the plan of all tables that a project can have. It writes nothing."""
    return Plan(project, recipes_for(project.settings, project.usage_kind), is_unattended)


def recipes_for(settings: Settings, usage_kind: Shape = USAGE_LOG) -> dict[str, Recipe]:
    """Returns the recipes of the tables that the settings and this kind of usage log allow."""
    left_out = _impossible(settings, usage_kind) | skipped_tables(settings, usage_kind)
    possible = {
        name: _without_reads(recipe, left_out)
        for name, recipe in _named_recipes(settings, usage_kind).items()
        if name not in left_out
    }
    allowed = {name: _with_sums(r, possible) for name, r in possible.items() if name in TABLES}
    return {name: _connected(recipe, allowed) for name, recipe in allowed.items()}


def left_out_tables(settings: Settings, usage_kind: Shape) -> dict[str, str]:
    """Returns the tables that `skip` or the kind of usage log leaves out, each with the reason."""
    reasons = skipped_tables(settings, usage_kind) | impossible_tables(settings, usage_kind)
    return {name: reasons[name] for name in TABLES if name in reasons}


def skipped_tables(settings: Settings, usage_kind: Shape) -> dict[str, str]:
    """Returns the tables that `skip` names and those that rest on them, each with "is ..."."""
    recipes = _named_recipes(settings, usage_kind)
    for name in settings.skip:
        if name not in TABLES:
            raise UserError(f"skip names {name!r}, which is no table. {suggest(name, TABLES)}")
        if TABLES[name] in (USAGE_FILES, LIFELOG_FILES):
            raise UserError(impersonal(f"{name} reads the input files, so skip cannot name it."))
    reasons = {}
    for name in recipes if settings.skip else ():
        if name in settings.skip:
            reasons[name] = "is named in `skip`"
        elif skipped := sorted(with_ancestors(name, recipes) & set(settings.skip)):
            reasons[name] = f"rests on {skipped[0]}, which is named in `skip`"
    return reasons


def impossible_tables(settings: Settings, usage_kind: Shape) -> dict[str, str]:
    """Returns the tables that this kind of usage log cannot give, each with "needs ..."."""
    return {name: why for name, why in _impossible(settings, usage_kind).items() if name in TABLES}


def _impossible(settings: Settings, usage_kind: Shape) -> dict[str, str]:
    """Returns `impossible_tables`, with the internal ones too."""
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
    """Raises `UserError`, which says why, if such a table is among `left_out_tables`."""
    impossible = left_out_tables(project.settings, project.usage_kind)
    for name in filter(impossible.get, names):
        raise UserError(f"{name} {impossible[name]}.")


def _named_recipes(settings: Settings, usage_kind: Shape) -> dict[str, Recipe]:
    """Returns the recipes for the logs that the settings name, even those that are impossible."""
    named = {
        recipe.table.name: recipe
        for recipe in declared_recipes()
        if recipe.graph in (None, "report") or settings.lookup(recipe.graph)
        if recipe.from_lifelog in (None, settings.is_usage_from_lifelog)
        if usage_kind is TOTALS or not recipe.from_totals
    }
    return {
        name: _without_reads(r, {t.name for t in r.reads if t.name not in named})
        for name, r in named.items()
    }


def _without_reads(recipe: Recipe, names: Container[str]) -> Recipe:
    """Returns a recipe that does not read these tables, which is the same one if it never did."""
    reads = tuple(table for table in recipe.reads if table.name not in names)
    return recipe if len(reads) == len(recipe.reads) else replace(recipe, reads=reads)


def _with_sums(recipe: Recipe, recipes: Mapping[str, Recipe]) -> Recipe:
    """Returns a recipe that builds the internal tables that it reads, and reads what they do."""
    sums = tuple(recipes[table.name] for table in recipe.reads if table.internal)

    def joined(field: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for own in (recipe, *sums) for item in getattr(own, field)))

    reads = tuple(table for table in joined("reads") if not table.internal)
    return replace(
        recipe, sums=sums, reads=reads, files=joined("files"), settings=joined("settings")
    )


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
    if recipe.kind is Kind.REPORT:
        return replace(recipe, reads=tuple(r.table for r in allowed.values() if r is not recipe))
    after = tuple(
        table
        for table in (USAGE_FILES, LIFELOG_FILES)
        if table.name in allowed
        and table is not recipe.table
        and set(recipe.files) & set(allowed[table.name].files)
    )
    return replace(recipe, after=(*recipe.after, *after)) if after else recipe
