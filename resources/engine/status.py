"""What is built, what is stale, and why."""

from collections.abc import Iterator

from whenwhere.base.fingerprints import digest
from whenwhere.resources.engine.periodic import MAX_CHANGED_SHARE, changed_share
from whenwhere.resources.engine.plan import FIT_NUMBER, REFITS, Part, Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.engine.release_policy import FIRST_TRACES
from whenwhere.resources.project import COMMITS
from whenwhere.tables.schema import Table


def describe_state(plan: Plan, recipe: Recipe) -> str:
    """Describes a table as `current`, `not built`, `left out`, or `stale` with up to 3 causes."""
    table, warehouse = recipe.table, plan.project.warehouse
    parts = warehouse.parts(table)
    stale = plan.stale_parts(table, parts)
    if why := plan.why_left_out(table):
        return f"left out: {why}"
    if not stale:
        return "current" + (_age(plan, table) if recipe.is_periodic else "")
    if is_unbuilt(plan, table, parts):
        return "not built"
    return f"{how_stale(stale, parts)}: {', '.join(stale_reasons(plan, table, stale)[:3])}"


def how_stale(stale: list[Part], parts: list[Part]) -> str:
    """Returns words such as `stale in 2 of 8 shards`, or `stale` if all parts are."""
    return f"stale in {len(stale)} of {len(parts)} shards" if len(stale) < len(parts) else "stale"


def is_unbuilt(plan: Plan, table: Table, parts: list[Part]) -> bool:
    """Tells whether none of these parts is stored, under this or an earlier number of shards."""
    warehouse = plan.project.warehouse
    is_stored = any(warehouse.path(table, part).exists() for part in parts)
    return not is_stored and warehouse.as_stored(table) == warehouse


def stale_reasons(plan: Plan, table: Table, stale: list[Part]) -> list[str]:
    """Returns why these parts are stale, naming tables and settings but no person or file."""
    if plan.project.warehouse.as_stored(table) != plan.project.warehouse:
        return ["the number of shards has changed"]
    reasons = dict.fromkeys(reason for part in stale for reason in _reasons(plan, table, part))
    return [*reasons] or ["its file is missing"]


def _age(plan: Plan, table: Table) -> str:
    """Returns words on how much of the log has changed since a periodic table was built."""
    then, now = plan.provenance(table, None).log_days, plan.log_days(table)
    if not (share := changed_share(then, now)):
        return ""
    dates = [date for days in then.values() for date in days]
    return (
        f", from the log up to {max(dates, default='its start')}: {share:.1%} of it has changed, "
        f"and at {MAX_CHANGED_SHARE:.0%} it is built again"
    )


def _reasons(plan: Plan, table: Table, part: Part) -> Iterator[str]:
    """Yields each reason why one part is stale."""
    stored, wanted = plan.project.warehouse.provenance(table, part), plan.provenance(table, part)
    if stored is None:
        is_damaged = plan.project.warehouse.is_damaged(table, part)
        yield "a file is damaged" if is_damaged else "a shard is missing"
        return
    if plan.project.has_lost_work(table, stored):
        yield "its working files are lost"
    if stored.code != wanted.code:
        yield "whenwhere has changed"
        return
    for name, value in wanted.settings.items():
        if digest(stored.settings.get(name)) != digest(value):
            yield f"the setting {name} has changed"
    for name, fingerprint in wanted.inputs.items():
        if stored.inputs.get(name) == fingerprint:
            continue
        if name in (FIT_NUMBER, REFITS, COMMITS):
            yield from ["a refit was asked for"] * (name == REFITS)
        elif name in plan.recipes:
            yield f"{name} is newer or stale"
        elif name == FIRST_TRACES:
            yield "the first release of traces is still to be drawn"
        else:
            yield (
                "there is a new release"
                if name in ("release", "aggregates")
                else f"the files of {name} have changed"
            )
