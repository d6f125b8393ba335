"""From sensor readings to stays and trips, places, routines and days."""

from collections.abc import Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

import polars as pl

from whenwhere.api.calendars import as_calendar
from whenwhere.api.docstrings import lists_columns
from whenwhere.api.keywords import refuse_unknown, validated, warn
from whenwhere.api.readings import SmallTable, as_actions, as_side_table
from whenwhere.api.staging import as_table
from whenwhere.base.arrays import Ints
from whenwhere.geography.calendars import Calendar
from whenwhere.geography.gazetteer import town_tree
from whenwhere.inputs.frames import Frame
from whenwhere.inputs.shapes import CORRECTIONS, LABELS, SURVEYS
from whenwhere.lifelog.actions.condensing import HOUR, thin
from whenwhere.lifelog.corrections.events import correct_events, name_unused
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_stays, events_of
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.features.measures import Lifelog
from whenwhere.lifelog.features.spans import measure_day_parts, measure_days, measure_surveys
from whenwhere.lifelog.features.wide import spread_features
from whenwhere.lifelog.journeys.summary import list_journeys
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.lifelog.legs.trip_fixes import list_trip_fixes, space_out
from whenwhere.lifelog.places.labels import name_unmatched
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines
from whenwhere.osm.guesses import with_guesses
from whenwhere.settings import EventSettings, LifelogSettings, Method, Settings
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES, SEGMENT_FEATURES, SURVEY_FEATURES
from whenwhere.tables.journeys import JOURNEYS
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENT_CLUSTERS, EVENTS, PLACES

# Neither the legs' labels nor the measures read these columns of the readings.
_NOT_MEASURED = ("latitude", "longitude", "accuracy_m", "rssi", "place_name", "file", "line")
_Spaced = Future[tuple[Fixes, Ints]] | None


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
@lists_columns(EVENTS, PLACES, EVENT_CLUSTERS, LEGS, JOURNEYS)
class Diary:
    """Holds where each user was, and what recurs. Make one with `Diary.from_readings`.

    Attributes
    ----------
    events : polars.DataFrame
        The table `events`: each person's time, cut into stays, trips and unknown stretches.
    places : polars.DataFrame
        The table `places`: where each person stayed.
    routines : polars.DataFrame
        The table `event_clusters`: the stays and trips that recur at about one time of day.
    days : polars.DataFrame
        The table `daily_features`, whose columns the method `daily_features` lists.
    legs : polars.DataFrame
        The table `legs`: each trip, cut by mode of travel.
    journeys : polars.DataFrame
        The table `journeys`: the trips from one destination to the next, and their tours.
    """

    events: pl.DataFrame
    places: pl.DataFrame
    routines: pl.DataFrame
    days: pl.DataFrame
    legs: pl.DataFrame
    journeys: pl.DataFrame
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
        country: str | None = None,
        calendar: SmallTable | None = None,
        **settings: Unpack[DiaryKeywords],
    ) -> Self:
        """Finds the stays, trips, places and routines in sensor readings.

        Parameters
        ----------
        readings : Polars or pandas frame
            What `read_lifelog` returns, or rows with `time`, `latitude` and `longitude` in
            degrees. Other sensors need `sensor` and `value`, and several people need `user_id`.
        timezone : str, default=None
            The IANA zone of times of day and dates, such as "Europe/Paris". Times with no zone
            are on its clock. Only rows from `read_lifelog` can do without it.
        labels : frame or path, default=None
            Names for places and routines: a `label`, with a `place_id`, a `routine_id`, or a
            `latitude` and `longitude`. docs/how-to/diary.md lists the other columns.
        corrections : frame or path, default=None
            What was really so: a `start_time` and `end_time`, with a `state`, `mode` or
            `place_id`. docs/how-to/diary.md lists the other columns.
        country : str, default=None
            An ISO code such as "IR", which gives the weekend and the public holidays. None means
            that Saturday and Sunday are off.
        calendar : frame or path, default=None
            Your own days: a `date`, with a `day_type` of "off" or "working".
        method : {"best", "paper"}, default="best"
            How events and routines are found. "paper" is the method as published.
        shortest_stay_minutes : float, default=5.0
            A shorter halt is part of a trip. Not for "paper".
        longest_silence_hours : float, default=12.0
            A longer silence is `unknown`, unless only movement is logged. Not for "paper".
        place_radius_m : float, default=None
            How far a stay may lie from its place, and a place from its label, in metres. None
            means 70 for a stay (200 for "paper"), and 200 for a label.
        lambda_minutes : float, default=30.0
            How far the starts, and the ends, of one routine's events may differ.
        follow_timezones : bool, default=True
            Whether local time moves with a person's fixes. Turn it off for disguised coordinates.
        delta_t_minutes : float, default=5.0
            Only for "paper": the length of a frame, and the longest silence between fixes.
        delta_d_m : float, default=800.0
            Only for "paper": a frame that covers more metres than this is moving.

        Returns
        -------
        Diary
            Its attributes are the tables. A `UserWarning` names any rows that were not used.
        """
        named = "timezone", "labels", "corrections", "country", "calendar"
        refuse_unknown(settings, [*DiaryKeywords.__annotations__, *named])
        day_types = as_calendar(country, calendar)
        lifelog = _lifelog_settings(timezone or "UTC", settings)
        names = None if labels is None else as_side_table(labels, LABELS, "labels", "UTC")
        actions, notices = as_actions(readings, timezone, lifelog.follow_timezones)

        zone = timezone or actions["timezone"][0]
        corrected = None
        if corrections is not None:
            corrected = as_side_table(corrections, CORRECTIONS, "corrections", zone)
        # Much of each step runs on one core, so a step that does not need it runs beside it.
        with ThreadPoolExecutor(1) as beside:
            thinned = beside.submit(thin, actions.drop(_NOT_MEASURED), HOUR)
            if actions["latitude"].count():
                beside.submit(town_tree)  # which `list_places` will need
            events, spaced = _find_events(actions, corrected, lifelog.events, beside)
            legs = beside.submit(_cut_legs, actions, thinned.result(), events, corrected, spaced)
            places, routines, diary = _describe(events, names, lifelog, day_types)
            journeys = beside.submit(list_journeys, events, legs.result(), places)
            days = measure_days(Lifelog(thinned.result(), diary, legs.result()))
        if corrected is not None and (unused := name_unused(corrected, events)):
            notices.append(f"Some corrections are not used: {unused}.")
        if names is not None and (unmatched := name_unmatched(names, diary)):
            notices.append(f"Some labels are not used: {unmatched}.")
        warn(notices)
        return cls(
            events,
            places,
            routines,
            as_table(DAILY_FEATURES, days),
            legs.result(),
            as_table(JOURNEYS, journeys.result()),
            Lifelog(actions, diary, legs.result()),
            zone,
        )

    @lists_columns(DAILY_FEATURES)
    def daily_features(self) -> pl.DataFrame:
        """Returns measures of each person's behaviour on each day, as a wide frame.

        Returns
        -------
        polars.DataFrame
            The table `daily_features`, without the columns that are null throughout and the sums of
            levels. Its lists are spread into columns for each category of app and each sensor.
        """
        return spread_features(self.days)

    @lists_columns(SEGMENT_FEATURES)
    def segment_features(self, segments: Mapping[str, str] | None = None) -> pl.DataFrame:
        """Returns measures of each person's behaviour in each part of a day and in each week.

        Parameters
        ----------
        segments : dict of str to str, default=None
            The parts of the day by name, in local hours, such as `{"lunch": "11:30-14"}`. None
            means night, morning, afternoon and evening, of six hours each from midnight.

        Returns
        -------
        polars.DataFrame
            The table `segment_features`, with its lists spread as in `daily_features`.
        """
        given = {} if segments is None else {"segments": segments}
        rows = measure_day_parts(self._lifelog, _lifelog_settings(self._timezone, given).segments)
        return spread_features(SEGMENT_FEATURES.conform(rows).collect())

    @lists_columns(SURVEY_FEATURES)
    def survey_features(self, surveys: SmallTable, survey_hours: float = 24.0) -> pl.DataFrame:
        """Returns measures of behaviour in the hours before each answer to a survey.

        Parameters
        ----------
        surveys : frame or path
            Rows with `user_id`, `time` and any columns of answers.
        survey_hours : float, default=24.0
            How many hours before each row's `time` are measured.

        Returns
        -------
        polars.DataFrame
            The table `survey_features`, with its lists spread as in `daily_features`, and a
            column for each of the `answers`.
        """
        hours = _lifelog_settings(self._timezone, {"survey_hours": survey_hours}).survey_hours
        answers = as_side_table(surveys, SURVEYS, "surveys", self._timezone)
        if unknown_users := set(answers["user_id"]) - set(self.events["user_id"].unique()):
            warn([f"Some answers are by users with no readings, such as {min(unknown_users)!r}."])
        rows = measure_surveys(self._lifelog, answers, hours, self._timezone)
        return spread_features(SURVEY_FEATURES.conform(rows).collect())

    def __repr__(self) -> str:
        tables = {name: rows for name, rows in vars(self).items() if not name.startswith("_")}
        sizes = (f"{name}: {rows.height:,}" for name, rows in tables.items())
        return f"<Diary of {', '.join(sizes)}>"


