"""The options of `whenwhere init`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from whenwhere.base.errors import UserError, suggest
from whenwhere.geography.timezones import check_zone
from whenwhere.inputs.containers.layout import folded
from whenwhere.settings import check_encoding
from whenwhere.setup import columns as guessing


@dataclass(frozen=True)
class Options:
    """Holds what the user told `init`, where the files cannot tell."""

    timezone: str | None = None
    input_timezone: str | None = None
    time_format: str | None = None
    encoding: str = "utf-8"
    sensor: str | None = None
    user: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    # What the caller expects of a table that may be a lifelog's cells or call records.
    expected: Literal["usage", "sensors"] | None = None
    # A caller that only reads the files has no use for a calendar.
    proposes_country: bool = True
    cloud_metadata: bool = False

    def check(self) -> None:
        """Raises if an option is wrong whatever the files hold."""
        for name, value in vars(self).items():
            if value == "":
                raise UserError(
                    f"--{name.replace('_', '-')} is empty. Give a value, or leave it out."
                )
        for ours, theirs in self.columns.items():
            if ours not in guessing.COLUMN_NAMES:
                raise UserError(
                    f"--column: {ours!r} is not one of ours. {suggest(ours, guessing.COLUMN_NAMES)}"
                )
            if not theirs:
                raise UserError(f"--column needs the file's name too, as in {ours}=NAME.")
        if both := set(map(folded, self.ignore)) & set(map(folded, self.columns.values())):
            raise UserError(f"--column and --ignore both name {min(both)!r}. Give one.")
        for option, value, ours in (
            ("user", self.user, "user_id"),
            ("sensor", self.sensor, "sensor"),
        ):
            if value and ours in self.columns:
                raise UserError(f"--{option} and --column {ours} say the same thing. Give one.")
        try:
            check_encoding(self.encoding)
            for zone in filter(None, (self.timezone, self.input_timezone)):
                check_zone(zone)
        except ValueError as error:
            raise UserError(str(error)) from error
