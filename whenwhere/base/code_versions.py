"""A version for a function's behaviour: a digest of the code, SQL and libraries that it reaches.

Comments, docstrings, annotations and layout are left out, and so is every definition that the
function cannot reach. Editing those rebuilds nothing.
"""

import ast
import functools
import glob
import importlib.metadata
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs

from whenwhere.base.files import read_cache, write_json
from whenwhere.base.fingerprints import digest

Value = TypeVar("Value")
_PACKAGES = ("whenwhere", "assets", "resources")
# It only hands a builder its inputs, and all other code can be reached from it.
_ENGINE = "whenwhere.resources.engine."
# In an installation, jupysql keeps its own code in `sql` too.
_SUFFIXES = {
    "assets": (".py",),
    "resources": (".py",),
    "sql": (".sql",),
    "whenwhere": (".py", ".json", ".html", ".css", ".js"),
}
# The libraries whose arithmetic or data can change a result, by the name that imports them.
_LIBRARIES = {
    "duckdb": "duckdb",
    "hmmlearn": "hmmlearn",
    "numba": "numba",
    "numpy": "numpy",
    "opendp": "opendp",
    "polars": "polars",
    "polars_h3": "polars-h3",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "tzfpy": "tzfpy",
    "vl_convert": "vl-convert-python",
}
_SQL_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|\w+|\S""")
_SHARING = threading.Lock()


class _Definition(NamedTuple):
    """One name at the top of a module."""

    code: str
    # Dotted names such as `gibbs.sweep`, and texts that may name a data file.
    names: set[str]
    texts: set[str]
    prefixes: set[str]


class SourceTree:
    """The source files below a folder, as they are when first looked at."""

    def __init__(self, root: Path) -> None:
        # It is several times quicker than `Path.glob`, and every command waits for it.
        below = functools.partial(glob.glob, root_dir=root, recursive=True)
        self._files = {
            name: (root / name).read_text(encoding="utf-8")
            for top, suffixes in _SUFFIXES.items()
            for name in sorted(below(f"{top}/**"))
            if name.endswith(suffixes) and "__pycache__" not in name
        }
        self._libraries = {name: importlib.metadata.version(of) for name, of in _LIBRARIES.items()}
        self._modules: dict[str, tuple[dict[str, _Definition], dict[str, str]]] = {}
        self.fingerprint = digest([self._files, self._libraries])
        """Changes with any byte of the source, and with any library."""
        self._cache_folder = _cache_folder(root)
        self._known: dict[str, str] = self._recall("code_versions") or {}

    def version(self, *roots: str, release_parts: int = 3) -> str:
        """Of some dotted names. Only the first `release_parts` of a library's version count."""
        key = f"{' '.join(roots)} {release_parts}"
        with _SHARING:
            if key not in self._known:
                self._known[key] = digest(sorted(self._reached(roots, release_parts)))
                self._keep("code_versions", self._known)
            return self._known[key]

    def cached(self, name: str, work_out: Callable[[], Value]) -> Value:
        """Something that depends on the source alone and fits in JSON, worked out once for it."""
        value: Value | None = self._recall(name)
        if value is None:
            self._keep(name, value := work_out())
        return value

    def _recall(self, name: str) -> Any:  # noqa: ANN401
        return read_cache(self._cache_folder / f"{name}.json").get(self.fingerprint)

    def _keep(self, name: str, value: object) -> None:
        # With nowhere to write, each process works it out for itself.
        with suppress(OSError):
            write_json(self._cache_folder / f"{name}.json", {self.fingerprint: value})

    def _reached(self, roots: tuple[str, ...], release_parts: int) -> set[str]:
        found, seen, waiting = set(), set(), list(roots)
        while waiting:
            dotted = waiting.pop()
            if dotted in seen or dotted.startswith(_ENGINE):
                continue
            seen.add(dotted)
            package = dotted.partition(".")[0]
            if package in self._libraries:
                found.add(f"{package} {self._libraries[package].split('.')[:release_parts]}")
            elif package in _PACKAGES:
                module, rest = self._split(dotted)
                definitions, imports = self._module(module)
                if not rest:
                    waiting += [f"{module}.{name}" for name in definitions]
                elif definition := definitions.get(rest[0]):
                    found |= {definition.code, *self._data_of(definition)}
                    waiting += [f"{module}.{name}" for name in definition.names]
                elif rest[0] in imports:
                    waiting.append(".".join([imports[rest[0]], *rest[1:]]))
        return found

    def _split(self, dotted: str) -> tuple[str, list[str]]:
        """The longest start that is a module, and the names after it."""
        parts = dotted.split(".")
        length = max(n for n in range(1, len(parts) + 1) if self._source(".".join(parts[:n])))
        return ".".join(parts[:length]), parts[length:]

    def _source(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return self._files.get(f"{stem}.py") or self._files.get(f"{stem}/__init__.py")

    def _module(self, module: str) -> tuple[dict[str, _Definition], dict[str, str]]:
        if module not in self._modules:
            tree = ast.parse(self._source(module) or "")
            has_prose = module.startswith("whenwhere.tables.")
            self._modules[module] = _definitions(tree, has_prose), dict(_imports(tree))
        return self._modules[module]

    def _data_of(self, definition: _Definition) -> Iterator[str]:
        for name, text in self._files.items():
            if name.endswith(".sql"):
                stem = name.removeprefix("sql/").removesuffix(".sql")
                if stem in definition.texts or stem.startswith(tuple(definition.prefixes)):
                    yield " ".join(t for t in _SQL_TOKEN.findall(text) if not t.startswith("--"))
            elif not name.endswith(".py") and name.rpartition("/")[2] in definition.texts:
                yield text


@functools.cache
def installed_source() -> SourceTree:
    """The source that this process runs."""
    return SourceTree(Path(__file__).parents[1])


def code_version(*functions: Callable[..., object], release_parts: int = 3) -> str:
    """Changes when what these functions of ours do may have changed."""
    roots = (f"{function.__module__}.{function.__name__}" for function in functions)
    return installed_source().version(*roots, release_parts=release_parts)


def _cache_folder(root: Path) -> Path:
    """Beside the compiled code or, if the installation is read-only, in the user's own cache."""
    beside = root / "whenwhere" / "__pycache__"
    if os.access(beside if os.path.lexists(beside) else beside.parent, os.W_OK):
        return beside
    return platformdirs.user_cache_path("whenwhere") / digest(os.fsencode(root).hex())


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each imported name, also inside a function, with what it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from ((a.asname or a.name, f"{node.module}.{a.name}") for a in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)


def _definitions(tree: ast.Module, has_prose: bool) -> dict[str, _Definition]:
    definitions: dict[str, _Definition] = {}
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined = {statement.name}
        elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            defined = {n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name)}
        else:
            continue
        reader = _Behaviour(has_prose)
        code = ast.unparse(reader.visit(statement))
        for name in defined:
            earlier = definitions.get(name, _Definition("", set(), set(), set()))
            definitions[name] = _Definition(
                earlier.code + code,
                earlier.names | reader.names,
                earlier.texts | reader.texts,
                earlier.prefixes | reader.prefixes,
            )
    return definitions


class _Behaviour(ast.NodeTransformer):
    """Strips a statement to what it does, and notes what it refers to.

    An annotation is followed, since it may be all that names a class whose methods are called.
    """

    def __init__(self, has_prose: bool) -> None:
        self._has_prose = has_prose
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self.prefixes: set[str] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name | ast.Attribute) and (dotted := _dotted(node)):
            self.names.add(dotted)
            return node
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.texts.add(node.value)
            # The descriptions of tables and columns change no row.
            return ast.Constant("") if self._has_prose and " " in node.value else node
        if isinstance(node, ast.JoinedStr):
            starts = (part.value for part in node.values[:1] if isinstance(part, ast.Constant))
            self.prefixes |= {start for start in map(str, starts) if "/" in start}
        if isinstance(node, ast.FunctionDef):
            # What a recipe declares is in its provenance by value.
            node.decorator_list = [d for d in node.decorator_list if not _is_recipe(d)]
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [line for line in body if not _is_docstring(line)] or [ast.Pass()]
        node = self.generic_visit(node)
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(None)
        return node


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (start := _dotted(node.value)) and f"{start}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _is_recipe(decorator: ast.expr) -> bool:
    return isinstance(decorator, ast.Call) and _dotted(decorator.func) == "builds"


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
