"""Takes people, or whole files, out of what is staged. It needs no raw file and no settings."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from whenwhere.database import scan
from whenwhere.files import sync
from whenwhere.inputs.discovery.known_layouts import LAYOUTS_FILE
from whenwhere.inputs.discovery.paths import name_matcher
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod, forgotten_key
from whenwhere.inputs.staging.manifest import MANIFEST_FILE, Manifest, Segment, StagedFile
from whenwhere.inputs.staging.overlaps import COMPARISONS_FILE
from whenwhere.inputs.staging.rows import CLOCKS_FILE
from whenwhere.inputs.staging.segments import remove_description, rewrite
from whenwhere.inputs.staging.writer import REPORTS, keyed

HASHES_FILE = "hashes.json"
# They hold no row and no name, and are worked out again if they are missing.
_DERIVED = (LAYOUTS_FILE, COMPARISONS_FILE, CLOCKS_FILE)


def commit(area: Path, manifest: Manifest) -> None:
    """Makes the manifest the truth, and deletes whatever it does not list."""
    manifest.model_copy(update={"commits": manifest.commits + 1}).save(area)
    listed = {
        MANIFEST_FILE,
        HASHES_FILE,
        *_DERIVED,
        *(segment.name for segment in manifest.segments),
    }
    for path in [path for path in area.iterdir() if path.name not in listed]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for segment in manifest.segments:
        remove_description(area, segment)
    sync(area)


def without_files(area: Path, segment: Segment, file_ids: Collection[int]) -> Segment:
    """The segment without these files and their rows."""
    files = [file for file in segment.files if file.file_id not in file_ids]
    if len(files) == len(segment.files):
        return segment
    rest = segment.model_copy(update={"files": files})
    return rewrite(area, rest, rest.form) if files else rest


def without_users(
    area: Path, segment: Segment, keys: Collection[int], periods: Sequence[ForgottenPeriod]
) -> Segment:
    """The segment without these users' rows, which count as skipped, and without their files."""
    theirs = {file.file_id for file in segment.files if file.owner_key in keys}
    segment = without_files(area, segment, theirs)
    if not (segment.files and keys):
        return segment
    damaged = segment.damaged_parts(area)
    met = _files_with_users(area, segment, keys, periods, damaged)
    if not (met or damaged):
        return segment

    def keep(rows: pl.DataFrame, part: str) -> pl.DataFrame:
        # Format 1 did not note whose requests went to a host, so any may be theirs.
        may_be_theirs = pl.col("user_key").is_null() & (part == "unmatched")
        return rows.filter(forgotten_key(rows.columns, keys, periods).is_null() & ~may_be_theirs)

    copy = rewrite(area, segment, segment.form, keep)
    for file in copy.files:
        file.forgotten_keys = sorted({*file.forgotten_keys, *met.get(file.file_id, ())})
    if damaged:
        return _still_damaged(copy, segment, damaged)
    # A gone file that was theirs alone may be named after them.
    emptied = {f.file_id for f in copy.files if not f.contents.rows_valid and f.state != "present"}
    return without_files(area, copy, emptied & met.keys())


def erase_users(area: Path, keys: Sequence[int], periods: Sequence[ForgottenPeriod] = ()) -> None:
    """`keys` are those of all forgotten users. It can be repeated."""
    manifest = Manifest.load(area)
    if manifest is None:
        shutil.rmtree(area)
        return
    for name in _DERIVED:
        (area / name).unlink(missing_ok=True)
    segments = (without_users(area, segment, keys, periods) for segment in manifest.segments)
    kept = [segment for segment in segments if segment.files]
    commit(area, manifest.model_copy(update={"segments": kept, "forgotten": tuple(keys)}))


def erase_as_theirs(area: Path, keys: Collection[int], forgotten: Collection[int]) -> None:
    """Erases the rows under `keys` as those of `forgotten` users. Later files may use the keys."""
    if manifest := Manifest.load(area):
        segments = [without_users(area, segment, keys, ()) for segment in manifest.segments]
        for file in (file for segment in segments for file in segment.files):
            if set(file.forgotten_keys) & set(keys):
                file.forgotten_keys = sorted({*file.forgotten_keys} - {*keys} | {*forgotten})
        commit(area, manifest.model_copy(update={"segments": [s for s in segments if s.files]}))


def matching_files(area: Path, project_folder: Path, pattern: str) -> list[StagedFile]:
    """The staged files that a name, a folder or a glob fits, as it would in `path`."""
    fits = name_matcher(project_folder, [pattern])
    return [file for file in (Manifest.load(area) or Manifest()).files if fits(file.name)]


def drop_files(area: Path, file_ids: Collection[int]) -> None:
    """Withdraws their rows. Their entries stay, so that the same content is not read again."""
    manifest = Manifest.load(area) or Manifest()

    def keep(rows: pl.DataFrame, _: str) -> pl.DataFrame:
        return rows.filter(~pl.col("file_id").is_in(list(file_ids)))

    segments = []
    for segment in manifest.segments:
        if any(file.file_id in file_ids for file in segment.files):
            copy = rewrite(area, segment, segment.form, keep)
            for file in copy.files:
                file.is_dropped |= file.file_id in file_ids
            segment = _still_damaged(copy, segment, segment.damaged_parts(area))
        segments.append(segment)
    commit(area, manifest.model_copy(update={"segments": segments}))


def _files_with_users(
    area: Path,
    segment: Segment,
    keys: Collection[int],
    periods: Sequence[ForgottenPeriod],
    damaged: Collection[str],
) -> dict[int, list[int]]:
    met: dict[int, list[int]] = {}
    devices = (period.device_key for period in periods)
    shards = {str(key % segment.form.shard_count) for key in (*keys, *devices)}
    times = "|time|local_time|is_wall_clock" if periods else ""
    for name in {*REPORTS, *shards}.difference(damaged):
        if path := segment.part(area, name):
            users = scan([path]).select(
                pl.selectors.matches(f"^(file_id|user_id|user_key{times})$")
            )
            rows = users.unique().collect()
            rows = rows if name in REPORTS else keyed(rows)
            found = rows.select("file_id", key=forgotten_key(rows.columns, keys, periods))
            for file_id, key in found.drop_nulls().unique().iter_rows():
                met.setdefault(file_id, []).append(key)
    return met


def _still_damaged(copy: Segment, old: Segment, damaged: Collection[str]) -> Segment:
    """A copy must not pass for whole: the next run reads its files again, or says what is lost."""
    earlier = {file.file_id: file for file in old.files}
    for file in copy.files:
        for shard, content in earlier[file.file_id].contents.shard_hashes.items():
            if str(shard) in damaged and not file.is_dropped:
                file.contents.shard_hashes[shard] = content
    copy.part_bytes |= {name: old.part_bytes[name] for name in damaged}
    return copy
