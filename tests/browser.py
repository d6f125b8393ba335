"""The browser that tests drive."""

import shutil
import sysconfig
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    """The one on the PATH, or the one that `make test` unpacked, or else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium", path=sysconfig.get_path("scripts"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
