"""Puts off an import until something else needs the library that it builds on."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def import_after(library: str, module: str) -> None:
    """Imports `module` as soon as `library` is imported, which may be now."""
    if library in sys.modules:
        importlib.import_module(module)
    else:
        sys.meta_path.insert(0, _Finder(library, module))


class _Finder:
    def __init__(self, library: str, module: str) -> None:
        self._library, self._module = library, module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == self._library else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_both(module: ModuleType) -> None:
                execute(module)
                importlib.import_module(self._module)

            spec.loader.exec_module = execute_both  # type: ignore[method-assign]
        return spec
