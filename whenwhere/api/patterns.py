"""The app usage model, fitted to a frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict, Unpack

import polars as pl

from whenwhere.api.calendars import as_calendar
from whenwhere.api.docstrings import lists_columns
from whenwhere.api.keywords import refuse_unknown, validated
from whenwhere.api.readings import SmallTable
from whenwhere.api.staging import as_table
from whenwhere.base.errors import UserError
from whenwhere.inputs.frames import Frame
from whenwhere.settings import AumSettings, Method, Settings, UsageSettings
from whenwhere.tables.usage import (
    PATTERNS,
    RECORD_PATTERNS,
    USAGE_RECORDS,
    USER_PATTERNS,
    USER_SEGMENTS,
)
from whenwhere.usage.aum import fitting
from whenwhere.usage.aum.habits import habits_of_records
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
@lists_columns(PATTERNS, USER_PATTERNS)
class UsagePatterns:
    """Holds the patterns in a usage log. Make one with `UsagePatterns.fit`.

    A record is what one user did in one time bin. A pattern is a time of day that all users share,
    with each user's own locations and apps at that time.

    Attributes
    ----------
    patterns : polars.DataFrame
        The table `patterns`. With no tables of POIs and apps, a name says only when.
    user_patterns : polars.DataFrame
        The table `user_patterns`: each user's locations and apps in each of their patterns.
    """

    patterns: pl.DataFrame
    user_patterns: pl.DataFrame
    _model: Patterns
    _assigned: pl.DataFrame
    _timezone: str

    @classmethod
    def fit(
        cls,
        log: Frame,
        timezone: str,
        *,
        country: str | None = None,
        calendar: SmallTable | None = None,
        **settings: Unpack[PatternKeywords],
    ) -> Self:
        """Fits the app usage model of Wang et al. (2019) to a log, by Gibbs sampling.

        Parameters
        ----------
        log : Polars or pandas frame
            What `read_usage` returns, or rows with `user_id`, `time`, `location_id` and `app_id`.
            A row is one use, or `count` of them. A log without apps may leave out `app_id`.
        timezone : str
            The IANA zone of times of day and dates, such as "Europe/Paris". Times with no zone
            are on its clock.
        country : str, default=None
            An ISO code such as "IR", which gives the weekend and the public holidays. None means
            that Saturday and Sunday are off.
        calendar : frame or path, default=None
            Your own days: a `date`, with a `day_type` of "off" or "working".
        bin_minutes : int, default=30
            The length of a time bin, in minutes. It must divide a day.
        method : {"best", "paper"}, default="best"
            The variant of the model. "paper" is the one that was published.
        seed : int, default=0
            The seed of the sampler. The same log and seed give the same fit.
        sweeps : int, default=50
            How many times each record's pattern is redrawn, the paper's M.
        initial_patterns : int, default=48
            The number of patterns to start from, the paper's K₀.
        merge_patterns : bool, default=None
            Whether to merge patterns that the log cannot tell apart. None means yes, except for
            "paper".
        new_pattern_concentration : float, default=50.0
            How readily a record starts a new pattern, the paper's ε.
        location_prior : float, default=0.1
            Only for "paper": the imagined uses of each location in a user's pattern, its β.
        app_prior : float, default=0.1
            Only for "paper": the imagined uses of each app in a user's pattern, its γ.

        Returns
        -------
        UsagePatterns
            The fit, whose patterns' ids count from 0.
        """
        refuse_unknown(settings, [*PatternKeywords.__annotations__, "country", "calendar"])
        days = as_calendar(country, calendar)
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
            records, usage.bin_minutes, usage.aum, usage.method, checked.seed, calendar=days
        )
        user_patterns = as_table(USER_PATTERNS, list_user_patterns(assigned))
        return cls(
            as_table(PATTERNS, name_patterns(model)), user_patterns, model, assigned, timezone
        )

    @cached_property
    @lists_columns(RECORD_PATTERNS)
    def record_patterns(self) -> pl.DataFrame:
        """Returns the pattern of each record of the fitted log, as a Polars frame."""
        return as_table(RECORD_PATTERNS, fitting.record_patterns(self._model, self._assigned))

    @cached_property
    @lists_columns(USER_SEGMENTS)
    def user_segments(self) -> pl.DataFrame:
        """Returns each user's segment, such as "night workers", as a Polars frame."""
        tables = self._assigned, self.user_patterns, self.patterns
        habits = habits_of_records(*tables, self._model.bin_minutes, self._model.calendar)
        return as_table(USER_SEGMENTS, segment_users(habits))

    @lists_columns(USAGE_RECORDS)
    def transform(self, later: Frame) -> pl.DataFrame:
        """Gives each record of another log its likeliest pattern, and leaves the fit as it is.

        Each record is judged alone. For a user that the fit never saw, only the time tells.

        Parameters
        ----------
        later : Polars or pandas frame
            A log with the columns that `fit` takes.

        Returns
        -------
        polars.DataFrame
            The log's `usage_records`, with two more columns: the record's `pattern_id`, and that
            pattern's `probability`, from 0 to 1.
        """
        records = records_of_frame(later, self._model.bin_minutes, self._timezone)
        return likeliest_patterns(self._model, self._assigned, records)

    def __repr__(self) -> str:
        users = self.user_patterns["user_id"].n_unique()
        return f"<UsagePatterns of patterns: {self.patterns.height:,}, users: {users:,}>"
