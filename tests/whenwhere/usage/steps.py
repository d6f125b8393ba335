"""Steps of real recipes on a real store, without a project's inputs."""

import uuid
from contextlib import contextmanager
from types import SimpleNamespace

from whenwhere.base.shards import user_keys
from whenwhere.pipelines.stages import declared_recipes
from whenwhere.resources.compute import Threads
from whenwhere.resources.engine.step import Step
from whenwhere.store.rewriting import divide_anew
from whenwhere.store.store import Store
from whenwhere.store.warehouse import Warehouse
from whenwhere.store.writing import commit_written, write_rows


def warehouse_in(folder, shards=1):
    return Warehouse(Store(folder), shards)


def put(warehouse, table, rows):
    """Replaces all the rows of a table."""
    written = []
    for shard in warehouse.shards(table):
        is_own = user_keys(rows["user_id"]) % shard.total == shard.number if shard else True
        written.append(write_rows(warehouse, table, shard, rows.filter(is_own)))
    commit_written(warehouse, written)


@contextmanager
def building(warehouse, table, shard=None, compute=None, work=None, is_refit=False):
    """Yields the step that builds a table, and then commits what it has handed on."""
    recipe = next(recipe for recipe in declared_recipes() if recipe.table is table)
    state = SimpleNamespace(refits_asked=int(is_refit), refits_done=0, next_ids={})
    version = work or uuid.uuid4().hex
    plan = SimpleNamespace(
        project=SimpleNamespace(
            warehouse=warehouse, shard_count=warehouse.shard_count, state=state
        ),
        compute=compute or Threads(1),
        fingerprint=lambda _: version,
        unfinished_folder=lambda _: warehouse.store.folder / version,
    )
    for carried in recipe.carries:
        divide_anew(warehouse, carried)
    yield (step := Step(plan, recipe, shard, is_building=True))
    commit_written(warehouse, step.handed_on)
