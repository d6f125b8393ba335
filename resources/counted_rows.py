"""The rows that a release counts: the log's, as if none were rejected as a stray."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.privacy.core.dates import dates_of, in_window
from whenwhere.privacy.core.release import Terms
from whenwhere.resources.engine.step import Step
from whenwhere.tables.traces import RELEASES
from whenwhere.tables.usage import USAGE_LOG
from whenwhere.usage.records import with_both_sides

Preparation = Callable[[pl.LazyFrame], pl.LazyFrame]


@contextmanager
def counted_shards(
    step: Step, terms: Terms, prepare: Preparation
) -> Iterator[tuple[list[Path], Path]]:
    """Gives a file of what `prepare` makes of each shard's rows, and their scratch folder."""
    files = replace(step.files("usage"), rejects_strays=False)
    make_folder(work := step.plan.project.warehouse.files(RELEASES).scratch_folder)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        shards = [Path(scratch, f"{number}.parquet") for number in files.shard_numbers]
        write = functools.partial(_write_shard, files, terms, prepare)
        list(step.compute.map(write, enumerate(shards)))
        yield shards, Path(scratch)


def refuse_empty(shards: list[Path], terms: Terms) -> None:
    """Raises `UserError` if the release's dates have no rows."""
    if scan(shards).filter(in_window(terms)).head(1).collect().is_empty():
        raise UserError("The usage log has no rows in these dates, so no release was drawn.")


def _write_shard(
    files: StagedFiles, terms: Terms, prepare: Preparation, shard: tuple[int, Path]
) -> None:
    number, path = shard
    log = USAGE_LOG.conform(with_both_sides(kept_rows(files, number, dates_of(terms))))
    prepare(log).sink_parquet(path, compression="lz4")
