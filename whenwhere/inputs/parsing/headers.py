"""What a column's name says of its values: a zone, as in `Time (UTC)`, or a unit."""

import re

from whenwhere.inputs.containers.layout import folded

_ZONE = re.compile(
    r"(?:(?<![a-z])|(?<=time)|(?<=stamp)|(?<=date))(?:utc|gmt|zulu)"
    r"(?: ?[+−-] ?\d\d?(?::?\d\d)?)?(?=$|[^a-z\d]|time|date|stamp)"
)
_ZONE_NAME = re.compile(r"[(\[]([A-Z][a-z]+(?:/[A-Z][\w-]+)+)[)\]]")
_SECONDS = {
    "us|microseconds": 1e-6,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "m|mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
}
_METRES = {
    "mm": 1e-3,
    "cm": 1e-2,
    "ft|feet": 0.3048,
    "m|meters|metres": 1.0,
    "km|kilometers|kilometres": 1e3,
    "mi|miles": 1609.344,
}
_BYTES = {
    "bytes": 1.0,
    "kb|kbytes|kilobytes": 1e3,
    "mb|mbytes|megabytes": 1e6,
    "gb|gigabytes": 1e9,
    "kib": 2.0**10,
    "mib": 2.0**20,
    "gib": 2.0**30,
}
_DEGREES = {"e7": 1e-7, "e6": 1e-6, "e5": 1e-5, "deg|degrees|°|n s|e w": 1.0}
# For each of our columns: the stem of its name, and how many of our unit each other unit is.
_UNITS = {
    "duration_s": ("duration", _SECONDS),
    "accuracy_m": ("accuracy", _METRES),
    "distance_m": ("distance", _METRES),
    "radius_m": ("radius", _METRES),
    "bytes": ("traffic", _BYTES),
    "latitude": ("latitude", _DEGREES),
    "longitude": ("longitude", _DEGREES),
}


def stated_zone(name: str) -> str | None:
    """Returns the zone in a column's name, such as `utc`, `gmt+8` or `Europe/Paris`, if any."""
    if named := _ZONE_NAME.search(name):
        return named[1]
    zone = _ZONE.search(_spaced(name))
    return zone[0] if zone else None


def stated_scale(ours: str, name: str) -> float | None:
    """Returns the factor from the unit in a column's `name` to that of our column, if any."""
    return _split_unit(ours, name)[1]


def plain_name(ours: str, name: str) -> str:
    """Folds a name as if it had our unit and no zone: `Duration (ms)` becomes `durations`."""
    if ours.endswith("time"):
        return re.sub(r"[\W_]", "", _ZONE.sub("", _spaced(_ZONE_NAME.sub("", name))))
    stem, scale = _split_unit(ours, name)
    if scale is None:
        return folded(name)
    if stem == _UNITS[ours][0] or (not stem and ours == "bytes"):
        return folded(ours)
    return stem + folded(ours).removeprefix(_UNITS[ours][0])


def _split_unit(ours: str, name: str) -> tuple[str, float | None]:
    """Returns a column's name without its unit, and the factor from that unit to ours."""
    words = " ".join(re.findall(r"[^\W_]+|°", _spaced(name)))
    for unit, scale in _UNITS.get(ours, ("", {}))[1].items():
        if match := re.fullmatch(rf"(?:(.*?) (?:in )?|(.*)(?=e\d))?(?:{unit})", words):
            return folded(match[1] or match[2] or ""), scale
    return folded(name), None


def _spaced(name: str) -> str:
    """Splits a name in camel case into lower-case words, but keeps `KiB` and `kB` whole."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold()
