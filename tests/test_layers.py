"""Which code may import which."""

import ast
import functools
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ("whenwhere", "resources", "assets", "pipelines")


@functools.cache
def statements(file):
    nodes = ast.walk(ast.parse(file.read_text()))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imports(folder):
    """Pairs of a file and a name that it imports. The walk follows no link into another layer."""
    for parent, _, names in os.walk(ROOT / folder):
        for file in (Path(parent, name) for name in names if name.endswith(".py")):
            for node in statements(file):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield file.relative_to(ROOT).as_posix(), start + alias.name


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_only_point_down(layer):
    forbidden = [f"whenwhere.{above}." for above in LAYERS[LAYERS.index(layer) + 1 :]]
    # These names import in a checkout, but not where the package is installed.
    forbidden += [f"{folder}." for folder in (*LAYERS[1:], "tests")]
    forbidden += ["dagster."] * (layer in ("whenwhere", "assets"))
    assert [pair for pair in imports(layer) if f"{pair[1]}.".startswith(tuple(forbidden))] == []


def test_the_base_imports_nothing_else_of_ours():
    ours = {name for _, name in imports("whenwhere/base") if name.startswith("whenwhere.")}
    assert {name.split(".")[1] for name in ours} == {"base"}


def test_two_modules_have_all_of_dagsters_private_imports():
    private = ("dagster._", "dagster_webserver")
    files = {file for layer in LAYERS for file, name in imports(layer) if name.startswith(private)}
    # They are two because a run must not wait for the UI's imports.
    assert files == {"pipelines/ui/dagster_internals.py", "pipelines/event_log.py"}


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [("core", {"core"}), ("traces", {"core", "traces"}), ("aggregates", {"core", "aggregates"})],
)
def test_the_two_kinds_of_release_share_only_the_core(folder, allowed):
    names = (name.split(".") for _, name in imports(f"whenwhere/privacy/{folder}"))
    assert {name[2] for name in names if name[:2] == ["whenwhere", "privacy"]} == allowed
