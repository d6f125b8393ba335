"""The versions of the readers. Raw files are read again only when one of these is raised."""

from whenwhere.inputs.formats import PERSONAL

# Raise it when `containers/`, `parsing/` or `app_rules/` gives other rows for the same file.
PARSING_VERSION = 1
# Raise a format's own when its module, its SQL or a helper in `formats/` that it uses does.
FORMAT_VERSIONS = {
    "android_events": 1,
    "aware": 1,
    "beiwe": 1,
    "device_analyzer": 1,
    "fit": 1,
    "fitbit": 1,
    "geojson": 1,
    "geolife": 1,
    "google_timeline": 1,
    "gpx": 1,
    "kml": 1,
    "outlines": 2,
    "owntracks": 1,
    "polarsteps": 1,
    "studentlife": 1,
    "table": 2,
    "tcx": 1,
    "tsinghua": 1,
    "ubiqlog": 2,
    "zip": 1,
}


def reader_version(file_format: str) -> tuple[int, ...]:
    """Returns the versions that decide a format's rows. A zip may hold any personal format."""
    formats = PERSONAL if file_format == "zip" else [file_format]
    return PARSING_VERSION, *(FORMAT_VERSIONS[name] for name in formats)
