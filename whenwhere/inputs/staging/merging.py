"""Joins the small file groups that nights leave, so that years of them are few files to open."""

from collections import defaultdict
from collections.abc import Sequence

from whenwhere.base.dates import ALL_DATES, spanning
from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import FileGroup, Form
from whenwhere.inputs.staging.writer import REPORTS, FileGroupWriter
from whenwhere.store.merging import Sized, due_to_merge
from whenwhere.store.parts import scan_parts
from whenwhere.store.table_files import TableFiles


def merge_small(area: TableFiles, file_groups: Sequence[FileGroup]) -> list[FileGroup]:
    """Returns the file groups with old, small ones merged. They stay on disk until the commit.

    A damaged file group is left as it is, since its copy would pass for whole.
    """
    alike: dict[tuple[Form, str, bool], list[int]] = defaultdict(list)
    for number, file_group in enumerate(file_groups):
        has_cells = any(file.h3_resolution is not None for file in file_group.files)
        alike[file_group.form, file_group.files[0].shape, has_cells].append(number)
    kept = dict(enumerate(file_groups))
    for numbers in alike.values():
        for due in due_to_merge(numbers, [_size(file_groups[number]) for number in numbers]):
            if whole := [n for n in sorted(due) if not file_groups[n].damaged_parts(area)]:
                members = [kept.pop(number) for number in whole]
                kept[whole[0]] = _merged(area, members)
    return [kept[number] for number in sorted(kept)]


def _size(file_group: FileGroup) -> Sized:
    """Returns the dates of a file group's rows, and the number in its largest part."""
    parts = [part for label, part in file_group.parts.items() if label not in REPORTS]
    first_date = ALL_DATES[0]
    dates = spanning([part.dates for part in parts] or [(first_date, first_date)])
    return Sized(dates, max((part.rows for part in parts), default=0))


def _merged(area: TableFiles, members: Sequence[FileGroup]) -> FileGroup:
    """Writes the rows of several file groups into a new one, and returns it."""
    files = [file for file_group in members for file in file_group.files]
    writer = FileGroupWriter(area, members[0].form)
    for name in sorted({name for file_group in members for name in file_group.parts}):
        paths = [path for file_group in members if (path := file_group.part(area, name))]
        schema = REPORTS[name] if name in REPORTS else stored_schema(files[0].shape)
        writer.add_part(name, scan_parts(paths, schema).collect())
    return writer.finish([]).model_copy(update={"files": files})
