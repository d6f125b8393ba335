"""Keeps what our own UI shows as materialised to the files that are stored.

Dagster goes by its history alone. That outlives a deleted file, and has a record of each step that
found its table left out, because Dagster would skip all that follows a step which records none.
"""

import dagster as dg

from whenwhere.store.state import State
from whenwhere.store.store import Store
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

UNDER_WAY = [*map(dg.DagsterRunStatus, ("NOT_STARTED", "STARTING", "STARTED", "CANCELING"))]
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, *UNDER_WAY]
_RECENT_BACKFILLS = 20
_MATERIALISED = dg.DagsterEventType.ASSET_MATERIALIZATION


class Materialisations:
    """Keeps the materialisations in a project's own instance in step with its stored tables."""

    def __init__(self, instance: dg.DagsterInstance, store: Store) -> None:
        self._instance, self._store = instance, store
        self._matched: object = None

    def match_files(self) -> None:
        """Records the shards that are stored, and no others, unless something is being built."""
        latest_runs = [run.run_id for run in self._instance.get_runs(limit=1)]
        seen = latest_runs, [self._store.table(name).stamp() for name in TABLES]
        if seen == self._matched:
            return
        state = State.load(self._store)
        warehouse = Warehouse(self._store, (state and state.shards) or 1)
        for table in TABLES.values():
            if self._is_building():
                return
            self._match_table(warehouse, table)
        self._matched = seen

    def _is_building(self) -> bool:
        """Returns whether a run or a backfill is under way, even between a backfill's stages."""
        backfills = self._instance.get_backfills(limit=_RECENT_BACKFILLS)
        return any(backfill.status.value == "REQUESTED" for backfill in backfills) or bool(
            self._instance.get_runs_count(dg.RunsFilter(statuses=_UNFINISHED))
        )

    def _match_table(self, warehouse: Warehouse, table: Table) -> None:
        """Wipes a table's records if a recorded shard is gone, and records its stored shards."""
        instance, key = self._instance, dg.AssetKey(table.name)
        shards = {shard.key if shard else None: shard for shard in warehouse.shards(table)}
        if table.sharded:
            recorded = shards.keys() & instance.get_materialized_partitions(key)
        else:
            recorded = {*shards} if instance.get_latest_materialization_event(key) else set()
        stored = [name for name, shard in shards.items() if warehouse.built(table, shard)]
        earlier = {}
        if not recorded.issubset(stored):
            # Dagster's SQLite storage cannot wipe single partitions.
            earlier = latest_builds(instance, key)
            instance.wipe_assets([key])
            recorded = set()
        for name in stored:
            if name not in recorded:
                made = earlier[name].asset_materialization if name in earlier else None
                found = dg.AssetMaterialization(
                    key, "It was found in the project's folder.", made and made.metadata, name
                )
                instance.report_runless_asset_event(found)


def latest_builds(
    instance: dg.DagsterInstance, key: dg.AssetKey
) -> dict[str | None, dg.EventLogRecord]:
    """Returns a table's latest materialisation by shard, or under None if it has no shards."""
    records = [*instance.fetch_materializations(key, limit=1).records]
    if ids := instance.get_latest_storage_id_by_partition(key, _MATERIALISED):
        of_shards = dg.AssetRecordsFilter(key, storage_ids=[*ids.values()])
        records += instance.fetch_materializations(of_shards, limit=len(ids)).records
    return {record.partition_key: record for record in records}
