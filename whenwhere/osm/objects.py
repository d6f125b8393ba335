"""Streams the nodes, ways and relations that matter out of an extract, as frames.

Python takes microseconds over each object that pyosmium hands it, and a country has hundreds of
millions. So Osmium's own filters choose the objects, its writer prints them as lines of OPL, and
Polars parses those lines in batches. No object passes through Python.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import osmium
import polars as pl
from osmium.filter import IdFilter, InvertFilter, KeyFilter, TagFilter
from osmium.osm import NODE, RELATION, WAY, osm_entity_bits

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.base.full_disk import why_no_room
from whenwhere.osm import tags
from whenwhere.osm.files import format_of

_BATCH_BYTES = 8 << 20
_ROOM_PER_BYTE = 8
_OPL = "opl,add_metadata=false,locations_on_ways=true"


class Objects:
    """Reads an extract a type at a time. Each frame has `id`, `name` and `tags.meanings`."""

    def __init__(self, path: Path, scratch: Path, positions: IO[bytes]) -> None:
        self._path, self._scratch = path, scratch
        # On disk, at 16 bytes a node. An `IdTracker` of only the wanted nodes would take 1.5 GB
        # of memory even for a village, since it has a bit for every id in the world.
        self._index = osmium.index.create_map(f"sparse_file_array,{_name_of(positions)}")
        self._locator = osmium.NodeLocationsForWays(self._index)
        self._locator.ignore_errors()

    def nodes(self) -> Iterator[pl.DataFrame]:
        """Yields the nodes with `latitude` and `longitude`. Read them before the ways."""
        for rows in self._batches(NODE, ["x", "y"], self._locator, _wanted()):
            yield rows.with_columns(latitude=_degrees(pl.col("y")), longitude=_degrees(pl.col("x")))

    def multipolygons(self) -> Iterator[pl.DataFrame]:
        """Yields those relations, with the ids of their `ways`."""
        are_areas = TagFilter(("type", "multipolygon"), ("type", "boundary"))
        ways = pl.col("members").str.extract_all(r"(?:^|,)w-?\d+")
        ids = ways.list.eval(pl.element().str.strip_chars_start(",w").cast(pl.Int64))
        for rows in self._batches(RELATION, ["members"], are_areas, _wanted()):
            yield rows.with_columns(ways=ids.list.unique(maintain_order=True)).drop("members")

    def ways(self, also: Iterable[int]) -> Iterator[pl.DataFrame]:
        """Yields the ways, and those with these ids, with `latitudes` and `longitudes`.

        A node that the extract lacks is null in both.
        """
        # A node is written as n12x24.9y60.1.
        nodes = pl.col("nodes").str.split(",")
        x_and_y = pl.element().str.split_exact("x", 1).struct[1].str.split_exact("y", 1)
        for rows in self._batches(WAY, ["nodes"], _wanted(IdFilter(also)), self._locator):
            yield rows.with_columns(nodes=nodes.list.eval(x_and_y)).select(
                pl.exclude("nodes"),
                latitudes=pl.col("nodes").list.eval(_degrees(pl.element().struct[1])),
                longitudes=pl.col("nodes").list.eval(_degrees(pl.element().struct[0])),
            )

    def _batches(
        self, of_type: osm_entity_bits, fields: list[str], *handlers: object
    ) -> Iterator[pl.DataFrame]:
        """Yields the objects that pass the handlers, with these fields of their lines as text."""
        schema = dict.fromkeys(["id", "tags", *fields], pl.String)
        with tempfile.TemporaryFile(dir=self._scratch) as text:
            self._print(of_type, handlers, text)
            text.seek(0)
            while lines := text.read(_BATCH_BYTES) + text.readline():
                rows = pl.read_csv(
                    lines, has_header=False, separator=" ", quote_char=None, schema=schema
                )
                # Each field begins with a letter that names it.
                yield _with_meanings(rows.select(pl.all().str.slice(1)))

    def _print(self, of_type: osm_entity_bits, handlers: Iterable[object], text: IO[bytes]) -> None:
        source = osmium.io.File(self._path, format_of(self._path) or "")
        target = osmium.io.File(_name_of(text), _OPL)
        try:
            with (
                osmium.io.Reader(source, of_type) as reader,
                osmium.SimpleWriter(target, overwrite=True) as writer,
            ):
                if reader.header().has_multiple_object_versions:
                    raise refusal(self._path, "holds the map's history or changes, not the map")
                osmium.apply(reader, *handlers, writer)
        except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
            if why_no_room(error):
                raise
            problem = "is cut short, damaged, or not an OpenStreetMap extract"
            raise refusal(self._path, problem, f" Osmium says: {error}") from error


@contextmanager
def open_objects(path: Path, scratch: Path) -> Iterator[Objects]:
    """Opens an extract. Its working files in `scratch` have no names, so a kill leaves none."""
    if not path.stat().st_size:
        raise refusal(path, "is empty")
    # Osmium maps its file of positions into memory, so a full disk would kill it without a word.
    if shutil.disk_usage(scratch).free < (needed := _ROOM_PER_BYTE * path.stat().st_size):
        problem = f"Reading the extract osm needs {needed / 1e9:.1f} GB free on the project's disk."
        raise UserError(impersonal(f"{problem} Make room, or take a smaller extract."))
    with tempfile.TemporaryFile(dir=scratch) as positions:
        yield Objects(path, scratch, positions)


def refusal(path: Path, problem: str, detail: str = "") -> UserError:
    """Returns the error for an extract that cannot be used."""
    advice = "Download the extract again, or remove the setting."
    return UserError(summarised(f"osm: {path} {problem}. {advice}{detail}", f"osm {problem}."))


def _name_of(file: IO[bytes]) -> str:
    return f"/dev/fd/{file.fileno()}"


def _wanted(*others: osmium.BaseFilter) -> osmium.BaseFilter:
    """Returns a filter for the objects with a tag that matters, or that pass one of the others."""
    filters = KeyFilter(*tags.WANTED_KEYS), TagFilter(*tags.WANTED_TAGS), *others
    # A chain of filters means "and", so "or" takes De Morgan's law.
    return InvertFilter(*map(InvertFilter, filters))


def _degrees(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _with_meanings(rows: pl.DataFrame) -> pl.DataFrame:
    """Replaces the `tags`, such as `name=A%20%B,shop=books`, with the name and what they mean."""
    values = {key: pl.col("tags").str.extract(f"(?:^|,){key}=([^,]*)") for key in tags.READ_KEYS}
    kept = pl.col("id").cast(pl.Int64), pl.col([*rows.columns[2:], "name"])
    rows = rows.with_columns(**values).select(*kept, **tags.meanings())
    return rows.with_columns(_unescaped(rows["name"]), _unescaped(rows["kind"]))


def _unescaped(texts: pl.Series) -> pl.Series:
    """Returns the texts with a character for each `%hex%`, and with null for a blank one."""
    escapes = texts.str.extract_all("%[0-9a-f]+%").explode().drop_nulls().unique()
    characters = {escape: chr(int(escape[1:-1], 16)) for escape in escapes}
    plain = texts.str.replace_many(characters) if characters else texts
    return plain.str.strip_chars().replace("", None)
