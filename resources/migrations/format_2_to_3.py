"""Brings a store of format 2 (commit 18080f9) to format 3, without raw files.

Format 2 had a folder each for staged rows, tables, builders' files and what nights hand on. Here
each becomes a table with an index. The indexes are written first, which changes nothing old. A
journal then lists the files to move, so that a killed migration goes on where it stopped.

The tables are taken over as they are, so they can be queried. The next run builds them by date.
"""

import gzip
import json
import logging
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder, read_cache, replacing, sync, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard, user_keys
from whenwhere.resources.ledger import Ledger
from whenwhere.store.earlier_formats import JOURNAL_FILE, earlier_parts, shard_count_of
from whenwhere.store.parts import checksum_of

Json = dict[str, Any]

_OLD_FOLDERS = ("tables", "staged", "carried", "work", "checked", "pending")
_NEW = "migrating"
_ALL_DATES = ("0001-01-01", "9999-12-31")
_WITH_CHECKSUM = re.compile(rb'\{"checksum":"(\w{8})",(.*)', re.DOTALL)
_VERSION = re.compile(r"version_(\d+)_next_id_(\d+)")
_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, FileNotFoundError)
_LOG = logging.getLogger("whenwhere")


def is_format_2(store: Path) -> bool:
    """Returns whether a store has the folders of format 2, or is being brought from it."""
    has_old_folders = any((store / name).exists() for name in ("tables", "staged"))
    return (store / JOURNAL_FILE).exists() or (has_old_folders and not (store / "data").exists())


def migrate(store: Path, timezone: str, _forgotten: Sequence[int], _ledger: Ledger) -> None:
    """Describes everything as tables of format 3, moves the files, and then writes the state."""
    if not (store / JOURNAL_FILE).exists():
        if any(store.glob("data/*")):
            raise UserError(
                f"{store} has files of two formats, as if an earlier copy was put on top of it, so "
                "nothing was changed. Move it away, and put a whole copy in its place."
            )
        shutil.rmtree(store / _NEW, ignore_errors=True)
        make_folder(store / _NEW)
        state = read_cache(store / "state.json")
        tables = [*_staged_tables(store), *_built_tables(store, timezone)]
        shards = state.get("shards") or max((t.shard_count for t in tables), default=None)
        tables += _carried_tables(store, shards or 1)
        moves = {old: new for table in tables for old, new in table.write_index().items()}
        state |= {"format_version": 3, "shards": shards}
        write_json(store / JOURNAL_FILE, {"state": state, "moves": moves})
    if not (journal := read_cache(store / JOURNAL_FILE)):
        raise UserError(f"{store / JOURNAL_FILE} is damaged. Restore {store} from a backup.")
    if (store / _NEW).exists():
        for old, new in journal["moves"].items():
            if (store / old).exists():
                make_folder((store / new).parent)
                (store / old).replace(store / new)
        for folder in {(store / new).parent for new in journal["moves"].values()}:
            if folder.exists():
                sync(folder)
        (store / _NEW).rename(store / "data")
        sync(store)
    for name in _OLD_FOLDERS:
        shutil.rmtree(store / name, ignore_errors=True)
    write_json(store / "state.json", journal["state"])
    (store / JOURNAL_FILE).unlink()


