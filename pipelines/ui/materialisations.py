"""Keeps what our own UI shows as materialised to the files that are stored.

Dagster goes by its history alone. That outlives a deleted file, and has a record of each step that
found its table left out, because Dagster would skip all that follows a step which records none.
"""

from pathlib import Path
from typing import Any

import dagster as dg

from whenwhere.store.state import State
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

UNDER_WAY = [*map(dg.DagsterRunStatus, ("NOT_STARTED", "STARTING", "STARTED", "CANCELING"))]
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, *UNDER_WAY]
_RECENT_BACKFILLS = 20


class Materialisations:
    """Keeps the materialisations in a project's own instance in step with its stored tables."""

    def __init__(self, instance: dg.DagsterInstance, store: Path) -> None:
        self._instance, self._store = instance, store
        self._matched: object = None

    def match_files(self) -> None:
        """Records the parts that are stored, and no others, unless something is being built."""
        latest_runs = [run.run_id for run in self._instance.get_runs(limit=1)]
        seen = latest_runs, set(self._store.glob("tables/*/*.parquet"))
        if seen == self._matched:
            return
        state = State.load(self._store)
        warehouse = Warehouse(self._store / "tables", (state and state.shards) or 1)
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
        """Wipes a table's records if a recorded part is gone, and records its stored parts."""
        instance, key = self._instance, dg.AssetKey(table.name)
        parts = {part.key if part else None: part for part in warehouse.parts(table)}
        if table.sharded:
            recorded = parts.keys() & instance.get_materialized_partitions(key)
        else:
            recorded = {*parts} if instance.get_latest_materialization_event(key) else set()
        stored = [name for name, part in parts.items() if warehouse.path(table, part).exists()]
        figures = {}
        if not recorded.issubset(stored):
            # Dagster's SQLite storage cannot wipe single partitions.
            figures = {name: self._latest_figures(key, name) for name in stored}
            instance.wipe_assets([key])
            recorded = set()
        for name in stored:
            if name not in recorded:
                found = dg.AssetMaterialization(
                    key, "It was found in the project's folder.", figures.get(name), name
                )
                instance.report_runless_asset_event(found)

    def _latest_figures(self, key: dg.AssetKey, shard_key: str | None) -> dict[str, Any]:
        """Returns the metadata of the latest materialisation of a table, or of one shard."""
        wanted = dg.AssetRecordsFilter(key, asset_partitions=[shard_key] if shard_key else None)
        records = self._instance.fetch_materializations(wanted, limit=1).records
        made = records[0].asset_materialization if records else None
        return dict(made.metadata) if made else {}
