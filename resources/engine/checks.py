"""Runs a table's checks, once for each version of its rows and of the checks."""

import functools
from collections.abc import Mapping

from whenwhere.base.code_versions import code_version
from whenwhere.base.dates import ALL_DATES, DateRange, overlap, spanning
from whenwhere.base.errors import impersonal, summarised, summary_of
from whenwhere.base.shards import Shard
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Check, Recipe
from whenwhere.resources.engine.step import Step
from whenwhere.store.index import BuiltShard
from whenwhere.store.merging import Sized, into_months
from whenwhere.store.warehouse import label_of

Problems = dict[str, str]
"""By the name of a check that failed: what is wrong, and in which shards. Each has a summary."""
_Found = dict[str, tuple[str, str]]  # the same for one shard, as the message and its summary


def matches_declaration(step: Step) -> str | None:
    """The stored columns are the declared ones, and no key is repeated."""
    table = step.recipe.table
    repeats = table.repeated_keys(step.scan(table))
    return impersonal(f"{repeats} repeated keys") if repeats else None


def checks_of(recipe: Recipe) -> dict[str, Check]:
    """Returns by name the check that every table gets, then a recipe's checks and warnings."""
    checks = (matches_declaration, *recipe.checks, *recipe.warnings)
    return {check.__name__: check for check in checks}


def run_checks(plan: Plan, recipe: Recipe, shards: list[Shard | None]) -> Problems:
    """Checks what has changed in these shards since their last check, and returns all problems."""
    warehouse, version = plan.project.warehouse, _version(recipe)
    if due := unchecked_shards(plan, recipe, shards):
        index, warnings = warehouse.index(recipe.table), {c.__name__ for c in recipe.warnings}
        work = functools.partial(_check_shard, plan, recipe)
        for shard, found in zip(due, plan.compute.map(work, due), strict=True):
            built = index.shards[label := label_of(shard)]
            # What has failed is checked again with the next dates, and so goes on failing.
            failed = _unchecked_dates(built, version) if found.keys() - warnings else []
            update = {"problems": found, "checks": version, "unchecked": failed}
            index = index.with_shard(label, built.model_copy(update=update), index.parts[label])
        warehouse.files(recipe.table).commit(index)
    return known_problems(plan, recipe, shards) if shards else {}


def unchecked_shards(plan: Plan, recipe: Recipe, shards: list[Shard | None]) -> list[Shard | None]:
    """Returns the built ones among these shards that have not passed their checks as they are."""
    built, version = plan.project.warehouse.index(recipe.table).shards, _version(recipe)
    return [
        shard
        for shard in shards
        if (own := built.get(label_of(shard))) and _unchecked_dates(own, version)
    ]


def known_problems(
    plan: Plan, recipe: Recipe, shards: list[Shard | None] | None = None
) -> Problems:
    """Returns what the present checks last found in these shards, or in all."""
    warehouse, version = plan.project.warehouse, _version(recipe)
    built = warehouse.index(recipe.table).shards
    by_shard = {
        shard: own.problems
        for shard in shards or warehouse.shards(recipe.table)
        if (own := built.get(label_of(shard))) and own.checks == version
    }
    return _gathered(recipe, by_shard)


def _version(recipe: Recipe) -> str:
    return code_version(*checks_of(recipe).values())


def _unchecked_dates(built: BuiltShard, version: str) -> list[DateRange]:
    return built.unchecked if built.checks == version else [ALL_DATES]


def _check_shard(plan: Plan, recipe: Recipe, shard: Shard | None) -> _Found:
    """Runs every check on a shard's unchecked dates, a month at a time, or else on all of it."""
    ranges = [plan.window() if recipe.kind.has_window else ALL_DATES]
    if recipe.table.dated:
        built = plan.project.warehouse.index(recipe.table).shards[label_of(shard)]
        unchecked = _unchecked_dates(built, _version(recipe))
        single = {first for first, last in unchecked if first == last}
        longer = [dates for dates in unchecked if dates[0] != dates[1]]
        sizes = [
            Sized((date, date), rows)
            for date, (rows, _) in built.contents.items()
            if date in single or any(overlap((date, date), dates) for dates in longer)
        ]
        ranges = [spanning(size.dates for size in month) for month in into_months(sizes, sizes)]
    return {
        name: (str(problem), summary_of(problem) or "the check fails")
        for dates in ranges
        for name, check in checks_of(recipe).items()
        if (problem := check(Step(plan, recipe, shard, dates)))
    }


def _gathered(recipe: Recipe, by_shard: Mapping[Shard | None, _Found]) -> Problems:
    """Joins the problems of several shards into one message for each check.

    A warning that names people or files needs no shard, but its summary for the UI has one.
    """
    warnings = {check.__name__ for check in recipe.warnings}
    lines: dict[str, list[list[str]]] = {}
    for shard, problems in by_shard.items():
        key = f"{shard.key}: " if shard else ""
        for name, (message, summary) in problems.items():
            whole = message if name in warnings and message != summary else key + message
            lines.setdefault(name, []).append([whole, key + summary])
    return {
        name: summarised(*map("; ".join, zip(*found, strict=True))) for name, found in lines.items()
    }
