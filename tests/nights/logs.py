"""Seeded days of a usage log and of a lifelog, as the lines of a CSV file."""

import datetime as dt

import numpy as np

from tests.support import METRES_PER_DEGREE, write_project

FIRST = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
USAGE = '[usage]\npath = "logs/*"\nwindow_days = 6\n[usage.aum]\nsweeps = 12\n'
LIFELOG = '[[lifelog.sources]]\npath = "logs/*"\n'
HEADERS = {
    USAGE: "user_id,time,location_id,app_id,bytes",
    LIFELOG: "user_id,time,sensor,value,latitude,longitude",
}


def date(day):
    return (FIRST + dt.timedelta(day)).date()


def _time(day, second):
    return f"{FIRST + dt.timedelta(day, int(second)):%FT%TZ}"


def usage_day(day, version=0):
    """Every version has the same users and instants."""
    times, rng = np.random.default_rng(day), np.random.default_rng([day, version])
    return [
        f"u{user},{_time(day, second)},t{user + (9 < second / 3600 < 17)},a{rng.integers(4)},{day}"
        for user in range(5)
        for second in np.sort(times.choice(86_400, 12, replace=False))
    ]


def lifelog_day(day, version=0):
    """Two people go to work and back. One is silent for some days, and sleeps at work on others."""
    rng, lines = np.random.default_rng([day, version]), []
    for user in ("ann", "bob"):
        if user == "bob" and day % 13 in (5, 6, 7):
            continue
        back_h = 30 if user == "bob" and day % 4 == 0 else 17
        for minute in range(0, 1440, 10):
            away = np.clip(min(minute / 60 - 8, back_h - minute / 60) * 2, 0, 1)
            north_m = (3000 + 1000 * version) * away + rng.normal(0, 4)
            position = f"{48 + north_m / METRES_PER_DEGREE:.6f},{2 + len(user) * (user > 'b')}"
            lines.append(f"{user},{_time(day, 60 * minute)},location,,{position}")
        lines += [f"{user},{_time(day, 3600 * hour + 7)},call,c{hour % 2},," for hour in (7, 12)]
    return lines


def write(folder, kind, files=(), shards=2, top=""):
    settings = f'timezone = "Europe/Paris"\nshards = {shards}\n{top}\n{kind}'
    texts = {
        f"logs/{name}": "\n".join([HEADERS[kind], *lines, ""])
        for name, lines in dict(files).items()
    }
    return write_project(folder, settings, files=texts)
