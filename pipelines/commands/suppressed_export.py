"""`whenwhere export --min-count`. It needs no release, and spends no budget."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.delivery import workspace_for
from whenwhere.pipelines.commands.export import DATASHEET, earlier_export, replace_export
from whenwhere.pipelines.commands.outdated import refuse_outdated
from whenwhere.pipelines.commands.output import write_batches
from whenwhere.privacy.suppression.datasheet import TITLE, datasheet
from whenwhere.privacy.suppression.tables import COUNTED, Suppression
from whenwhere.resources.project import Project
from whenwhere.tables.population import USAGE_STAYS, USER_HOMES, ZONE_PRESENCE
from whenwhere.tables.schema import Table
from whenwhere.tables.zones import ZONES

_WRITTEN = (ZONES, *COUNTED)
_MAX_MIN_COUNT = 1_000_000


def export_suppressed(
    project: Project,
    out: Path,
    suffix: str,
    min_count: int,
    first: dt.date | None = None,
    last: dt.date | None = None,
) -> list[str]:
    """Writes the tables of zones without their small counts, and returns a line on each.

    The lines say how much was left out, so they are for the owner of the log alone.
    """
    settings = project.settings
    if not 2 <= min_count <= _MAX_MIN_COUNT:
        raise UserError(f"--min-count must be from 2 to {_MAX_MIN_COUNT:,} users. 15 is usual.")
    if not settings.usage or settings.is_usage_from_lifelog:
        raise UserError("--min-count is for a network's log, and the settings name none.")
    dates = first or ALL_DATES[0], last or ALL_DATES[1]
    if dates[0] > dates[1]:
        raise UserError(f"The export would start on {first}, after its end on {last}.")
    earlier = earlier_export(out, (TITLE.encode(),), [table.name for table in _WRITTEN])
    has_own_zones = bool(settings.lookup("usage.zones"))
    with project.lock():
        refuse_outdated(project, (USAGE_STAYS, USER_HOMES, *_WRITTEN), _WRITTEN)
        tables = _Tables(project, min_count, dates)
        with workspace_for(out, is_private=False) as new:
            lines = [tables.write(table, new / f"{table.name}.{suffix}") for table in COUNTED]
            zones = tables.zones if has_own_zones else tables.named_zones()
            write_batches([zones], new / f"{ZONES.name}.{suffix}")
            sheet = datasheet(min_count, first, last, settings.timezone, has_own_zones)
            (new / DATASHEET).write_text(sheet, encoding="utf-8")
            replace_export(earlier, new, out, is_private=False)
    return lines


class _Tables:
    """Writes a project's suppressed tables, and notes which zones they name."""

    def __init__(self, project: Project, min_count: int, dates: DateRange) -> None:
        self._warehouse, self._dates = project.warehouse, dates
        if not self._dates_of(ZONE_PRESENCE):
            raise UserError("Nobody was counted in any zone on the dates to export.")
        self.zones = self._warehouse.scan(ZONES).collect().sort(ZONES.key)
        self._suppression = Suppression(self.zones, self._scan_shards, min_count)
        self._named: set[str] = set()

    def write(self, table: Table, path: Path) -> str:
        """Writes a table a date at a time, and returns a line on how much of it is there."""
        count = pl.sum("users" if "users" in table.schema else "residents")
        sizes = pl.len().cast(pl.Int64), count
        kept, exact = [(0, 0)], [(0, 0)]

        def batches() -> Iterator[pl.DataFrame]:
            yield table.schema.to_frame()
            for date in self._dates_of(table):
                rows = self._suppression.rows(table, date)
                for zone_ids in rows.select("^.*zone_id$"):
                    self._named.update(zone_ids.drop_nulls().unique())
                whole = self._warehouse.scan(table, None, (date, date))
                kept.append(rows.select(sizes).row(0))
                exact.append(whole.select(sizes).collect().row(0))
                yield rows

        write_batches(batches(), path)
        (rows, users), (all_rows, all_users) = (
            map(sum, zip(*s, strict=True)) for s in (kept, exact)
        )
        share = f", with {users / all_users:.1%} of the count" if all_users else ""
        return f"{table.name:<16}{rows:,} of {all_rows:,} rows{share}"

    def named_zones(self) -> pl.DataFrame:
        """Returns the zones that a written row names. One user can put any other on the list."""
        return self.zones.filter(pl.col("zone_id").is_in([*self._named]))

    def _dates_of(self, table: Table) -> list[dt.date]:
        """Returns the exported dates with rows, or the first of each month that they touch."""
        first, last = self._dates
        first = first.replace(day=1) if table.date_column == "month" else first
        return [date for date in self._warehouse.contents(table) if first <= date <= last]

    def _scan_shards(self, table: Table, dates: DateRange) -> list[pl.LazyFrame]:
        return [self._warehouse.scan(table, s, dates) for s in self._warehouse.shards(table)]
