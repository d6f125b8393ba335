"""Thirty nights of fits against one fresh fit, with a new pattern planted from night ten.

Usage: python -m benchmarks.nights DIR [quiet], where `usage_records` is built. The last 3 days
are held out, the 30 before them arrive one a night, and the first fit has the rest. `quiet` leaves
out the log's own records from 01:00 to 06:00, so that the planted pattern's hours are new too.
"""

import datetime as dt
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tests.whenwhere.usage.aum.held_out import log_likelihoods
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.settings import AumSettings
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.aum.fitting import FitSettings, StoredFit
from whenwhere.usage.aum.nightly import fit_night
from whenwhere.usage.aum.warm_start import LastFit
from whenwhere.usage.records import RECORD, bin_records

NIGHTS, PLANTED_NIGHT, HELD_OUT_DAYS = 30, 10, 3
PLANTED_HOUR, PLANTED = 3.5, "planted"
SETTINGS = FitSettings(30, "UTC", AumSettings(), "best", 0)


def with_planted(records: pl.DataFrame, first_date: dt.date) -> pl.DataFrame:
    """From that date a third of the users use a new app at a new place, twice each night."""
    random = np.random.default_rng(0)
    users = records.select(pl.col("user_id").unique().sort().gather_every(3))
    days = records.select(pl.col("local_date").unique().sort())
    uses = pl.concat([users.join(days.filter(pl.col("local_date") >= first_date), how="cross")] * 2)
    seconds = pl.Series(3600 * random.normal(PLANTED_HOUR, 0.75, uses.height)).cast(pl.Int64)
    new = uses.select(
        "user_id",
        local_time=pl.col("local_date").cast(pl.Datetime("us")) + pl.duration(seconds=seconds),
        location_id=pl.lit(PLANTED),
        app_id=pl.lit(PLANTED),
        count=pl.lit(1, pl.Int64),
    )
    log = pl.concat([records.select(new.columns), new]).with_columns(
        time=pl.col("local_time").dt.replace_time_zone("UTC"), bytes=pl.lit(None, pl.Int64)
    )
    return bin_records(log, SETTINGS.bin_minutes, SETTINGS.timezone)


@dataclass
class Nights:
    """Fits in a folder, and hands each fit on to the next."""

    folder: Path
    last: LastFit | None = None
    next_id: int = 0

    def fit(self, records: pl.DataFrame) -> tuple[StoredFit, pl.DataFrame, float]:
        """Returns the fit, the rows with their patterns, and the seconds that it took."""
        stored = StoredFit(Path(tempfile.mkdtemp(dir=self.folder)))
        records.write_parquet(path := self.folder / "records.parquet")
        started = time.process_time()
        facts = fit_night(stored, self.last, self.next_id, [path], SETTINGS, Threads(1))
        self.last = LastFit([stored.listed_records(0).lazy()], facts)
        self.next_id = max(self.next_id, max(facts["ids"]) + 1)
        seconds = time.process_time() - started
        return stored, stored.assigned(0, records), seconds


def main_patterns(assigned: pl.DataFrame) -> pl.DataFrame:
    """The pattern with most of each user's records."""
    sizes = assigned.unique(RECORD).group_by("user_id", "pattern_id").len()
    ranked = sizes.sort("len", "pattern_id", descending=[True, False])
    return ranked.unique("user_id", keep="first").drop("len")


def describe(stored: StoredFit, assigned: pl.DataFrame, held_out: pl.DataFrame) -> str:
    """The held-out likelihood, and the pattern with most of the planted records."""
    patterns, records = stored.patterns(), assigned.filter(app_id=PLANTED)
    score = log_likelihoods(patterns, assigned, held_out).mean()
    found, size = records["pattern_id"].value_counts(sort=True).row(0)
    row = patterns.table().row(by_predicate=pl.col("pattern_id") == found, named=True)
    return (
        f"{score:.4f} nats a held-out record, {len(patterns.ids)} patterns. Pattern {found}, at "
        f"{row['mean_hour']:.1f} h, has {size / records.height:.0%} of the planted records, "
        f"which are {size / row['records']:.0%} of it."
    )


def main(project: Path, folder: Path, is_quiet: bool) -> None:
    """Prints a line for each night, and then the two models side by side."""
    records = Project(project).warehouse.read_by_user(USAGE_RECORDS, None)
    date = pl.col("local_date")
    if is_quiet:
        records = records.filter(~pl.col("local_time").dt.hour().is_between(1, 5))
    dates = records["local_date"].unique().sort()[-NIGHTS - HELD_OUT_DAYS - 1 : -HELD_OUT_DAYS]
    records = with_planted(records, dates[PLANTED_NIGHT])
    nights, mains = Nights(folder), []
    for night, last_date in enumerate(dates):
        stored, assigned, seconds = nights.fit(records.filter(date <= last_date))
        mains.append(main_patterns(assigned))
        kept = mains[night].join(mains[max(night - 1, 0)], on=["user_id", "pattern_id"]).height
        ids = stored.patterns().ids
        print(
            f"Night {night}: {seconds:.2f} s of processor time, {len(ids)} patterns up to id "
            f"{ids.max()}, {kept / mains[night].height:.0%} of users keep their main one"
        )
    held_out = records.filter(date > dates[-1])
    print("Nightly:", describe(stored, assigned, held_out))
    stored, assigned, seconds = Nights(folder).fit(records.filter(date <= dates[-1]))
    print(f"Fresh, in {seconds:.2f} s:", describe(stored, assigned, held_out))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), "quiet" in sys.argv[2:])
