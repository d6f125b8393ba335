"""A zip of one person's exports, such as a Takeout. Lines are numbered on through its members."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import polars as pl

from whenwhere.inputs.containers import archives, json_documents
from whenwhere.inputs.containers.streams import File, Member, content_suffix
from whenwhere.inputs.formats import (
    fit,
    geojson,
    google_timeline,
    gpx,
    kml,
    owntracks,
    polarsteps,
    tcx,
)
from whenwhere.inputs.reading import Reading, about_file


class MemberFormat(Protocol):
    """A reader that takes a member of a zip as it does a file."""

    def recognises(self, path: File) -> bool:
        """From the name and the first bytes."""

    def read(self, path: File, reading: Reading) -> Iterator[pl.DataFrame]:
        """Batches of `line`, `skipped` and any of a sensor log's columns."""


PERSONAL_FORMATS: dict[str, MemberFormat] = {
    "google_timeline": google_timeline,
    "gpx": gpx,
    "geojson": geojson,
    "owntracks": owntracks,
    "kml": kml,
    "tcx": tcx,
    "fit": fit,
    "polarsteps": polarsteps,
}
_SUFFIXES = (
    *json_documents.SUFFIXES,
    *(".gpx", ".geojson", ".geojsonl", ".rec", ".kml", ".kmz", ".tcx", ".fit", ".zip"),
)
# A track that is kept in one of these may be anybody's, and a photo's file is no log.
_DOCUMENTS = re.compile(r"(^|/)Takeout/((Google )?Drive|My Maps|Google (Ph|F)otos?)/")
_ROWS_AT_ONCE = 100_000


def recognises(path: Path) -> bool:
    """Whether any member is in a personal format."""
    return path.suffix.lower() == ".zip" and next(recognised_members(path), None) is not None


def recognised_members(path: Path) -> Iterator[tuple[Member, str]]:
    """Each member that is read, with the name of its format."""
    for member in archives.members(path, _may_be_a_log):
        with _about(member):
            names = (name for name, kind in PERSONAL_FORMATS.items() if kind.recognises(member))
            name = next(names, None)
        if name:
            yield member, name


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """The rows of small members are yielded together, since a batch has a cost of its own."""
    waiting: list[pl.DataFrame] = []
    waiting_rows = last_line = 0
    for member, name in recognised_members(path):
        lines_before = last_line
        with _about(member):
            for batch in PERSONAL_FORMATS[name].read(member, reading):
                texts = pl.exclude("line", "skipped").cast(pl.String)
                waiting.append(batch.with_columns(texts, pl.col("line") + lines_before))
                last_line = max(last_line, waiting[-1].select(pl.max("line")).item() or 0)
                waiting_rows += batch.height
                if waiting_rows >= _ROWS_AT_ONCE:
                    yield pl.concat(waiting, how="diagonal")
                    waiting, waiting_rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal")


def _may_be_a_log(name: Path) -> bool:
    return content_suffix(name) in _SUFFIXES and not _DOCUMENTS.search(name.as_posix())


def _about(member: Member) -> AbstractContextManager[None]:
    return about_file(f"has a member {member.name!r} that")
