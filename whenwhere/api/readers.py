"""Files in any format that `init` knows, read into the rows that a project would hold."""

import datetime as dt
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from whenwhere.api.docstrings import lists_columns
from whenwhere.api.keywords import validated, warn
from whenwhere.api.staging import (
    actions_of,
    as_table,
    name_left_out,
    name_rejections,
    scratch_folder,
    stage,
)
from whenwhere.base.dates import ALL_DATES
from whenwhere.base.errors import UserError, counted
from whenwhere.inputs.broken_parts import NO_LINE
from whenwhere.inputs.discovery.paths import find_files
from whenwhere.inputs.discovery.sources import LIFELOG_ROLES, USAGE_ROLES, list_inputs
from whenwhere.inputs.shapes import TOTALS
from whenwhere.inputs.staging import accounting, refusals
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.lifelog.diary.tables import as_usage_log
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.object_storage.paths import as_path
from whenwhere.settings import USER_IN_PATH, Settings
from whenwhere.settings.loading import load_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS
from whenwhere.tables.usage import USAGE_LOG
from whenwhere.usage.records import with_both_sides

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_UNREAD = {
    "usage": "is a usage log, which `read_usage` reads",
    "lifelog.sources": "is a lifelog, which `read_lifelog` reads",
    "lifelog.labels": "holds labels, which `Diary.from_readings` takes",
}


@lists_columns(LIFELOG_ACTIONS)
def read_lifelog(
    paths: Paths,
    timezone: str | None = None,
    *,
    input_timezone: str | None = None,
    time_format: str | None = None,
    columns: Mapping[str, str] | None = None,
    sensor: str | None = None,
    user: str | None = None,
    encoding: str = "utf-8",
    first_date: dt.date | str | None = None,
    last_date: dt.date | str | None = None,
    follow_timezones: bool = True,
) -> pl.DataFrame:
    """Reads sensor files, such as a Google Timeline or GPX tracks, into one frame of readings.

    Parameters
    ----------
    paths : str, path, or a list of them
        Files, folders or globs, in any of the formats that docs/reference/inputs.md lists.
    timezone : str, default=None
        The IANA zone of times of day and dates, such as "Europe/Paris". It is needed if no
        coordinates tell it.
    input_timezone : str, default=None
        The zone of times that carry no offset, if it is not `timezone`.
    time_format : str, default=None
        A `strptime` format such as "%d/%m/%Y %H:%M", where the times are ambiguous.
    columns : dict of str to str, default=None
        Our name of a column to the file's, such as `{"time": "Local_Time"}`.
    sensor : str, default=None
        The sensor of every row of a table, such as "wifi".
    user : str, default=None
        The `user_id` of every row.
    encoding : str, default="utf-8"
        The encoding of text files.
    first_date, last_date : datetime.date or str, default=None
        The first and the last local date to keep, such as "2024-05-06". None sets no limit.
    follow_timezones : bool, default=True
        Whether local time moves with a person's fixes. Turn it off for disguised coordinates.

    Returns
    -------
    polars.DataFrame
        The table `lifelog_actions`, by user and time, which `Diary.from_readings` takes. A
        `UserWarning` names any files that were left out, and counts any rejected rows.
    """
    options = Options(timezone, input_timezone, time_format, encoding, sensor, user, columns or {})
    options = replace(options, expected="sensors")
    with scratch_folder() as folder:
        inputs = _Inputs.recognise(folder, paths, options)
        if not inputs.settings.lifelog:
            raise UserError(inputs.why_none_is("a lifelog"))
        inputs.change(first_date, last_date, "lifelog", follow_timezones=follow_timezones)
        readings = inputs.readings()
        warn(inputs.notices())
    return readings


