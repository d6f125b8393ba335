"""Runs a table's checks, once for each version of each part and of the checks."""

import functools
from pathlib import Path

from whenwhere.base.code_versions import code_version
from whenwhere.base.errors import impersonal, summarised, summary_of
from whenwhere.base.files import read_cache, write_json
from whenwhere.resources.engine.plan import Part, Plan
from whenwhere.resources.engine.recipes import Check, Recipe
from whenwhere.resources.engine.step import Step

Problems = dict[str, str]
"""By the name of a check that failed: what is wrong, and in which shards. Each has a summary."""
_Found = dict[str, tuple[str, str]]  # the same for one part, as the message and its summary


def matches_declaration(step: Step) -> str | None:
    """The stored columns are the declared ones, and no key is repeated."""
    table = step.recipe.table
    rows = step.scan(table)
    if rows.collect_schema() != table.schema:
        return impersonal("the columns differ")
    repeats = table.repeated_keys(rows)
    return impersonal(f"{repeats} repeated keys") if repeats else None


def checks_of(recipe: Recipe) -> dict[str, Check]:
    """Returns by name the check that every table gets, then a recipe's checks and warnings."""
    checks = (matches_declaration, *recipe.checks, *recipe.warnings)
    return {check.__name__: check for check in checks}


def run_checks(plan: Plan, recipe: Recipe, parts: list[Part]) -> Problems:
    """Checks the parts that changed since their last check, and returns the problems of all."""
    known = _recorded(plan, recipe)
    if new := [part for part in parts if part not in known]:
        stamps = _stamps(plan, recipe)
        found = plan.compute.map(functools.partial(_check_part, plan, recipe), new)
        known |= dict(zip(new, found, strict=True))
        write_json(_record_path(plan, recipe), {stamps[part]: known[part] for part in known})
    return _gathered(recipe, {part: known[part] for part in parts})


def unchecked_paths(plan: Plan, recipe: Recipe, parts: list[Part]) -> list[Path]:
    """Returns the files of the parts that have changed since they were checked."""
    known = _recorded(plan, recipe)
    return [plan.project.warehouse.path(recipe.table, part) for part in parts if part not in known]


def known_problems(plan: Plan, recipe: Recipe, parts: list[Part] | None = None) -> Problems:
    """Returns the recorded problems of these parts, or of all, that are checked as they now are."""
    known = _recorded(plan, recipe)
    return _gathered(recipe, {part: known[part] for part in parts or known if part in known})


def _check_part(plan: Plan, recipe: Recipe, part: Part) -> _Found:
    """Runs every check on one part, and returns the message and summary of each that fails."""
    step = Step(plan, recipe, part)
    return {
        name: (str(problem), summary_of(problem) or "the check fails")
        for name, check in checks_of(recipe).items()
        if (problem := check(step))
    }


def _gathered(recipe: Recipe, by_part: dict[Part, _Found]) -> Problems:
    """Joins the problems of several parts into one message for each check.

    A warning that names people or files needs no shard, but its summary for the UI has one.
    """
    warnings = {check.__name__ for check in recipe.warnings}
    lines: dict[str, list[list[str]]] = {}
    for part, problems in by_part.items():
        shard = f"{part.key}: " if part else ""
        for name, (message, summary) in problems.items():
            whole = message if name in warnings and message != summary else shard + message
            lines.setdefault(name, []).append([whole, shard + summary])
    return {
        name: summarised(*map("; ".join, zip(*found, strict=True))) for name, found in lines.items()
    }


def _recorded(plan: Plan, recipe: Recipe) -> dict[Part, _Found]:
    """Returns what the checks found in each part that has not changed since they ran."""
    record = read_cache(_record_path(plan, recipe))
    return {part: record[stamp] for part, stamp in _stamps(plan, recipe).items() if stamp in record}


def _stamps(plan: Plan, recipe: Recipe) -> dict[Part, str]:
    """Returns for each part a text that changes with its file, and with the checks' code."""
    warehouse, checks = plan.project.warehouse, code_version(*checks_of(recipe).values())

    def stamp(path: Path) -> str:
        status = path.stat() if path.exists() else None
        return f"{path.stem}:{status and (status.st_size, status.st_mtime_ns)}:{checks}"

    parts = warehouse.parts(recipe.table)
    return {part: stamp(warehouse.path(recipe.table, part)) for part in parts}


def _record_path(plan: Plan, recipe: Recipe) -> Path:
    return plan.project.store / "checked" / f"{recipe.table.name}.json"
