"""Runs a table's checks, once for each version of each part and of the checks."""

import functools
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from whenwhere.base.errors import impersonal, summarised, summary_of
from whenwhere.base.files import replacing
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.plan import Part, Plan
from whenwhere.resources.engine.recipes import Check, Recipe
from whenwhere.resources.engine.step import Step

Problems = dict[str, str]
"""By the name of a check that failed: what is wrong, and in which shards. Each has a summary."""
_Found = dict[str, tuple[str, str]]  # the same for one part, as the message and its summary
_RECORD = TypeAdapter(dict[str, _Found])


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


def run_checks(build: Build, recipe: Recipe, parts: list[Part]) -> Problems:
    """Checks the parts that changed since their last check, and returns the problems of all."""
    stamps, known = _stamps(build, recipe, parts), _read_record(build, recipe)
    new = [part for part in parts if stamps[part] not in known]
    found = build.compute.map(functools.partial(_check_part, build, recipe), new)
    known |= {stamps[part]: problems for part, problems in zip(new, found, strict=True)}
    if new:
        stored = _stamps(build, recipe, build.project.warehouse.parts(recipe.table)).values()
        _record_path(build, recipe).parent.mkdir(exist_ok=True)
        with replacing(_record_path(build, recipe)) as path:
            path.write_bytes(_RECORD.dump_json({s: known[s] for s in stored if s in known}))
    return _gathered(recipe, {part: known[stamps[part]] for part in parts})


def unchecked_paths(build: Build, recipe: Recipe, parts: list[Part]) -> list[Path]:
    """Returns the files of the parts that have changed since they were checked."""
    stamps, known = _stamps(build, recipe, parts), _read_record(build, recipe)
    return [build.project.warehouse.path(recipe.table, p) for p in parts if stamps[p] not in known]


def recorded_problems(build: Build, recipe: Recipe, parts: list[Part]) -> Problems | None:
    """Returns the parts' recorded problems, or None if one has not been checked as it now is."""
    stamps, known = _stamps(build, recipe, parts), _read_record(build, recipe)
    if not known.keys() >= set(stamps.values()):
        return None
    return _gathered(recipe, {part: known[stamp] for part, stamp in stamps.items()})


def known_problems(build: Plan, recipe: Recipe) -> Problems:
    """Returns the recorded problems of every part of a table that is checked as it now is."""
    stamps = _stamps(build, recipe, build.project.warehouse.parts(recipe.table))
    known = _read_record(build, recipe)
    return _gathered(
        recipe, {part: known[stamp] for part, stamp in stamps.items() if stamp in known}
    )


def _check_part(build: Build, recipe: Recipe, part: Part) -> _Found:
    """Runs every check on one part, and returns the message and summary of each that fails."""
    step = Step(build, recipe, part)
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


def _stamps(build: Plan, recipe: Recipe, parts: list[Part]) -> dict[Part, str]:
    """Returns for each part a text that changes with its file, and with the checks' code."""
    checks = recipe.checks_version

    def stamp(path: Path) -> str:
        status = path.stat() if path.exists() else None
        return f"{path.stem}:{status and (status.st_size, status.st_mtime_ns)}:{checks}"

    return {part: stamp(build.project.warehouse.path(recipe.table, part)) for part in parts}


def _record_path(build: Plan, recipe: Recipe) -> Path:
    """Returns the path of the file in which the results of a table's checks are kept."""
    return build.project.store / "checked" / f"{recipe.table.name}.json"


def _read_record(build: Plan, recipe: Recipe) -> dict[str, _Found]:
    """Reads the checks' results by stamp. An unreadable record is empty, so checks run again."""
    try:
        return _RECORD.validate_json(_record_path(build, recipe).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}
