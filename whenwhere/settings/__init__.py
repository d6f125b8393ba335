"""Every key of `whenwhere.toml`: its type, its default, and the keys that it goes with."""

import datetime as dt
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from whenwhere.geography.calendars import check_country
from whenwhere.settings.day_parts import QUARTERS, check_day_parts
from whenwhere.settings.section import Count, Positive, Section, Text, Zone
from whenwhere.settings.sources import (
    DATE_IN_PATH,
    FORMATS_WITHOUT_POSITIONS,
    OR_ITS_PATH,
    USER_IN_PATH,
    KeptSource,
    LogSource,
    Paths,
    SensorSource,
    SideTable,
    Source,
    TimedSideTable,
    ZoneSource,
    check_encoding,
    refuse_user_in_path,
)

__all__ = [
    "DATE_IN_PATH",
    "FORMATS_WITHOUT_POSITIONS",
    "MINUTES_PER_DAY",
    "USER_IN_PATH",
    "AumSettings",
    "EventSettings",
    "KeptSource",
    "LifelogSettings",
    "LogSource",
    "Method",
    "Period",
    "PrivacySettings",
    "Section",
    "SensorSource",
    "Settings",
    "Source",
    "UsageSettings",
    "ZoneSource",
    "check_encoding",
]

MINUTES_PER_DAY = 24 * 60
_ONLY_FOR_PAPER = 'is only for method = "paper". Set that, or remove it'


def _divides_the_day(minutes: int) -> int:
    if MINUTES_PER_DAY % minutes:
        raise ValueError(f"{minutes} does not divide a day of {MINUTES_PER_DAY} minutes")
    return minutes


Method = Literal["best", "paper"]


class AumSettings(Section):
    """Holds `[usage.aum]`, the app usage model. Defaults are those of Wang et al., section 5.3."""

    sweeps: Count = 50
    """M in the paper."""
    initial_patterns: Annotated[Count, Field(le=1000)] = 48
    """K₀."""
    merge_patterns: Annotated[bool, Field(strict=True)] | None = None
    """See [Methods](../methods/papers.md#the-number-of-patterns). Left out: on, but off for
    `"paper"`."""
    new_pattern_concentration: Annotated[Positive, Field(le=1000)] = 50.0
    """ε."""
    location_prior: Positive = 0.1
    """β. Only for `"paper"`: the default learns its own."""
    app_prior: Positive = 0.1
    """γ, likewise."""


