"""The `locations.json` of a trip in Polarsteps' export. A fix's number stands for its line."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers.json_documents import DocumentShape, read_document, shape_of
from whenwhere.inputs.containers.streams import File, content_suffix
from whenwhere.inputs.reading import ReadPlan

_SHAPE = DocumentShape(
    tuple(rf"locations\.item\.{key}" for key in ("lat", "lon", "time")),
    {"locations.item": "formats/polarsteps"},
)


def recognises(path: File) -> bool:
    """Returns whether a file is JSON whose fixes have the keys of Polarsteps."""
    return content_suffix(path) == ".json" and shape_of(path, [_SHAPE]) is not None


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a fix for every entry."""
    return read_document(path, shape_of(path, [_SHAPE]), plan.layout)
