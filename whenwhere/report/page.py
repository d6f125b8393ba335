"""Puts sections into one HTML file, which holds its own scripts and fetches nothing."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import jinja2
import polars as pl
from markupsafe import Markup, escape

from whenwhere.base.code_versions import installed_source
from whenwhere.report.blocks import Section, anchor, filled
from whenwhere.report.findings import ATTENTION
from whenwhere.report.tiles import Tiles
from whenwhere.report.vega_lite import STYLE
from whenwhere.settings import Settings
from whenwhere.tables import TABLES

_FOLDER = Path(__file__).parent
_SCRIPTS = (
    *("dom.js", "charts.js", "basemap.js", "map.js"),
    *("hours.js", "flows.js", "location_tables.js", "timeline.js", "zones.js"),
    *("load.js", "location.js", "patterns.js", "compliance.js"),
    *("diary.js", "calendar.js", "day.js", "places.js"),
    *("route.js", "saving.js", "corrections.js", "towns.js"),
    "start.js",
)


def render(
    title: str,
    findings: pl.DataFrame,
    sections: Iterable[Section],
    tiles: Tiles | None = None,
    report_link: str | None = None,
) -> str:
    """Returns a page's HTML. Its policy lets no other script run, and only `tiles` be fetched."""
    shown = [section._replace(blocks=filled(section.blocks)) for section in sections]
    shown = [section for section in shown if section.blocks or section.lead]
    needs_attention = pl.col("topic") == ATTENTION
    return (
        _jinja_environment()
        .get_template("report.html")
        .render(
            title=title,
            findings=findings.filter(~needs_attention)["sentence"].to_list(),
            attention=findings.filter(needs_attention).select("sentence", "link").rows(),
            sections=shown,
            titles={f"#{anchor(section.title)}": section.title for section in shown}
            | {"#anomalies": "the anomalies"},
            scripts=_scripts(),
            tiles=tiles,
            report_link=report_link,
            settings={"style": STYLE, "tiles": tiles and tiles.url},
        )
    )


@functools.cache
def _scripts() -> dict[str, str]:
    """Returns the page's scripts by their SHA-256, as its security policy names them."""
    own = "\n".join((_FOLDER / "scripts" / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    return {
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(): script
        for script in (installed_source().cached("vega", _vega), own)
    }


def _vega() -> str:
    """Returns Vega's JavaScript bundle, which takes a second to put together."""
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed")


@functools.cache
def _jinja_environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(_FOLDER / "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["with_code"] = _with_code
    environment.filters["with_known_code"] = _with_known_code
    environment.filters["anchor"] = anchor
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _with_code(text: str) -> Markup:
    """Turns the parts between backticks into HTML code. It is only for our own sentences."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % p if n % 2 else escape(p) for n, p in parts)


def _with_known_code(text: str) -> Markup:
    """Sets as code only our commands, tables and settings, in a sentence that may quote a user."""
    if "`" not in text:
        return escape(text)
    parts = enumerate(_known_code().split(text))
    return Markup().join(Markup("<code>%s</code>") % p if n % 2 else escape(p) for n, p in parts)


@functools.cache
def _known_code() -> re.Pattern[str]:
    """Returns a pattern for text in backticks whose first word is one of our own names."""
    schema = Settings.model_json_schema()
    sections = [schema, *schema["$defs"].values()]
    keys = (key for section in sections for key in section.get("properties", ()))
    return re.compile(rf"`((?:{'|'.join(['whenwhere', *TABLES, *keys])})\b[^`]*)`")
