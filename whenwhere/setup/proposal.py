"""Writes commented settings for the groups that a survey found."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomlkit

from whenwhere.errors import UserError, suggest
from whenwhere.files import make_private
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.sources import LIFELOG_ROLES, USAGE_ROLES, find_inputs
from whenwhere.lifelog.zones import zones_at
from whenwhere.settings import SETTINGS_FILE, check_zone, parse_settings
from whenwhere.setup import columns as guessing
from whenwhere.setup.evidence import propose_time_format, sample_fixes
from whenwhere.setup.patterns import owners_by_name, path_setting, paths_by_owner
from whenwhere.setup.survey import HAS_NO_ROWS, Group, Options, survey

_MIN_SHARE_IN_ONE_ZONE = 0.8
_FILES_NAMED = 10


def init_project(folder: Path, given: Sequence[Path], options: Options) -> tuple[str, list[str]]:
    """Writes the settings, once they are known to work. Returns them, and the files left out."""
    folder = folder.absolute()
    path = folder / SETTINGS_FILE
    if path.exists():
        raise UserError(
            f"{path} exists, and is never overwritten. Edit it, or name another folder."
        )
    for name in options.columns.keys() - set(guessing.COLUMN_NAMES):
        raise UserError(
            f"--column: {name!r} is not one of ours. {suggest(name, guessing.COLUMN_NAMES)}"
        )
    groups, left_out = survey([path.resolve() for path in given], options)
    if not any(group.kind in ("usage", "sensors") for group in groups):
        raise UserError(
            " ".join(["None of the files is a log.", *_sentences(left_out)[:_FILES_NAMED]])
        )
    for name in options.columns.values():
        if not any(folded(name) in map(folded, group.sample.columns) for group in groups):
            raise UserError(f"--column: no file has a column {name!r}.")
    text = "\n".join(_Proposal(folder, groups, options, left_out).lines()) + "\n"
    settings = parse_settings(text, "The proposed settings")
    for role in (*USAGE_ROLES, *LIFELOG_ROLES):
        find_inputs(folder, settings, role)
    make_private(folder)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return text, _sentences(left_out)


def _assign(key: str, value: object) -> str:
    """tomlkit does the quoting, so that no name can break out of its string."""
    if isinstance(value, dict):
        return f"{key} = {{ {', '.join(_assign(*item) for item in value.items())} }}"
    if isinstance(value, list) and len(value) > 1:
        return "\n".join(
            [f"{key} = [", *(f"    {tomlkit.item(path).as_string()}," for path in value), "]"]
        )
    return f"{key} = {tomlkit.item(value[0] if isinstance(value, list) else value).as_string()}"


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)


class _Proposal:
    def __init__(
        self, folder: Path, groups: list[Group], options: Options, left_out: dict[Path, str]
    ) -> None:
        self._folder, self._groups, self._options, self._left_out = (
            folder,
            groups,
            options,
            left_out,
        )
        self._fixes = sample_fixes(groups)
        self._timezone = self._choose_timezone()
        anonymous = [path for group in groups if _lacks_users(group) for path in group.files]
        self._owners = {} if options.user else owners_by_name(anonymous)

    def lines(self) -> Iterator[str]:
        found = "" if self._options.timezone else " Found from the coordinates."
        yield _comment(f"The zone of times of day, nights and dates.{found}")
        yield _assign("timezone", self._timezone)
        yield _comment("To keep only some dates: from = 2024-01-01 and to = 2024-03-31.")
        used = set()
        if usage := self._only("usage"):
            yield "\n[usage]"
            lines, *others = self._sources(usage)
            if others:
                raise UserError(f"No one glob fits {usage.files[0]} and the other usage files.")
            yield from lines
            yield _comment("The width of a record is bin_minutes = 30.")
            if (
                "app_id" not in usage.columns
                and usage.format == "table"
                and not self._only("rules")
            ):
                raise UserError(
                    f"{usage.files[0]} is an access log, with no apps. Give a table of rules too; "
                    "`whenwhere learn-rules` makes one from a labelled sample."
                )
            used |= {"locations", "pois", "apps", "rules"}
            yield from self._side_tables("locations", "pois", "apps", "rules")
        if sensors := [group for group in self._groups if group.kind == "sensors"]:
            yield "\n[lifelog]"
            used |= {"labels", "apps"}
            yield from self._side_tables("labels", "apps")
            for lines in (source for group in sensors for source in self._sources(group)):
                yield from ("\n[[lifelog.sources]]", *lines)
        unused = (g for g in self._groups if g.kind not in {*used, "usage", "sensors"})
        self._left_out |= {
            g.files[0]: f"is a table of {g.kind}, which no log here uses" for g in unused
        }

    def _only(self, kind: str) -> Group | None:
        groups = [group for group in self._groups if group.kind == kind]
        if len(groups) > 1:
            raise UserError(
                f"{groups[0].files[0]} and {groups[1].files[0]} both look like {kind}, but their "
                "columns differ. Give only one of them."
            )
        return groups[0] if groups else None

    def _choose_timezone(self) -> str:
        options = self._options
        for zone in filter(None, (options.timezone, options.input_timezone)):
            try:
                check_zone(zone)
            except ValueError as error:
                raise UserError(str(error)) from error
        zones = zones_at(self._fixes).drop_nulls().value_counts(sort=True, normalize=True)
        if options.timezone or (zones.height and zones["proportion"][0] >= _MIN_SHARE_IN_ONE_ZONE):
            return options.timezone or str(zones["timezone"][0])
        seen = (
            f" The coordinates lie in {', '.join(zones['timezone'][:3])}." if zones.height else ""
        )
        raise UserError(
            f"The files do not tell the time zone.{seen} Give it, as in --timezone Europe/Paris."
        )

    def _side_tables(self, *kinds: str) -> Iterator[str]:
        for kind in kinds:
            if group := self._only(kind):
                source = self._keys(group, path_setting(group.files, self._folder))
                yield _assign(kind, source if len(source) > 1 else source["path"])

    def _sources(self, group: Group) -> list[list[str]]:
        """The lines of one source, or of one for each person if no glob tells their files apart."""
        times = list(self._time_settings(group)) if group.times else []
        if self._options.input_timezone:
            times.append(_assign("input_timezone", self._options.input_timezone))
        if (
            group.kind == "usage"
            and "latitude" in group.columns
            and "location_id" not in group.columns
        ):
            group.notes.append(
                "Locations are H3 cells made from the coordinates: h3_resolution = 8."
            )
        paths: dict[str | None, list[str]] = {
            self._options.user: path_setting(group.files, self._folder)
        }
        if group.files[0] in self._owners:
            group.notes.append(
                "The files' names tell people apart. If all are one's, use --user me."
            )
            empty = [path for path, why in self._left_out.items() if why == HAS_NO_ROWS]
            paths = paths_by_owner(group.files, self._owners, self._folder, empty)
        elif _lacks_users(group) and not self._options.user and group.kind == "sensors":
            group.notes.append("No column or file name tells people apart, so these are all `me`.")
        notes = list(map(_comment, group.notes))
        return [
            [*notes, *(_assign(*item) for item in self._keys(group, path, user).items()), *times]
            for user, path in paths.items()
        ]

    def _keys(self, group: Group, path: list[str], user_id: str | None = None) -> dict[str, object]:
        renamed = {
            ours: name for ours, name in group.columns.items() if folded(ours) != folded(name)
        }
        keys = {
            "path": path,
            "user_id": user_id,
            "format": group.format != "table" and group.format,
            "encoding": self._options.encoding != "utf-8" and self._options.encoding,
            "sensor": group.sensor,
            "columns": renamed,
        }
        return {key: value for key, value in keys.items() if value}

    def _time_settings(self, group: Group) -> Iterator[str]:
        with about_file(group.files[0]):
            name, why = guessing.choose_time(group.times, self._timezone)
            group.columns["time"] = name
            group.notes += filter(None, [why])
            time_format = self._options.time_format or propose_time_format(
                group, self._options.encoding
            )
        if time_format:
            yield _assign("time_format", time_format)
        else:
            yield _comment(
                f"Times such as {group.sample[name].drop_nulls()[0]} need no time_format."
            )
        if not (group.times[name]["is_utc"].all() or self._options.input_timezone):
            yield _comment(
                'They carry no offset, and are taken as local. If not: input_timezone = "UTC".'
            )


def _lacks_users(group: Group) -> bool:
    return bool(group.times) and "user_id" not in group.columns


def _sentences(left_out: dict[Path, str]) -> list[str]:
    return [f"{path} {why}." for path, why in left_out.items()]
