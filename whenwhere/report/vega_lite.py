"""Vega-Lite charts, which a page draws in the browser, and Dagster's UI shows as pictures."""

import json
from typing import Any, NamedTuple

import polars as pl

Spec = dict[str, Any]
# Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#a0aec0"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#f0e442")
_INK = "#2d3748"
STYLE = {
    "font": "sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "axis": {
        "labelColor": _INK,
        "titleColor": _INK,
        "titleFontWeight": 400,
        "gridColor": "#edf2f7",
        "labelLimit": 330,
    },
    "legend": {"labelLimit": 220, "titleFontWeight": 400},
    "header": {"labelFontSize": 12, "labelFontWeight": 700, "labelColor": _INK},
}


class Chart(NamedTuple):
    """A chart is a block of the page: rows, the Vega-Lite `spec` that draws them, and a caption."""

    title: str
    rows: pl.DataFrame
    spec: Spec
    note: str = ""

    def png(self) -> bytes:
        """Draws the chart as a bitmap for Dagster's UI, with its own title and caption."""
        import vl_convert  # It starts a JavaScript engine, which most commands can do without.

        title = {"text": self.title, "subtitle": self.note, "anchor": "start", "offset": 12}
        spec = self.with_rows() | {"title": title, "config": STYLE}
        return vl_convert.vegalite_to_png(spec, allowed_base_urls=[])

    def with_rows(self) -> Spec:
        """Returns the specification with its rows, whose text Vega never runs or parses."""
        # SVG cannot hold control characters.
        rows = self.rows.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", "\ufffd"))
        return {"data": {"values": json.loads(rows.write_json())}, **self.spec}


def number(field: str, title: str | None, **options: object) -> Spec:
    """Encodes a column as a quantity, on an axis or as a size or colour."""
    return {"field": field, "type": "quantitative", "title": title, **options}


def name(field: str, title: str | None = None, **options: object) -> Spec:
    """Encodes a column as categories, in the order of the rows unless told otherwise."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **options}


def mark(kind: str | Spec, **encoding: object) -> Spec:
    """Returns one layer of a chart, with the column that each channel shows."""
    return {"mark": kind, "encoding": encoding}


def panels(field: str, spec: Spec, columns: int, *own_scales: str) -> Spec:
    """Repeats a chart for each value of `field`. Panels share every scale but `own_scales`."""
    resolve = {"scale": dict.fromkeys(own_scales, "independent")}
    return {"facet": name(field), "columns": columns, "spec": spec, "resolve": resolve}


def sized(spec: Spec, width: int, height: int | None = None) -> Spec:
    """Sets the size in pixels. Without a height, the chart grows with its rows."""
    return spec | {"width": width, "height": height or {"step": 16}}


PERCENT = {"axis": {"format": ".0%"}}
HOURS = {"scale": {"domain": [0, 24]}, "axis": {"values": [*range(0, 25, 3)]}}
