"""How the innermost loops are compiled."""

from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

_Function = TypeVar("_Function")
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
    """The same for a function that only kernels call. With no way in from Python, it compiles
    sooner, and it is cached as a part of its callers.
    """
    vars(function)["is_inlined"] = True  # for `kernel_cache`
    return cast(_Function, register_jitable(**_OPTIONS)(function))
