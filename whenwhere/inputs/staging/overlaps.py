"""Files that cover the same moments."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from whenwhere.base.code_versions import code_version
from whenwhere.base.files import read_cache, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.shapes import Shape
from whenwhere.inputs.staging.manifest import StagedFile
from whenwhere.inputs.staging.rows import StagedFiles

COMPARISONS_FILE = "comparisons.json"
_MIN_SHARED = 0.5
# Below this, equal rows in two files are taken for real repeats that a split has parted.
_MIN_IDENTICAL = 0.8
_MANY_USERS = 10
_USE = ("user_id", "time", "end_time", "location_id", "app_id", "count", "bytes", "users")
_PAIR = ("role", "file", "file_right")


class Overlap(NamedTuple):
    """Names two files, and says how far they agree in the moments that both cover."""

    file: str
    other_file: str
    moments: int
    differing_moments: int
    is_one_export: bool


_FOUND: WeakKeyDictionary[StagedFiles, list[Overlap]] = WeakKeyDictionary()


def use_columns(shape: Shape) -> list[str]:
    """Returns the columns in which a row of a usage log agrees with its copy."""
    return [name for name in _USE if name in shape.columns]


def copied_files(files: StagedFiles) -> set[str]:
    """Returns the names of the usage files that overlap another copy of the same export."""
    if files.shape.identity:
        return set()
    return {name for pair in find_overlaps(files) if pair.is_one_export for name in pair[:2]}


def find_overlaps(files: StagedFiles) -> list[Overlap]:
    """Returns the pairs of one source's files with mostly the same moments in some stretch."""
    if len(files.originals) < 2 or not files.shape.is_log:
        return []
    # Every shard asks, several times.
    if files not in _FOUND:
        _FOUND[files] = _updated_overlaps(files)
    return _FOUND[files]


def _updated_overlaps(files: StagedFiles) -> list[Overlap]:
    """Returns the overlaps, comparing only the files that have changed since they were cached."""
    versions: dict[tuple[str, str], list[StagedFile]] = defaultdict(list)
    for file in files.originals:
        versions[file.role, file.name].append(file)
    keys = {
        name: digest([name, [(file.file_id, file.contents) for file in own]])
        for name, own in versions.items()
    }
    path, method = files.area.cache_folder / COMPARISONS_FILE, code_version(_judge)
    known = read_cache(path).get(method, {"files": [], "overlaps": []})
    names = {key: name for name, key in keys.items()}
    pairs = {
        (one, other): counts
        for one, other, *counts in known["overlaps"]
        if one in names and other in names
    }
    if changed := names.keys() - set(known["files"]):
        near = _sharing_dates(versions, {names[key] for key in changed})
        for role, one, other, *counts in _judge(replace(files, files=near)) if near else ():
            pairs[keys[role, one], keys[role, other]] = counts
        overlaps = [(*pair, *counts) for pair, counts in pairs.items()]
        write_json(path, {method: {"files": list(names), "overlaps": overlaps}})
    ordered = sorted(pairs, key=lambda pair: (names[pair[0]], names[pair[1]]))
    return [Overlap(names[one][1], names[other][1], *pairs[one, other]) for one, other in ordered]


def _sharing_dates(
    versions: Mapping[tuple[str, str], Sequence[StagedFile]], changed: set[tuple[str, str]]
) -> list[StagedFile]:
    """Returns every version of the files that have a date in common, if one is `changed`."""
    by_date: dict[tuple[str, dt.date], set[tuple[str, str]]] = defaultdict(set)
    for name, own in versions.items():
        for date in (date for file in own for date in file.contents.rows_by_date):
            by_date[name[0], date].add(name)
    sharing = (names for names in by_date.values() if len(names) > 1 and names & changed)
    return [file for name in set().union(*sharing) for file in versions[name]]


def _judge(files: StagedFiles) -> list[tuple[Any, ...]]:
    """Compares the files, and returns each overlapping pair's role and `Overlap` fields."""
    compared = (_compare(files, number) for number in files.shard_numbers)
    if not (pairs := [sums for sums in compared if sums is not None]):
        return []
    sizes: Counter[str] = Counter()
    for file in files.originals:
        sizes[file.name] += file.contents.rows_valid
    smaller_file = pl.min_horizontal(
        pl.col(name).replace_strict(sizes, return_dtype=pl.Int64) for name in _PAIR[1:]
    )
    # One moment in common is no evidence: a file may end in the second in which the next begins.
    shared, identical, stretch = (
        pl.col(name) - pl.col("writers") for name in ("shared", "identical", "stretch")
    )
    is_contained = pl.col("identical_rows") >= smaller_file
    # Unless it is so for many users, and all their rows in it are the same.
    is_widespread = pl.col("identical") >= pl.max_horizontal(0.95 * pl.col("stretch"), _MANY_USERS)
    is_contained |= is_widespread
    is_one_export = is_contained | ((stretch > 0) & (identical >= _MIN_IDENTICAL * stretch))
    overlaps = (
        pl.concat(pairs)
        .group_by(_PAIR)
        .sum()
        .filter(is_contained | ((stretch > 0) & (shared >= _MIN_SHARED * stretch)))
        .select(*_PAIR, "shared", differing=shared - identical, is_one_export=is_one_export)
    )
    return overlaps.rows()


def _compare(files: StagedFiles, shard_number: int) -> pl.DataFrame | None:
    """Counts the moments that each pair of files shares in a shard, or returns None if none can.

    The counts are summed over the shard's writers: users, their sensors, or towers.
    """
    shape = files.shape
    writer, time = ("role", *shape.moment[:-1]), pl.col("time")
    rows = files.valid_rows(shard_number)
    reaches_back = pl.col("first") <= pl.col("last").cum_max().shift().over(
        writer, order_by="first"
    )
    spans = rows.group_by(*writer[1:], "file_id").agg(first=time.min(), last=time.max())
    by_name = files.with_names(spans).group_by(*writer, "file").agg(pl.min("first"), pl.max("last"))
    suspects = by_name.filter(reaches_back).collect()
    if suspects.is_empty():
        return None
    content = pl.struct(shape.identity or use_columns(shape)).hash() // 2**32
    moments = (
        rows.join(suspects.lazy(), on=writer, how="semi")
        .group_by(*writer, "file", "time")
        .agg(content=content.sum(), rows=pl.len().cast(pl.Int64))
        .with_columns(rank=time.rank("dense").over(*writer, "file").cast(pl.Int64))
        .filter(pl.len().over(*writer, "time") > 1)
        .collect()
    )
    is_same = pl.col("content") == pl.col("content_right")
    stretches = (pl.col(name).max() - pl.col(name).min() + 1 for name in ("rank", "rank_right"))
    return (
        moments.join(moments, on=(*writer, "time"))
        .filter(pl.col("file") < pl.col("file_right"))
        .group_by(*writer, "file", "file_right")
        .agg(
            shared=pl.len(),
            identical=is_same.sum(),
            identical_rows=pl.col("rows").filter(is_same).sum(),
            stretch=pl.min_horizontal(stretches),
        )
        .group_by(_PAIR)
        .agg(pl.selectors.integer().cast(pl.Int64).sum(), writers=pl.len().cast(pl.Int64))
    )
