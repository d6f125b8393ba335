"""Brings a store of format 1 (commit 5656045) to format 2 (commit 18080f9), without raw files.

Format 1 staged each file in a folder of its own, whose name it could work out only from the raw
file. The names come from `overlaps.json` and from the tables `usage_files` and `lifelog_files`.

What format 1 never noted stays unknown, so a store of format 2 may hold these values:

- a staged file whose `settings` are null, and rows of its reports whose `user_key` is null;
- `release_inputs` in the state;
- until the next fit, a predictor's weights that name no method and have no vocabulary;
- until Dagster next opens it, a history of runs without the mark `impersonal`.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import polars_h3
import pyarrow.parquet

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder, read_cache, sync, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import user_keys
from whenwhere.resources.ledger import Ledger
from whenwhere.store.earlier_formats import earlier_parts

Json = dict[str, Any]

_SHAPES = {
    "usage": "USAGE_LOG",
    "usage.locations": "LOCATIONS",
    "usage.pois": "POI_POINTS",
    "usage.apps": "APPS",
    "lifelog.sources": "SENSOR_LOG",
    "lifelog.labels": "LABELS",
    "lifelog.apps": "APPS",
}
# For the role of each log, a table that noted the time zone in which the log was staged.
_TIMED_TABLES = {"usage": "usage_records", "lifelog.sources": "lifelog_actions"}
_REPORTS = ("rejected", "unmatched")
_FILES_PER_GROUP = 100
_H3_RESOLUTIONS = range(16)


def is_format_1(store: Path) -> bool:
    """Returns whether any file is still staged as format 1 staged it."""
    return any(store.glob("staged/*/*/tally.json"))


def migrate(store: Path, timezone: str, forgotten: Sequence[int], ledger: Ledger) -> None:
    """Converts the staged files of each role, and then writes the state of format 2."""
    tables = store / "tables"
    built_for = (int(path.stem.partition("of")[2]) for path in tables.glob("*/[0-9]*of*.parquet"))
    shards = read_cache(store / "state.json").get("shards") or next(built_for, None)
    for role in _SHAPES:
        area = store / "staged" / role
        if any(area.glob("*/tally.json")):
            if not (area / "manifest.json").exists():
                _write_manifest(area, tables, shards or 1, timezone)
            _delete_unlisted(area)
    state = {
        "format_version": 2,
        "shards": shards,
        "erased": _erased_users(tables, forgotten),
        "release_inputs": _release_inputs(tables, ledger),
    }
    write_json(store / "state.json", state)


def _write_manifest(area: Path, tables: Path, shard_count: int, timezone: str) -> None:
    """Copies a role's staged files into file groups, and commits them in one step."""
    role = area.name
    if role in _TIMED_TABLES:
        for path, provenance in earlier_parts(tables.parent, _TIMED_TABLES[role]).items():
            if [*map(int, path.stem.split("of"))] == [0, shard_count]:
                timezone = provenance["settings"]["timezone"]
    else:
        shard_count, timezone = 1, "UTC"
    listed = _read_table(tables / f"{role.partition('.')[0]}_files").to_dicts()
    accounts = [row for row in listed if row["role"].rstrip(".0123456789") == role]
    folders = [*_named_folders(area, accounts)]
    groups = [
        _write_group(area, folders[start : start + _FILES_PER_GROUP], shard_count, timezone)
        for start in range(0, len(folders), _FILES_PER_GROUP)
    ]
    write_json(area / "manifest.json", {"segments": groups, "commits": 1})


def _delete_unlisted(area: Path) -> None:
    """Deletes what is left of format 1 in a role's folder, once its manifest is written."""
    if not (manifest := read_cache(area / "manifest.json")):
        raise UserError(f"{area / 'manifest.json'} is damaged. Restore {area} from a backup.")
    groups = (group["name"] for group in manifest.get("segments", ()))
    listed = {"manifest.json", "hashes.json", *groups}
    # The files go first, since a tally that is left makes a later try come back here.
    for path in sorted(area.iterdir(), key=Path.is_dir):
        if path.name not in listed:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    sync(area)


def _named_folders(area: Path, accounts: list[Json]) -> Iterator[tuple[Path, Json]]:
    """Yields each staged folder with its file's row in the table of files, in order of name."""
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
    unlisted = ({"file": name, "role": area.name, "content_sha256": ""} for name in newer)
    spoken_for = {folder for folders in by_name.values() for folder in folders}
    for account in sorted([*accounts, *unlisted], key=lambda account: account["file"]):
        # A side table, and a log of one file, have no list of overlaps.
        fitting = by_name.get(account["file"]) or [
            folder
            for folder, rows in unused.items()
            if rows == account["rows_read"] and folder not in spoken_for
        ]
        if folder := next((folder for folder in fitting if folder in unused), None):
            del unused[folder]
            yield folder, account


def _write_group(
    area: Path, folders: list[tuple[Path, Json]], shard_count: int, timezone: str
) -> Json:
    """Copies some staged folders into one file group, and returns its entry in the manifest."""
    files: dict[int, Json] = {}
    parts: dict[str, list[pl.LazyFrame]] = defaultdict(list)
    for folder, account in folders:
        file = _file_entry(folder, account)
        files[file["file_id"]] = file
        for name, rows in _parts_of(folder, file["file_id"], shard_count):
            parts[name].append(rows)
    group = area / f"migrated-{folders[0][0].name}"
    shutil.rmtree(group, ignore_errors=True)
    make_folder(group)
    for name, pieces in parts.items():
        part = pl.concat(pieces).collect()
        # Unlike Polars, Arrow reports a full disk as an `OSError`.
        pyarrow.parquet.write_table(part.to_arrow(), group / f"{name}.parquet", compression="lz4")
        sync(group / f"{name}.parquet")
        for own in part.partition_by("file_id"):
            _add_to_contents(files[own["file_id"][0]]["contents"], name, own.drop("file_id"))
    sync(group)
    resolutions = (f["h3_resolution"] for f in files.values() if f["h3_resolution"] is not None)
    return {
        "name": group.name,
        "form": [shard_count, timezone, next(resolutions, None), ""],
        "files": [*files.values()],
        "part_bytes": {name: (group / f"{name}.parquet").stat().st_size for name in parts},
    }


