"""Takes out of what one night hands to the next whatever the staged rows no longer have."""

import datetime as dt
import functools
from collections.abc import Collection, Iterable
from zoneinfo import ZoneInfo

import polars as pl

from whenwhere.base.database import scan
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.inputs.staging.writer import REPORTS
from whenwhere.lifelog.places.identifiers import instant_us
from whenwhere.resources.project import Project
from whenwhere.store.rewriting import filter_table
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.internal import ANCHOR_TABLES, STATE_TABLES

_LABELLING_ROLES = ("lifelog.labels", "lifelog.corrections")
_LABELLED_IDS = ("place_id", "cluster_id", "merge_into")
# By target, the staged columns that may name it. A lifelog has its apps in `value`.
_ITEM_COLUMNS = {"location": ["location_id"], "app": ["app_id", "value"]}
# Where a cell was until it moved is a location whose id has that time after the logged one.
_UNTIL = r"@[\d:T-]+$"


def expire_carried(project: Project, role: str, first_date: dt.date) -> None:
    """Takes the rows from before `first_date` out of all that is handed on from a role's log."""
    staged, timezone = _StagedValues(project), project.settings.timezone
    usage_role = "lifelog.sources" if project.settings.is_usage_from_lifelog else "usage"

    def keep(rows: pl.DataFrame) -> pl.DataFrame:
        return _from_date(_without_departed(rows, staged, [role]), staged, first_date, timezone)

    for table in STATE_TABLES:
        if role == ("lifelog.sources" if table in ANCHOR_TABLES else usage_role):
            filter_table(project.warehouse, table, keep)


def tidy_carried(project: Project, roles: Collection[str]) -> None:
    """Takes the users, locations and apps that have left these logs out of what is handed on."""
    keep = functools.partial(_without_departed, staged=_StagedValues(project), roles=roles)
    for table in STATE_TABLES:
        filter_table(Warehouse(project.store, 1), table, keep)


class _StagedValues:
    """Looks up the distinct values of staged columns, without raw files or settings."""

    def __init__(self, project: Project) -> None:
        self._staged = project.staged
        self._values = functools.cache(self._read)

    def of(self, roles: Iterable[str], columns: Collection[str]) -> pl.Series:
        """Returns the distinct values of these columns in these roles, as one list for `is_in`."""
        values = [self._values(role, column) for role in roles for column in columns]
        return pl.concat(values).implode()

    def _read(self, role: str, column: str) -> pl.Series:
        """Returns the distinct values of one column in a role's undamaged staged rows, as text."""
        area, values = self._staged(role), pl.Series(dtype=pl.String)
        for file_group in Manifest.load(area).file_groups:
            # Damage must not stop a `forget`. The next run mends it, or says what is lost.
            labels = file_group.parts.keys() - REPORTS.keys() - file_group.damaged_parts(area)
            paths = [area.path(file_group.parts[label]) for label in labels]
            if paths and column in (rows := scan(paths)).collect_schema():
                rows = rows.filter(sensor="app") if column == "value" else rows
                found = rows.select(pl.col(column).cast(pl.String)).unique().collect()
                values = values.append(found.to_series()).unique()
        return values


def _without_departed(
    rows: pl.DataFrame, staged: _StagedValues, roles: Collection[str]
) -> pl.DataFrame:
    """Returns carried rows without the users, locations and apps that are no longer staged.

    The anchors of places' ids are left alone, since a label outlasts its owner's readings.
    """
    if "user_id" not in rows or "minute" in rows:
        return rows
    # A study's readings are staged under the ids of devices.
    users = staged.of([*roles, "lifelog.participants"], ["user_id"])
    rows = rows.filter(pl.col("user_id").is_in(users))
    if "ids" not in rows:
        return rows
    # A forecast's item becomes null, so that the others keep their ranks.
    item = pl.col("ids")
    is_staged = pl.any_horizontal(
        (pl.col("target") == target) & name.is_in(staged.of(roles, columns))
        for target, columns in _ITEM_COLUMNS.items()
        for name in (item, item.str.replace(_UNTIL, ""))
    )
    # In a usage log that is made from a lifelog, a location is one user's place.
    is_own_place = item.str.starts_with(pl.col("user_id") + "/")
    items = rows.select("user_id", "target", "ids").with_row_index("row").explode("ids")
    items = items.with_columns(pl.when(is_staged | is_own_place).then(item))
    return rows.with_columns(items.group_by("row", maintain_order=True).agg("ids")["ids"])


def _from_date(
    rows: pl.DataFrame, staged: _StagedValues, first_date: dt.date, timezone: str
) -> pl.DataFrame:
    """Returns the carried rows from `first_date` on, and the anchors of any labelled place."""
    start = dt.datetime.combine(first_date, dt.time(), ZoneInfo(timezone)).astimezone(dt.UTC)
    if "minute" in rows:
        is_labelled = pl.col("id").cast(pl.String).is_in(staged.of(_LABELLING_ROLES, _LABELLED_IDS))
        return rows.filter(is_labelled | (instant_us(pl.col("minute")) >= start.timestamp() * 1e6))
    firsts = {"local_date": first_date, "bin_start": start}
    return rows.filter(True, *(pl.col(name) >= at for name, at in firsts.items() if name in rows))
