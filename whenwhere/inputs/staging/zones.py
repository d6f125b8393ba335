"""Refuses zones, before they are committed, that would scale the counts of people wrongly."""

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.inputs.staging.rows import StagedFiles


def refuse_wrong_zones(files: StagedFiles) -> None:
    """Raises `UserError` for a population that is no number of people, or that has a rival."""
    if len({file.shape for file in files.files if file.rows_read}) > 1:
        raise UserError(impersonal("usage.zones names both polygons and a table. Keep one kind."))
    is_population = pl.col("reason").str.starts_with("population")
    for row in files.report("rejected").filter(is_population).head(1).collect().to_dicts():
        place = "feature" if "outline" in files.shape.columns else "line"
        why = f"{row['reason']}. Leave it empty where it is unknown."
        message = f"{row['file']} {place} {row['line']}: {why}"
        raise UserError(summarised(message, f"usage.zones: a {why}"))
    stated = files.valid_rows().drop_nulls("population").sort("file_rank", "line")
    zones = stated.group_by("zone_id").agg(
        pl.col("population").unique(maintain_order=True), pl.last("file")
    )
    contradicted = zones.filter(pl.col("population").list.len() > 1).sort("zone_id")
    for zone_id, (first, second, *_), file in contradicted.head(1).collect().rows():
        message = (
            f"{file} gives the zone {zone_id!r} the populations {first:,.10g} and {second:,.10g}. "
            "Give that of the whole zone, once or in each of its rows."
        )
        raise UserError(summarised(message, "usage.zones gives one zone several populations."))
