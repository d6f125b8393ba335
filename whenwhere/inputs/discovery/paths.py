"""The files that a `path` setting names."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from whenwhere.base.errors import UserError, summarised
from whenwhere.inputs.containers.litter import is_litter
from whenwhere.settings import USER_IN_PATH

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", USER_IN_PATH: "([^/]+)"}
_UNFINISHED_OR_SPARE = (
    *(".part", ".partial", ".filepart", ".crdownload", ".inprogress"),
    *(".tmp", ".bak", "~"),
)


class Found(NamedTuple):
    """Holds a file that a `path` setting matched, and the user that `{user_id}` stood for."""

    path: Path
    user_id: str | None = None
    is_from_folder: bool = False
    # The setting names this very file, so it is never left out.
    is_named: bool = False


def find_files(folder: Path, pattern: str) -> list[Found]:
    """Returns the file that a pattern names, every file below its folder, or a glob's matches."""
    pattern = str(_expanded(pattern))
    if (folder / pattern).is_file():
        return [Found(folder / pattern, is_named=True)]
    if (folder / pattern).is_dir():
        return [Found(path, is_from_folder=True) for path in files_below(folder / pattern)]
    names = _glob(pattern.replace(USER_IN_PATH, "*"), folder)
    return [Found(folder / name, _user_id_in_name(name, pattern)) for name in names]


def _expanded(pattern: str) -> Path:
    """Expands a leading `~`. Unlike `Path.expanduser`, it leaves a `~data` that is no account."""
    return Path(os.path.expanduser(pattern))  # noqa: PTH111


def files_below(folder: Path) -> list[Path]:
    """Returns the files that the glob `**` finds in a folder, at any depth."""
    return [folder / name for name in _glob("**", folder)]


def _glob(pattern: str, folder: Path) -> list[str]:
    """Returns the files that match a pattern, but for hidden ones, unfinished ones and litter."""
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    if pattern.endswith("*"):
        names = [name for name in names if not name.endswith(_UNFINISHED_OR_SPARE)]
    return [name for name in names if (folder / name).is_file() and not is_litter(name)]


@functools.cache
def _expression(pattern: str) -> str:
    """Translates a glob into a regular expression, with a group for `{user_id}`."""
    parts = re.split(r"(\*\*/?|\*|\?|\{user_id\}|\[[^]]+\])", pattern)
    return "".join(
        # The translation ends with an anchor, which is `\Z` or, from Python 3.14, `\z`.
        re.sub(r"\\[Zz]$", "", fnmatch.translate(part))
        if part.startswith("[")
        else _WILDCARDS.get(part, re.escape(part))
        for part in parts
    )


def _user_id_in_name(name: str, pattern: str) -> str | None:
    if USER_IN_PATH not in pattern:
        return None
    match = re.fullmatch(_expression(pattern), name)
    if not match:
        message = f"{name} has no user id where {pattern!r} expects one."
        raise UserError(
            summarised(message, "A file's name has no user id where `path` expects one.")
        )
    return match[1]


def name_matcher(folder: Path, patterns: Iterable[str]) -> Callable[[str], bool]:
    """Returns a test of whether the patterns match a file's name, be the file there or not.

    The name of a file inside `folder` is relative to it.
    """
    choices = []
    for pattern in map(_expanded, patterns):
        base = "" if pattern.is_absolute() else re.escape(f"{folder}/")
        literal = re.escape(str(folder / pattern))
        choices += [f"{literal}(?:/.*)?", base + _expression(str(pattern))]
    expression = re.compile("|".join(choices), re.DOTALL)
    return lambda name: bool(expression.fullmatch(name if name[0] == "/" else f"{folder}/{name}"))
