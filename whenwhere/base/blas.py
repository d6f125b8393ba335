"""Keeps matrix products on the thread that asks for them.

We make very many small ones, often on every core at once. BLAS would spread the larger ones over
threads of its own, which can be 20 times slower, spin while they wait, and round differently for
each number of cores.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_LOCK, _LIMIT = threading.Lock(), ExitStack()
_holders = 0


@functools.cache
def _libraries() -> ThreadpoolController:
    """Finds the BLAS of NumPy and that of SciPy, which Numba and scikit-learn use too."""
    # Only a loaded library is found, and the builders that load this one are imported later.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limits BLAS to one thread in the whole process, until the last caller has left the block."""
    global _holders
    with _LOCK:
        if not _holders:
            _LIMIT.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _holders -= 1
            if not _holders:
                _LIMIT.close()
