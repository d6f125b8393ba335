"""JSON Lines: an object on each line."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.database import query
from whenwhere.base.errors import impersonal
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.layout import Layout, UnknownFileError


def find_layout(path: Path, encoding: str) -> Layout:
    """Returns a layout whose header is every key that the file's first lines use."""
    sample = streams.read_sample(path, encoding, streams.NestingLimit())
    if sample.lstrip().startswith("["):
        raise UnknownFileError(
            impersonal("is one JSON array. A table needs JSON Lines: one object on each line.")
        )
    texts = re.split("[\r\n]", sample.strip())
    lines = pl.DataFrame({"text": texts})
    keys = query("formats/json_keys", {"lines": lines})["key"].unique(maintain_order=True)
    # One document may have whole objects on some of its lines too.
    is_document = texts[0].rstrip().endswith(("{", "[", ","))
    if is_document or (keys.is_empty() and sample.strip()):
        raise UnknownFileError(
            impersonal("is in no known format. As a table, JSON needs an object on each line.")
        )
    return Layout(tuple(keys), encoding=encoding)


def read_batches(path: Path, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Streams the fields as text. Each is looked up by its key, so keys may come in any order."""
    keys = (layout.header[at] for at in fields.values())
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    for lines in streams.read_lines(path, layout.encoding):
        rows = query("formats/json_fields", {"lines": lines}, pointers=pointers)
        yield rows.with_columns(
            lines["skipped"],
            *(
                pl.col("fields").list.get(at, null_on_oob=True).alias(name)
                for at, name in enumerate(fields)
            ),
        ).drop("fields")
