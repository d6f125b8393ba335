"""Stages files as a project does, in a private folder that is gone afterwards."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import joblib
import polars as pl

from whenwhere.api.keywords import in_keywords
from whenwhere.base.dates import ALL_DATES, DateRange, on_dates
from whenwhere.base.errors import UserError, counted
from whenwhere.base.ordering import in_order
from whenwhere.inputs.discovery.sources import list_inputs
from whenwhere.inputs.staging.area import StagingArea
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.lifelog.actions.listing import list_actions
from whenwhere.settings import Settings
from whenwhere.store.staged_log import staged_table
from whenwhere.store.store import Store
from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.schema import Table

_NAMED = 10


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a private temporary folder. Errors raised within it name keywords, not options."""

    def is_wanted(record: logging.LogRecord) -> bool:
        # It logs the files that are left out, which the readers give as warnings of their own.
        return record.funcName != list_inputs.__name__

    log = logging.getLogger("whenwhere")
    log.addFilter(is_wanted)
    try:
        # Hidden, in case it lies below a folder that is being read.
        with tempfile.TemporaryDirectory(prefix=".whenwhere-") as folder:
            yield Path(folder).resolve()
    except UserError as error:
        raise UserError(in_keywords(str(error))) from None
    finally:
        log.removeFilter(is_wanted)


class _HeldFiles(StagedFiles):
    """Reads the rows of its one shard only once, since the caller will hold them all anyway."""

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return super().valid_rows().collect()

    def valid_rows(self, shard_number: int = 0, dates: DateRange = ALL_DATES) -> pl.LazyFrame:
        return on_dates(self._rows.lazy(), dates)


def stage(folder: Path, settings: Settings, role: str) -> StagedFiles:
    """Stages the files of one input setting, such as `usage`, into one shard."""
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        stored = staged_table(Store(folder / ".staged"), role)
        area = StagingArea(stored, folder, settings, role, 1, (), threads)
        area.update(threads)
        files = area.after_update().files
    return _HeldFiles(**{field.name: getattr(files, field.name) for field in fields(files)})


def actions_of(files: StagedFiles, apps: StagedFiles | None, settings: Settings) -> pl.DataFrame:
    """Returns `lifelog_actions`, from staged sensor files and any table of apps."""
    categories = kept_rows(apps).collect() if apps else None
    follows = settings.lookup("lifelog.follow_timezones")
    actions = list_actions(kept_rows(files), categories, settings.timezone, follows)
    return as_table(LIFELOG_ACTIONS, actions, ("user_id", "time", "file", "line"))


def as_table(
    table: Table, rows: pl.DataFrame | pl.LazyFrame, order: Sequence[str] = ()
) -> pl.DataFrame:
    """Returns the rows with the table's columns and types, sorted by `order` or else its key."""
    return in_order(table.conform(rows).collect(), *(order or table.key))


def name_rejections(rejected: pl.DataFrame, first: pl.Expr) -> str:
    """Says how many rejected rows have each `reason`. `first` words where the first one is."""
    reasons = rejected.group_by("reason", maintain_order=True).agg(pl.len(), first.first())
    return "; ".join(
        f"{reason} ({counted(rows, 'row')}, first {where})"
        for reason, rows, where in reasons.sort("len", descending=True, maintain_order=True).rows()
    )


def name_left_out(sentences: Sequence[str]) -> list[str]:
    """Returns one notice that lists the files that were not read, or none if all were."""
    more = [f"And {len(sentences) - _NAMED:,} more."] * (len(sentences) > _NAMED)
    lines = [f"Left out {counted(len(sentences), 'file')}:", *sentences[:_NAMED], *more]
    return ["\n  ".join(lines)] if sentences else []
