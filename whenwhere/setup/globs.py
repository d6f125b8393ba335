"""The widest `path` for a group of files, so that next month's and a newcomer's are read too."""

import glob
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs.containers.streams import content_suffix
from whenwhere.inputs.discovery.paths import common_folder, find_files
from whenwhere.inputs.discovery.sources import Misfit, shown_name
from whenwhere.inputs.reading import ReadPlan, is_broken
from whenwhere.object_storage.paths import as_path
from whenwhere.settings import USER_IN_PATH
from whenwhere.setup.groups import Group
from whenwhere.setup.path_words import CALENDAR, SENSOR

Planner = Callable[[list[str]], tuple[dict[Path, ReadPlan], dict[Path, Misfit]]]
"""A planner returns the plans and misfits that a run would get for a group, given these paths."""
_PACKABLE = (
    *(".csv", ".tsv", ".txt", ".jsonl", ".json"),
    *(".gpx", ".geojson", ".rec", ".kml", ".tcx", ".fit", ".plt"),
)
_LETTERS = r"[^\W\d_]+"
# These stand for the wildcards while a name is worked on. No path can hold the first.
_USER, _ANY = "\0", "\1"


@dataclass(frozen=True)
class GlobSearch:
    """Finds globs for groups, from the project `folder`, the given folders and their files."""

    folder: Path
    roots: Sequence[Path]
    groups: Sequence[Group]
    owners: Mapping[Path, str]
    empty: Collection[Path]
    cloud_metadata: bool = False

    def widest_paths(self, group: Group, planner: Planner) -> list[str] | None:
        """Returns the widest paths that read just this group's files, each as its owner's."""
        others = [other for other in self.groups if other is not group]
        logs = {path for other in others if other.is_log for path in other.files}
        other_groups_files = {path for other in others for path in other.files}
        wanted = {path: self.owners.get(path) for path in group.files}
        fitting = []
        for paths in map(list, dict.fromkeys(map(tuple, self._candidates(group)))):
            files = (
                f for path in paths for f in find_files(self.folder, path, self.cloud_metadata)
            )
            found = {file.path: file.user_id for file in files}
            if wanted.items() <= found.items():
                fitting.append((paths, found.keys() - wanted.keys()))
        if group.format == "table":
            # A later file of another log might have this one's columns too.
            fitting.sort(key=lambda candidate: not logs.isdisjoint(candidate[1]))
        # It is best if no other table is in the way, since a check would name it every night.
        for is_strict, (paths, extras) in itertools.product((True, False), fitting):
            if not extras or self._are_extras_left_out(
                planner, paths, extras, other_groups_files, is_strict
            ):
                return paths
        return None

    def _are_extras_left_out(
        self,
        planner: Planner,
        paths: list[str],
        extras: set[Path],
        other_groups_files: set[Path],
        is_strict: bool,
    ) -> bool:
        """Returns whether a run would take no rows from the `extras`, and not stop at them."""
        try:
            plans, misfits = planner(paths)
        except UserError:
            return False
        others = [misfit for path, misfit in misfits.items() if path not in other_groups_files]
        tables = (m for m in others if m.looks_like_a_log and not is_broken(m.error))
        stops = not all(misfit.is_foreign for misfit in others) or (is_strict and any(tables))
        read = (extras & plans.keys()).difference(self.empty)
        return not (stops or any(path.stat().st_size for path in read))

    def _candidates(self, group: Group) -> Iterator[list[str]]:
        """Yields lists of paths, from whole folders down to globs close to the files' names."""
        roots = {path: self._root_of(path) for path in group.files}
        has_owners = group.files[0] in self.owners
        if group.is_log and all(root.is_dir() for root in roots.values()):
            # What the user saves in the project's folder must not be read as a log.
            holds_project = any(map(self.folder.resolve().is_relative_to, roots.values()))
            is_deep = group.format != "table" or not holds_project
            if is_deep and not (has_owners or group.sensor_is_in_name):
                yield sorted({shown_name(root, self.folder) for root in roots.values()})
            bases = [roots]
            if has_owners and len({root.parent for root in self.roots}) == 1 < len(self.roots):
                bases.append({path: root.parent for path, root in roots.items()})
            for base in bases:
                yield from self._globs(group, base, is_wide=True, is_deep=is_deep)
        if len(group.files) > 1 or has_owners or (group.is_log and roots[group.files[0]].is_dir()):
            tops = map(self._root_of, self.owners if has_owners else group.files)
            if top := common_folder({top if top.is_dir() else top.parent for top in tops}):
                yield from self._globs(
                    group, dict.fromkeys(roots, top), is_wide=False, is_deep=False
                )

    def _root_of(self, path: Path) -> Path:
        return next((root for root in self.roots if path.is_relative_to(root)), path)

    def _globs(
        self, group: Group, bases: Mapping[Path, Path], *, is_wide: bool, is_deep: bool
    ) -> Iterator[list[str]]:
        """Yields two lists of globs for a group's files, relative to their `bases`."""
        # `{user_id}` takes all that it can, so the second keeps the marks between other words.
        names = {path: str(path.relative_to(base)) for path, base in bases.items()}
        common = set.intersection(*(set(re.findall(_LETTERS, name)) for name in names.values()))
        fixed = {word for word in common if not CALENDAR.fullmatch(word)}
        sensors = set(filter(SENSOR.fullmatch, fixed)) if group.format == "table" else set()
        for keeps_marks in (False, True):
            globs = set()
            for path, name in names.items():
                parts = _parts(name, self.owners.get(path))
                if is_wide:
                    parts = _widened(parts, sensors, is_deep, group.format == "table")
                tail = "/".join(_masked(part, fixed, keeps_marks, is_wide) for part in parts)
                globs.add(str(as_path(glob.escape(shown_name(bases[path], self.folder))) / tail))
            yield sorted(globs)


