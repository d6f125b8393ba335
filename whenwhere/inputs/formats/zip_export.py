"""A zip of one person's exports, such as a Takeout. Lines are numbered on through its members."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.inputs.broken_parts import NO_LINE, broken_part
from whenwhere.inputs.containers import archives, json_documents
from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.inputs.containers.streams import File, MalformedError, Member, content_suffix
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
from whenwhere.inputs.reading import UNREADABLE, Format, ReadPlan, file_error, is_broken

PERSONAL_FORMATS: dict[str, Format[File]] = {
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
    """Returns whether a file is a zip with a member in a personal format, or a broken one."""
    return path.suffix.lower() == ".zip" and next(_members(path), None) is not None


def recognised_members(path: Path) -> Iterator[tuple[Member, str]]:
    """Yields each member of a zip that is read, with the name of its format."""
    return ((member, name) for member, name in _members(path) if isinstance(name, str))


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the rows of a zip's members. Small ones share a batch, which has its own cost."""
    waiting: list[pl.DataFrame] = []
    waiting_rows = last_line = 0
    for member, name in _members(path):
        lines_before, line = last_line, pl.col("line")
        for batch in _batches(member, name, plan):
            texts = pl.exclude("line", "skipped").cast(pl.String)
            numbered = pl.when(line != NO_LINE).then(line + lines_before).otherwise(line)
            waiting.append(batch.with_columns(texts, numbered))
            last_line = max(last_line, waiting[-1].select(pl.max("line")).item() or 0)
            waiting_rows += batch.height
            if waiting_rows >= _ROWS_AT_ONCE:
                yield pl.concat(waiting, how="diagonal")
                waiting, waiting_rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal")


def _members(path: Path) -> Iterator[tuple[Member, str | pl.DataFrame]]:
    """Yields each log with the name of its format or, if it is broken, the row that says so."""
    for member in archives.members(path, _may_be_a_log):
        try:
            if archives.is_zip(member):
                raise MalformedError("is a damaged zip.")
            names = (name for name, kind in PERSONAL_FORMATS.items() if kind.recognises(member))
            if name := next(names, None):
                yield member, name
        except (UserError, *UNREADABLE) as error:
            yield member, _left_out(member, error)


def _batches(member: Member, name: str | pl.DataFrame, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the rows of one member or, if it is broken, the one row that says so."""
    try:
        if isinstance(name, str):
            yield from held_to_the_end(PERSONAL_FORMATS[name].read(member, plan))
        else:
            yield name
    except (UserError, *UNREADABLE) as error:
        yield _left_out(member, error)


def _left_out(member: Member, error: Exception) -> pl.DataFrame:
    """Returns the row of a broken member. Any other error, such as a limit, is raised."""
    named = file_error(
        f"has a member {member.within + member.name!r} that", error, "has a member that"
    )
    if not is_broken(error):
        raise named
    return broken_part(str(named))


def _may_be_a_log(name: Path) -> bool:
    return content_suffix(name) in _SUFFIXES and not _DOCUMENTS.search(name.as_posix())