class UsageSettings(KeptSource):
    """Holds `[usage]`: the log, its side tables and its model."""

    path: Paths = Field(default=[])
    """As for any log. Left out: the log is made from the lifelog's apps."""
    ignore_columns: list[Text] = Field(default=[])
    """Columns that are not read, and that [no warning names](inputs.md#kinds-of-log)."""
    bin_minutes: Annotated[Count, AfterValidator(_divides_the_day)] = 30
    """The width of a record. It must divide a day."""
    window_days: Annotated[Count, Field(le=36500)] = 56
    """How many of a large log's last days [models, homes and flows](../how-to/nights.md#the-window)
    use."""
    method: Method = "best"
    """Of patterns, predictions and personal traces (not to hand out); `"paper"` is as published."""
    slow_baselines: Annotated[bool, Field(strict=True)] = False
    """Also score `hmm`, `nn`, `single`, `nb`, `rf` and `tan`."""
    h3_resolution: Annotated[int, Field(ge=0, le=15, strict=True)] = 8
    """Of the cells made from coordinates; 8 is about 0.7 km²."""
    poi_radius_m: Positive = 2000.0
    """A POI farther than this from every tower counts nowhere."""
    locations: SideTable | None = None
    """A side table of towers and their positions."""
    pois: SideTable | None = None
    """A side table of points of interest. Left out: those of `osm`."""
    apps: SideTable | None = None
    """A side table of apps' categories."""
    zones: Annotated[ZoneSource, OR_ITS_PATH] | None = None
    """The [zones](inputs.md#zones): polygons, or a side table of each location's zone."""
    zone_h3_resolution: Annotated[int, Field(ge=0, le=15, strict=True)] = 6
    """Of the cells that are the zones without that table; 6 is about 36 km²."""
    subscribers: SideTable | None = None
    """A side table of each user's [type of device](inputs.md#subscribers)."""
    rules: SideTable | None = None
    """A side table that names the app behind each request of an access log."""
    aum: AumSettings = AumSettings()

    @model_validator(mode="after")
    def _refuse_keys_that_lack_another(self) -> Self:
        if self.method != "paper":
            self.aum._refuse_given(["location_prior", "app_prior"], _ONLY_FOR_PAPER)
        if both := set(self.ignore_columns) & set(self.mapped_columns):
            raise ValueError(f"{min(both)!r} is in both columns and ignore_columns. Keep one")
        if self.zones:
            self._refuse_given(["zone_h3_resolution"], "has no effect with zones. Keep one")
        for name in ("zones", "subscribers"):
            if (source := getattr(self, name)) and source.format != "table":
                raise ValueError(f"{name}.format: the file's ending tells its kind. Remove it")
        if self.rules and self.rules.format != "table":
            raise ValueError("rules.format: rules are always a table. Remove it")
        for name in ("locations", "pois", "apps", "zones", "subscribers", "rules"):
            refuse_user_in_path(name, getattr(self, name))
        return self


Period = Literal["day", "week", "month"]
_PERIOD_DAYS = {"day": 1, "week": 7, "month": 31}


class PrivacySettings(Section):
    """Holds `[privacy]`: the terms of the next release."""

    epsilon: Annotated[Positive, Field(ge=0.001)] = 1.0
    """What one release spends; at least 0.001."""
    delta: Annotated[Positive, Field(lt=1)] = 1e-9
    """Its δ."""
    public_side_tables: Annotated[bool, Field(strict=True)] = False
    """`usage.locations`, `.apps` and `.zones` were not made from the log, and may be exported."""
    period: Period | None = None
    """Protects a user's rows [in each such period](../methods/privacy.md#a-regular-feed), not for
    all time."""
    draw_finished_periods: Annotated[bool, Field(strict=True)] = True
    """With `period`, the schedule goes on from the last period that was drawn."""
    id_lifetime: Period | None = None
    """How long an id lasts, if ids are replaced. The datasheets say so."""

    @model_validator(mode="after")
    def _refuse_keys_without_a_period(self) -> Self:
        if not self.period:
            self._refuse_given(["draw_finished_periods"], "needs privacy.period")
        return self


class EventSettings(Section):
    """Holds the keys of `[lifelog]` that decide its events."""

    method: Method = "best"
    """Of events, routines, anomalies and `contrast_sets`. `"paper"` is as published."""
    shortest_stay_minutes: Positive = 5.0
    """A shorter halt is part of a trip. Not for `"paper"`."""
    longest_silence_hours: Positive = 12.0
    """A longer silence is `unknown`, unless only movement is logged. Not for `"paper"`."""
    delta_t_minutes: Positive = 5.0
    """δt, only for `"paper"`: the length of a frame, and the longest silence between fixes."""
    delta_d_m: Positive = 800.0
    """δd, only for `"paper"`: a frame that covers more is moving."""
    place_radius_m: Positive | None = None
    """From stay to place, and place to label. Left out: 70 (`"paper"`: 200), and 200."""

    @property
    def place_reach_m(self) -> float:
        """Returns how far a stay may lie from its place."""
        return self.place_radius_m or (200.0 if self.method == "paper" else 70.0)


