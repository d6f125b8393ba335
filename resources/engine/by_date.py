"""Which dates of a table must be built again, and in which batches."""

import bisect
import datetime as dt
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from whenwhere.base.dates import ALL_DATES, Block, DateRange, each_date, overlap, spanning
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.engine.step import Step
from whenwhere.resources.project import LOG_ROLES
from whenwhere.store.index import BuiltBlock
from whenwhere.store.merging import MAX_PART_ROWS

# A table without shards takes at once no more of all the shards' rows than so many could hold.
_SHARDS_AT_ONCE = 8


class Batch(NamedTuple):
    """Holds the dates that one call of a builder gives, and the dates that it sees."""

    shard: Shard | None
    own: DateRange
    seen: DateRange


class DueDates(NamedTuple):
    """Holds the work that brings one shard of a dated table up to date."""

    # All the shard's blocks, as they will then be recorded.
    blocks: list[BuiltBlock]
    batches: list[Batch]
    # The dates of the stored blocks that no longer stand, whose rows go.
    cleared: list[DateRange]


class DatedInputs:
    """Knows what each date of a recipe's inputs now holds, for one shard."""

    def __init__(self, plan: Plan, recipe: Recipe, shard: Shard | None) -> None:
        project = plan.project
        keys: dict[dt.date, list[object]] = defaultdict(list)
        self.rows_by_date = Counter[dt.date]()
        for table in (table for table in recipe.inputs if table.dated):
            own = shard if table.sharded else None
            for date, content in project.warehouse.contents(table, own).items():
                keys[date].append([table.name, content])
                share = 1 if own else min(project.shard_count, _SHARDS_AT_ONCE)
                if table.sharded and recipe.table.internal and not own:
                    # Sums are small and are taken shard by shard. Each batch may read every file.
                    share = project.shard_count
                self.rows_by_date[date] = max(self.rows_by_date[date], content[0] // share)
        for role in sorted(LOG_ROLES.keys() & set(recipe.files)):
            share = project.shard_count if shard else min(project.shard_count, _SHARDS_AT_ONCE)
            rows = project.staged_files(role).rows_by_date
            for date, key in plan.date_keys(role).items():
                keys[date].append([role, key])
                self.rows_by_date[date] = max(self.rows_by_date[date], rows[date] // share)
        self.dates = sorted(keys)
        self._keys = [keys[date] for date in self.dates]
        self._backfills = project.state.backfills if project.state else {}
        side_tables = (project.staged_files(r) for r in recipe.files if r not in LOG_ROLES)
        settings = plan.settings_of(recipe)
        self._basis = digest([recipe.code_version, settings, [f.fingerprint for f in side_tables]])

    def positions(self, dates: DateRange) -> slice:
        """Returns where the dates in a range are among `dates`."""
        return slice(bisect.bisect_left(self.dates, dates[0]), bisect.bisect(self.dates, dates[1]))

    def digest_of(self, block: Block) -> str:
        """Returns a digest of all that a block is made from, but for its own `key`."""
        asked = [run for run, dates in self._backfills.items() if overlap(dates, block.seen)]
        seen = self.positions(block.seen)
        return digest([self._basis, self.dates[seen], self._keys[seen], asked])[:16]


def due_dates(plan: Plan, recipe: Recipe, shard: Shard | None) -> DueDates:
    """Compares a shard's blocks with those that its inputs, which are current, would give."""
    inputs, built = (
        DatedInputs(plan, recipe, shard),
        plan.project.warehouse.built(recipe.table, shard),
    )
    if recipe.blocks:
        blocks = recipe.blocks(Step(plan, recipe, shard))
    elif recipe.kind in (Kind.BY_DATE, Kind.STAGED_LOG):
        blocks = each_date(inputs.dates)
    else:
        blocks = [Block(ALL_DATES, ALL_DATES, plan.provenance(recipe.table, shard).fingerprint)]
    wanted = [BuiltBlock(block, inputs.digest_of(block)) for block in blocks]
    stored = set(built.blocks if built else ())
    owns = {block.own for block in blocks}
    cleared = [b.block.own for b in stored if b.block.own not in owns] if stored else [ALL_DATES]
    batches = [
        Batch(shard, spanning(b.own for b in run), spanning(b.seen for b in run))
        for is_current, same in itertools.groupby(wanted, stored.__contains__)
        if not is_current
        for run in _in_batches([built_block.block for built_block in same], inputs)
    ]
    return DueDates(wanted, batches, cleared)


def stale_dates(plan: Plan, recipe: Recipe) -> set[dt.date]:
    """Returns the dates of a table that have changed in its inputs, or will when those are built.

    It reads no rows, so it knows nothing of raw files that no run has read.
    """
    dated = (plan.recipes.get(table.name) for table in recipe.reads if table.dated)
    dates = {date for parent in dated if parent for date in stale_dates(plan, parent)}
    for shard in plan.project.warehouse.shards(recipe.table) if recipe.table.dated else ():
        if not plan.stale_shards(recipe.table, [shard]):
            continue
        inputs, built = (
            DatedInputs(plan, recipe, shard),
            plan.project.warehouse.built(recipe.table, shard),
        )
        known = {*inputs.dates, *(built.contents if built else ())}
        current = (
            [b.block.own for b in built.blocks if inputs.digest_of(b.block) == b.inputs]
            if built
            else []
        )
        single = {first for first, last in current if first == last}
        longer = [own for own in current if own[0] != own[1]]
        dates |= {d for d in known - single if not any(overlap((d, d), own) for own in longer)}
    return dates


def _in_batches(blocks: list[Block], inputs: DatedInputs) -> Iterator[list[Block]]:
    """Groups neighbouring blocks that may be built in one go, and that fit in memory."""
    batch: list[Block] = []
    rows = 0
    for block in blocks:
        more = sum(map(inputs.rows_by_date.__getitem__, inputs.dates[inputs.positions(block.own)]))
        is_apart = block.is_built_alone or (batch and batch[-1].is_built_alone)
        if batch and (is_apart or rows + more > MAX_PART_ROWS):
            yield batch
            batch, rows = [], 0
        batch.append(block)
        rows += more
    yield batch