def _find_events(
    actions: pl.DataFrame,
    corrections: pl.DataFrame | None,
    settings: EventSettings,
    beside: Executor,
) -> tuple[pl.DataFrame, _Spaced]:
    """Returns the table `events`, and the believed fixes if the legs can use them too."""
    detected = detect_stays(actions, settings)
    path = detected.observations.path
    spaced = None if path is None else beside.submit(space_out, path)
    events = events_of(detected, settings)
    if corrections is not None:
        events = correct_events(events, corrections, actions, settings)
    return as_table(EVENTS, events), spaced


def _describe(
    events: pl.DataFrame, labels: pl.DataFrame | None, lifelog: LifelogSettings, calendar: Calendar
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Returns the tables `places`, `event_clusters` and `diary`."""
    places = list_places(events, labels, lifelog.label_radius_m, calendar)
    places = as_table(PLACES, with_guesses(places, None))
    found = find_routines(events, lifelog.lambda_minutes, lifelog.method, calendar=calendar)
    routines = as_table(EVENT_CLUSTERS, label_routines(found, events, places, labels))
    diary = write_diary(events, places, routines, lifelog.method, calendar)
    return places, routines, as_table(DIARY, diary)


def _cut_legs(
    actions: pl.DataFrame,
    thinned: pl.DataFrame,
    events: pl.DataFrame,
    corrections: pl.DataFrame | None,
    spaced: _Spaced,
) -> pl.DataFrame:
    """Returns the table `legs`."""
    trip_fixes = list_trip_fixes(actions.lazy(), events, spaced.result() if spaced else None)
    return as_table(LEGS, cut_legs(thinned, events, corrections, trip_fixes=trip_fixes))


def _lifelog_settings(timezone: str, keywords: Mapping[str, object]) -> LifelogSettings:
    """Returns the `[lifelog]` settings with these keywords, or raises if one is invalid."""
    section = {"sources": [{"path": "readings"}], **keywords}
    checked = validated(Settings, {"timezone": timezone, "lifelog": section})
    lifelog: LifelogSettings = checked.lookup("lifelog")
    return lifelog
