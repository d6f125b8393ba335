"""A version changes with behaviour, and with nothing else."""

import importlib.metadata
import os

import pytest

from tests.support import write_project
from whenwhere.base.code_versions import SourceTree

FILES = {
    "whenwhere/__init__.py": '"""A library."""',
    "whenwhere/tables/__init__.py": '"""Tables."""',
    "whenwhere/tables/sums.py": 'SUMS = ("sums", "One row per user.")',
    "whenwhere/steps.py": """import numpy as np
SCALE = 2
class Adder:
    def add(self, rows: list) -> int:
        "Adds."
        return np.sum(rows) * SCALE  # twice
def unused():
    return 7
""",
    "assets/__init__.py": '"""Assets."""',
    "assets/sums.py": """from whenwhere import steps
from whenwhere.tables.sums import SUMS
from whenwhere.resources.engine.step import Step
from whenwhere.resources.pages import write
def build(step: Step, adder: steps.Adder, kind):
    write()
    return adder.add(query("usage/sums"), query(f"report/{kind}"), SUMS)
""",
    "resources/__init__.py": '"""Resources."""',
    "resources/engine/step.py": "class Step: folder = 'tables'",
    "resources/pages.py": "def write(): return 'page.html'",
    "whenwhere/page.html": "<h1>Sums</h1>",
    "sql/usage/sums.sql": "-- Sums.\nselect sum(n), '-- a  b' from log",
    "sql/usage/other.sql": "select 3",
    "sql/report/chart.sql": "select 4",
}


def version(folder, old="", new="", **options):
    assert any(old in text for text in FILES.values())
    write_project(folder, "", files={name: text.replace(old, new) for name, text in FILES.items()})
    return SourceTree(folder).version("whenwhere.assets.sums.build", **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# twice", "# doubled"),
        ('"Adds."', '"Sums the rows."'),
        ("rows: list", "rows: tuple"),
        ("SCALE = 2", "\n\nSCALE = (2)"),
        ("return 7", "return 8"),
        ("-- Sums.\nselect ", "-- Totals.\nselect\n    "),
        ("select 3", "select 5"),
        ("'tables'", "'stored'"),
        ("One row per user.", "A row for each user."),
    ],
)
def test_what_changes_no_result_changes_no_version(tmp_path, old, new):
    assert version(tmp_path) == version(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ("np.sum", "np.prod"),
        ("sum(n)", "max(n)"),
        ("-- a  b", "-- a b"),
        ("select 4", "select 5"),
        ("<h1>Sums", "<h1>Totals"),
        ('("sums"', '("totals"'),
    ],
)
def test_whatever_can_be_reached_does(tmp_path, old, new):
    assert version(tmp_path) != version(tmp_path, old, new)


def test_a_library_counts_where_it_is_used(tmp_path, monkeypatch):
    def with_versions(parts=3, **versions):
        monkeypatch.setattr(importlib.metadata, "version", lambda name: versions.get(name, "1.0.0"))
        return version(tmp_path, release_parts=parts)

    assert with_versions() == with_versions(scipy="2.0.0") != with_versions(numpy="1.0.1")
    assert with_versions(1) == with_versions(1, numpy="1.5.0") != with_versions(1, numpy="2.0.0")


def test_another_package_called_sql_is_not_our_source(tmp_path):
    alone = SourceTree(write_project(tmp_path, "", files=FILES)).fingerprint
    write_project(tmp_path, "", files={"sql/magic.py": "pass", "sql/widgets/table.js": b"\xff"})
    assert SourceTree(tmp_path).fingerprint == alone


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_value_is_worked_out_once_for_each_source(tmp_path, monkeypatch, is_read_only):
    root = write_project(tmp_path / "installed", "", files=FILES)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(os, "access", lambda *_: not is_read_only)
    assert [SourceTree(root).cached("sum", value) for value in (lambda: 1, lambda: 2)] == [1, 1]
    assert (root / "whenwhere/__pycache__").exists() != is_read_only
    (root / "resources/engine/step.py").write_text("pass")
    assert SourceTree(root).cached("sum", lambda: 3) == 3
