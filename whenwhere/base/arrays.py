"""Array types, and index arithmetic on runs of consecutive rows."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
# NumPy reads a file's header with `ast`, which some releases of Python 3.11 let threads corrupt.
_PARSING = threading.Lock()


def load_array(path: Path) -> NDArray[Any]:
    """Reads a `.npy` file, on any thread."""
    with _PARSING:
        mapped = np.load(path, mmap_mode="r")
    return np.array(mapped)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Reads a `.npz` file, on any thread."""
    with _PARSING, np.load(path) as file:
        return dict(file)


def run_offsets(lengths: Ints) -> Ints:
    """Returns where each run starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def expand_runs(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Returns (run number, position) for each position of the runs `start .. start+length-1`."""
    run = np.repeat(np.arange(len(starts)), lengths)
    return run, starts[run] + np.arange(len(run)) - run_offsets(lengths)[run]


def sums_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Adds up the values of each group number. The result has at least `groups` entries."""
    return np.asarray(np.bincount(group.ravel(), values.ravel(), groups), np.float64)


def arrays(frame: pl.DataFrame, *names: str) -> list[NDArray[Any]]:
    """Returns writable columns, since a kernel would be compiled anew for a read-only array."""
    return [frame[name].to_numpy(writable=True) for name in names]


def stable_order(keys: Ints) -> Ints:
    """Returns the order that sorts numbers of 0 or more, and keeps equal ones as they come."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    # Numbers that carry their position sort several times faster than NumPy finds an order.
    carrying = keys.astype(np.int64) << bits
    carrying |= np.arange(len(keys))
    carrying.sort()
    carrying &= (1 << bits) - 1
    return carrying


def sums_of_equal(keys: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Returns the distinct keys, of 0 or more, in order, and the sum of each one's counts."""
    order = stable_order(keys)
    keys = keys[order]
    starts = run_starts(keys)
    return keys[starts], np.add.reduceat(counts[order], starts, dtype=np.int64)


def run_starts(*columns: Ints) -> Ints:
    """Returns the positions of the rows that differ from the row before, in any column."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)
