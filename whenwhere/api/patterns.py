"""The app usage model, fitted to a frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict, Unpack

import polars as pl

from whenwhere.api.keywords import refuse_unknown, validated
from whenwhere.api.staging import as_table
from whenwhere.base.errors import UserError
from whenwhere.inputs.frames import Frame
from whenwhere.settings import AumSettings, Method, Settings, UsageSettings
from whenwhere.tables.usage import PATTERNS, RECORD_PATTERNS, USER_PATTERNS, USER_SEGMENTS
from whenwhere.usage.aum import fitting
from whenwhere.usage.aum.later_records import likeliest_patterns
from whenwhere.usage.aum.model import Patterns, list_user_patterns
from whenwhere.usage.aum.names import name_patterns
from whenwhere.usage.aum.segments import segment_users
from whenwhere.usage.records import records_of_frame


class PatternKeywords(TypedDict, total=False):
    """Lists the settings that `UsagePatterns.fit` takes as keywords."""

    bin_minutes: int
    method: Method
    seed: int
    sweeps: int
    initial_patterns: int
    merge_patterns: bool
    new_pattern_concentration: float
    location_prior: float
    app_prior: float


@dataclass(frozen=True, repr=False, eq=False)
class UsagePatterns:
    """Times of day that all users share, each with a user's own locations and apps."""

    patterns: pl.DataFrame
    """The table `patterns`. With no tables of POIs and apps, a name says only when."""
    user_patterns: pl.DataFrame
    """The table `user_patterns`."""
    _model: Patterns
    _assigned: pl.DataFrame
    _timezone: str

    @classmethod
    def fit(cls, log: Frame, timezone: str, **settings: Unpack[PatternKeywords]) -> Self:
        """To what `read_usage` gives, or a frame with `user_id`, `time`, `location_id`, `app_id`.

        `app_id` may be left out. Times with no zone are on the clock of `timezone`. The settings
        are `bin_minutes`, `method`, `seed`, and those of `[usage.aum]`, such as `sweeps`.
        """
        refuse_unknown(settings, PatternKeywords.__annotations__)
        given = dict(settings)
        top = {"seed": given.pop("seed")} if "seed" in given else {}
        aum = {name: given.pop(name) for name in AumSettings.model_fields if name in given}
        section = {"path": "log", "aum": aum, **given}
        checked = validated(Settings, {"timezone": timezone, "usage": section, **top})
        usage: UsageSettings = checked.lookup("usage")

        records = records_of_frame(log, usage.bin_minutes, timezone)
        if records.is_empty():
            raise UserError("The log has no rows to fit.")
        model, assigned = fitting.fit(
            records, usage.bin_minutes, usage.aum, usage.method, checked.seed
        )
        user_patterns = as_table(USER_PATTERNS, list_user_patterns(assigned))
        return cls(
            as_table(PATTERNS, name_patterns(model)), user_patterns, model, assigned, timezone
        )

    @cached_property
    def record_patterns(self) -> pl.DataFrame:
        """The table `record_patterns`."""
        return as_table(RECORD_PATTERNS, fitting.record_patterns(self._model, self._assigned))

    @cached_property
    def user_segments(self) -> pl.DataFrame:
        """The table `user_segments`."""
        return as_table(USER_SEGMENTS, segment_users(self.user_patterns, self.patterns))

    def transform(self, later: Frame) -> pl.DataFrame:
        """The `usage_records` of a log, with each record's likeliest `pattern_id`.

        `probability` is that pattern's chance. Each record is judged alone, and the fit does not
        change. For a user that the fit never saw, only the time tells.
        """
        records = records_of_frame(later, self._model.bin_minutes, self._timezone)
        return likeliest_patterns(self._model, self._assigned, records)

    def __repr__(self) -> str:
        users = self.user_patterns["user_id"].n_unique()
        return f"<UsagePatterns of patterns: {self.patterns.height:,}, users: {users:,}>"
