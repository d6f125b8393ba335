"""How the innermost loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def allocation_free(function: _Function) -> _Function:
    """Compiles without reference counting, which in a tight loop costs more than the arithmetic."""
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """The same for a function that only kernels call.

    It compiles sooner, since it needs no entry from Python, and is cached as part of its callers.
    """
    vars(function)["is_inlined"] = True  # for `kernel_cache`
    return register_jitable(**_OPTIONS)(function)
