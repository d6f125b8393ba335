"""Whose the files are, where no column says so."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs.formats import zip_export
from whenwhere.inputs.reading import about_file
from whenwhere.setup.path_words import CALENDAR, identifying_words

_NUMBERED_PERSON = re.compile(r"(p|u|s|id|user|participant|subject|person)\d+", re.I)
_NAMED_BY_TITLE = ("gpx", "geojson", "kml", "tcx", "fit", "polarsteps")
# The zips of Google, Polarsteps, Strava and Garmin, as they are downloaded.
_DOWNLOAD = re.compile(r"takeout-\d{8}T|user_data|(export_)?\d{7,}\b|[0-9a-f]{8}-[0-9a-f]{4}-")
# The folders that name no person: Polarsteps' trips, and the devices of OwnTracks' Recorder.
_OWN_FOLDERS = {
    "polarsteps": re.compile(r"(/user_data[^/]*)?/trip/[^/]+$"),
    "owntracks": re.compile(r"(/store)?/rec(?P<user>/[^/]+)/[^/]+$"),
}


def owners_by_name(formats: Mapping[Path, str], roots: Sequence[Path]) -> dict[Path, str]:
    """Returns each file's owner: the word or folder, no date or sensor, that sets its path apart.

    Files that are one person's have none, unless a folder of `roots` has room for more people.
    """
    for path in (path for path, name in formats.items() if name == "zip"):
        _refuse_several_owners(path)
    words = {path: _words(path, name, reads_names=False) for path, name in formats.items()}
    with suppress(UserError):
        named = {path: _words(path, name, reads_names=True) for path, name in formats.items()}
        if owners := _differing(named):
            return owners
    with suppress(UserError):
        return _differing(words) or _sole_owner(words, roots)
    tables = {path: words.pop(path) for path, name in formats.items() if name == "table"}
    return _differing(tables) | _differing(words)


def _refuse_several_owners(archive: Path) -> None:
    """Raises if a zip's folders tell people apart, since a zip is read as one person's."""
    with about_file(archive):
        words = {
            Path("/", member.name): _words(Path("/", member.name), name, reads_names=False)
            for member, name in zip_export.recognised_members(archive)
        }
    owners = []
    with suppress(UserError):
        owners = sorted(set(_differing(words).values()))
    if len(owners) > 1:
        raise UserError(
            f"{archive} seems to hold the files of {owners[0]!r} and of {owners[1]!r}. If all are "
            "one person's, give --user me. If not, unpack it."
        )


def _words(path: Path, format_name: str, *, reads_names: bool) -> set[str]:
    """Returns the words of a file's path that may name its owner."""
    # A track's name is a title, and Google names its exports in the account's language.
    if format_name == "table":
        return identifying_words(str(path))
    parent = str(path.parent)
    if own_folders := _OWN_FOLDERS.get(format_name):
        parent = own_folders.sub(lambda found: found.groupdict().get("user", ""), parent)
    folders, takeout, _ = f"{parent}/".partition("/Takeout/")
    in_name = identifying_words(path.name)
    is_download = format_name == "zip" and _DOWNLOAD.match(path.name)
    if takeout or is_download or format_name in _NAMED_BY_TITLE or not reads_names:
        in_name = set(filter(_NUMBERED_PERSON.fullmatch, in_name))
    return identifying_words(folders) | in_name


def _differing(words: Mapping[Path, set[str]]) -> dict[Path, str]:
    """Returns each file's owner, from the words that not all paths share. Raises if unclear."""
    common = set.intersection(*words.values()) if words else set()
    own = {path: names - common for path, names in words.items()}
    undated = {path: _without_calendar_words(names) for path, names in own.items()}
    if not any(undated.values()):
        return {}
    # Beside other people, Jan and April are people too.
    owners = {path: _owner(path, undated[path] or names) for path, names in own.items()}
    if unclear := [path for path, owner in owners.items() if not owner]:
        raise UserError(
            f"No column names the user, and the name of {unclear[0]} does not clearly either. If "
            "all files are one person's, give --user me. If not, put each person's in a folder."
        )
    return owners


def _sole_owner(words: Mapping[Path, set[str]], roots: Sequence[Path]) -> dict[Path, str]:
    """Returns the one owner below the roots, so that a second participant will not be merged."""
    owners = {}
    for path, names in words.items():
        root = next((root for root in roots if path.is_relative_to(root)), path)
        below = _without_calendar_words(names & identifying_words(str(path.relative_to(root))))
        numbered = set(filter(_NUMBERED_PERSON.fullmatch, below))
        owners[path] = _owner(path, numbered or below)
    return owners if all(owners.values()) and len(set(owners.values())) == 1 else {}


def _without_calendar_words(words: Collection[str]) -> set[str]:
    return {word for word in words if not CALENDAR.fullmatch(word)}


def _owner(path: Path, words: set[str]) -> str:
    """Returns the folder named by these words and no date or sensor, or else any sole word."""
    for folder in reversed(path.parent.parts):
        if words and words <= identifying_words(folder) == set(re.findall(r"[^\W_]+", folder)):
            return folder
    return next(iter(words)) if len(words) == 1 else ""
