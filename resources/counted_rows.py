"""The records that a release of either kind counts."""

import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder
from whenwhere.inputs.staging.manifest import ALL_DATES
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.release import Terms
from whenwhere.resources.engine.step import Step
from whenwhere.tables.traces import RELEASES
from whenwhere.tables.usage import USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.records import bin_records, with_both_sides


@contextmanager
def counted_records(step: Step, terms: Terms) -> Iterator[list[Path]]:
    """Gives the shards of `usage_records` as they would be if no row were rejected as a stray.

    `step` is that of `releases`. Raises `UserError` if the release's dates have no rows.
    """
    files, shards = step.files("usage"), step.paths(USAGE_RECORDS)
    make_folder(work := step.work_folder(RELEASES).parent)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        if files.plausible_dates != ALL_DATES or files.h3_resolution is not None:
            write = functools.partial(_write_shard, replace(files, rejects_strays=False), terms)
            shards = [Path(scratch, f"{number}.parquet") for number in files.shard_numbers]
            list(step.compute.map(write, enumerate(shards)))
        if scan(shards).filter(in_window(terms)).head(1).collect().is_empty():
            raise UserError("The usage log has no rows in these dates, so no release was drawn.")
        yield shards


def _write_shard(files: StagedFiles, terms: Terms, shard: tuple[int, Path]) -> None:
    """Bins the kept rows of one numbered shard, and writes the records to its path."""
    number, path = shard
    log = USAGE_LOG.conform(with_both_sides(kept_rows(files, number))).collect()
    bin_records(log, terms.bin_minutes, terms.timezone).write_parquet(path, compression="lz4")