def _file_entry(folder: Path, account: Json) -> Json:
    """Returns the manifest's entry for a staged folder, with `contents` that are still empty."""
    role, tally = folder.parent.name, read_cache(folder / "tally.json")
    paths = sorted(folder.glob("[0-9]*.parquet"))
    first = scan(paths).head(1).collect() if paths else pl.DataFrame()
    owner_key = None
    if paths and role in _TIMED_TABLES:
        users = _user_ids(scan(paths))
        if len(users) == 1 and users[0] in account["file"]:
            owner_key = user_keys(users).item()
    return {
        "file_id": int(digest([folder.name, account["file"]])[:15], 16),
        "name": account["file"],
        "role": account["role"],
        "content_sha256": account["content_sha256"],
        "settings": None,
        "reader": folder.name,
        "shape": "POI_COUNTS" if "counts" in first else _SHAPES[role],
        "h3_resolution": _cell_resolution(first) if paths and role == "usage" else None,
        "owner_key": owner_key,
        "forgotten_keys": tally["forgotten"],
        **{key: rows for key, rows in tally["counts"].items() if key != "rows_rejected"},
        "contents": {
            "rows_valid": 0,
            "rows_rejected": 0,
            "shard_hashes": {},
            "rows_by_date": Counter(),
            "hashes_by_date": Counter(),
        },
    }


def _parts_of(folder: Path, file_id: int, shard_count: int) -> Iterator[tuple[str, pl.LazyFrame]]:
    """Yields a staged folder's rows in pieces, each with the name of its part in format 2."""
    ids = pl.lit(file_id, pl.Int64).alias("file_id")
    for path in sorted(folder.glob("*.parquet")):
        rows = scan([path])
        if path.stem in _REPORTS:
            yield path.stem, rows.select(ids, pl.lit(None, pl.Int64).alias("user_key"), pl.all())
        elif folder.parent.name not in _TIMED_TABLES:
            yield "0", rows.with_columns(ids)
        else:
            # A run that stopped may have left the rows divided into another number of shards.
            users = _user_ids(rows)
            shards = user_keys(users) % shard_count
            for shard in shards.unique():
                is_in_shard = pl.col("user_id").is_in(users.filter(shards == shard).implode())
                yield str(shard), rows.filter(is_in_shard).with_columns(ids)


def _add_to_contents(contents: Json, part: str, rows: pl.DataFrame) -> None:
    """Adds all the rows that a file has in one part to the summary of that file."""
    if part in _REPORTS:
        contents["rows_rejected"] += rows.height if part == "rejected" else 0
        return
    hashed = rows.with_columns(hash=rows.hash_rows() // 2**32)
    contents["rows_valid"] += rows.height
    contents["shard_hashes"][part] = hashed["hash"].sum()
    if "time" in rows:
        days = hashed.group_by("local_date").agg(pl.len(), pl.sum("hash")).sort("local_date")
        for date, count, total in days.iter_rows():
            contents["rows_by_date"][str(date)] += count
            contents["hashes_by_date"][str(date)] += total
        first, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
        ends = [first.isoformat(), last.isoformat(), *contents.get("span", ())]
        contents["span"] = [min(ends), max(ends)]


def _cell_resolution(row: pl.DataFrame) -> int | None:
    """Returns the H3 resolution at which the row's position gives its location, if there is one."""
    for resolution in _H3_RESOLUTIONS if row["latitude"].count() else ():
        cell = polars_h3.latlng_to_cell("latitude", "longitude", resolution, pl.String)
        if row.select(cell == pl.col("location_id")).item():
            return resolution
    return None


def _erased_users(tables: Path, forgotten: Sequence[int]) -> list[int]:
    """Returns the forgotten keys that no log's table holds. A `forget` may have been cut short."""
    left = set[int]()
    for table in ("usage_log", "lifelog_actions") if forgotten else ():
        for path in earlier_parts(tables.parent, table):
            left.update(user_keys(_user_ids(scan([path]))))
    return [key for key in forgotten if key not in left]


def _release_inputs(tables: Path, ledger: Ledger) -> dict[str, str]:
    """Returns the latest release's input by a digest of the log's files, if it is still current."""
    releases, files = _read_table(tables / "releases"), _read_table(tables / "usage_files")
    if not (releases.height and files.height and ledger.entries()):
        return {}
    if releases["is_older_than_input"][-1]:
        return {}
    hashes = sorted(set(files.filter(role="usage")["content_sha256"]))
    return {digest(hashes): ledger.entries()[releases.height - 1].input_fingerprint}


def _user_ids(rows: pl.LazyFrame) -> pl.Series:
    return rows.select(pl.col("user_id").unique()).collect().to_series()


def _read_table(folder: Path) -> pl.DataFrame:
    """Returns the rows of a table without shards, or an empty frame if it is missing or damaged."""
    paths = [*earlier_parts(folder.parents[1], folder.name)]
    return scan(paths).collect() if paths else pl.DataFrame()
