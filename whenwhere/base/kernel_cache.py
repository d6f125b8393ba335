"""Keeps Numba's cache of this package's kernels current.

Numba looks only at a kernel's own file, though it compiles in the kernels, constants and named
tuples that come from others. Here a digest of all those is in the name of each cached file.
Numba still picks the folder: `NUMBA_CACHE_DIR`, or else `__pycache__`, or else the user's cache.
"""

import enum
import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.dispatcher import Dispatcher

# How kernels are compiled is part of them all.
_OPTIONS = Path(__file__).with_name("kernels.py").read_bytes()


def _is_inlined(value: object) -> bool:
    return isinstance(value, FunctionType) and hasattr(value, "is_inlined")


@functools.cache
def _digest(module: str) -> str:
    """Returns a digest of a module's source, and of what its kernels can take from others.

    It is taken when the first kernel is declared, so a later upgrade cannot alter it.
    """
    names = vars(sys.modules[module])
    seen = {
        name: _describe(value)
        for name, value in names.items()
        if not name.startswith("__") and not (_is_inlined(value) and value.__module__ == module)
    }
    compiled_in = {name: value for name, value in seen.items() if value is not None}
    source = Path(names["__file__"]).read_bytes()
    return hashlib.sha256(repr((_OPTIONS, source, compiled_in)).encode()).hexdigest()[:16]


def _describe(value: object) -> object:
    """Returns what a kernel could take from a global, alike in every process, or None."""
    match value:
        case Dispatcher():
            return _describe(sys.modules[value.py_func.__module__])
        case _ if _is_inlined(value):
            return _describe(sys.modules[value.__module__])
        case ModuleType() if value.__name__.startswith("whenwhere."):
            return _digest(value.__name__)
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            return value.dtype.str, value.shape, value.tobytes()
        case int() | float() | complex() | str() | bytes():
            return value
        case tuple():
            return [_describe(part) for part in value]
        case enum.EnumType():
            return repr(value.__members__)
        case type() if hasattr(value, "_fields"):
            return value._fields, _describe(tuple(value.__annotations__.values()))
    return None


class _FilesNamedByDigest(CompileResultCacheImpl):
    def __init__(self, function: Callable[..., object]) -> None:
        self.module, self.digest = function.__module__, _digest(function.__module__)
        super().__init__(function)  # type: ignore[no-untyped-call]

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        base = super().get_filename_base(fullname, abiflags)  # type: ignore[no-untyped-call]
        return f"{base}.{self.digest}"

    def remove_outdated(self) -> None:
        folder, stem = Path(self.locator.get_cache_path()), self.module.rpartition(".")[2]
        for path in folder.glob(f"{stem}.*.nb[ic]"):
            if self.digest not in path.name:
                path.unlink(missing_ok=True)


class _KernelCache(FunctionCache):
    _impl_class = _FilesNamedByDigest
    _impl: _FilesNamedByDigest

    def save_overload(self, sig: object, data: object) -> None:
        # A full disk only means that the next process compiles the kernel too.
        with suppress(OSError):
            self._impl.remove_outdated()
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def keep_on_disk(kernel: Any) -> None:  # noqa: ANN401
    """Gives a kernel our cache on disk, where `cache=True` would give it Numba's own."""
    # Numba raises this if it can write to no folder. Each process then compiles for itself.
    with suppress(RuntimeError):
        kernel._cache = _KernelCache(kernel.py_func)  # type: ignore[no-untyped-call]
