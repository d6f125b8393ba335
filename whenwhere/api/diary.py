"""From sensor readings to stays and trips, places, routines and days."""

from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

import polars as pl

from whenwhere.api.keywords import refuse_unknown, validated, warn
from whenwhere.api.readings import SmallTable, as_actions, as_corrections, as_labels
from whenwhere.api.staging import as_table
from whenwhere.frames import Frame
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.features.days import measure_days
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.lifelog.places.labels import name_unmatched
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines
from whenwhere.settings import LifelogSettings, Method, Settings
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES


class DiaryKeywords(TypedDict, total=False):
    """The keys of `[lifelog]` that shape a diary. docs/settings.md gives their defaults."""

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
        section = {"sources": [{"path": "readings"}], **settings}
        checked = validated(Settings, {"timezone": timezone or "UTC", "lifelog": section})
        lifelog: LifelogSettings = checked.lookup("lifelog")
        names = None if labels is None else as_labels(labels)
        actions, notices = as_actions(readings, timezone, lifelog.follow_timezones)

        events, truths = detect_events(actions, lifelog.events), None
        if corrections is not None:
            truths = as_corrections(corrections, timezone or actions["timezone"][0])
            events = correct_events(events, truths, actions, lifelog.events)
            if unused := name_unused(truths, events):
                notices.append(f"Some corrections are not used: {unused}.")
        events = as_table(EVENTS, events)
        places = as_table(PLACES, list_places(events, names, lifelog.label_radius_m))
        found = find_routines(events, lifelog.lambda_minutes, lifelog.method)
        routines = as_table(EVENT_CLUSTERS, label_routines(found, events, places, names))
        diary = as_table(DIARY, write_diary(events, places, routines, lifelog.method))
        if names is not None and (unmatched := name_unmatched(names, diary)):
            notices.append(f"Some labels are not used: {unmatched}.")
        warn(notices)
        legs = as_table(LEGS, cut_legs(actions, events, truths))
        days = as_table(DAILY_FEATURES, measure_days(actions, diary, legs))
        return cls(events, places, routines, days, legs)

    def __repr__(self) -> str:
        sizes = (f"{name}: {rows.height:,}" for name, rows in vars(self).items())
        return f"<Diary of {', '.join(sizes)}>"
