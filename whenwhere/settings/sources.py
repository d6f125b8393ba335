"""The keys of `whenwhere.toml` that name files, and say how to read them."""

from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from whenwhere.settings.section import Section, Text, Zone

USER_IN_PATH = "{user_id}"
DATE_IN_PATH = "{date}"


def check_encoding(name: str) -> str:
    """Returns the name of a text encoding, or raises `ValueError` if it is none."""
    try:
        b"x".decode(name, "replace")
    except LookupError as error:
        raise ValueError(f"{name!r} is not an encoding, such as 'cp1252' or 'utf-16'") from error
    return name


def _check_lists(columns: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    for ours, names in columns.items():
        listed = [names] if isinstance(names, str) else names
        if DATE_IN_PATH in listed[ours == "time" and len(listed) == 2 :]:
            raise ValueError(f'{DATE_IN_PATH} is only for time = ["{DATE_IN_PATH}", "NAME"]')
        if not listed or (len(listed) > 1 and ours not in ("location_id", "time", "end_time")):
            raise ValueError(f"{ours} must be one column. Only a cell or a time can be several")
        if len(listed) > 2 and ours != "location_id":
            raise ValueError(f"{ours} can be two columns at most: the date, and the time of day")
    return columns


PersonalFormat = Literal[
    "google_timeline", "gpx", "geojson", "owntracks", "kml", "tcx", "fit", "polarsteps", "zip"
]
SensorFormat = Literal[
    "table",
    "ubiqlog",
    "device_analyzer",
    "studentlife",
    "aware",
    "beiwe",
    "geolife",
    "fitbit",
    "android_events",
    PersonalFormat,
]
FORMATS_WITHOUT_POSITIONS = ("android_events", "fitbit")
Paths = Annotated[
    list[Text],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]


class Source(Section):
    """A source is files of one kind, and how to read them."""

    path: Paths
    """A file, a folder, a glob, or a list of them. `{user_id}` in a glob names the user."""
    format: Literal["table", "tsinghua"] = "table"
    """See [Inputs](inputs.md)."""
    encoding: Annotated[Text, AfterValidator(check_encoding)] = "utf-8"
    """Of text, such as `"cp1252"` or `"utf-16"`."""
    sheet: Text | None = None
    """Of a workbook. Left out: the one with the columns."""
    columns: Annotated[dict[str, Text | list[Text]], AfterValidator(_check_lists)] = Field(
        default={}
    )
    """Our name to the file's, or [to several](inputs.md#several-columns-for-one-of-ours)."""

    @model_validator(mode="after")
    def _refuse_keys_without_effect(self) -> Self:
        if self.format != "table":
            why = f"is only for tables: {self.format} has its own layout"
            self._refuse_given(["columns", "ignore_columns", "sensor", "sheet"], why)
        if self.names_user_in_path and "user_id" in self.columns:
            raise ValueError(
                f"columns.user_id and {USER_IN_PATH} in path both name the user. Keep one"
            )
        return self

    @property
    def mapped_columns(self) -> list[str]:
        """Returns all the file's names that `columns` gives."""
        lists = ([names] if isinstance(names, str) else names for names in self.columns.values())
        return [name for names in lists for name in names]

    @property
    def names_user_in_path(self) -> bool:
        """Returns whether a glob of the source takes the user from a file's name."""
        return any(USER_IN_PATH in pattern for pattern in self.path)


class LogSource(Source):
    """A log source is a source whose rows have a user and a time."""

    user_id: Text | None = None
    """The user of every row, whatever the files say."""
    time_format: Text | None = None
    """A `strptime` format, where the times are ambiguous."""
    input_timezone: Zone | None = None
    """The zone of times that carry no offset. Left out: what the table says, or `timezone`."""

    @model_validator(mode="after")
    def _refuse_fixed_times_and_two_users(self) -> Self:
        if self.format in ("tsinghua", "device_analyzer", "geolife", *get_args(PersonalFormat)):
            self._refuse_given(["time_format"], f"is fixed by {self.format}. Remove it")
        if self.names_user_in_path:
            self._refuse_given(
                ["user_id"], f"and {USER_IN_PATH} in path both name the user. Keep one"
            )
        return self


class KeptSource(LogSource):
    """A kept source is a log whose rows are kept when its files go."""

    # It is left out of dumps, which stand for how a file is read.
    new_files: Literal["auto", "add", "replace"] = Field(default="auto", exclude=True)
    """Or they always `"add"`, or `"replace"` their dates. See
    [History](../how-to/history.md#the-rule)."""


class SensorSource(KeptSource):
    """Holds one `[[lifelog.sources]]`."""

    format: SensorFormat = "table"  # type: ignore[assignment]
    """See [Inputs](inputs.md)."""
    sensor: Text | None = None
    """The sensor of every row of a table, whatever the files say."""

    @model_validator(mode="after")
    def _refuse_two_sensors_and_wide_text(self) -> Self:
        is_known_by_ascii = self.format in (
            *("aware", "studentlife", "ubiqlog", "device_analyzer"),
            *("beiwe", "geolife", "fitbit", "android_events"),
        )
        if is_known_by_ascii and not "ab".encode(self.encoding).endswith(b"ab"):
            raise ValueError(f"{self.format} cannot be read in {self.encoding}. Save it as UTF-8")
        if "sensor" in self.columns:
            self._refuse_given(["sensor"], "and columns.sensor both name the sensor. Keep one")
        return self

    @property
    def may_hold_apps(self) -> bool:
        """Returns whether the source could give a usage log, as far as the settings tell."""
        if self.sensor:
            return self.sensor.strip().lower() == "app"
        return self.format not in ("beiwe", "geolife", "fitbit", *get_args(PersonalFormat))

    @property
    def may_locate(self) -> bool:
        """Returns whether the source could give stays, as far as the settings tell."""
        if self.sensor:
            return self.sensor.strip().lower() not in ("app", "screen", "battery", "call", "sms")
        return self.format not in FORMATS_WITHOUT_POSITIONS


class ZoneSource(Source):
    """A source of zones is a table, or polygons."""

    layer: Text | None = None
    """Of polygons. Left out: the one with the columns."""


OR_ITS_PATH = BeforeValidator(
    lambda given: {"path": given} if isinstance(given, str | list) else given
)
SideTable = Annotated[Source, OR_ITS_PATH]
TimedSideTable = Annotated[LogSource, OR_ITS_PATH]


def refuse_user_in_path(name: str, side_table: Source | None) -> None:
    """Raises if a side table that all users share takes a user from its path."""
    if side_table and side_table.names_user_in_path:
        raise ValueError(
            f"{name} is the same for all users. In its path, write * for {USER_IN_PATH}"
        )
