"""Holds back the rows of a recording until its end has shown that it is whole."""

import tempfile
from collections.abc import Iterable, Iterator

import polars as pl

_BYTES_IN_MEMORY = 64 << 20


def held_to_the_end(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yields the batches once all have been read, so that any error comes before the first.

    Those of a long recording wait in a temporary file that has no name.
    """
    batches, held, held_bytes = iter(batches), [], 0.0
    for batch in batches:
        held.append(batch)
        if (held_bytes := held_bytes + batch.estimated_size()) > _BYTES_IN_MEMORY:
            break
    else:
        yield from held
        return
    with tempfile.TemporaryFile() as file:
        sizes = [file.write(rest.write_ipc(None, compression="lz4").getvalue()) for rest in batches]
        file.seek(0)
        yield from held
        yield from (pl.read_ipc(file.read(size)) for size in sizes)
