"""The files that a `path` setting names."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from whenwhere.base.errors import UserError, summarised
from whenwhere.inputs.containers.litter import is_litter
from whenwhere.object_storage.paths import ObjectPath, as_path, is_url
from whenwhere.settings import USER_IN_PATH

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", USER_IN_PATH: "([^/]+)"}
_SURELY_WILD = re.compile(rf"[*?]|{re.escape(USER_IN_PATH)}")
# Brackets may also be part of a name.
_WILD = re.compile(rf"{_SURELY_WILD.pattern}|\[")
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


def find_files(folder: Path, pattern: str, cloud_metadata: bool = False) -> list[Found]:
    """Returns the file that a pattern names, every file below its folder, or a glob's matches."""
    if isinstance(url := as_path(pattern, cloud_metadata), ObjectPath):
        return _find_objects(url)
    pattern = str(_expanded(pattern))
    if (folder / pattern).is_file():
        return [Found(folder / pattern, is_named=True)]
    if (folder / pattern).is_dir():
        return [Found(path, is_from_folder=True) for path in files_below(folder / pattern)]
    names = _glob(pattern.replace(USER_IN_PATH, "*"), folder)
    return [Found(folder / name, _user_id_in_name(name, pattern)) for name in names]


def _find_objects(url: ObjectPath) -> list[Found]:
    """Does for a URL what `find_files` does on disk. It raises unless it has a whole listing."""
    pattern = str(url)
    if not _SURELY_WILD.search(pattern):
        if url.is_file():
            return [Found(url, is_named=True)]
        if url.is_dir():
            return [Found(path, is_from_folder=True) for path in files_below(url)]
    top = next(path for path in (url, *url.parents) if not _WILD.search(str(path)))
    if top == url:
        return []
    tail = str(url.relative_to(top)).replace(USER_IN_PATH, "*")
    paths = (path for path in _glob_objects(tail, top) if not is_litter(str(path)))
    return [Found(path, _user_id_in_name(str(path), pattern)) for path in paths]


def path_in(folder: Path, name: str, cloud_metadata: bool = False) -> Path:
    """Returns the path of a name in the settings or the tables, which may be a URL."""
    return as_path(name, cloud_metadata) if is_url(name) else folder / name


def common_folder(folders: Collection[Path]) -> Path | None:
    """Returns the deepest folder that holds all these, or None if no one disk or bucket does."""
    first = next(iter(folders))
    above = (first, *first.parents[: -2 if isinstance(first, ObjectPath) else None])
    return next((top for top in above if all(f.is_relative_to(top) for f in folders)), None)


def _expanded(pattern: str) -> Path:
    """Expands a leading `~`. Unlike `Path.expanduser`, it leaves a `~data` that is no account."""
    return as_path(os.path.expanduser(pattern))  # noqa: PTH111


def files_below(folder: Path) -> list[Path]:
    """Returns the files that the glob `**` finds in a folder, at any depth."""
    if isinstance(folder, ObjectPath):
        return _glob_objects("**", folder)
    return [folder / name for name in _glob("**", folder)]


def _glob(pattern: str, folder: Path) -> list[str]:
    """Returns the files that match a pattern, but for hidden ones, unfinished ones and litter."""
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    return [name for name in _without_litter(names, pattern) if (folder / name).is_file()]


def _glob_objects(pattern: str, folder: ObjectPath) -> list[Path]:
    """Returns the objects that `_glob` would find if they were files, from one listing."""
    listed = folder.list_files(is_deep="/" in pattern or "**" in pattern)
    paths = {"/".join(path.parts[len(folder.parts) :]): path for path in listed}
    expression = re.compile(_expression(pattern), re.DOTALL)
    dotted = [part for part in pattern.split("/") if part.startswith(".")]

    def is_hidden(part: str) -> bool:
        return part.startswith(".") and not any(fnmatch.fnmatchcase(part, d) for d in dotted)

    names = (n for n in paths if expression.fullmatch(n) and not any(map(is_hidden, n.split("/"))))
    return [paths[name] for name in _without_litter(sorted(names), pattern)]


def _without_litter(names: list[str], pattern: str) -> list[str]:
    """Leaves out litter and, unless the pattern asks for their ending, unfinished files."""
    if pattern.endswith("*"):
        names = [name for name in names if not name.endswith(_UNFINISHED_OR_SPARE)]
    return [name for name in names if not is_litter(name)]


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
        is_whole = pattern.is_absolute() or is_url(pattern)
        base = "" if is_whole else re.escape(f"{folder}/")
        literal = re.escape(str(pattern if is_whole else folder / pattern))
        choices += [f"{literal}(?:/.*)?", base + _expression(str(pattern))]
    expression = re.compile("|".join(choices), re.DOTALL)
    return lambda name: bool(
        expression.fullmatch(name if name[0] == "/" or is_url(name) else f"{folder}/{name}")
    )