@dataclass
class _NewTable:
    """Gathers the parts of one table of format 3."""

    store: Path
    name: str
    shard_count: int = 1
    facts: Json = field(default_factory=dict)
    shards: dict[str, Json] = field(default_factory=dict)
    parts: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))
    moves: dict[str, str] = field(default_factory=dict)

    def take(self, path: Path, label: str, name: str, **known: object) -> None:
        """Lists an old file as a part, with whatever is `known` of how it should be."""
        part: Json = {"name": name, "label": label, "checksum": 0, "modified_ns": 0}
        if path.exists():
            part |= {"size_bytes": path.stat().st_size, "checksum": checksum_of(path)}
            # A changed file must not pass for untouched.
            is_changed = known.get("checksum", part["checksum"]) != part["checksum"]
            part["modified_ns"] = 0 if is_changed else path.stat().st_mtime_ns
        self.parts[label].append(part | known)
        new = Path(_NEW, self.name, name).as_posix()
        self.moves[path.relative_to(self.store).as_posix()] = new

    def write(self, rows: pl.DataFrame, label: str, **known: object) -> None:
        """Writes rows as a new part."""
        name = f"{label}-migrated{len(self.parts[label])}.parquet"
        make_folder(folder := self.store / _NEW / self.name)
        # Unlike Polars, Arrow reports a full disk as an `OSError`.
        pyarrow.parquet.write_table(rows.to_arrow(), folder / name, compression="zstd")
        sync(folder / name)
        self.take(folder / name, label, name, rows=rows.height, **known)
        self.shards.setdefault(label, {})

    def write_by_shard(self, rows: pl.DataFrame, **known: object) -> dict[str, int]:
        """Writes users' rows as a part for each shard, and returns the number under each label."""
        counts, numbers = {}, user_keys(rows["user_id"]) % self.shard_count
        for number in range(self.shard_count):
            label, own = Shard(number, self.shard_count).key, rows.filter(numbers == number)
            self.write(own, label, **known)
            counts[label] = own.height
        return counts

    def write_index(self) -> dict[str, str]:
        """Writes the index and its mark, and returns where the old files must go."""
        commits = self.facts.pop("commits", 1)
        index = {"commits": commits, "shard_count": self.shard_count, "facts": self.facts}
        index |= {"parts": self.parts, "shards": self.shards}
        make_folder(folder := self.store / _NEW / self.name)
        in_view = sum("/" not in part["name"] for own in self.parts.values() for part in own)
        lacks_shards = 0 < len(self.shards) < self.shard_count
        (folder / f"commit-{commits}-of-{0 if lacks_shards else in_view}").touch()
        with replacing(folder / "index.json.gz") as path:
            path.write_bytes(gzip.compress(json.dumps(index).encode()))
        return self.moves


def _staged_tables(store: Path) -> Iterator[_NewTable]:
    """Yields the staged rows of each role. Raises if a manifest cannot be trusted."""
    for area in sorted(store.glob("staged/*/")):
        if not (manifest := _manifest(area)):
            continue
        table, groups = _NewTable(store, f"staged.{area.name}"), []
        for group in manifest.pop("segments", ()):
            table.shard_count = max(table.shard_count, group["form"][0])
            groups.append(
                {
                    "form": group["form"],
                    "files": group["files"],
                    "parts": [*_take_group(table, area, group)],
                }
            )
        manifest.pop("checksum", None)
        table.facts = manifest | {"file_groups": groups, "commits": manifest.get("commits") or 1}
        hashes = area / "hashes.json"
        table.moves[hashes.relative_to(store).as_posix()] = f"cache/{table.name}/{hashes.name}"
        yield table


def _take_group(table: _NewTable, area: Path, group: Json) -> Iterator[str]:
    """Lists a file group's parts as the manifest describes them, and yields their new names."""
    summaries = [
        summary.get("contents", {})
        for file in group["files"]
        for summary in (file, *file.get("set_aside", {}).values())
    ]
    dates = sorted(date for summary in summaries for date in summary.get("rows_by_date", ()))
    has_users = group["files"][0]["shape"] != "TOTALS"
    for label, size_bytes in group["part_bytes"].items():
        known: Json = {"size_bytes": size_bytes}
        if label in group.get("part_checksums", {}):
            known["checksum"] = group["part_checksums"][label]
        if label.isdecimal():
            known["dates"] = (dates[0], dates[-1]) if dates else _ALL_DATES
            # About so many, which is enough to decide on merging.
            known["rows"] = sum(s.get("rows_valid", 0) for s in summaries) // group["form"][0]
        name = f"{label}{'-' if label.isdecimal() and has_users else '/'}{group['name']}.parquet"
        table.take(area / group["name"] / f"{label}.parquet", label, name, **known)
        yield name


def _manifest(area: Path) -> Json:
    """Returns a role's manifest, which is empty if nothing was ever committed."""
    marks = [int(path.name.removeprefix("commit-")) for path in area.glob("commit-*[0-9]")]
    path, manifest = area / "manifest.json", read_cache(area / "manifest.json")
    if not path.exists():
        fault = "is missing" * (max(marks) > 0 if marks else any(area.glob("*/*.parquet")))
    elif not manifest or (
        (found := _WITH_CHECKSUM.fullmatch(path.read_bytes()))
        and int(found[1], 16) != zlib.crc32(found[2])
    ):
        fault = "is damaged"
    else:
        fault = "is older than the rows beside it" * (
            manifest.get("commits", 0) < max(marks, default=0)
        )
    if fault:
        raise UserError(
            f"{path} {fault}. It lists the kept rows, so nothing was changed. Put a backup of the "
            f"whole folder {area} in its place. If every raw file is still there, you can instead "
            "move that folder away, and the files are read again."
        )
    return manifest


