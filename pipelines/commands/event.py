"""`whenwhere event`."""

from collections.abc import Sequence

import polars as pl

from whenwhere.base.dates import DateRange
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.outdated import refuse_outdated
from whenwhere.resources.project import Project
from whenwhere.tables.internal import DAY_SPANS
from whenwhere.tables.population import USAGE_STAYS, USER_HOMES, ZONE_RESIDENTS
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.schema import Table
from whenwhere.tables.zones import ZONES
from whenwhere.usage.population.attendance import Attendance, count_attendance
from whenwhere.usage.population.logged_days import believed_dates
from whenwhere.usage.population.spans import Span

_READ = (ZONES, USAGE_STAYS, USER_HOMES, ZONE_RESIDENTS)


def count_event(project: Project, zones: Sequence[str], start: str, end: str) -> Attendance:
    """Counts the people in these zones between two local times, from the stored stays."""
    span = Span.between(start, end, project.settings.timezone)
    if not project.settings.usage or project.settings.is_usage_from_lifelog:
        raise UserError("An event is counted from a network's log, and the settings name none.")
    with project.lock():
        refuse_outdated(project, _READ, (ZONES, ZONE_RESIDENTS))
        warehouse = project.warehouse

        def scan_shards(table: Table, dates: DateRange) -> list[pl.LazyFrame]:
            return [warehouse.scan(table, shard, dates) for shard in warehouse.shards(table)]

        is_believed = pl.col("local_date").is_in(believed_dates(warehouse.scan(USAGE_DAYS)))
        days = warehouse.scan(DAY_SPANS).filter(is_believed).collect()
        listed = warehouse.scan(ZONES).collect()
        return count_attendance(zones, span, listed, days, scan_shards, project.calendar)
