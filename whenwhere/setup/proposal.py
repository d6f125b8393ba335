"""Writes commented settings for the groups of files that were found."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.base.files import make_private
from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import Layout, folded
from whenwhere.inputs.discovery.sources import (
    Misfit,
    check_inputs,
    list_inputs,
    plan_source,
    shown_name,
)
from whenwhere.inputs.formats import USER_IN_NAME, USER_IN_ROWS, table
from whenwhere.inputs.reading import InputFile, ReadPlan
from whenwhere.object_storage.paths import as_path, refuse_url_as_project
from whenwhere.settings import MINUTES_PER_DAY, SensorSource, Source, UsageSettings, ZoneSource
from whenwhere.settings.loading import SETTINGS_FILE, parse_settings
from whenwhere.setup.choices import (
    SIDE_TABLES,
    WITH_TIME_FORMATS,
    choose_extract,
    choose_timezone,
    has_bare_times,
    has_text_files,
    name_left_out,
    require_a_log,
    usable_groups,
)
from whenwhere.setup.country import country_lines
from whenwhere.setup.globs import GlobSearch
from whenwhere.setup.groups import SHAPES, Group
from whenwhere.setup.identification import HAS_NO_ROWS, identify_files
from whenwhere.setup.options import Options
from whenwhere.setup.owners import owners_by_name
from whenwhere.setup.sampling import sample_period_minutes
from whenwhere.setup.toml_lines import assignment, comment

_SOURCES: dict[str, type[Source]] = {
    "usage": UsageSettings,
    "sensors": SensorSource,
    "zones": ZoneSource,
}
_USUAL_BINS = comment("The width of a record is bin_minutes = 30.")


def init_project(folder: Path, given: Sequence[Path], options: Options) -> tuple[str, list[str]]:
    """Writes the settings, once they are known to work. Returns them, and the files left out."""
    refuse_url_as_project(folder)
    folder = folder.absolute()
    path = folder / SETTINGS_FILE
    if path.exists():
        raise UserError(
            f"{path} exists, and is never overwritten. Edit it, or name another folder."
        )
    options.check()
    given = [as_path(path, options.cloud_metadata).resolve() for path in given]
    groups, left_out = identify_files(given, options)
    require_a_log(groups, left_out)
    for name in options.columns.values():
        known = (n for g in groups for n in (*g.sample.columns, *map("+".join, g.parts.values())))
        if folded(name) not in map(folded, known):
            raise UserError(f"--column: no plain table among the files has a column {name!r}.")
    text = "\n".join(_Proposal(folder, given, groups, options, left_out).lines()) + "\n"
    settings = parse_settings(text, "The proposed settings")
    check_inputs(folder, settings)
    if any(group.shape is shapes.TOTALS for group in groups):
        files = list_inputs(folder, settings, "usage").files
        text = text.replace(_USUAL_BINS, _bins_of_totals(files))
    make_private(folder)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return text, name_left_out(left_out)


def _bins_of_totals(files: Sequence[InputFile]) -> str:
    """Returns the settings' lines that make a bin as wide as the period of a log of totals."""
    period = sample_period_minutes(files)
    if not period:
        return _USUAL_BINS
    if period > MINUTES_PER_DAY:
        raise UserError(f"The totals come every {period} minutes. Give them for each day or less.")
    return "\n".join([comment("How often the totals come."), assignment("bin_minutes", period)])


