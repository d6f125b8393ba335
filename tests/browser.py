"""The browser that tests drive."""

import re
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


class Visit:
    """A page that is opened with the network off, by a reader far from the log's time zone."""

    def __init__(self, browser, path, width=1100):
        self.page = browser.new_page(
            viewport={"width": width, "height": 800}, offline=True, timezone_id="Pacific/Honolulu"
        )
        self.page.set_default_timeout(30_000)
        self.faults, self.requests = [], []
        for kind in ("console", "pageerror", "dialog"):
            self.page.on(kind, lambda event: self.faults.append(str(event)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(path.as_uri())

    def __call__(self, selector):
        """What the selector finds, once all is drawn. `@name` is a part of a view."""
        self.page.wait_for_selector("body[aria-busy=false]")
        return self.page.locator(re.sub(r"@(\w+)", r"[data-part=\1]", selector))

    def texts(self, selector):
        return [" ".join(text.split()) for text in self(selector).all_inner_texts()]

    def marks(self, selector):
        """The boxes of the marks that Vega has drawn with some size."""
        script = "marks => marks.map(mark => mark.getBoundingClientRect().toJSON())"
        boxes = self(f"{selector} :is(path, line):is(.role-mark > *)").evaluate_all(script)
        return [box for box in boxes if box["width"] > 0 and box["height"] > 0]

    def close(self):
        """Fails on any message, error, dialog or request for anything but a file."""
        self("body")
        self.page.close()
        assert not self.faults, self.faults
        fetched = [url for url in self.requests if not url.startswith(("file:", "blob:"))]
        assert not fetched, fetched