def _parts(name: str, owner: str | None) -> list[str]:
    """Splits a path into its parts, with a wildcard for the user where the owner's name is."""
    if owner:
        word = rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])"
        name = re.sub(word, _ANY, re.sub(word, _USER, name, count=1))
    return name.split("/")


def _widened(parts: list[str], sensors: set[str], is_deep: bool, keeps_suffix: bool) -> list[str]:
    """Turns a path's parts into wildcards, but for the user, the sensor and the kind of file."""

    def widened(part: str) -> str:
        words = [word for word in re.findall(_LETTERS, part) if word in sensors]
        if _USER in part or [part] == words:
            return part
        return _ANY * (not words or not part.startswith(words[0])) + _ANY.join([*words, ""])

    stem, suffix = _split_suffix(parts[-1])
    folders, name = [widened(part) for part in parts[:-1]], widened(stem)
    if _USER not in name:
        name = name.removesuffix(_ANY) + _ANY
    while is_deep and folders and folders[-1] == _ANY:
        folders.pop()
    if suffix and (keeps_suffix or _USER in name):
        # Older files are often compressed later.
        name += content_suffix(Path(parts[-1])) if suffix.islower() else suffix
        name += _ANY * (name.endswith(_PACKABLE))
    return [*folders, *["**"] * is_deep, name]


def _masked(part: str, fixed: set[str], keeps_marks: bool, is_wide: bool) -> str:
    """Returns a glob for a path's part, in which numbers and words not `fixed` may be any."""
    if part == "**":
        return part
    stem, suffix = _split_suffix(part.removesuffix(_ANY))
    stem, suffix = (stem, suffix + part[len(stem + suffix) :]) if suffix else (part, "")
    is_numbered = stem[:1].isdigit() and not is_wide
    stem = re.sub(rf"{_LETTERS}|\d+", lambda word: word[0] if word[0] in fixed else _ANY, stem)
    between = "" if keeps_marks else rf"(?:[^\w{_USER}]|_)*"
    stem = re.sub(rf"{_ANY}(?:{between}{_ANY})+", _ANY, stem)
    masked = glob.escape(stem + suffix).replace(_ANY, "*").replace(_USER, USER_IN_PATH)
    return "[0-9]" * is_numbered + masked


def _split_suffix(name: str) -> tuple[str, str]:
    """Splits a file's name into its stem and its whole suffix, such as `.csv.gz`."""
    suffix = content_suffix(Path(name))
    at = name.lower().rfind(suffix) if re.fullmatch(r"\.[a-z]+", suffix) else len(name)
    return name[:at], name[at:]