@lists_columns(USAGE_LOG)
def read_usage(
    paths: Paths,
    timezone: str | None = None,
    *,
    input_timezone: str | None = None,
    time_format: str | None = None,
    columns: Mapping[str, str] | None = None,
    sensor: str | None = None,
    user: str | None = None,
    encoding: str = "utf-8",
    first_date: dt.date | str | None = None,
    last_date: dt.date | str | None = None,
    h3_resolution: int | None = None,
    ignore: Iterable[str] = (),
) -> pl.DataFrame:
    """Reads logs of who used which app, when and where, into one frame of uses.

    If the files are a lifelog, the log is that of the apps which were used during stays. If that
    lifelog has no locations, it is that of all apps, with an empty `location_id`.

    Parameters
    ----------
    paths : str, path, or a list of them
        Files, folders or globs, in any of the formats that docs/reference/inputs.md lists.
    timezone : str, default=None
        The IANA zone of times of day and dates, such as "Europe/Paris". It is needed if no
        coordinates tell it.
    input_timezone : str, default=None
        The zone of times that carry no offset, if it is not `timezone`.
    time_format : str, default=None
        A `strptime` format such as "%d/%m/%Y %H:%M", where the times are ambiguous.
    columns : dict of str to str, default=None
        Our name of a column to the file's, such as `{"time": "Local_Time"}`.
    sensor : str, default=None
        The sensor of every row of a table, such as "wifi".
    user : str, default=None
        The `user_id` of every row.
    encoding : str, default="utf-8"
        The encoding of text files.
    first_date, last_date : datetime.date or str, default=None
        The first and the last local date to keep, such as "2024-05-06". None sets no limit.
    h3_resolution : int, default=None
        The resolution of the H3 cells that coordinates become, from 0 to 15. None means 8,
        whose cells cover about 0.7 km².
    ignore : list of str, default=()
        Columns that must not be read, such as one that would be taken for the app.

    Returns
    -------
    polars.DataFrame
        The table `usage_log`, by user and time, which each model's `fit` takes. A `UserWarning`
        names any files that were left out, and counts any rejected rows.
    """
    options = Options(timezone, input_timezone, time_format, encoding, sensor, user, columns or {})
    ignored = (ignore,) if isinstance(ignore, str) else tuple(ignore)
    options = replace(options, ignore=ignored, expected="usage")
    cells = {} if h3_resolution is None else {"h3_resolution": h3_resolution}
    with scratch_folder() as folder:
        inputs = _Inputs.recognise(folder, paths, options)
        if not inputs.settings.usage:
            raise UserError(inputs.why_none_is("a usage log"))
        inputs.change(first_date, last_date, "usage", **cells)
        rows = _apps_in_stays(inputs) if inputs.settings.is_usage_from_lifelog else inputs.usage()
        log = as_table(USAGE_LOG, rows, ("user_id", "time", "file", "line"))
        warn(inputs.notices())
    return log


