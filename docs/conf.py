"""Sphinx's settings for the manual's site, which `make docs` builds from the repository's root."""

import re

from sphinx.application import Sphinx

project = "whenwhere"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "demo", "site"]
# Headings get the anchors that a forge gives them, so that one link works in both.
myst_heading_anchors = 4
# Pygments knows neither CSV nor all of DuckDB's SQL. Such a block is shown plain.
suppress_warnings = ["misc.highlighting_failure"]

# Quotes and dashes stay as typed, so that a default or an option can be copied.
smartquotes = False

html_theme = "furo"
html_title = "whenwhere"
html_extra_path = ["index.html"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
# Excerpts under the results would be fetched by a script, which a browser refuses for `file://`.
html_show_search_summary = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Makes the sidebar from the index's headings and lists, which can so be plain Markdown."""
    if page == root_doc:
        for title, text in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", source[0], re.M):
            entries = "".join(
                f"{name} <{path}>\n"
                for name, path in re.findall(r"^- \[(.+?)\]\((.+?)\)", text, re.M)
            )
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}```\n"


def setup(app: Sphinx) -> None:
    """Registers the hook above."""
    app.connect("source-read", add_navigation)
