"""From sensor readings to stays and trips, places, routines and days."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

import polars as pl

from whenwhere.api.keywords import refuse_unknown, validated, warn
from whenwhere.api.readings import SmallTable, as_actions, as_corrections, as_labels, as_surveys
from whenwhere.api.staging import as_table
from whenwhere.inputs.frames import Frame
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.features.measures import Lifelog
from whenwhere.lifelog.features.spans import measure_days, measure_segments, measure_surveys
from whenwhere.lifelog.features.wide import spread_features
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.lifelog.places.labels import name_unmatched
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines
from whenwhere.settings import LifelogSettings, Method, Settings
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES, SEGMENT_FEATURES, SURVEY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES


class DiaryKeywords(TypedDict, total=False):
    """Lists the keys of `[lifelog]` that `Diary.from_readings` takes as keywords."""

    method: Method
    shortest_stay_minutes: float
    longest_silence_hours: float
    place_radius_m: float
    lambda_minutes: float
    follow_timezones: bool
    delta_t_minutes: float
    delta_d_m: float


@dataclass(frozen=True, repr=False, eq=False)
class Diary:
    """Where each user was, and what recurs. Make one with `from_readings`."""

    events: pl.DataFrame
    """The table `events`: stays, trips and unknown stretches."""
    places: pl.DataFrame
    """The table `places`."""
    routines: pl.DataFrame
    """The table `event_clusters`."""
    days: pl.DataFrame
    """The table `daily_features`."""
    legs: pl.DataFrame
    """The table `legs`: each trip, cut by mode of travel."""
    _lifelog: Lifelog
    _timezone: str

    @classmethod
    def from_readings(
        cls,
        readings: Frame,
        timezone: str | None = None,
        *,
        labels: SmallTable | None = None,
        corrections: SmallTable | None = None,
        **settings: Unpack[DiaryKeywords],
    ) -> Self:
        """From what `read_lifelog` gives, or a frame with `time`, `latitude` and `longitude`.

        Other sensors need `sensor` and `value`, and several people need `user_id`. Times with no
        zone are on the clock of `timezone`. `labels` names places and routines, and `corrections`
        gives true states, places and modes. The settings are `method`, `shortest_stay_minutes`,
        `longest_silence_hours`, `place_radius_m`, `lambda_minutes`, `follow_timezones`, and for
        the paper's method `delta_t_minutes` and `delta_d_m`.
        """
        refuse_unknown(
            settings, [*DiaryKeywords.__annotations__, "timezone", "labels", "corrections"]
        )
        lifelog = _lifelog_settings(timezone or "UTC", settings)
        names = None if labels is None else as_labels(labels)
        actions, notices = as_actions(readings, timezone, lifelog.follow_timezones)

        zone = timezone or actions["timezone"][0]
        events, corrected = detect_events(actions, lifelog.events), None
        if corrections is not None:
            corrected = as_corrections(corrections, zone)
            events = correct_events(events, corrected, actions, lifelog.events)
            if unused := name_unused(corrected, events):
                notices.append(f"Some corrections are not used: {unused}.")
        events = as_table(EVENTS, events)
        places = as_table(PLACES, list_places(events, names, lifelog.label_radius_m))
        found = find_routines(events, lifelog.lambda_minutes, lifelog.method)
        routines = as_table(EVENT_CLUSTERS, label_routines(found, events, places, names))
        diary = as_table(DIARY, write_diary(events, places, routines, lifelog.method))
        if names is not None and (unmatched := name_unmatched(names, diary)):
            notices.append(f"Some labels are not used: {unmatched}.")
        warn(notices)
        legs = as_table(LEGS, cut_legs(actions, events, corrected))
        measured = Lifelog(actions, diary, legs)
        days = as_table(DAILY_FEATURES, measure_days(measured))
        return cls(events, places, routines, days, legs, measured, zone)

    def daily_features(self) -> pl.DataFrame:
        """`days`, with columns for each category of app and each numeric sensor."""
        return spread_features(self.days)

    def segment_features(self, segments: Mapping[str, str] | None = None) -> pl.DataFrame:
        """The same for weeks, and for the day's quarters or such parts as `{"lunch": "12-14"}`."""
        given = {} if segments is None else {"segments": segments}
        rows = measure_segments(self._lifelog, _lifelog_settings(self._timezone, given).segments)
        return spread_features(SEGMENT_FEATURES.conform(rows).collect())

    def survey_features(self, surveys: SmallTable, survey_hours: float = 24.0) -> pl.DataFrame:
        """The same for the hours before each row of `user_id`, `time` and any answers."""
        hours = _lifelog_settings(self._timezone, {"survey_hours": survey_hours}).survey_hours
        answers = as_surveys(surveys, self._timezone)
        if unknown_users := set(answers["user_id"]) - set(self.events["user_id"].unique()):
            warn([f"Some answers are by users with no readings, such as {min(unknown_users)!r}."])
        rows = measure_surveys(self._lifelog, answers, hours, self._timezone)
        return spread_features(SURVEY_FEATURES.conform(rows).collect())

    def __repr__(self) -> str:
        tables = {name: rows for name, rows in vars(self).items() if not name.startswith("_")}
        sizes = (f"{name}: {rows.height:,}" for name, rows in tables.items())
        return f"<Diary of {', '.join(sizes)}>"


def _lifelog_settings(timezone: str, keywords: Mapping[str, object]) -> LifelogSettings:
    """Returns the `[lifelog]` settings with these keywords, or raises if one is invalid."""
    section = {"sources": [{"path": "readings"}], **keywords}
    checked = validated(Settings, {"timezone": timezone, "lifelog": section})
    lifelog: LifelogSettings = checked.lookup("lifelog")
    return lifelog
