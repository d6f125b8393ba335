"""A layer of a map, whichever kind of file holds it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams


class Layer(NamedTuple):
    """Holds a layer's properties by column. Its geometries are parsed only when asked for."""

    name: str
    properties: dict[str, list[object]]
    # Returns each feature's Shapely geometry, or None.
    geometries: Callable[[], list[Any]]
    # The coordinate system, as a code or as WKT, if the file names one.
    crs: str | None


def read_whole(file: streams.File, encoding: str | None = None) -> bytes:
    """Returns all the bytes of a file. Text in an `encoding` comes as UTF-8."""
    content = bytearray()
    with streams.open_text(file, encoding) if encoding else streams.open_bytes(file) as stream:
        while chunk := stream.read(streams.BATCH_BYTES):
            content += chunk
            if len(content) > limits.MAP_BYTES:
                raise limits.exceeded("has", limits.MAP_BYTES, "bytes")
    return bytes(content)
