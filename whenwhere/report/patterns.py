"""The section on patterns: when, where and with which apps each one is."""

import polars as pl

from whenwhere.report import usage_charts
from whenwhere.report.blocks import Block, Details, Grid, Section, View, packed
from whenwhere.report.built_tables import MAX_PATTERNS_SHOWN, Tables
from whenwhere.report.location_names import with_names

_MIN_SHARE = 0.002
_LOCATIONS_OF_EACH, _APPS_OF_EACH = 100, 8
_LEAD = (
    "A pattern is a time of day that everybody shares, at which each person has their own usual "
    "places and apps. Every record, which is one person's use in one time bin, belongs to one."
)
_SEGMENTS = "Each user is in one segment, by where they are, when, and with which apps."


def section(tables: Tables) -> Section:
    """Returns the section on patterns, which is empty without a fit."""
    if not tables.has("pattern_profiles", "user_patterns", "fit_sweeps"):
        return Section("Patterns", [])
    listed = tables.patterns
    patterns = listed.filter(pl.col("share") >= _MIN_SHARE).head(MAX_PATTERNS_SHOWN)
    is_shown = pl.col("pattern_id").is_in(patterns["pattern_id"].implode())
    hours = tables.ask("patterns/hours").filter(is_shown)
    locations = tables.ask("patterns/items", side="location", max_rows=_LOCATIONS_OF_EACH)
    apps = tables.ask("patterns/items", side="app", max_rows=_APPS_OF_EACH)
    locations = tables.with_positions(locations.filter(is_shown).rename({"id": "location_id"}))
    locations = with_names(locations, "location_id").drop("location_id", "label")
    view = View(
        "patterns",
        {
            "allPatterns": len(listed),
            "patterns": packed(patterns.sort("share", descending=True, maintain_order=True)),
            "hours": packed(hours.with_columns(pl.col("weight").round(4))),
            "categories": packed(tables.ask("patterns/categories").filter(is_shown)),
            "locations": packed(locations.rename({"name": "item"})),
            "apps": packed(apps.filter(is_shown).rename({"id": "item"})),
        },
    )
    named = patterns.join(hours, on="pattern_id", maintain_order="left")
    details = Details(
        "All patterns side by side, and how the fit settled",
        [
            usage_charts.pattern_heatmap(named.select("hour", "weight", pattern="name")),
            usage_charts.convergence(tables.read("fit_sweeps")),
        ],
    )
    blocks: list[Block] = [view, details]
    if tables.has("user_segments") and len(segments := tables.ask("patterns/segments")) > 1:
        blocks.append(Grid("Segments", segments, _SEGMENTS))
    return Section("Patterns", blocks, _LEAD)
