"""Works out what is stale, and has Dagster build that in this process."""

from collections.abc import Mapping, Sequence

from whenwhere.base.errors import UserError, suggest
from whenwhere.base.shards import Shard, all_shards
from whenwhere.inputs.usage_kinds import KINDS
from whenwhere.lifelog.study.silence import judge_attendance, name_silent, today_in
from whenwhere.pipelines.commands.output import Outcome
from whenwhere.pipelines.registry import (
    impossible_tables,
    recipes_for,
    refuse_impossible,
    start_build,
)
from whenwhere.privacy.audit.questions import name_unanswerable
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.checks import known_problems, unchecked_shards
from whenwhere.resources.engine.lineage import with_ancestors
from whenwhere.resources.engine.publishing import published_as_a_whole
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.project import Project
from whenwhere.store.parts import DamageFoundError
from whenwhere.tables import TABLES
from whenwhere.tables.participants import COMPLIANCE, PARTICIPANTS
from whenwhere.tables.quality import LIFELOG_COVERAGE
from whenwhere.tables.traces import FIDELITY_METRICS, RELEASES, SYNTHETIC_TRACES


def update_tables(
    project: Project,
    selected: Sequence[str] = (),
    shards: Sequence[str] = (),
    is_unattended: bool = False,
) -> Outcome:
    """Builds the stale ones among these tables and what they need, again after any damage."""
    try:
        return _update(project, selected, shards, is_unattended)
    except DamageFoundError:
        project.reload()
        return _update(project, selected, shards, is_unattended)


def refuse_bad_selection(project: Project, selected: Sequence[str], shards: Sequence[str]) -> None:
    """Raises `UserError` if a table or a shard is unknown, or the project cannot have the table."""
    refuse_impossible(project, selected)
    _with_upstream(selected, recipes_for(project.settings, project.usage_kind))
    _choose_shards(shards, project.shard_count)


def _update(
    project: Project, selected: Sequence[str], shards: Sequence[str], is_unattended: bool
) -> Outcome:
    """Builds and checks what is due among the selected tables, and gathers the run's notices."""
    recipes = recipes_for(project.settings, project.usage_kind)
    refuse_impossible(project, selected)
    chosen = _choose_shards(shards, project.shard_count)
    if shards and not selected:
        selected = [name for name in recipes if _stands_alone(recipes[name], recipes)]
    needed = _with_upstream(selected, recipes)
    roles = dict.fromkeys(role for recipe in needed for role in recipe.files)
    # A missing file or column is found here, before anything is written.
    for role in roles:
        project.staging_area(role).inventory.present  # noqa: B018
    with project.lock():
        build = start_build(project, is_unattended)
        build.release_policy.limit_to(needed)
        needed = [recipe for recipe in needed if not build.waits_for_release(recipe.table)]
        shards_of: dict[Recipe, list[Shard | None]] = {
            r: [*chosen] if r.table.sharded else [None] for r in needed
        }
        due = [recipe for recipe in needed if _is_due(build, recipe, shards_of[recipe])]
        rebuilt: set[str] = set()
        with published_as_a_whole(build, roles):
            if due:
                # Dagster takes seconds to import, which a run with nothing to do is spared.
                from whenwhere.pipelines.execution import execute

                rebuilt = execute(build, _with_those_between(due, build), chosen)
        built = [recipe for recipe in needed if not build.is_left_out(recipe.table)]
        left_out = [name for name in selected if recipes[name] not in built]
        if left_out and not is_unattended:
            if recipes[left_out[0]].uses_aggregates:
                raise UserError(
                    "There is no release yet. `whenwhere release --aggregates` draws one."
                )
            raise UserError(
                f"{left_out[0]} needs a usage log, or apps that were used during a stay."
            )
        problems = (known_problems(build, recipe, shards_of[recipe]) for recipe in built)
        return Outcome(
            {recipe.table: recipe.table.name in rebuilt for recipe in built},
            [warning for found in problems for warning in found.values()],
            project.news
            + [notice for role in roles for notice in project.staging_area(role).notices()]
            + (_name_older_releases(project) if recipes.get(RELEASES.name) in built else [])
            + _name_unanswerable(project, built, rebuilt)
            + ([] if selected else _name_impossible(project))
            + (
                _name_silent(project)
                if recipes.get(COMPLIANCE.name) in built and not shards
                else []
            ),
        )


