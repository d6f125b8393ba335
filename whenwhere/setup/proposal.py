"""Writes commented settings for the groups that a survey found."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomlkit

from whenwhere.errors import UserError
from whenwhere.files import make_private
from whenwhere.inputs import shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.discovery.sources import (
    Misfit,
    check_inputs,
    plan_source,
    shown_name,
)
from whenwhere.inputs.formats import USER_IN_NAME, USER_IN_ROWS, WITH_OFFSETS
from whenwhere.inputs.reading import Reading, about_file
from whenwhere.lifelog.actions.zones import zones_at
from whenwhere.settings import SETTINGS_FILE, LogSource, SensorSource, Source, parse_settings
from whenwhere.setup import columns as guessing
from whenwhere.setup.globs import Surroundings
from whenwhere.setup.owners import owners_by_name
from whenwhere.setup.sampling import propose_time_format, sample_positions
from whenwhere.setup.survey import HAS_NO_ROWS, SHAPES, Group, Options, reason_of, survey

_MIN_SHARE_IN_ONE_ZONE = 0.8
_FILES_NAMED = 10
_LOG_SOURCES: dict[str, type[Source]] = {"usage": LogSource, "sensors": SensorSource}
_SIDE_TABLES = {"usage": ("locations", "pois", "apps", "rules"), "sensors": ("labels", "apps")}


def init_project(folder: Path, given: Sequence[Path], options: Options) -> tuple[str, list[str]]:
    """Writes the settings, once they are known to work. Returns them, and the files left out."""
    folder = folder.absolute()
    path = folder / SETTINGS_FILE
    if path.exists():
        raise UserError(
            f"{path} exists, and is never overwritten. Edit it, or name another folder."
        )
    options.check()
    given = [path.resolve() for path in given]
    groups, left_out = survey(given, options)
    _require_a_log(groups, left_out)
    for name in options.columns.values():
        if not any(folded(name) in map(folded, group.sample.columns) for group in groups):
            raise UserError(f"--column: no plain table among the files has a column {name!r}.")
    text = "\n".join(_Proposal(folder, given, groups, options, left_out).lines()) + "\n"
    check_inputs(folder, parse_settings(text, "The proposed settings"))
    make_private(folder)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return text, _sentences(left_out)


def _require_a_log(groups: list[Group], left_out: dict[Path, str]) -> None:
    if not any(group.is_log for group in groups):
        # Those that an option would settle come first.
        reasons = sorted(_sentences(left_out), key=lambda reason: " --" not in reason)
        raise UserError(
            " ".join(["None of the files can be read as a log.", *reasons[:_FILES_NAMED]])
        )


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
        self,
        folder: Path,
        given: Sequence[Path],
        groups: list[Group],
        options: Options,
        left_out: dict[Path, str],
    ) -> None:
        self._folder, self._options, self._left_out = folder, options, left_out
        self._timezone = self._choose_timezone(groups)
        groups = [group for group in groups if self._settle_time(group, given)]
        _require_a_log(groups, left_out)
        self._groups = self._without_unused_tables(groups)
        self._refuse_idle_options()
        roots = [path for path in given if path.is_dir()]
        anonymous = {path: g.format for g in self._groups if _lacks_users(g) for path in g.files}
        self._owners = {} if options.user else owners_by_name(anonymous, roots)
        empty = {path for path, why in left_out.items() if why == HAS_NO_ROWS}
        self._surroundings = Surroundings(folder, roots, self._groups, self._owners, empty)

    def lines(self) -> Iterator[str]:
        found = "" if self._options.timezone else " Found from the coordinates."
        yield _comment(f"The zone of times of day, nights and dates.{found}")
        yield _assign("timezone", self._timezone)
        yield _comment("To keep only some dates: from = 2024-01-01 and to = 2024-03-31.")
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
            yield from self._side_tables(*_SIDE_TABLES["usage"])
        if sensors := [group for group in self._groups if group.kind == "sensors"]:
            yield "\n[lifelog]"
            yield from self._side_tables(*_SIDE_TABLES["sensors"])
            for lines in (source for group in sensors for source in self._sources(group)):
                yield from ("\n[[lifelog.sources]]", *lines)

    def _settle_time(self, group: Group, given: Sequence[Path]) -> bool:
        """Chooses a table's time column and its format. If it cannot, the files are left out."""
        options = self._options
        if not group.times:
            return True
        try:
            with about_file(group.files[0]):
                group.columns["time"], why = guessing.choose_time(group.times, self._timezone)
                group.time_format = options.time_format or propose_time_format(
                    group, options.encoding
                )
        except UserError as error:
            if group.files[0] in given:
                raise
            self._left_out |= dict.fromkeys(group.files, reason_of(error, group.files[0]))
            return False
        group.notes += filter(None, [why])
        return True

    def _without_unused_tables(self, groups: list[Group]) -> list[Group]:
        used = {kind for g in groups if g.is_log for kind in (g.kind, *_SIDE_TABLES[g.kind])}
        for group in (group for group in groups if group.kind not in used):
            why = f"is a table of {group.kind}, which no log here uses"
            self._left_out |= dict.fromkeys(group.files, why)
        return [group for group in groups if group.kind in used]

    def _refuse_idle_options(self) -> None:
        options, groups = self._options, self._groups
        idle = {
            "--time-format is for plain tables, and no log here is one": options.time_format
            and not any(group.times for group in groups),
            "--sensor is for plain tables, and no log here is one": options.sensor
            and not any(group.sensor for group in groups),
            "--input-timezone is for times with no offset, and these logs have none": (
                options.input_timezone and not any(map(_has_bare_times, groups))
            ),
            "--encoding is for text, and no file here is": options.encoding != "utf-8"
            and not any(map(_is_text, groups)),
        }
        for ours, name in options.columns.items():
            is_used = any(folded(g.columns.get(ours, "")) == folded(name) for g in groups)
            idle[f"--column {ours}={name}: the file that has it needs no {ours}"] = not is_used
        for why in filter(idle.get, idle):
            raise UserError(f"{why}. Leave the option out.")

    def _only(self, kind: str) -> Group | None:
        groups = [group for group in self._groups if group.kind == kind]
        if len(groups) > 1:
            raise UserError(
                f"{groups[0].files[0]} and {groups[1].files[0]} both look like {kind}, but their "
                "columns differ. Give only one of them."
            )
        return groups[0] if groups else None

    def _choose_timezone(self, groups: list[Group]) -> str:
        if self._options.timezone:
            return self._options.timezone
        positions = sample_positions(groups, self._options.encoding)
        zones = zones_at(positions).drop_nulls().value_counts(sort=True, normalize=True)
        if zones.height and zones["proportion"][0] >= _MIN_SHARE_IN_ONE_ZONE:
            return str(zones["timezone"][0])
        seen = (
            f" The coordinates lie in {', '.join(zones['timezone'][:3])}." if zones.height else ""
        )
        raise UserError(
            f"The files do not tell the time zone.{seen} Give it, as in --timezone Europe/Paris."
        )

    def _side_tables(self, *kinds: str) -> Iterator[str]:
        for kind in kinds:
            if group := self._only(kind):
                source = self._keys(group, self._widest_paths(group) or self._names(group.files))
                yield _assign(kind, source if len(source) > 1 else source["path"])

    def _sources(self, group: Group) -> list[list[str]]:
        """The lines of one source, or of one for each person if no glob tells their files apart."""
        times = list(self._time_settings(group)) if group.times else []
        if self._options.input_timezone and _has_bare_times(group):
            times.append(_assign("input_timezone", self._options.input_timezone))
        if (
            group.kind == "usage"
            and "latitude" in group.columns
            and "location_id" not in group.columns
        ):
            group.notes.append(
                "Locations are H3 cells made from the coordinates: h3_resolution = 8."
            )
        if group.files[0] in self._owners:
            group.notes.append(
                "The files' names tell people apart. If all are one's, use --user me."
            )
        elif _lacks_users(group) and not self._options.user and group.kind == "sensors":
            group.notes.append("No column or file name tells people apart, so these are all `me`.")
        paths: dict[str | None, list[str]] = {}
        if widest := self._widest_paths(group):
            paths[self._options.user] = widest
        else:
            group.notes.append("Only what is named here is read, so add any later files.")
            for path in group.files:
                owner = self._owners.get(path, self._options.user)
                paths.setdefault(owner, []).extend(self._names([path]))
        notes = list(map(_comment, group.notes))
        return [
            [*notes, *(_assign(*item) for item in self._keys(group, path, user).items()), *times]
            for user, path in paths.items()
        ]

    def _names(self, files: Sequence[Path]) -> list[str]:
        return [shown_name(path, self._folder) for path in files]

    def _widest_paths(self, group: Group) -> list[str] | None:
        shape = SHAPES[group.kind]
        if group.kind == "usage" and self._only("rules"):
            shape = shapes.ACCESS_LOG

        def plan(paths: list[str]) -> tuple[dict[Path, Reading], dict[Path, Misfit]]:
            keys = self._keys(group, paths, self._options.user if group.is_log else None)
            model = _LOG_SOURCES.get(group.kind, Source)
            return plan_source(self._folder, model.model_validate(keys), shape, group.kind)

        return self._surroundings.widest_paths(group, plan)

    def _keys(self, group: Group, path: list[str], user_id: str | None = None) -> dict[str, object]:
        encoding = self._options.encoding
        keys = {
            "path": path,
            "user_id": user_id,
            "format": group.format != "table" and group.format,
            "encoding": encoding != "utf-8" and _is_text(group) and encoding,
            "sensor": group.sensor,
            "columns": group.renamed,
        }
        return {key: value for key, value in keys.items() if value}

    def _time_settings(self, group: Group) -> Iterator[str]:
        name = group.columns["time"]
        if group.time_format:
            yield _assign("time_format", group.time_format)
        else:
            yield _comment(
                f"Times such as {group.sample[name].drop_nulls()[0]} need no time_format."
            )
        if _has_bare_times(group) and not self._options.input_timezone:
            yield _comment(
                'They carry no offset, and are taken as local. If not: input_timezone = "UTC".'
            )


def _lacks_users(group: Group) -> bool:
    if group.format == "table":
        return group.is_log and "user_id" not in group.columns
    return group.format not in (*USER_IN_ROWS, *USER_IN_NAME)


def _has_bare_times(group: Group) -> bool:
    if group.format == "table":
        return group.is_log and not guessing.is_zoned(group.times[group.columns["time"]])
    return group.is_log and group.format not in WITH_OFFSETS


def _is_text(group: Group) -> bool:
    return any(map(tables.is_text, group.files))


def _sentences(left_out: dict[Path, str]) -> list[str]:
    return [f"{path} {why}." for path, why in left_out.items()]
