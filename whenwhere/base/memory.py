"""Gives freed memory back to the system, so that one step's peak does not add to the next's."""

import ctypes
import gc
import sys

import pyarrow as pa

# Only glibc has it, and only glibc keeps the freed arrays of each thread for that thread.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """Asks the allocators of NumPy and Arrow to give up what they hold unused."""
    # Commands seldom look for cycles, which may hold frames. The newest are quick to search.
    gc.collect(0)
    pa.default_memory_pool().release_unused()
    if _TRIM:
        _TRIM(0)
