"""The words of a file's path: those that name a date, a sensor, nothing much, or a person."""

import re

SENSOR_WORDS = {
    "wifi": "wi-?fi|bssid|wlan",
    "bluetooth": "bluetooth|bt",
    "call": "calls?",
    "sms": "sms|messages?",
    "cell": "cells?|towers?",
    "activity": "activity|activities",
    "app": "apps?|applications?",
    "place": "places?|buildings?",
}
SENSOR = re.compile("|".join([*SENSOR_WORDS.values(), "gps|locations?|wi|fi"]), re.I)
CALENDAR = re.compile(
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?|(mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun",
    re.I,
)
DATE_OR_PART = re.compile(
    r"(?<![^\W_])("
    r"(19|20)\d\d([-_./]?(0[1-9]|1[0-2])([-_./]?[0-3]\d)?"
    r"([-_./ T]?\d\d([-_.:]?\d\d){0,2}(Z|\+\d\d[_:]?\d\d)?)?|[-_]?[QW]\d\d?)?"
    r"|(\d\d?[-_.]){1,2}(19|20)\d\d|1\d{9}(\d{3})?"
    rf"|({CALENDAR.pattern})\d+"
    r"|(part|chunk|batch|day|week|month|wave|takeout|export|log|data)[-_ =]?\d+"
    r")(?![^\W_])|\(\d+\)",
    re.I,
)
_GENERIC_WORD = re.compile(
    f"{SENSOR.pattern}|csv|tsv|txt|jsonl?|ndjson|parquet|pq|xlsx|gpx|gz|zstd?|data|logs?|raw"
    "|exports?|backups?|archive|old|new|my|all|phone|sensors?|readings?|events?|usage|scans?|fixes"
    "|points?|positions?|tracks?|traces?|routes?|trips?|workouts?|runs?|running|walks?|walking"
    "|rides?|cycling|hikes?|hiking|google|takeout|timeline|semantic|history|records|year|month|date"
    "|geojson|rec|km[lz]|tcx|fit|zip|owntracks|overland|gpslogger|polarsteps|garmin|strava|watch",
    re.I,
)


def identifying_words(text: str) -> set[str]:
    """Returns the words of a path that may name a person."""
    words = re.findall(r"[^\W_]+", DATE_OR_PART.sub(" ", text))
    return {word for word in words if not _GENERIC_WORD.fullmatch(word)}
