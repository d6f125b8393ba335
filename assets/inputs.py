"""Each input file is read once, whatever the number of shards, and its rows accounted for."""

import functools
from collections.abc import Iterator
from itertools import starmap

import polars as pl

from whenwhere.base.dates import Block
from whenwhere.base.errors import counted, impersonal, summarised
from whenwhere.inputs.discovery.sources import LIFELOG_ROLES, USAGE_ROLES
from whenwhere.inputs.staging import accounting, refusals
from whenwhere.inputs.staging.forgotten_periods import kept_out
from whenwhere.inputs.staging.overlaps import find_overlaps
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.volumes import name_unusual_days
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.inputs import LIFELOG_FILES, REJECTED_ROWS, UNMATCHED_HOSTS, USAGE_FILES
from whenwhere.tables.internal import LIFELOG_STATUSES, USAGE_STATUSES
from whenwhere.usage.population.subscribers import name_unknown_types


def every_row_is_accounted_for(step: Step) -> str | None:
    """In every file, the rows read equal kept + skipped + duplicate + replaced + rejected."""
    statuses = pl.sum_horizontal("^rows_(kept|skipped|duplicate|replaced|rejected)$")
    unbalanced = step.read(step.recipe.table).filter(statuses != pl.col("rows_read"))
    names = ", ".join(unbalanced["file"])
    return summarised(names, counted(unbalanced.height, "file")) if names else None


def every_file_can_be_read(step: Step) -> str | None:
    """No file that seems to be an input is cut short, damaged, or has other columns."""
    faults = []
    for role in step.recipe.files:
        faults += refusals.faults_in(
            step.files(role), step.plan.project.staging_area(role).inventory.left_out
        )
    return refusals.name_faults(faults)


def files_do_not_overlap(step: Step) -> str | None:
    """No two files of the log cover the same moments, as a file and its resent copy do."""
    files = step.files(step.recipe.files[0])
    names = accounting.name_overlaps(files)
    return names and summarised(names, counted(len(find_overlaps(files)), "overlap") + " of files")


def days_have_usual_volume(step: Step) -> str | None:
    """No day has far fewer or more rows than those around it."""
    days = name_unusual_days(step.read(step.recipe.table))
    return days and impersonal(days)


def devices_are_listed(step: Step) -> str | None:
    """Where there is a table of participants, it lists every id that the sensor files have."""
    unlisted = accounting.unlisted_devices(step.scan(LIFELOG_STATUSES))
    names = [f"{device} ({counted(rows, 'row')})" for device, rows in unlisted.items()]
    more = f" and {len(names) - _MAX_NAMED:,} more" * (len(names) > _MAX_NAMED)
    message = (
        f"lifelog.participants does not list {', '.join(names[:_MAX_NAMED])}{more}. Their rows are "
        "stored, and stay out of the tables until it does"
    )
    return summarised(message, counted(len(names), "unlisted device")) if names else None


def devices_are_not_forgotten(step: Step) -> str | None:
    """No participant has a device whose readings are kept out for another person's sake."""
    roster = step.files("lifelog.sources").roster
    people = kept_out(roster, *step.plan.project.forgotten_in("lifelog.sources")) if roster else []
    message = (
        f"The readings of a device of {', '.join(people)} are skipped, because a forgotten person "
        "had it. Let its files call it by a new id"
    )
    return summarised(message, counted(len(people), "participant")) if people else None


def device_types_are_known(step: Step) -> str | None:
    """Each type of device in the table of subscribers is known as a person's or a machine's."""
    return name_unknown_types(step.side_table("usage.subscribers"))


_MAX_NAMED = 20
_CHECKS, _WARNINGS = [every_row_is_accounted_for], [every_file_can_be_read, files_do_not_overlap]


def judged_together(step: Step) -> list[Block]:
    """Returns the blocks of dates in which the rows of the step's log are judged."""
    return step.files(step.recipe.files[0]).blocks


_by_date = functools.partial(builds, kind=Kind.BY_DATE, blocks=judged_together)


@_by_date(LIFELOG_STATUSES, graph="lifelog", files=["lifelog.sources", "lifelog.participants"])
@_by_date(USAGE_STATUSES, graph="usage", files=["usage"])
def row_statuses(step: Step) -> pl.DataFrame:
    """Says which of a log's valid rows are kept, and which others contradict or repeat."""
    return accounting.list_statuses(step.files(step.recipe.files[0]), step.compute, step.dates)


def _with_statuses(step: Step) -> Iterator[tuple[StagedFiles, pl.LazyFrame]]:
    """Yields the staged files of each input that has any, with the statuses of their rows."""
    of_logs = {"usage": USAGE_STATUSES, "lifelog.sources": LIFELOG_STATUSES}
    for role in step.recipe.files:
        if files := step.files(role):
            is_log = role in of_logs
            yield (
                files,
                step.scan(of_logs[role]) if is_log else accounting.list_statuses(files).lazy(),
            )


@builds(
    LIFELOG_FILES,
    graph="lifelog",
    kind=Kind.FILES,
    reads=[LIFELOG_STATUSES],
    files=LIFELOG_ROLES,
    checks=_CHECKS,
    warnings=[*_WARNINGS, devices_are_listed, devices_are_not_forgotten],
)
@builds(
    USAGE_FILES,
    graph="usage",
    kind=Kind.FILES,
    reads=[USAGE_STATUSES],
    files=USAGE_ROLES,
    checks=_CHECKS,
    warnings=[*_WARNINGS, device_types_are_known],
)
def staged_files(step: Step) -> pl.DataFrame:
    """Accounts for the rows of every file, once the new and changed ones are staged."""
    accounts = starmap(accounting.account_for, _with_statuses(step))
    return pl.concat([pl.DataFrame(schema=step.recipe.table.schema), *accounts])


@builds(
    REJECTED_ROWS,
    graph=None,
    reads=[USAGE_STATUSES, LIFELOG_STATUSES],
    files=USAGE_ROLES + LIFELOG_ROLES,
)
def rejected_rows(step: Step) -> pl.LazyFrame:
    """Gathers the rows that staging rejected."""
    rejected = starmap(accounting.rejected_rows, _with_statuses(step))
    return pl.concat([pl.LazyFrame(schema=REJECTED_ROWS.schema), *rejected])


@builds(UNMATCHED_HOSTS, graph="usage", files=["usage"], from_lifelog=False, needs_apps=True)
def unmatched_hosts(step: Step) -> pl.LazyFrame:
    """Shows which rules an access log still lacks (Wang et al., section 5.1)."""
    return accounting.unmatched_hosts(step.files("usage"))
