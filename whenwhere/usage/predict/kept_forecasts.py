"""Each night's forecasts, kept until their day has arrived and has been scored."""

import datetime as dt
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.files import make_folder, replacing
from whenwhere.base.shards import Shard

KEPT_RANKS = 20
# Forecasts that nothing scores are deleted after this many nights.
_MAX_NIGHTS = 30


@dataclass(frozen=True)
class KeptForecasts:
    """Keeps forecasts in a folder for each date, with a file from each shard that made them."""

    folder: Path

    def keep_blind(
        self, date: dt.date, forecasts: pl.DataFrame, records: pl.DataFrame, shard: Shard
    ) -> None:
        """Keeps the forecasts of the day after the last date, of users with no record on it yet.

        Later dates do not count as seen, or one wrong clock would leave no date to be scored.
        """
        self.mark_seen(seen for seen in records["local_date"].unique() if seen < date)
        early = records.filter(local_date=date).select("user_id").unique()
        self.keep(date, forecasts.join(early, "user_id", "anti", maintain_order="left"), shard)

    def keep(self, date: dt.date, forecasts: pl.DataFrame, shard: Shard) -> None:
        """Replaces the shard's earlier forecasts of the date, unless the log has had that date."""
        if not (self.folder / "seen" / str(date)).exists():
            make_folder(folder := self.folder / "days" / str(date))
            with replacing(folder / f"{shard.key}.parquet") as path:
                smaller = forecasts.cast({"probabilities": pl.List(pl.Float32)})
                smaller.with_columns(made_ns=time.time_ns()).write_parquet(path)
        self.delete(self._all_dates()[:-_MAX_NIGHTS])

    def mark_seen(self, dates: Iterable[dt.date]) -> None:
        """Notes that the log has had these dates, so no later forecast of them is kept.

        Even if their rows are withdrawn, such a forecast would not be blind.
        """
        make_folder(seen := self.folder / "seen")
        for name in set(map(str, dates)) - {path.name for path in seen.iterdir()}:
            (seen / name).touch()

    def dates(self) -> list[dt.date]:
        """Returns the latest dates that have forecasts, in order. Older ones may be half gone."""
        return [date for date in self._all_dates()[-_MAX_NIGHTS:] if self._paths(date)]

    def read(self, date: dt.date) -> pl.DataFrame:
        """Returns each user's latest forecasts of a date. Resharding leaves older ones too."""
        is_latest = pl.col("made_ns") == pl.col("made_ns").max().over("user_id")
        return scan(self._paths(date)).filter(is_latest).drop("made_ns").collect()

    def delete(self, dates: Iterable[dt.date]) -> None:
        """Deletes the forecasts of these dates. Several shards may do this at once."""
        for date in dates:
            shutil.rmtree(self.folder / "days" / str(date), ignore_errors=True)

    def _all_dates(self) -> list[dt.date]:
        return sorted(dt.date.fromisoformat(path.name) for path in self.folder.glob("days/*/"))

    def _paths(self, date: dt.date) -> list[Path]:
        """Returns the files that hold the forecasts of a date."""
        return sorted((self.folder / "days" / str(date)).glob("*.parquet"))
