"""Applies the rule for replacing to each source of a log, and puts the outcome into words."""

import datetime as dt
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from whenwhere.base.errors import counted, impersonal, summarised
from whenwhere.base.files import make_folder
from whenwhere.inputs.replacement.decision import decide
from whenwhere.inputs.replacement.pairs import PAIR, SourceFiles
from whenwhere.inputs.replacement.set_aside import set_rows_aside
from whenwhere.inputs.staging.manifest import SET_ASIDE_DAYS, FileGroup, StagedFile
from whenwhere.store.table_files import TableFiles

_MAX_NAMED_FILES = 5


def replace_rows(
    area: TableFiles,
    file_groups: Sequence[FileGroup],
    files: Sequence[StagedFile],
    changed: Collection[int],
    asked: Collection[int],
    rules: Mapping[str, str],
) -> list[FileGroup]:
    """Returns the file groups with replaced rows set aside, and any doubt noted in its new file.

    `changed` has the ids of the files that have just come, gone or got rows back, and `asked` the
    keys of those that `--replace` has named. `rules` has each source's `new_files`.
    """
    by_id = {file.file_id: file for file in files}
    named = {file.file_id for file in files if asked and file.content_key in asked}
    replacers: dict[int, set[int]] = defaultdict(set)
    left = []
    make_folder(area.scratch_folder)
    with tempfile.TemporaryDirectory(dir=area.scratch_folder) as name:
        scratch = Path(name)
        for role, rule in rules.items():
            own = [file for file in files if file.role == role]
            ids = {file.file_id for file in own}
            source = SourceFiles(
                area, file_groups, own, named if rule == "add" else {*changed, *named}
            )
            for number, decision in enumerate(
                decide(source, ids if rule == "replace" else named, scratch)
            ):
                marks = _with_set_aside_ids(decision.replaced, by_id)
                make_folder(scratch / str(number))
                marks.select("row", "set_aside_id").write_parquet(
                    scratch / f"{number}/{role}.parquet"
                )
                for old_id, key in marks.select("old_id", "key").unique().iter_rows():
                    replacers[old_id].add(key)
                left.append(decision.left)
        file_groups = [set_rows_aside(area, group, replacers, scratch) for group in file_groups]
    return _with_doubts(file_groups, _rows_in_doubt(left) | dict.fromkeys(named, 0))


def _with_set_aside_ids(replaced: pl.DataFrame, files: Mapping[int, StagedFile]) -> pl.DataFrame:
    """Adds to each replaced row its replacer's `key`, and the `set_aside_id` it will carry."""
    pairs = [
        (old_id, new_id, key := files[new_id].content_key, files[old_id].set_aside_id(key))
        for old_id, new_id in replaced.select(PAIR).unique().iter_rows()
    ]
    columns = dict.fromkeys((*PAIR, "key", "set_aside_id"), pl.Int64)
    return replaced.join(pl.DataFrame(pairs, columns, orient="row"), on=PAIR)


def _rows_in_doubt(left: Sequence[pl.DataFrame]) -> dict[int, int]:
    """Returns, by the id of each doubtful new file, how many old rows it might replace."""
    if not left:
        return {}
    by_file = pl.concat(left).group_by("new_id").agg(pl.sum("rows"), pl.any("is_doubtful"))
    return dict(by_file.filter("is_doubtful").select("new_id", "rows").iter_rows())


def _with_doubts(file_groups: Sequence[FileGroup], rows: Mapping[int, int]) -> list[FileGroup]:
    """Returns the file groups with changed counts of doubtful rows noted, under today's date."""

    def noted(file: StagedFile) -> StagedFile:
        if rows.get(file.file_id, file.rows_in_doubt) == file.rows_in_doubt:
            return file
        doubt = {"rows_in_doubt": rows[file.file_id], "doubted_on": dt.date.today()}
        return file.model_copy(update=doubt)

    return [group.model_copy(update={"files": [*map(noted, group.files)]}) for group in file_groups]


def name_changes(
    role: str, before: Sequence[StagedFile], after: Sequence[StagedFile], project_folder: Path
) -> Iterator[str]:
    """Yields sentences on the rows that `replace_rows` has replaced, or has left in doubt."""
    earlier = {file.file_id: file for file in before}
    replaced = [
        (file.name, rows)
        for file in after
        if (rows := file.rows_replaced - earlier[file.file_id].rows_replaced)
    ]
    if replaced:
        names = {name for name, _ in replaced}
        files = counted(len(names), "file")
        which = min(names) if len(names) == 1 else f"{files}, such as {min(names)}"
        start = f"{role}: later files replaced {counted(sum(n for _, n in replaced), 'row')} of"
        end = f"They are set aside for {SET_ASIDE_DAYS} days"
        yield summarised(f"{start} {which}. {end}", f"{start} {files}. {end}")
    doubted = [file for file in after if file.rows_in_doubt != earlier[file.file_id].rows_in_doubt]
    yield from name_doubts(doubted, project_folder, _MAX_NAMED_FILES)


def name_doubts(
    files: Sequence[StagedFile], project_folder: Path, max_named: int | None = None
) -> Iterator[str]:
    """Yields a sentence on each file that a recent run was in doubt about."""
    since = dt.date.today() - dt.timedelta(SET_ASIDE_DAYS)
    doubted = [f for f in files if f.rows_in_doubt and f.doubted_on and f.doubted_on >= since]
    for file in doubted[:max_named]:
        command = shlex.join(["whenwhere", "run", str(project_folder), "--replace", file.name])
        start = f"It is unclear whether the {counted(file.contents.rows_valid, 'row')} of"
        end = (
            f"add to {counted(file.rows_in_doubt, 'earlier row')} on the same dates, or correct "
            "them. Both are kept."
        )
        yield summarised(
            f"{start} {file.name} {end} To replace the earlier ones, use `{command}`",
            f"{start} a new file {end} `whenwhere status` gives the command that replaces them",
        )
    if max_named and len(doubted) > max_named:
        more = len(doubted) - max_named
        yield impersonal(f"The same holds for {more:,} more files, which `whenwhere status` lists")
