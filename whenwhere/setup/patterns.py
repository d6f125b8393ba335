"""A `path` setting for a group of files, and whose the files are."""

import glob
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from whenwhere.errors import UserError
from whenwhere.inputs.paths import USER_IN_PATH, find_files
from whenwhere.inputs.sources import shown_name

_WORD = r"[^\W_]+"
_DATE_OR_PART = re.compile(
    r"(?<![^\W_])((19|20)\d\d([-_.]?\d\d){0,5}|\d\d?[-_.]\d\d?[-_.]\d{4}"
    r"|(part|chunk|batch|day|week)[-_]?\d+)(?![^\W_])",
    re.I,
)
_NOBODY = re.compile(
    "csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|gz|zst|data|logs?|gps|locations?|wi|fi|wifi|wlan|bt"
    "|bluetooth|calls?|sms|messages?|cells?|activity|apps?|places?",
    re.I,
)


def owners_by_name(files: Collection[Path]) -> dict[Path, str]:
    """The word that tells each file's path from the others', dates and sensors apart.

    Empty if there is none, so that the files are one person's.
    """
    words = {
        path: {
            w
            for w in re.findall(_WORD, _DATE_OR_PART.sub("", str(path)))
            if not _NOBODY.fullmatch(w)
        }
        for path in files
    }
    common = set.intersection(*words.values()) if words else set()
    own = {path: names - common for path, names in words.items()}
    if any(own.values()) and (unclear := [path for path in own if len(own[path]) != 1]):
        raise UserError(
            f"No column names the user, and the name of {unclear[0]} does not clearly either. If "
            "all files are one person's, give --user me. If not, put each person's in a folder."
        )
    return {path: name for path, names in own.items() for name in names}


def paths_by_owner(
    files: Sequence[Path], owners: Mapping[Path, str], folder: Path, harmless: Collection[Path]
) -> dict[str | None, list[str]]:
    """Globs with {user_id}, under None, if they match no other rows. Or else each owner's files."""
    patterns = set()
    for path in files:
        name = _DATE_OR_PART.sub("*", glob.escape(shown_name(path, folder)))
        word = rf"(?<![^\W_]){re.escape(owners[path])}(?![^\W_])"
        patterns.add(re.sub(word, "*", re.sub(word, USER_IN_PATH, name, count=1)))
    found = {f.path: f.user_id for pattern in patterns for f in find_files(folder, pattern)}
    if {path: found[path] for path in found.keys() - set(harmless)} == {
        p: owners[p] for p in files
    }:
        return {None: sorted(patterns)}
    by_owner: dict[str | None, list[str]] = {}
    for path in files:
        by_owner.setdefault(owners[path], []).append(shown_name(path, folder))
    return by_owner


def path_setting(files: Sequence[Path], folder: Path) -> list[str]:
    """A glob of just these files, so that later ones join them, or else a list."""
    names = [shown_name(path, folder) for path in files]
    if len(names) == 1:
        return names
    # Cut at punctuation, so that 01 and 02 differ in all of 01, and not just in its 1.
    start = re.sub(rf"{_WORD}$", "", os.path.commonprefix(names))  # noqa: RUF071
    reversed_end = os.path.commonprefix([name[len(start) :][::-1] for name in names])  # noqa: RUF071
    end = re.sub(rf"^{_WORD}", "", reversed_end[::-1])
    depth = names[0][len(start) : len(names[0]) - len(end)].count("/")
    pattern = glob.escape(start) + "*" + "/*" * depth + glob.escape(end)
    if {found.path for found in find_files(folder, pattern)} == set(files):
        return [pattern]
    by_folder: dict[Path, list[Path]] = {}
    for path in files:
        by_folder.setdefault(path.parent, []).append(path)
    if len(by_folder) == 1:
        return names
    return [name for paths in by_folder.values() for name in path_setting(paths, folder)]
