"""A `path` setting for a group of files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from whenwhere.inputs.paths import USER_IN_PATH, find_files
from whenwhere.inputs.sources import shown_name

_LIKE_A_DATE_OR_PART = re.compile(r"(19|20)\d\d|\d\d?[-_.]\d\d?|part|chunk|batch|day|week", re.I)


def path_setting(files: Sequence[Path], folder: Path, may_name_users: bool) -> list[str]:
    """A glob of just these files, so that later ones join them, or else a list.

    With `may_name_users`, the part in which the names differ becomes the user, unless it is a date.
    """
    names = [shown_name(path, folder) for path in files]
    if len(names) == 1:
        return names
    # Cut at punctuation, so that u01 and u02 differ in all of u01, and not just in its 1.
    start = re.sub(r"[^\W_]+$", "", os.path.commonprefix(names))  # noqa: RUF071
    reversed_end = os.path.commonprefix([name[len(start) :][::-1] for name in names])  # noqa: RUF071
    end = re.sub(r"^[^\W_]+", "", reversed_end[::-1])
    middles = [name[len(start) : len(name) - len(end)] for name in names]
    depth = middles[0].count("/")
    owner = [middle.partition("/")[0] for middle in middles]
    dated = any(_LIKE_A_DATE_OR_PART.search(start.rpartition("/")[2] + name) for name in owner)
    first = USER_IN_PATH if may_name_users and not dated else "*"
    pattern = glob.escape(start) + first + "/*" * depth + glob.escape(end)
    if {found.path for found in find_files(folder, pattern)} == set(files):
        return [pattern]
    by_folder: dict[Path, list[Path]] = {}
    for path in files:
        by_folder.setdefault(path.parent, []).append(path)
    if len(by_folder) == 1:
        return names
    return [name for paths in by_folder.values() for name in path_setting(paths, folder, False)]
