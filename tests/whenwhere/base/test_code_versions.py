"""A version changes with the code that a module imports, and not with its prose."""

import importlib.metadata
import os
import shutil
from pathlib import Path

import pytest

import whenwhere
from tests.support import write_project
from whenwhere.base.code_versions import SourceTree, installed_source

FILES = {
    "__init__.py": '"""A library."""',
    "tables/__init__.py": 'SUMS = ("sums", "One row per user.")',
    "steps.py": """import numpy as np
SCALE = 2
class Adder:
    def add(self, rows):
        "Adds."
        from whenwhere.late import FACTOR
        return np.sum(rows) * SCALE * FACTOR  # twice
""",
    "late.py": "FACTOR = 5",
    "unused.py": "import scipy.sparse\nLUCKY = 7",
    "assets/sums.py": """from whenwhere import steps
from whenwhere.tables import SUMS
from whenwhere.report.page import write
def build(kind):
    write()
    return steps.Adder().add(query("usage/sums"), query(f"report/{kind}"), SUMS)
""",
    "report/page.py": "def write(): return render('page')",
    "report/templates/heading.html": "<h1>Sums</h1>",
    "simulator/names.json": '["Ann"]',
    "sql/usage/sums.sql": "-- Sums.\nselect sum(n), '-- a  b' from log",
    "sql/usage/other.sql": "select 3",
    "sql/report/chart.sql": "select 4",
}


def version(folder, old="", new=""):
    assert any(old in text for text in FILES.values())
    write_project(folder, "", files={name: text.replace(old, new) for name, text in FILES.items()})
    return SourceTree(folder).version("whenwhere.assets.sums")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# twice", "# doubled"),
        ('"Adds."', '"Sums the rows."'),
        ('"Adds."', ""),
        ("SCALE = 2", "\n\nSCALE = (2)"),
        ("LUCKY = 7", "LUCKY = 8"),
        ("-- Sums.\nselect ", "-- Totals.\nselect\n    "),
        ("select 3", "select 5"),
        ("Ann", "Bob"),
    ],
)
def test_prose_layout_and_other_modules_change_no_version(tmp_path, old, new):
    assert version(tmp_path) == version(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ("SCALE = 2", "SCALE = 2\nif SCALE:\n    np.seterr(all='ignore')"),
        ("np.sum", "np.prod"),
        ("FACTOR = 5", "FACTOR = 6"),
        ("sum(n)", "max(n)"),
        ("-- a  b", "-- a b"),
        ("select 4", "select 5"),
        ("<h1>Sums", "<h1>Totals"),
        ('("sums"', '("totals"'),
    ],
)
def test_whatever_is_imported_or_read_does(tmp_path, old, new):
    assert version(tmp_path) != version(tmp_path, old, new)


def test_a_library_counts_where_it_is_used(tmp_path, monkeypatch):
    def with_versions(**versions):
        monkeypatch.setattr(importlib.metadata, "version", lambda name: versions.get(name, "1.0.0"))
        return version(tmp_path)

    assert with_versions() == with_versions(scipy="2.0.0") != with_versions(numpy="1.0.1")


def test_edits_of_our_own_source_reach_the_tables_that_rest_on_them(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(whenwhere.__file__).parent, tmp_path / "copy", ignore=ignored)

    def changes_patterns(file, old, new):
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
        versions.append(SourceTree(copy).version("whenwhere.assets.usage.patterns"))
        return versions[-1] != versions[-2]

    versions = [installed_source().version("whenwhere.assets.usage.patterns")]
    assert not changes_patterns("lifelog/legs/modes.py", "np.inf", "1e9")
    assert changes_patterns("usage/aum/lanes.py", "fadd", "fsub")
    assert changes_patterns("resources/engine/step.py", "== self.shard.number", "== 0")


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_value_is_worked_out_once_for_each_source(tmp_path, monkeypatch, is_read_only):
    root = write_project(tmp_path / "installed", "", files=FILES)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(os, "access", lambda *_: not is_read_only)
    assert [SourceTree(root).cached("sum", value) for value in (lambda: 1, lambda: 2)] == [1, 1]
    assert (root / "__pycache__").exists() != is_read_only
    (root / "late.py").write_text("pass")
    assert SourceTree(root).cached("sum", lambda: 3) == 3
