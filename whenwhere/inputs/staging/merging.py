"""Joins the small file groups that nights leave, so that years of them are few files to open."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import FileGroup, Form
from whenwhere.inputs.staging.rows import scan_parts
from whenwhere.inputs.staging.writer import REPORTS, FileGroupWriter

_MAX_SMALL_FILE_GROUPS = 32
# Replacing any rows copies their whole file group, so a merged one stays modest.
_SMALL_BYTES, _MERGED_BYTES = 2 << 20, 16 << 20


def merge_small(area: Path, file_groups: Sequence[FileGroup]) -> list[FileGroup]:
    """Returns the file groups with small ones merged. The old stay on disk until the commit."""
    merged: dict[str, list[FileGroup]] = {}
    for members in _sets_to_merge(area, file_groups):
        merged |= {file_group.name: [] for file_group in members}
        merged[members[0].name] = [_merged(area, members)]
    return [kept for group in file_groups for kept in merged.get(group.name, [group])]


def _sets_to_merge(area: Path, file_groups: Sequence[FileGroup]) -> Iterator[list[FileGroup]]:
    """Yields each set of small, alike file groups that is to become one.

    A damaged file group is left as it is, since its copy would pass for whole.
    """
    small: dict[tuple[Form, str, bool], list[FileGroup]] = defaultdict(list)
    for file_group in file_groups:
        is_small = sum(file_group.part_bytes.values()) < _SMALL_BYTES
        if is_small and not file_group.damaged_parts(area):
            has_cells = any(file.h3_resolution is not None for file in file_group.files)
            small[file_group.form, file_group.files[0].shape, has_cells].append(file_group)
    for alike in small.values():
        if len(alike) > _MAX_SMALL_FILE_GROUPS:
            sets: dict[int, list[FileGroup]] = defaultdict(list)
            total_bytes = 0
            for file_group in alike:
                sets[total_bytes // _MERGED_BYTES].append(file_group)
                total_bytes += sum(file_group.part_bytes.values())
            yield from (members for members in sets.values() if len(members) > 1)


def _merged(area: Path, members: Sequence[FileGroup]) -> FileGroup:
    """Writes the rows of several file groups into a new one, and returns it."""
    files = [file for file_group in members for file in file_group.files]
    with FileGroupWriter(area / uuid.uuid4().hex, members[0].form) as writer:
        for name in sorted({name for file_group in members for name in file_group.part_bytes}):
            paths = [path for file_group in members if (path := file_group.part(area, name))]
            schema = REPORTS[name] if name in REPORTS else stored_schema(files[0].shape)
            writer.add_part(name, scan_parts(paths, schema).collect())
        return writer.finish([]).model_copy(update={"files": files})