@dataclass
class _Inputs:
    """Holds the settings that `init` proposes for some files, and the files staged so far."""

    folder: Path
    settings: Settings
    left_out: list[str]
    staged: dict[str, StagedFiles]

    @classmethod
    def recognise(cls, folder: Path, paths: Paths, options: Options) -> "_Inputs":
        """Finds the files' formats as `init` does, and writes their settings into `folder`."""
        options = validated(Options, vars(options) | {"proposes_country": False})
        _, left_out = init_project(folder, _expanded(paths), options)
        return cls(folder, load_settings(folder), left_out, {})

    def change(self, first_date: object, last_date: object, section: str, **keys: object) -> None:
        """Sets the dates to keep, and some keys of one section of the settings."""
        values = self.settings.model_dump(by_alias=True, exclude_unset=True)
        if keys:
            values[section] = values.get(section, {}) | keys
        self.settings = validated(Settings, values | {"from": first_date, "to": last_date})

    def readings(self) -> pl.DataFrame:
        """Reads the sensor files, and returns `lifelog_actions`."""
        return actions_of(self._read("lifelog.sources"), self._read("lifelog.apps"), self.settings)

    def usage(self) -> pl.LazyFrame:
        """Reads the usage files, and returns their rows. Refuses totals."""
        files = self._read("usage")
        if files.shape is TOTALS:
            raise UserError(
                "The files hold totals with no users, so they give no usage log. A project makes "
                "`location_load` from them: start one with `whenwhere init`."
            )
        return with_both_sides(kept_rows(files))

    def why_none_is(self, wanted: str) -> str:
        """Returns the message that no file is of the wanted kind, with what each one is."""
        return " ".join([f"None of the files is {wanted}.", *name_left_out(self._unread())])

    def notices(self) -> Iterator[str]:
        """Yields a warning's text for each kind of file or row that was left out or overlaps."""
        yield from name_left_out(self._unread())
        for files in filter(None, self.staged.values()):
            if faults := refusals.faults_in(files):
                lines = (f"{file.name} {why}." for file, why in faults)
                yield "\n  ".join(["Not read in full:", *lines])
            statuses = accounting.list_statuses(files).lazy()
            listed = accounting.rejected_rows(files, statuses)
            rejected = listed.filter(pl.col("line") != NO_LINE).collect()
            if rejected.height:
                reasons = name_rejections(rejected, pl.format("in {} line {}", "file", "line"))
                yield f"Rejected {counted(rejected.height, 'row')}: {reasons}."
            unused = [f.name for f in files.originals if 0 < f.rows_read == f.rows_skipped]
            # Rows outside the dates that were asked for count as skipped too.
            if unused and files.dates == ALL_DATES:
                yield (
                    f"No row of {counted(len(unused), 'file')} is a reading or a use, such as "
                    f"{unused[0]}. docs/reference/inputs.md lists the rows that are skipped."
                )
            if unmatched := sum(file.rows_unmatched for file in files.originals):
                yield f"Left out {counted(unmatched, 'request')} that no rule matched."
            if files.shape.is_log and (overlaps := accounting.name_overlaps(files)):
                yield f"{overlaps}."

    def _read(self, role: str) -> StagedFiles:
        """Stages the files of one input setting, such as `usage`, and returns them."""
        self.staged[role] = stage(self.folder, self.settings, role)
        return self.staged[role]

    def _unread(self) -> list[str]:
        """Returns a sentence for each file that was not read, which says why."""
        read = {file.name for files in self.staged.values() for file in files.files}
        others = {
            file.name: _UNREAD.get(role, "is a side table, which only a project uses")
            for role in (*USAGE_ROLES, *LIFELOG_ROLES)
            if role not in self.staged
            for file in list_inputs(self.folder, self.settings, role).files
            if file.name not in read
        }
        return [*self.left_out, *(f"{name} {why}." for name, why in others.items())]


def _apps_in_stays(inputs: _Inputs) -> pl.DataFrame:
    """Returns a lifelog's usage log: the apps used in stays, or all if it has no locations."""
    readings = inputs.readings()
    may_locate = inputs.settings.lifelog_may_locate
    log = as_usage_log(readings, as_table(EVENTS, detect_events(readings)) if may_locate else None)
    if log.is_empty():
        raise UserError(
            "The files are a lifelog in which no app was used during a stay, so they give no usage "
            "log. `read_lifelog` reads them. A usage log has a user, a time and a location: "
            "name them with `columns` if it is one."
        )
    return log


def _expanded(paths: Paths) -> list[Path]:
    """Returns the given paths with each glob replaced by its files. Raises if one has none."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = list(given) if isinstance(given, Iterable) else []
    if not given or not all(isinstance(path, str | os.PathLike) and path for path in given):
        raise UserError("Give the path of a file or a folder, a glob, or a list of them.")
    found = []
    for path in (as_path(name).expanduser() for name in given):
        if USER_IN_PATH in str(path):
            raise UserError(f"Write * for {USER_IN_PATH}: the files' names tell people apart.")
        files = [path] if path.exists() else [f.path for f in find_files(Path.cwd(), str(path))]
        if not files:
            raise UserError(f"No file or folder matches {str(path)!r}.")
        found += files
    return found
