"""Keys of a source that have no effect on its files, and columns that no key takes up."""

import logging
from collections.abc import Sequence

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import shapes, usage_kinds
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats import WITH_OFFSETS
from whenwhere.inputs.reading import InputFile
from whenwhere.settings import LogSource, Source, UsageSettings

_LOG = logging.getLogger("whenwhere")


def check_source(setting: str, source: Source, files: Sequence[InputFile]) -> None:
    """Refuses a source's key that does nothing for its files, or warns if it is harmless."""
    if source.sheet and not any(tables.is_workbook(file.path) for file in files):
        raise UserError(impersonal(f"{setting}.sheet: none of the files is a workbook. Remove it."))
    if getattr(source, "layer", None) and any(file.plan.format == "table" for file in files):
        raise UserError(impersonal(f"{setting}.layer: a table has no layers. Remove it."))
    idle = {}
    if source.encoding != "utf-8" and not any(tables.is_text(file.path) for file in files):
        idle["encoding"] = "none of the files is text"
    if isinstance(source, LogSource):
        if source.input_timezone and source.format in WITH_OFFSETS:
            idle["input_timezone"] = f"the times of {source.format} carry their own offset"
        if source.user_id and "user_id" in source.columns:
            idle["columns.user_id"] = f"{setting}.user_id gives every row to one user"
    for key, why in idle.items():
        _LOG.warning("%s.%s has no effect: %s. Remove it.", setting, key, why)


def name_unused_columns(usage: UsageSettings, files: Sequence[InputFile]) -> None:
    """Warns of the columns that are not read, if the log lacks apps, users or locations."""
    ignored = set(map(folded, usage.ignore_columns))
    plans = {f.plan.layout.header: f.plan for f in files if f.plan.shape in usage_kinds.LACKING}
    unread = (
        name for header, plan in plans.items() for name in plan.unread_columns(header).values()
    )
    if unused := [name for name in dict.fromkeys(unread) if folded(name) not in ignored]:
        lacking = usage_kinds.LACKING[next(iter(plans.values())).shape]
        _LOG.warning(
            "The usage log has no %s, and these columns are not used: %s. Map them in `columns`, "
            "or list them in `ignore_columns`.",
            lacking,
            ", ".join(repr(name[:40]) for name in unused[: shapes.MAX_COLUMNS_NAMED]),
        )


def check_locations(usage: UsageSettings, files: Sequence[InputFile]) -> None:
    """Refuses the keys about locations that do nothing for these files of usage or of POIs."""
    read = [file.plan for file in files if file.plan.fields]
    if any(plan.shape is shapes.APP_LOG for plan in read):
        for key in sorted(usage.model_fields_set & {"locations", "pois", "h3_resolution"}):
            raise UserError(
                impersonal(f"usage.{key} has no effect: the log has no locations. Remove it.")
            )
    if usage.subscribers and any(plan.shape is shapes.TOTALS for plan in read):
        raise UserError(
            impersonal("usage.subscribers has no effect: the log has no users. Remove it.")
        )
    are_cells = any(plan.h3_resolution is not None for plan in read)
    are_ids = not are_cells and any(plan.shape.is_log for plan in read)
    are_counts = bool(read) and all(
        plan.shape in (shapes.POI_COUNTS, shapes.WIDE_POI_COUNTS) for plan in read
    )
    if are_ids and "h3_resolution" in usage.model_fields_set:
        raise UserError(
            impersonal(
                "usage.h3_resolution: the log has location ids, so no cells are made. Remove it."
            )
        )
    if (are_cells or are_counts) and "poi_radius_m" in usage.model_fields_set:
        why = "a POI counts in its own cell" if are_cells else "the POIs are counted already"
        raise UserError(impersonal(f"usage.poi_radius_m has no effect: {why}. Remove it."))