def _built_tables(store: Path, timezone: str) -> Iterator[_NewTable]:
    """Yields each table that was built, with the files that its builder left beside it."""
    for folder in sorted(store.glob("tables/*/")):
        if not (parts := earlier_parts(store, folder.name)):
            continue
        table = _NewTable(store, folder.name, shard_count_of(next(iter(parts))))
        for path, provenance in parts.items():
            if shard_count_of(path) != table.shard_count:
                continue
            if table.name == "record_patterns":
                _write_with_dates(table, path, timezone)
            else:
                rows = pyarrow.parquet.read_metadata(path).num_rows
                table.take(path, path.stem, f"{path.stem}-migrated.parquet", rows=rows)
            version = digest({key: provenance[key] for key in ("inputs", "settings", "code")})
            for file in (store / "work" / table.name / version).glob("[!.]*.*"):
                size_bytes = provenance.get("work_bytes", {}).get(file.name, file.stat().st_size)
                table.take(file, "all", f"migrated/{file.name}", size_bytes=size_bytes)
            if path.stem in table.parts:
                table.shards[path.stem] = {"provenance": provenance}
        yield table


def _write_with_dates(table: _NewTable, path: Path, timezone: str) -> None:
    """Copies a shard of `record_patterns` with its new column, so that old records keep theirs."""
    if (rows := _read([path])) is not None:
        local_date = pl.col("bin_start").dt.convert_time_zone(timezone).dt.date()
        table.write(rows.with_columns(local_date=local_date), path.stem)


def _carried_tables(store: Path, shard_count: int) -> Iterator[_NewTable]:
    """Yields the ids of patterns and segments, the anchors of labels, and past predictions."""
    carried = store / "carried"
    for old, name in (("patterns", "fitted_records"), ("user_segments", "segment_members")):
        names = filter(None, (_VERSION.fullmatch(path.name) for path in carried.glob(f"{old}/*/")))
        if latest := max(names, key=lambda found: int(found[1]), default=None):
            folder = carried / old / latest[0]
            facts = read_cache(folder / "facts.json").get("facts", {}) | {"next_id": int(latest[2])}
            table = _NewTable(store, name, shard_count if old == "patterns" else 1, facts)
            if (rows := _read([*folder.glob("*.parquet")])) is not None:
                table.write_by_shard(rows) if old == "patterns" else table.write(rows, "all")
            yield table
    for owner in ("events", "places", "event_clusters"):
        # A run that was killed while the shards changed has left some users in two files.
        paths = sorted((carried / owner).glob("*.parquet"), key=lambda path: path.stat().st_mtime)
        if (rows := _latest_of_each_user(paths)) is not None:
            table = _NewTable(store, f"{owner}_anchors", shard_count)
            table.write_by_shard(rows)
            yield table
    if (rows := _read([*carried.glob("prediction_history/closed.parquet")])) is not None:
        table = _NewTable(store, "closed_scores")
        table.write(rows, "all")
        yield table
    if (carried / "predictions").exists():
        yield _kept_forecasts(store, shard_count)


def _kept_forecasts(store: Path, shard_count: int) -> _NewTable:
    """Returns the forecasts that are still to be scored, and the dates that the log has had."""
    folder = store / "carried" / "predictions"
    seen = sorted(path.name for path in folder.glob("seen/*"))
    table = _NewTable(store, "kept_forecasts", shard_count, {"seen": seen})
    for day in sorted(folder.glob("days/*/")):
        if (rows := _read([*day.glob("*.parquet")])) is not None:
            rows = rows.filter(pl.col("made_ns") == pl.col("made_ns").max().over("user_id"))
            rows = rows.drop("made_ns").with_columns(local_date=pl.lit(day.name).str.to_date())
            for label, count in table.write_by_shard(rows, dates=(day.name, day.name)).items():
                table.shards[label].setdefault("contents", {})[day.name] = count, 0
    return table


def _latest_of_each_user(paths: Sequence[Path]) -> pl.DataFrame | None:
    """Reads each user's rows from the last of these files that has any of theirs."""
    readable = ((number, _read([path])) for number, path in enumerate(paths))
    frames = [rows.with_columns(file=number) for number, rows in readable if rows is not None]
    is_latest = pl.col("file") == pl.col("file").max().over("user_id")
    return (
        pl.concat(frames, how="vertical_relaxed").filter(is_latest).drop("file") if frames else None
    )


def _read(paths: Sequence[Path]) -> pl.DataFrame | None:
    """Reads some files, or returns None if there are none or one is damaged."""
    try:
        return scan(paths).collect() if paths else None
    except _UNREADABLE:
        _LOG.warning("%s is damaged, and is left behind.", paths[0].parent)
        return None
