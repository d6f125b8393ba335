"""Brings a store of format 1 to format 2, without its raw files.

Format 1 staged each file in a folder of its own, whose name it could work out only from the raw
file. The names come from `overlaps.json` and from the tables `usage_files` and `lifelog_files`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import polars_h3
import pyarrow.parquet

from whenwhere.base.database import scan
from whenwhere.base.files import read_cache
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard, user_keys
from whenwhere.inputs.discovery.sources import LIFELOG_ROLES, SHAPES, USAGE_ROLES, role_of
from whenwhere.inputs.staging.commits import commit
from whenwhere.inputs.staging.manifest import FileGroup, Form, Manifest, StagedFile
from whenwhere.inputs.staging.writer import REPORTS, FileGroupWriter, keyed
from whenwhere.resources.ledger import Ledger
from whenwhere.settings import Settings
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES
from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.traces import RELEASES
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS

_FILES_OF_A_FILE_GROUP = 100
_H3_RESOLUTIONS = range(16)


def migrate_staged_files(staged: Path, warehouse: Warehouse, settings: Settings) -> None:
    """Each role is committed in one step, so it can be repeated after a kill."""
    graphs = (
        (USAGE_ROLES, USAGE_FILES, USAGE_RECORDS),
        (LIFELOG_ROLES, LIFELOG_FILES, LIFELOG_ACTIONS),
    )
    for roles, files_table, timed_table in graphs:
        is_listed = warehouse.provenance(files_table, None) is not None
        accounts = scan(warehouse.paths(files_table)).collect().to_dicts() if is_listed else []
        timed = warehouse.provenance(timed_table, Shard(0, warehouse.shard_count))
        timezone = timed.settings["timezone"] if timed else settings.timezone
        for role in roles:
            area = staged / role
            if not any(area.glob("*/tally.json")):
                continue
            if (manifest := Manifest.load(area)) is None:
                own = [row for row in accounts if role_of(row["role"]) == role]
                folders = [*_named_folders(area, role, own)]
                is_log = SHAPES[role].is_log
                form = (
                    Form(warehouse.shard_count, timezone, None) if is_log else Form(1, "UTC", None)
                )
                file_groups = [
                    _file_group(area, role, form, folders[start : start + _FILES_OF_A_FILE_GROUP])
                    for start in range(0, len(folders), _FILES_OF_A_FILE_GROUP)
                ]
                manifest = Manifest(file_groups=file_groups)
            commit(area, manifest)


def erased_users(warehouse: Warehouse, forgotten: tuple[int, ...]) -> tuple[int, ...]:
    """Those whom the tables of rows no longer hold. A `forget` may have been cut short."""
    left = set[int]()
    for table in (USAGE_LOG, LIFELOG_ACTIONS) if forgotten else ():
        stored = warehouse.as_stored(table)
        for shard in filter(None, stored.parts(table)):
            if stored.provenance(table, shard):
                users = scan([stored.path(table, shard)]).select(pl.col("user_id").unique())
                left.update(user_keys(users.collect().to_series()))
    return tuple(key for key in forgotten if key not in left)


def current_release_input(warehouse: Warehouse, ledger: Ledger) -> dict[str, str]:
    """For `State.release_inputs`: the latest release's input, if it was still the input."""
    if not (warehouse.is_built(RELEASES) and warehouse.is_built(USAGE_FILES) and ledger.entries()):
        return {}
    releases, files = (scan(warehouse.paths(t)).collect() for t in (RELEASES, USAGE_FILES))
    if releases["is_older_than_input"][-1]:
        return {}
    hashes = sorted(set(files.filter(role="usage")["content_sha256"]))
    return {digest(hashes): ledger.entries()[releases.height - 1].input_fingerprint}


def _named_folders(
    area: Path, role: str, accounts: list[dict[str, Any]]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each staged folder with its file's account, in the order of names."""
    tallies = {path.parent: read_cache(path) for path in sorted(area.glob("*/tally.json"))}
    unused = {
        folder: tally["counts"].get("rows_read", 0) for folder, tally in tallies.items() if tally
    }
    by_name: dict[str, list[Path]] = {}
    for name, folder_name in read_cache(area / "overlaps.json").get("files", []):
        if area / folder_name in unused:
            by_name.setdefault(name, []).append(area / folder_name)
    # A run that stopped before its table of files knew some that the table does not.
    newer = by_name.keys() - {account["file"] for account in accounts}
    accounts = [*accounts, *({"file": name, "role": role, "content_sha256": ""} for name in newer)]
    spoken_for = {folder for folders in by_name.values() for folder in folders}
    for account in sorted(accounts, key=lambda account: account["file"]):
        # A side table, and a log of one file, have no list of overlaps.
        fitting = by_name.get(account["file"]) or [
            folder
            for folder, rows in unused.items()
            if rows == account["rows_read"] and folder not in spoken_for
        ]
        if folder := next((folder for folder in fitting if folder in unused), None):
            del unused[folder]
            yield folder, account


def _file_group(
    area: Path, role: str, form: Form, folders: list[tuple[Path, dict[str, Any]]]
) -> FileGroup:
    with FileGroupWriter(area / f"migrated-{folders[0][0].name}", form) as writer:
        file_group = writer.finish(
            [_copy(folder, role, account, writer) for folder, account in folders]
        )
    resolutions = (
        file.h3_resolution for file in file_group.files if file.h3_resolution is not None
    )
    file_group.form = form._replace(h3_resolution=next(resolutions, None))
    return file_group


def _copy(folder: Path, role: str, account: dict[str, Any], writer: FileGroupWriter) -> StagedFile:
    tally = read_cache(folder / "tally.json")
    file = StagedFile(
        file_id=int(digest([folder.name, account["file"]])[:15], 16),
        name=account["file"],
        role=account["role"],
        content_sha256=account["content_sha256"],
        settings=None,
        reader=folder.name,
        shape=SHAPES[role].name,
        forgotten_keys=tally["forgotten"],
        **{key: rows for key, rows in tally["counts"].items() if key != "rows_rejected"},
    )
    users: set[tuple[str, int]] = set()
    for path in sorted(folder.glob("*.parquet")):
        with pyarrow.parquet.ParquetFile(path) as part:
            for batch in map(pl.DataFrame, part.iter_batches()):
                rows = batch.with_columns(file_id=pl.lit(file.file_id, pl.Int64))
                if path.stem in REPORTS:
                    writer.add_report(path.stem, rows.with_columns(user_key=None))
                    continue
                rows = keyed(rows)
                writer.add_rows(rows)
                if "counts" in rows:
                    file.shape = "POI_COUNTS"
                if "user_id" in rows and len(users) < 2:
                    users.update(rows.select("user_id", "user_key").unique().head(2).rows())
                if role == "usage" and file.h3_resolution is None:
                    file.h3_resolution = _cell_resolution(rows.head(1))
    if len(users) == 1 and SHAPES[role].is_log:
        user_id, key = users.pop()
        file.owner_key = key if user_id in file.name else None
    return file


def _cell_resolution(row: pl.DataFrame) -> int | None:
    """That at which the row's position gives its location, if there is one."""
    for resolution in _H3_RESOLUTIONS if row["latitude"].count() else ():
        cell = polars_h3.latlng_to_cell("latitude", "longitude", resolution, pl.String)
        if row.select(cell == pl.col("location_id")).item():
            return resolution
    return None