class LifelogSettings(EventSettings):
    """Holds `[lifelog]`: the sources, and how the diary is made from them."""

    sources: Annotated[list[SensorSource], Field(min_length=1)]
    """One `[[lifelog.sources]]` for each set of files."""
    lambda_minutes: Positive = 30.0
    """λ: how far the starts and the ends of one routine may differ."""
    omega: Annotated[int, Field(ge=0, strict=True)] = 2
    """ω: events contrast if more actions than this differ."""
    contrast_error_rate: Annotated[Positive, Field(lt=1)] = 0.05
    """A user's chance of any false row in `action_contrasts`."""
    follow_timezones: Annotated[bool, Field(strict=True)] = True
    """Local time moves with a person's fixes. Turn it off if coordinates are disguised."""
    labels: SideTable | None = None
    """A side table of [labels](../how-to/diary.md#labels)."""
    corrections: TimedSideTable | None = None
    """A side table of [corrections](../how-to/diary.md#corrections). It takes the keys of any
    log."""
    apps: SideTable | None = None
    """A side table of apps' categories."""
    segments: Annotated[dict[Text, str], AfterValidator(check_day_parts)] = QUARTERS
    """The [parts of the day](features.md#spans) in `segment_features`, by name."""
    surveys: TimedSideTable | None = None
    """A side table of [answers](features.md#surveys). It takes the keys of any log."""
    survey_hours: Annotated[float, Field(ge=0.01, le=24 * 366, strict=True)] = 24.0
    """How many hours before each answer `survey_features` measures."""
    participants: TimedSideTable | None = None
    """A side table of a study's [people and their devices](../how-to/participants.md)."""

    @model_validator(mode="after")
    def _refuse_zone_of_participants(self) -> Self:
        if self.participants:
            why = "is not for participants, whose dates are in their home zone. Remove it"
            self.participants._refuse_given(["input_timezone"], why)
        return self

    @model_validator(mode="after")
    def _refuse_keys_of_the_other_method(self) -> Self:
        if self.method == "paper":
            keys = ["shortest_stay_minutes", "longest_silence_hours"]
            self._refuse_given(keys, 'is not for method = "paper". Remove one of them')
        else:
            self._refuse_given(["delta_t_minutes", "delta_d_m"], _ONLY_FOR_PAPER)
        refuse_user_in_path("apps", self.apps)
        return self

    @property
    def events(self) -> EventSettings:
        """Returns only the keys that decide events, so that others leave the events current."""
        keys = set(EventSettings.model_fields)
        return EventSettings(**self.model_dump(include=keys))

    @property
    def label_radius_m(self) -> float:
        """Returns how far a label that is given by coordinates may lie from its place."""
        return self.place_radius_m or 200.0


