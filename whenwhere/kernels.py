"""How the innermost loops are compiled."""

from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function")


def allocation_free(function: _Function) -> _Function:
    """Compiles without reference counting, which in a tight loop costs more than the arithmetic."""
    options: dict[str, Any] = {
        "cache": True,
        "nogil": True,
        "forceinline": True,
        "error_model": "numpy",
        "_nrt": False,
    }
    return cast(_Function, numba.njit(**options)(function))
