"""What a wheel, an sdist and a git URL install, and that it runs beside a user's own folders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support import write_project

ROOT = Path(__file__).parents[1]
LINKED = ("assets", "pipelines", "resources", "sql")
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
USE = """
import assets, whenwhere
from whenwhere.pipelines.definitions import build_definitions
from whenwhere.pipelines.cli import app
build_definitions(".")
app(["run", ".", "--select", "usage_log"], standalone_mode=False)
print(assets.OWNER, whenwhere.open(".").sql("from usage_log").height, whenwhere.__file__)
"""


def uv(*arguments):
    options = ["--no-build-isolation", "--offline", "--no-cache", "--python", sys.executable]
    subprocess.run([find_uv_bin(), *arguments, *options], check=True)


def files_in(folder):
    return {
        Path(parent, name).relative_to(folder): Path(parent, name).read_bytes()
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if "__pycache__" not in parent
    }


@pytest.fixture
def checkout(tmp_path):
    folder, ignored = tmp_path / "checkout", shutil.ignore_patterns("__pycache__")
    for name in ("whenwhere", *LINKED):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def as_wheel(checkout):
    uv("build", "--wheel", checkout)
    return next(checkout.glob("dist/*.whl"))


def as_sdist(checkout):
    uv("build", "--sdist", checkout)
    return next(checkout.glob("dist/*.tar.gz"))


def as_git_url(checkout):
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*GIT, *arguments], cwd=checkout, check=True)
    return f"git+{checkout.as_uri()}"


def as_unzipped_archive(checkout):
    """Python's `zipfile`, and git on Windows, make a small text file of each link."""
    for name in LINKED:
        (checkout / "whenwhere" / name).unlink()
        (checkout / "whenwhere" / name).write_text(f"../{name}")
    return checkout


@pytest.mark.parametrize("packed", [as_wheel, as_sdist, as_git_url, as_unzipped_archive])
def test_all_of_the_source_is_installed_under_one_name(checkout, tmp_path, packed):
    uv("pip", "install", "--no-deps", "--target", site := tmp_path / "site", packed(checkout))
    names = {path.name for path in site.glob("*/") if path.suffix != ".dist-info"}
    assert names - {".lock"} == {"bin", "whenwhere"}
    assert files_in(site / "whenwhere") == files_in(ROOT / "whenwhere")


def test_it_runs_in_a_folder_with_packages_of_the_same_names(checkout, tmp_path):
    uv("pip", "install", "--no-deps", "--target", site := tmp_path / "site", checkout)
    files = {f"{name}/__init__.py": "OWNER = 'theirs'" for name in LINKED}
    log = "user_id,time,location_id,app_id\nann,2024-01-01 09:00,home,mail\n"
    settings = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
    folder = write_project(tmp_path / "theirs", settings, log=log, files=files)
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-c", USE]
    printed = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    assert printed.splitlines()[-1] == f"theirs 1 {site / 'whenwhere/__init__.py'}"
