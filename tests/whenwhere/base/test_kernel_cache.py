"""Each test runs real processes on a copy of the package that holds only tiny kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whenwhere

FILES = {
    "constants": "SCALE = 10\nUNUSED = 1\n",
    "geo": "OFFSET = 100\n",
    "shapes": """from typing import NamedTuple
class Pair(NamedTuple):
    first: int
    second: int
class Box(NamedTuple):
    pair: Pair
""",
    "inner": """from whenwhere.base.kernels import allocation_free
@allocation_free
def inner(x):
    return x + 1
""",
    "helper": """from whenwhere.base.kernels import inlined
@inlined
def helper(x):
    return x * 1
""",
    "outer": """from whenwhere import geo
from whenwhere.constants import SCALE
from whenwhere.helper import helper
from whenwhere.inner import inner
from whenwhere.base.kernels import inlined, kernel
from whenwhere.shapes import Box
@inlined
def own(x):
    return helper(x)
@kernel
def outer(box):
    return own(inner(box.pair.first)) * SCALE + geo.OFFSET
""",
}
CALL = """
from whenwhere.outer import outer
from whenwhere.shapes import Box, Pair
print(outer(Box(Pair(first=1, second=5))), "cached" if outer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "whenwhere"
    (folder / "base").mkdir(parents=True)
    for name in ("__init__", "base/__init__", "base/kernel_cache", "base/kernels"):
        shutil.copy(Path(whenwhere.__file__).parent / f"{name}.py", folder / f"{name}.py")
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, program=CALL):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    home = {"HOME": str(package.parent / "home"), "XDG_CACHE_HOME": str(package.parent / "home")}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, cwd=package.parent, env=kept | home, text=True).strip()


def edit(package, name, old, new):
    path = package / f"{name}.py"
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_something_in_it_changes(package):
    assert run(package) == "120 compiled"
    files = len([*package.glob("__pycache__/*")])
    edit(package, "constants", "UNUSED = 1", "UNUSED = 2")
    assert run(package, f"import numba{CALL}") == "120 cached"
    for *change, result in [
        ("inner", "x + 1", "x + 2", 130),
        ("constants", "SCALE = 10", "SCALE = 20", 160),
        ("geo", "100", "200", 260),
        ("shapes", "first: int\n    second: int", "second: int\n    first: int", 260),
        ("base/kernels", '"numpy"', '"python"', 260),
        ("helper", "x * 1", "x * 2", 320),
    ]:
        edit(package, *change)
        assert run(package) == f"{result} compiled"
    assert len([*package.glob("__pycache__/*")]) == files


def test_an_upgrade_during_a_process_does_not_file_old_code_as_new(package):
    upgrade = "p = Path('whenwhere/inner.py'); p.write_text(p.read_text().replace('+ 1', '+ 2'))"
    program = f"import whenwhere.outer; from pathlib import Path; {upgrade}{CALL}"
    assert run(package, program) == "120 compiled"
    assert run(package) == "130 compiled"


def test_a_read_only_installation_uses_the_users_cache_or_none(package):
    # A file in a folder's place stops root too, which permissions would not.
    (package / "__pycache__").touch()
    assert [run(package), run(package)] == ["120 compiled", "120 cached"]
    shutil.rmtree(package.parent / "home")
    (package.parent / "home").touch()
    assert run(package) == "120 compiled"


def test_importing_the_package_does_not_import_numba_or_hook_imports(package):
    program = """import sys
finders = [*sys.meta_path]
import whenwhere
print('numba' in sys.modules, sys.meta_path == finders)"""
    assert run(package, program) == "False True"


def test_declaring_kernels_leaves_numba_as_it_is(package):
    program = """from numba.core.dispatcher import Dispatcher
methods = dict(vars(Dispatcher))
import whenwhere.outer
print(vars(Dispatcher) == methods)"""
    assert run(package, program) == "True"
