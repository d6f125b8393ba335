"""Gives freed memory back to the system, so that one step's peak does not add to the next's."""

import ctypes
import sys

import pyarrow as pa

# Only glibc has it, and only glibc keeps the freed arrays of each thread for that thread.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """Asks the allocators of NumPy and Arrow to give up what they hold unused."""
    pa.default_memory_pool().release_unused()
    if _TRIM:
        _TRIM(0)
