"""The groups of a user's events that are held against each other, and their names in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags
from whenwhere.geography.calendars import Calendar
from whenwhere.lifelog.wording import WEEKDAYS, clock_text
from whenwhere.settings.day_parts import QUARTERS

MIN_EVENTS = 4
"""A test needs this many events in its group, in the rest, and with its action."""
_QUARTER_S = 6 * 3600


class Group(NamedTuple):
    """Marks the events that are compared with the rest. `text` and `others` name the two sides."""

    name: str
    inside: Flags
    text: str
    others: str
    cluster_id: int | None = None
    place_id: int | None = None


class Comparison(NamedTuple):
    """Marks some of a user's events, and holds the groups that are compared within those."""

    kind: str
    events: Flags
    groups: list[Group]


def name_routines(routines: pl.DataFrame) -> pl.DataFrame:
    """Returns each routine's `routine_text`, such as "stays at Work from about 09:00"."""
    what = (
        pl.when(pl.col("state") == "moving")
        .then(pl.format("trips ({})", "label").fill_null("trips"))
        .otherwise(pl.format("stays at {}", pl.col("label").fill_null("an unknown place")))
    )
    text = pl.format("{} from about {}", what, clock_text((60 * pl.col("start_hour")).round()))
    return routines.select("user_id", "cluster_id", routine_text=text)


def comparisons(events: pl.DataFrame, calendar: Calendar) -> Iterator[Comparison]:
    """Yields the comparisons of one user's stays and trips, given in order with `routine_text`."""
    everything = np.ones(events.height, np.bool_)
    is_stay = (events["state"] == "stationary").to_numpy()
    middle = events["local_start_time"] + (events["end_time"] - events["start_time"]) / 2
    is_weekend = calendar.are_days_off(middle.to_numpy())

    def by_weekend(what: str, cluster_id: int | None = None) -> list[Group]:
        sides = ("weekend", is_weekend, "at weekends"), ("weekdays", ~is_weekend, "on weekdays")
        return [
            Group(name, inside, f"{what} {when}", other[2], cluster_id)
            for (name, inside, when), other in zip(sides, sides[::-1], strict=True)
        ]

    yield Comparison("weekday_weekend", everything, by_weekend("stays and trips"))
    # That stays hold more than trips would be no finding.
    yield Comparison("trips_stays", everything, [Group("trips", ~is_stay, "trips", "stays")])

    place = events["place_id"].fill_null(-1).to_numpy()
    places = [
        Group(
            "place",
            place == one,
            f"stays at {label or f'place {one}'}",
            "stays elsewhere",
            None,
            one,
        )
        for one, label, _ in _large_groups(events, "place_id", "place_label")
    ]
    yield Comparison("between_places", place >= 0, places)

    routine = events["cluster_id"].fill_null(-1).to_numpy()
    routines = _large_groups(events, "cluster_id", "routine_text")
    groups = [
        Group("routine", routine == one, text, "events of other routines", one)
        for one, text, _ in routines
    ]
    yield Comparison("between_routines", routine >= 0, groups)
    weekday = events["local_date"].dt.weekday().to_numpy()
    for one, text, size in routines:
        is_later = np.cumsum(routine == one) > size / 2
        groups = [
            *by_weekend(text, one),
            Group("later half", is_later, f"later {text}", "earlier ones", one),
            Group("earlier half", ~is_later, f"earlier {text}", "later ones", one),
            *(
                Group(day, weekday == number, f"{text} on {day}s", "on other days", one)
                for number, day in enumerate(WEEKDAYS, 1)
            ),
        ]
        yield Comparison("within_routine", routine == one, groups)


def quarter_of(local_time: pl.Expr) -> pl.Expr:
    """Returns the number of each time's night, morning, afternoon or evening, counted from 1970."""
    return local_time.dt.epoch("s") // _QUARTER_S


def quarter_days(events: pl.DataFrame) -> pl.DataFrame:
    """Returns each `quarter` of a day that these events touch, with the minutes that they cover.

    Times of day are compared in these, because one stay at home may span all four.
    """
    start, end, quarter = pl.col("local_start_time"), pl.col("local_end_time"), pl.col("quarter")
    from_s = pl.max_horizontal(start.dt.epoch("s"), quarter * _QUARTER_S)
    to_s = pl.min_horizontal(end.dt.epoch("s"), (quarter + 1) * _QUARTER_S)
    return (
        events.select(start, end, quarter=pl.int_ranges(quarter_of(start), quarter_of(end) + 1))
        .explode("quarter")
        .filter(to_s > from_s)
        .group_by("quarter")
        .agg(duration_minutes=(to_s - from_s).sum() / 60)
        .with_columns(local_date=(quarter // len(QUARTERS)).cast(pl.Date))
        .sort("quarter")
    )


def times_of_day(quarters: pl.DataFrame) -> Comparison:
    """Returns the comparison of nights, mornings, afternoons and evenings in `quarter_days`."""
    part = quarters["quarter"].to_numpy() % len(QUARTERS)
    groups = [
        Group(
            name,
            part == n,
            f"{name}s ({6 * n:02}:00 to {6 * n + 6:02}:00)",
            "other quarters of a day",
        )
        for n, name in enumerate(QUARTERS)
    ]
    return Comparison("time_of_day", np.ones(len(part), np.bool_), groups)


def _large_groups(events: pl.DataFrame, id_column: str, text: str) -> list[tuple[int, str, int]]:
    """Returns the id, text and size of each place or routine that has `MIN_EVENTS` or more."""
    # A place is not called "Home" before the person moves in.
    usual = pl.col(text).drop_nulls().mode().min()
    sizes = events.drop_nulls(id_column).group_by(id_column).agg(usual, pl.len())
    return sizes.filter(pl.col("len") >= MIN_EVENTS).sort(id_column).rows()
