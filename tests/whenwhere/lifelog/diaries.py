"""Builders of lifelogs with a known diary."""

import numpy as np
import polars as pl

from tests.support import MONDAY, actions
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.settings import EventSettings


def track(sensor, whats, step=5, start=0):
    return [(start + step * at, sensor, what) for at, what in enumerate(whats)]


def spans(rows, **settings):
    """Each event's state, and its start and end in whole minutes."""
    events = detect_events(
        actions(rows) if isinstance(rows, list) else rows, EventSettings(**settings)
    )
    minutes = (pl.col("start_time", "end_time") - MONDAY).dt.total_minutes()
    return events.select("state", minutes).rows()


def walked(waypoints, step=2, noise_m=0, seed=0):
    """Fixes along straight lines through (minute, metres north)."""
    minutes, metres = zip(*waypoints, strict=True)
    times = np.arange(minutes[0], minutes[-1] + 1e-6, step)
    north = np.interp(times, minutes, metres) + np.random.default_rng(seed).normal(
        0, noise_m, len(times)
    )
    return [(float(time), "location", float(at)) for time, at in zip(times, north, strict=True)]


def lived(*stays):
    """Fixes from stays of (start hour, end hour, metres north), with travel between them."""
    return walked([(60 * hour, metres) for *hours, metres in stays for hour in hours])


def working_weeks(days, office_m=5000):
    """At the office from 9 to 17 on weekdays, at the gym until 19 on Tuesdays, else home."""
    stays, home_since = [], 0
    for day in range(days):
        if day % 7 < 5:
            stays += [(home_since, 24 * day + 8.5, 0), (24 * day + 9, 24 * day + 17, office_m)]
            home_since = 24 * day + 17.5
        if day % 7 == 1:
            stays.append((24 * day + 17.5, 24 * day + 19, 2000))
            home_since = 24 * day + 19.3
    return lived(*stays, (home_since, 24 * days, 0))