class Settings(Section):
    """Holds the whole of `whenwhere.toml`."""

    timezone: Zone
    """The IANA zone of times of day, nights and dates."""
    country: Annotated[Text, AfterValidator(check_country)] | None = None
    """Gives [weekends and holidays](../how-to/calendar.md), as `"IR"`. Left out: Saturday and
    Sunday."""
    calendar: SideTable | None = None
    """A side table of
    [your own days off and working days](../how-to/calendar.md#your-own-dates)."""
    osm: Text | None = None
    """An [OpenStreetMap extract](../how-to/openstreetmap.md), for POIs, names of places and
    maps."""
    shards: Annotated[Count, Field(le=512)] | None = None
    """Partitions of users, up to 512. Left out: chosen once, from the input's size."""
    threads: Count | None = None
    """Shards worked on at once. Left out: one for each core."""
    scheduler: Text | None = None
    """The address of a [Dask scheduler](../how-to/operation.md#a-cluster), such as
    `"tcp://head:8786"`."""
    cloud_metadata: Annotated[bool, Field(strict=True)] = False
    """Ask the cloud's metadata service for
    [credentials](../how-to/object-storage.md#credentials)."""
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 0
    """Of the fit, the samples of users and the synthetic traces; never of the privacy noise."""
    first_date: dt.date | None = Field(None, alias="from")
    """The first local date to keep."""
    last_date: dt.date | None = Field(None, alias="to")
    """The last."""
    keep_days: Annotated[Count, Field(le=36500)] | None = None
    """[Retention](../how-to/history.md#retention): how many of a log's last dates to keep. Left
    out: all."""
    skip: list[Text] = Field(default=[])
    """Tables to [leave out](../how-to/nights.md#only-what-you-want), with all that rests on
    them."""
    given_usage: UsageSettings | None = Field(None, alias="usage")
    privacy: PrivacySettings = PrivacySettings()
    lifelog: LifelogSettings | None = None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.given_usage and not (self.given_usage.path or self.is_usage_from_lifelog):
            raise ValueError("usage.path is required")
        if not (self.usage or self.lifelog):
            raise ValueError("there is no input. Add a [usage] or [[lifelog.sources]] with a path")
        if self.first_date and self.last_date and self.first_date > self.last_date:
            raise ValueError(f"from ({self.first_date}) is after to ({self.last_date})")
        period = self.privacy.period
        if period and self.keep_days and self.keep_days <= (days := _PERIOD_DAYS[period]):
            raise ValueError(
                f"keep_days must be over {days}, or a {period} is cut before it can be released"
            )
        refuse_user_in_path("calendar", self.calendar)
        return self

    @model_validator(mode="after")
    def _refuse_keys_without_their_input(self) -> Self:
        usage = self.usage
        if self.is_usage_from_lifelog and self.given_usage:
            self.given_usage._refuse_given(
                [
                    *KeptSource.model_fields.keys() - {"path"},
                    "ignore_columns",
                    "h3_resolution",
                    "rules",
                    "subscribers",
                    "zones",
                    "zone_h3_resolution",
                ],
                "in [usage] needs usage.path: without it, the usage log is made from the lifelog",
            )
        if self.given_usage and not (self.given_usage.pois or self.osm):
            why = "in [usage] needs pois, or osm. Add one of them, or remove it"
            self.given_usage._refuse_given(["poi_radius_m"], why)
        if self.privacy.model_fields_set and (self.is_usage_from_lifelog or not usage):
            raise ValueError("[privacy] is for the release of a usage log, and needs usage.path")
        has_lists = usage and (usage.locations or usage.apps or usage.zones)
        if self.privacy.public_side_tables and not has_lists:
            raise ValueError(
                "privacy.public_side_tables needs usage.locations or usage.apps or usage.zones"
            )
        if self.scheduler:
            self._refuse_given(["threads"], "has no effect with a scheduler: its workers decide")
        return self

    @property
    def is_usage_from_lifelog(self) -> bool:
        """Returns whether the usage log is to be made from the lifelog."""
        sources = self.lifelog.sources if self.lifelog else []
        has_log = self.given_usage is not None and bool(self.given_usage.path)
        return not has_log and any(source.may_hold_apps for source in sources)

    @property
    def takes_pois_from_osm(self) -> bool:
        """Returns whether the usage log's POIs come from the extract, for want of a table."""
        return bool(self.osm and self.usage and not self.usage.pois)

    @property
    def lifelog_may_locate(self) -> bool:
        """Returns whether the lifelog could give stays, and so locations to its usage log."""
        return self.lifelog is not None and any(s.may_locate for s in self.lifelog.sources)

    @property
    def usage(self) -> UsageSettings | None:
        """Returns `[usage]` as given or, for a log that is made from the lifelog, as implied."""
        if not (self.is_usage_from_lifelog and self.lifelog):
            return self.given_usage
        usage = self.given_usage or UsageSettings()
        return usage.model_copy(update={"apps": usage.apps or self.lifelog.apps})

    def lookup(self, dotted_name: str) -> Any:  # noqa: ANN401
        """Returns a setting such as `usage.bin_minutes`, or None if its section is absent."""
        value: Any = self
        for name in dotted_name.split("."):
            value = value and getattr(value, name)
        return value
