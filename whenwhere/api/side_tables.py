"""A caller's tables of towers, zones and subscribers, read as a project reads its own."""

import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.api.keywords import validated
from whenwhere.api.readings import SmallTable
from whenwhere.api.staging import name_rejections, scratch_folder, stage
from whenwhere.base.errors import UserError, counted
from whenwhere.inputs import frames, shapes
from whenwhere.inputs.staging import accounting
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.object_storage.paths import as_path
from whenwhere.settings import Settings
from whenwhere.tables.schema import INSTANT

SideTable = SmallTable | Mapping[str, object]
"""A frame, the path of a file, or the keys that a project's settings take for that file."""
_SHAPES = {"locations": shapes.LOCATIONS, "zones": shapes.ZONES, "subscribers": shapes.SUBSCRIBERS}


def read_side_table(
    name: str, given: SideTable | None, timezone: str, notices: list[str]
) -> pl.DataFrame | None:
    """Returns the kept rows of the setting `usage.NAME`, and adds a notice of any rejected ones."""
    if given is None:
        return None
    with scratch_folder() as folder:
        usage = {"path": "log", name: _source(name, given, folder)}
        settings = validated(Settings, {"timezone": timezone, "usage": usage})
        files = stage(folder, settings, f"usage.{name}")
        statuses = accounting.list_statuses(files).lazy()
        rejected, rows = accounting.rejected_rows(files, statuses).collect(), kept_rows(files)
        if rejected.height:
            reasons = name_rejections(rejected, pl.format("in line {}", "line"))
            notices.append(f"Rejected {counted(rejected.height, 'row')} of {name}: {reasons}.")
        return rows.collect()


def _source(name: str, given: SideTable, folder: Path) -> Mapping[str, object]:
    """Returns the setting that names this table, after writing a frame into `folder`."""
    if isinstance(given, str | os.PathLike):
        given = {"path": given}
    if isinstance(given, Mapping):
        if not isinstance(path := given.get("path"), str | os.PathLike):
            raise UserError(f"{name} must be a frame, a path, or a dict with one `path`.")
        file = as_path(path).expanduser().absolute()
        if not file.is_file():
            raise UserError(f"{name}: {path} is not a file.")
        return {**given, "path": str(file)}
    shape = _SHAPES[name]
    rows = frames.to_polars(given, shape.required, shape.columns)
    rows = frames.ids_as_text(rows, "location_id", "zone_id", "user_id", "site_id")
    zoned = pl.selectors.datetime(time_zone="*")
    rows.with_columns(zoned.cast(INSTANT)).write_parquet(folder / f"{name}.parquet")
    return {"path": f"{name}.parquet"}
