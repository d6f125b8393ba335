"""The decorators that compile our innermost loops, and keep them on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from whenwhere.base.kernel_cache import keep_on_disk

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_rewrites": True,  # they are for expressions on whole arrays, and only slow the compiler
    "_nrt": False,
}


def kernel(function: _Function, **options: Any) -> _Function:  # noqa: ANN401
    """Compiles a function on first use, so that it releases the GIL, and keeps it on disk."""
    compiled = numba.njit(nogil=True, **options)(function)
    keep_on_disk(compiled)
    return cast(_Function, compiled)


def allocation_free(function: _Function) -> _Function:
    """Compiles a kernel without reference counting, which costs more than a tight loop's sums."""
    return kernel(function, **_OPTIONS)


def inlined(function: _Function) -> _Function:
    """Compiles a function that allocates nothing, and that only kernels call.

    It compiles sooner, since it needs no entry from Python, and is cached as part of its callers.
    """
    vars(function)["is_inlined"] = True  # for `kernel_cache`
    return register_jitable(**_OPTIONS)(function)