class _Proposal:
    """Chooses the zone, the groups to use and their owners, and writes them as settings."""

    def __init__(
        self,
        folder: Path,
        given: Sequence[Path],
        groups: list[Group],
        options: Options,
        left_out: dict[Path, str],
    ) -> None:
        self._folder, self._options = folder, options
        self._timezone = choose_timezone(groups, options)
        self._groups = usable_groups(groups, given, options, self._timezone, left_out)
        self._extract = choose_extract(left_out)
        roots = [path for path in given if path.is_dir()]
        anonymous = {path: g.format for g in self._groups if _lacks_users(g) for path in g.files}
        self._owners = {} if options.user else owners_by_name(anonymous, roots)
        empty = {path for path, why in left_out.items() if why == HAS_NO_ROWS}
        self._glob_search = GlobSearch(
            folder, roots, self._groups, self._owners, empty, options.cloud_metadata
        )

    def lines(self) -> Iterator[str]:
        """Yields the lines of the proposed settings file."""
        found = "" if self._options.timezone else " Found from the coordinates."
        yield comment(f"The zone of times of day, nights and dates.{found}")
        yield assignment("timezone", self._timezone)
        yield from country_lines(self._timezone) if self._options.proposes_country else ()
        yield comment("To keep only some dates: from = 2024-01-01 and to = 2024-03-31.")
        if self._options.cloud_metadata:
            yield "cloud_metadata = true"
        if self._extract:
            yield comment("An OpenStreetMap extract, for POIs, the names of places, and maps.")
            yield assignment("osm", shown_name(self._extract, self._folder))
        if usage := self._only("usage"):
            yield "\n[usage]"
            lines, *others = self._sources(usage)
            if others:
                raise UserError(f"No one glob fits {usage.files[0]} and the other usage files.")
            yield from lines
            yield _USUAL_BINS
            if usage.shape is shapes.ACCESS_LOG and not self._only("rules"):
                raise UserError(
                    f"{usage.files[0]} is an access log, with no apps. Give a table of rules too; "
                    "`whenwhere learn-rules` makes one from a labelled sample. To read it "
                    "without apps, give --ignore for each column of hosts, agents or destinations."
                )
            yield from self._side_table_lines(*SIDE_TABLES["usage"])
        if sensors := [group for group in self._groups if group.kind == "sensors"]:
            yield "\n[lifelog]"
            yield from self._side_table_lines(*SIDE_TABLES["sensors"])
            for lines in (source for group in sensors for source in self._sources(group)):
                yield from ("\n[[lifelog.sources]]", *lines)

    def _only(self, kind: str) -> Group | None:
        """Returns the one group of a kind, or None. Raises if there are several."""
        groups = [group for group in self._groups if group.kind == kind]
        if len(groups) > 1:
            raise UserError(
                f"{groups[0].files[0]} and {groups[1].files[0]} both look like {kind}, but their "
                "columns differ. Give only one of them."
            )
        return groups[0] if groups else None

    def _side_table_lines(self, *kinds: str) -> Iterator[str]:
        for kind in kinds:
            if group := self._only(kind):
                source = self._keys(group, self._widest_paths(group) or self._names(group.files))
                if group.time_format:
                    source["time_format"] = group.time_format
                if self._options.input_timezone and has_bare_times(group):
                    source["input_timezone"] = self._options.input_timezone
                yield from map(comment, group.notes if group.times or group.layer else ())
                yield assignment(kind, source if len(source) > 1 else source["path"])

    def _sources(self, group: Group) -> list[list[str]]:
        """Returns the lines of a group's source, or of one for each person if no glob fits all."""
        times = list(self._time_settings(group)) if group.times else []
        if self._options.time_format and group.format in WITH_TIME_FORMATS:
            times.append(assignment("time_format", self._options.time_format))
        if self._options.input_timezone and has_bare_times(group):
            times.append(assignment("input_timezone", self._options.input_timezone))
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
        if group.kind == "sensors" and (unread := _unread_columns(group)):
            group.notes.append(f"These columns are not read: {', '.join(unread)}.")
        if group.kind == "usage" and group.ignored:
            group.notes.append("The columns in ignore_columns are not used.")
        if group.format == "beiwe" and not self._options.timezone:
            group.notes.append("If the study disguised its positions, correct the timezone above.")
        paths: dict[str | None, list[str]] = {}
        if widest := self._widest_paths(group):
            paths[self._options.user] = widest
        else:
            group.notes.append("Only what is named here is read, so add any later files.")
            for path in group.files:
                owner = self._owners.get(path, self._options.user)
                paths.setdefault(owner, []).extend(self._names([path]))
        notes = list(map(comment, group.notes))
        return [
            [*notes, *(assignment(*item) for item in self._keys(group, path, user).items()), *times]
            for user, path in paths.items()
        ]

    def _names(self, files: Sequence[Path]) -> list[str]:
        """Returns the files' names, relative to the project folder if they are inside it."""
        return [shown_name(path, self._folder) for path in files]

    def _widest_paths(self, group: Group) -> list[str] | None:
        shape = SHAPES[group.kind]
        if group.kind == "usage" and self._only("rules"):
            shape = shapes.ACCESS_LOG

        def planner(paths: list[str]) -> tuple[dict[Path, ReadPlan], dict[Path, Misfit]]:
            keys = self._keys(group, paths, self._options.user if group.is_log else None)
            model = _SOURCES.get(group.kind, Source)
            source, may_ask = model.model_validate(keys), self._options.cloud_metadata
            return plan_source(self._folder, source, shape, group.kind, cloud_metadata=may_ask)

        return self._glob_search.widest_paths(group, planner)

    def _keys(self, group: Group, path: list[str], user_id: str | None = None) -> dict[str, object]:
        """Returns the keys of a group's source that differ from their defaults."""
        encoding = self._options.encoding
        keys = {
            "path": path,
            "user_id": user_id,
            "format": group.format != "table" and group.format,
            "encoding": encoding != "utf-8" and has_text_files(group) and encoding,
            "layer": group.layer,
            "sensor": group.sensor,
            "columns": group.columns_setting,
            "ignore_columns": group.kind == "usage" and group.ignored,
        }
        return {key: value for key, value in keys.items() if value}

    def _time_settings(self, group: Group) -> Iterator[str]:
        name = group.columns["time"]
        if group.time_format:
            yield assignment("time_format", group.time_format)
        else:
            yield comment(
                f"Times such as {group.sample[name].drop_nulls()[0]} need no time_format."
            )
        if has_bare_times(group) and not self._options.input_timezone:
            yield comment(
                'They carry no offset, and are taken as local. If not: input_timezone = "UTC".'
            )


def _unread_columns(group: Group) -> list[str]:
    """Returns the columns of a plain sensor table that give no reading, and qualify none."""
    if group.format != "table":
        return []
    source = SensorSource(path=["any"], columns={**group.columns}).model_copy(
        update={"sensor": group.sensor}
    )
    supplied = {"user_id", "sensor"} - group.columns.keys()
    layout = Layout(tuple(group.sample.columns))
    fields = table.match_layout(shapes.SENSOR_LOG, source, layout, False, supplied).fields
    read = {at for name, at in fields.items() if name != "cell" or group.has_calls}
    used = {*group.times, *(part for name in group.times for part in group.parts.get(name, ()))}
    return [name for at, name in enumerate(layout.header) if at not in read and name not in used]


def _lacks_users(group: Group) -> bool:
    if group.format == "table":
        return group.is_log and "user_id" not in group.columns and group.shape is not shapes.TOTALS
    return group.format not in (*USER_IN_ROWS, *USER_IN_NAME)
