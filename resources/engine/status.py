"""What is built, what is stale, and why."""

from collections.abc import Iterator

from whenwhere.base.dates import name_dates
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard
from whenwhere.resources.engine.by_date import stale_dates
from whenwhere.resources.engine.periodic import MAX_CHANGED_SHARE, changed_share
from whenwhere.resources.engine.plan import BACKFILLS, FIT_NUMBER, REFITS, Plan
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.engine.release_policy import FIRST_TRACES
from whenwhere.resources.project import COMMITS, FILE_SETTINGS
from whenwhere.tables.schema import Table


def describe_state(plan: Plan, recipe: Recipe) -> str:
    """Describes a table as `current`, `not built`, `left out`, or `stale` with up to 3 causes."""
    table, warehouse = recipe.table, plan.project.warehouse
    shards = warehouse.shards(table)
    stale = plan.stale_shards(table, shards)
    if why := plan.why_left_out(table):
        return f"left out: {why}"
    if not stale:
        return "current" + (_age(plan, table) if recipe.kind is Kind.PERIODIC else "")
    if is_unbuilt(plan, table, shards):
        return "not built"
    reasons = ", ".join(stale_reasons(plan, table, stale)[:3])
    return f"{how_stale(stale, shards)}{on_which_dates(plan, recipe)}: {reasons}"


def on_which_dates(plan: Plan, recipe: Recipe) -> str:
    """Returns words such as ` on 2025-03-03` for a table by date, if its stale dates are known."""
    dates = stale_dates(plan, recipe) if recipe.table.dated else ()
    return f" on {name_dates(dates)}" if dates else ""


def how_stale(stale: list[Shard | None], shards: list[Shard | None]) -> str:
    """Returns words such as `stale in 2 of 8 shards`, or `stale` if all shards are."""
    return f"stale in {len(stale)} of {len(shards)} shards" if len(stale) < len(shards) else "stale"


def is_unbuilt(plan: Plan, table: Table, shards: list[Shard | None]) -> bool:
    """Tells whether none of these shards is stored, under this or an earlier number of shards."""
    warehouse = plan.project.warehouse
    is_stored = any(warehouse.is_stored(table, shard) for shard in shards)
    return not is_stored and warehouse.as_stored(table) == warehouse


def stale_reasons(plan: Plan, table: Table, stale: list[Shard | None]) -> list[str]:
    """Returns why these shards are stale, naming tables and settings but no person or file."""
    if plan.project.warehouse.as_stored(table) != plan.project.warehouse:
        return ["the number of shards has changed"]
    reasons = dict.fromkeys(reason for shard in stale for reason in _reasons(plan, table, shard))
    return [*reasons] or ["one of its files is missing or damaged"]


def _age(plan: Plan, table: Table) -> str:
    """Returns words on how much of the log has changed since a periodic table was built."""
    first = plan.project.warehouse.shards(table)[0]
    then, now = plan.provenance(table, first).log_days, plan.log_days(table)
    if not (share := changed_share(then, now)):
        return ""
    dates = [date for days in then.values() for date in days]
    return (
        f", from the log up to {max(dates, default='its start')}: {share:.1%} of it has changed, "
        f"and at {MAX_CHANGED_SHARE:.0%} it is built again"
    )


def _reasons(plan: Plan, table: Table, shard: Shard | None) -> Iterator[str]:
    """Yields each reason why one shard is stale."""
    stored, wanted = plan.project.warehouse.provenance(table, shard), plan.provenance(table, shard)
    if stored is None:
        is_damaged = plan.project.warehouse.is_damaged(table, shard)
        yield "a file is damaged" if is_damaged else "a shard is missing"
        return
    if stored.code != wanted.code:
        yield "whenwhere has changed"
        return
    for name, value in wanted.settings.items():
        if digest(stored.settings.get(name)) != digest(value):
            yield f"the setting {name}{' or its file' * (name in FILE_SETTINGS)} has changed"
    for name, fingerprint in wanted.inputs.items():
        if stored.inputs.get(name) == fingerprint:
            continue
        if name in (FIT_NUMBER, REFITS, COMMITS):
            yield from ["a refit was asked for"] * (name == REFITS)
        elif name == BACKFILLS:
            yield "a backfill was asked for"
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
