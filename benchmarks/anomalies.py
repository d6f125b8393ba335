"""Precision and recall of anomalies, on invented people with odd days planted, as Markdown.

Usage: python benchmarks/anomalies.py
"""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.api.readings import as_actions
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines

PEOPLE, DAYS, TRIP_HOURS, FIX_HOURS = 20, 70, 0.3, 1 / 12
MONDAY = dt.datetime(2025, 1, 6, tzinfo=dt.UTC)
WORK_KM, HAUNTS_KM = 6.0, (-1.5, -3.0, 2.0)
KINDS = ("new place", "odd hour", "odd weekday", "long stay", "short stay")
Visit = tuple[float, float, float]
"""Its start and end in hours, and its place in km north of home."""


def usual_day(weekday: int, spread_hours: float, random: np.random.Generator) -> list[Visit]:
    """Work on weekdays, and on some days a familiar place."""
    visits = []
    if weekday < 5:
        visits.append((*random.normal((9, 17), spread_hours), WORK_KM))
    if random.random() < 0.4:
        start = random.uniform(20, 21) if visits else random.uniform(10, 19)
        visits.append((start, start + random.uniform(0.5, 2), random.choice(HAUNTS_KM)))
    return visits


def odd_visit(kind: str, random: np.random.Generator) -> Visit:
    """The only visit of its day."""
    hour, uniform = random.uniform(10, 15), random.uniform
    return {
        "new place": (hour, hour + uniform(1, 3), uniform(8, 15)),
        "odd hour": (hour - 9, hour - 1, WORK_KM),
        "odd weekday": (9, 17, WORK_KM),
        "long stay": (9, uniform(21, 23.5), WORK_KM),
        "short stay": (9, uniform(9.5, 13), WORK_KM),
    }[kind]


def person(
    spread_hours: float, planted: dict[int, str], random: np.random.Generator
) -> tuple[pl.DataFrame, list[Visit]]:
    """Noisy fixes, and the odd visits, one for each day that is `planted` with a kind."""
    waypoints, odd = [(0.0, 0.0)], []
    for day in range(DAYS):
        is_odd = day in planted
        visits = (
            [odd_visit(planted[day], random)]
            if is_odd
            else usual_day(day % 7, spread_hours, random)
        )
        for start, end, km in visits:
            start, end = max(24 * day + start, waypoints[-1][0] + 2 * TRIP_HOURS), 24 * day + end
            waypoints += [
                (start - TRIP_HOURS, 0),
                (start, km),
                (max(start, end), km),
                (max(start, end) + TRIP_HOURS, 0),
            ]
            odd += [(start, end, km)] * is_odd
    hours = np.arange(0, 24 * DAYS, FIX_HOURS)
    km = np.interp(hours, *zip(*waypoints, strict=True)) + random.normal(0, 0.015, len(hours))
    fixes = pl.DataFrame({"hours": hours, "latitude": 50 + km / 111.2}).select(
        "latitude",
        longitude=8.0,
        time=MONDAY + pl.duration(seconds=(3600 * pl.col("hours")).round()),
    )
    return fixes, odd


def anomalies(fixes: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The anomalies' `start` and `end` in hours, and the number of all events."""
    events = detect_events(as_actions(fixes, "UTC", False)[0])
    places = list_places(events)
    routines = label_routines(find_routines(events), events, places, None)
    found = write_diary(events, places, routines).filter("is_anomaly")
    hours = (pl.col("start_time", "end_time") - MONDAY).dt.total_seconds() / 3600
    return found.select(hours.name.map(lambda name: name.removesuffix("_time"))), events.height


def score(spread_hours: float, kinds: tuple[str, ...]) -> str:
    """An anomaly is right if it is the odd visit, or a trip or a stay at home beside it."""
    random, reach = np.random.default_rng(0), 2 * TRIP_HOURS
    flagged = right = events = 0
    recalled = np.zeros(len(kinds))
    for _ in range(PEOPLE):
        weeks = random.permutation(DAYS // 7)
        days = [
            7 * week + (6 if kind == "odd weekday" else random.integers(5))
            for week, kind in zip(weeks, kinds, strict=False)
        ]
        fixes, odd = person(spread_hours, dict(zip(days, kinds, strict=True)), random)
        found, size = anomalies(fixes)
        start, end = found["start"].to_numpy()[:, None], found["end"].to_numpy()[:, None]
        first, last, _ = np.reshape(odd, (-1, 3)).T
        recalled[np.argsort(days)] += (
            (start < (first + last) / 2) & (end > (first + last) / 2)
        ).any(axis=0)
        right += ((start < last + reach) & (end > first - reach)).any(axis=1).sum()
        flagged, events = flagged + found.height, events + size
    recalls = ", ".join(
        f"{kind} {count / PEOPLE:.2f}" for kind, count in zip(kinds, recalled, strict=True)
    )
    scores = (
        f"{right / flagged:.2f} | {recalled.mean() / PEOPLE:.2f} | {recalls}" if kinds else " | |"
    )
    return f"| {60 * spread_hours:.0f} min | {len(kinds)} | {flagged / events:.1%} | {scores} |"


if __name__ == "__main__":
    print("| Spread of working hours | Planted each | Anomalies | Precision | Recall | By kind |")
    for spread_hours in (0.25, 1.0):
        for kinds in (KINDS, ()):
            print(score(spread_hours, kinds))
