"""Joins the small file groups that nights leave, so that years of them are few files to open."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import FileGroup, Form
from whenwhere.inputs.staging.rows import scan_parts
from whenwhere.inputs.staging.writer import REPORTS, FileGroupWriter

_MOST_SMALL_FILE_GROUPS = 32
# A correction copies a whole file group, so a merged one stays modest.
_SMALL_BYTES, _MERGED_BYTES = 2 << 20, 16 << 20


def merge_small(area: Path, file_groups: Sequence[FileGroup]) -> list[FileGroup]:
    """The same files and rows in fewer file groups. The old ones stay on disk until the commit."""
    merged: dict[str, list[FileGroup]] = {}
    for group in _groups(area, file_groups):
        merged |= {file_group.name: [] for file_group in group}
        merged[group[0].name] = [_merged(area, group)]
    return [
        kept for file_group in file_groups for kept in merged.get(file_group.name, [file_group])
    ]


def _groups(area: Path, file_groups: Sequence[FileGroup]) -> Iterator[list[FileGroup]]:
    """A damaged file group is left as it is, since its copy would pass for whole."""
    small: dict[tuple[Form, str, bool], list[FileGroup]] = defaultdict(list)
    for file_group in file_groups:
        if sum(file_group.part_bytes.values()) < _SMALL_BYTES and not file_group.damaged_parts(
            area
        ):
            has_cells = any(file.h3_resolution is not None for file in file_group.files)
            small[file_group.form, file_group.files[0].shape, has_cells].append(file_group)
    for alike in small.values():
        if len(alike) > _MOST_SMALL_FILE_GROUPS:
            groups: dict[int, list[FileGroup]] = defaultdict(list)
            total_bytes = 0
            for file_group in alike:
                groups[total_bytes // _MERGED_BYTES].append(file_group)
                total_bytes += sum(file_group.part_bytes.values())
            yield from (group for group in groups.values() if len(group) > 1)


def _merged(area: Path, group: Sequence[FileGroup]) -> FileGroup:
    files = [file for file_group in group for file in file_group.files]
    with FileGroupWriter(area / uuid.uuid4().hex, group[0].form) as writer:
        for name in sorted({name for file_group in group for name in file_group.part_bytes}):
            paths = [path for file_group in group if (path := file_group.part(area, name))]
            schema = REPORTS[name] if name in REPORTS else stored_schema(files[0].shape)
            writer.add_part(name, scan_parts(paths, schema).collect())
        return writer.finish([]).model_copy(update={"files": files})