def _name_impossible(project: Project) -> list[str]:
    """Returns a notice of how many tables this kind of usage log cannot give, if any."""
    if count := len(impossible_tables(project.settings, project.usage_kind)):
        return [
            f"The usage log {KINDS[project.usage_kind]}, so {count} tables cannot be built. "
            "`whenwhere status` lists them"
        ]
    return []


def _name_older_releases(project: Project) -> list[str]:
    """Says which releases are older than the input. Every night brings that, so it is no check."""
    # It imports OpenDP, which a project without releases is spared.
    from whenwhere.privacy.release_summary import name_staleness

    sentence = name_staleness(project.warehouse.scan(RELEASES).collect(), "input")
    return [sentence] if sentence else []


def _name_unanswerable(project: Project, built: Sequence[Recipe], rebuilt: set[str]) -> list[str]:
    """Says which questions the private traces cannot answer, when they or their audit are new."""
    if not rebuilt & {SYNTHETIC_TRACES.name, FIDELITY_METRICS.name}:
        return []
    is_audited = any(recipe.table is FIDELITY_METRICS for recipe in built)
    metrics = project.warehouse.scan(FIDELITY_METRICS).collect() if is_audited else None
    return [*name_unanswerable(metrics)]


def _name_silent(project: Project) -> list[str]:
    """Returns notices of the study's participants whose phones have fallen silent.

    It depends on today's date, so it is no check, which would be kept with its table.
    """
    settings = project.settings
    read = (COMPLIANCE, PARTICIPANTS, LIFELOG_COVERAGE)
    hours, people, coverage = (project.warehouse.scan(table).collect() for table in read)
    attendance = judge_attendance(
        hours, people, coverage, today_in(settings.timezone), settings.last_date
    )
    return [f"Silent: {sentence}" for sentence in name_silent(attendance)]


def _is_due(build: Build, recipe: Recipe, shards: list[Shard | None]) -> bool:
    """Tells whether any of these shards is stale, is unchecked, or has failed a check."""
    if build.is_left_out(recipe.table):
        return False
    return bool(unchecked_shards(build, recipe, shards) or build.stale_shards(recipe.table, shards))


def _with_those_between(due: Sequence[Recipe], build: Build) -> list[Recipe]:
    """Adds the recipes between those that are due, without which Dagster keeps no order."""
    names, recipes = {recipe.table.name for recipe in due}, build.recipes
    upstream = _with_upstream([*names], recipes)
    between = (r for r in upstream if names & with_ancestors(r.table.name, recipes))
    return [r for r in between if not (r.uses_aggregates and build.is_left_out(r.table))]


def _choose_shards(names: Sequence[str], count: int) -> list[Shard]:
    """Returns the shards with these numbers or keys, or all if none is named."""
    known = {name: shard for shard in all_shards(count) for name in (shard.key, str(shard.number))}
    for name in names:
        if name not in known:
            raise UserError(f"There is no shard {name!r}. They are numbered from 0 to {count - 1}.")
    return sorted({known[name] for name in names}) or all_shards(count)


def _stands_alone(recipe: Recipe, recipes: Mapping[str, Recipe]) -> bool:
    """Tells whether a shard of a table can be built without the other shards of any table."""
    upstream = _with_upstream([recipe.table.name], recipes)
    spans_shards = (read.sharded for r in upstream if not r.table.sharded for read in r.reads)
    return recipe.table.sharded and not recipe.is_log_of_lifelog and not any(spans_shards)


def _with_upstream(selected: Sequence[str], recipes: Mapping[str, Recipe]) -> list[Recipe]:
    """Returns the recipes of the selected tables, or of all, and of every table they need."""
    for name in selected:
        if name not in TABLES:
            raise UserError(f"There is no table {name!r}. {suggest(name, recipes)}")
        if name not in recipes:
            raise UserError(f"{name} needs an input that the settings do not name.")
    needed = {above for name in selected or recipes for above in with_ancestors(name, recipes)}
    return [recipe for name, recipe in recipes.items() if name in needed]
