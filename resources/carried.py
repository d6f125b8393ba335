"""Takes out of what one night hands to the next whatever the staged rows no longer have."""

import datetime as dt
import functools
import itertools
from collections.abc import Collection, Iterable
from zoneinfo import ZoneInfo

import polars as pl

from whenwhere.base.database import scan
from whenwhere.inputs.staging.manifest import FileGroup, Manifest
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
# What the table of towers puts after a logged id, where its cell has moved or is out of service.
_SUFFIX = r"@([\d:T-]+|unlisted)$"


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
    """Looks for values in staged columns, without raw files or settings."""

    def __init__(self, project: Project) -> None:
        self._staged = project.staged
        self._file_groups = functools.cache(self._latest_first)
        self._values = functools.cache(self._read)

    def absent(self, values: pl.Series, roles: Iterable[str], columns: Iterable[str]) -> pl.Series:
        """Returns those of the values, as text, that none of these columns has in these roles.

        What is handed on is mostly in the latest rows, so the search begins there and ends early.
        """
        absent = values.drop_nulls().unique().cast(pl.String)
        groups = ((role, at) for role in roles for at in range(len(self._file_groups(role))))
        for (role, number), column in itertools.product(groups, columns):
            if absent.is_empty():
                break
            absent = absent.filter(~absent.is_in(self._values(role, number, column).implode()))
        return absent

    def _latest_first(self, role: str) -> list[FileGroup]:
        """Returns a role's file groups without their reports, from the latest date back."""
        groups = (g.without_parts(REPORTS) for g in Manifest.load(self._staged(role)).file_groups)
        return sorted(
            (group for group in groups if group.parts),
            key=lambda group: max(part.dates[1] for part in group.parts.values()),
            reverse=True,
        )

    def _read(self, role: str, number: int, column: str) -> pl.Series:
        """Returns the distinct values of one column in a file group's undamaged rows, as text."""
        area, file_group = self._staged(role), self._file_groups(role)[number]
        # Damage must not stop a `forget`. The next run mends it, or says what is lost.
        whole = file_group.without_parts(file_group.damaged_parts(area))
        paths = [*map(area.path, whole.parts.values())]
        if not (paths and column in (rows := scan(paths)).collect_schema()):
            return pl.Series(dtype=pl.String)
        rows = rows.filter(sensor="app") if column == "value" else rows
        return rows.select(pl.col(column).cast(pl.String)).unique().collect().to_series()


def _without_departed(
    rows: pl.DataFrame, staged: _StagedValues, roles: Collection[str]
) -> pl.DataFrame:
    """Returns carried rows without the users, locations and apps that are no longer staged.

    The anchors of places' ids are left alone, since a label outlasts its owner's readings.
    """
    if "user_id" not in rows or "minute" in rows:
        return rows
    # A study's readings are staged under the ids of devices.
    departed = staged.absent(rows["user_id"], ["lifelog.participants", *roles], ["user_id"])
    rows = rows.filter(~pl.col("user_id").is_in(departed.implode()))
    if "ids" not in rows:
        return rows
    items = rows.select("user_id", "target", "ids").with_row_index("row").explode("ids")
    item, logged_id = pl.col("ids"), pl.col("ids").str.replace(_SUFFIX, "")
    # In a usage log that is made from a lifelog, a location is one user's place.
    is_shared = ~item.str.starts_with(pl.col("user_id") + "/")
    for target, columns in _ITEM_COLUMNS.items():
        is_gone = is_shared & (pl.col("target") == target)
        for name in logged_id, item:
            gone = staged.absent(items.filter(is_gone).select(name)["ids"], roles, columns)
            is_gone &= name.is_in(gone.implode())
        # A forecast's item becomes null, so that the others keep their ranks.
        items = items.with_columns(pl.when(~is_gone).then(item))
    return rows.with_columns(items.group_by("row", maintain_order=True).agg("ids")["ids"])


def _from_date(
    rows: pl.DataFrame, staged: _StagedValues, first_date: dt.date, timezone: str
) -> pl.DataFrame:
    """Returns the carried rows from `first_date` on, and the anchors of any labelled place."""
    start = dt.datetime.combine(first_date, dt.time(), ZoneInfo(timezone)).astimezone(dt.UTC)
    if "minute" in rows:
        unlabelled = staged.absent(rows["id"], _LABELLING_ROLES, _LABELLED_IDS)
        is_labelled = ~pl.col("id").cast(pl.String).is_in(unlabelled.implode())
        return rows.filter(is_labelled | (instant_us(pl.col("minute")) >= start.timestamp() * 1e6))
    firsts = {"local_date": first_date, "bin_start": start}
    return rows.filter(True, *(pl.col(name) >= at for name, at in firsts.items() if name in rows))
