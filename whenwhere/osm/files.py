"""The file of an extract. This module does not open it, and does not import pyosmium."""

from pathlib import Path

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.object_storage.paths import is_url

_FORMATS = ("pbf", "osm", "osm.gz", "osm.bz2")


def format_of(path: Path) -> str | None:
    """Returns Osmium's name for the format that a file's ending tells, or None for any other."""
    return next((name for name in _FORMATS if path.name.lower().endswith(f".{name}")), None)


def find_extract(folder: Path, name: str) -> Path:
    """Returns the file that the setting `osm` names, or raises `UserError`."""
    if is_url(name):
        raise UserError(impersonal("osm must name a file on disk. Download the extract first."))
    path = folder / (Path(name).expanduser() if name.startswith("~/") else name)
    if not path.is_file():
        raise UserError(summarised(f"osm: there is no file {path}.", "osm names no file."))
    if not format_of(path):
        raise UserError(
            impersonal("osm must name a file that ends in .osm.pbf, .osm, .osm.gz or .osm.bz2.")
        )
    return path
