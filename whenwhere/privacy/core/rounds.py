"""Counts a log in rounds, so that later cells can be chosen from earlier noisy statistics."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.shards import Compute
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.release import NoisyCounts

Counts = dict[str, Any]
"""Exact units by statistic: an array, a `Counter` of ids, or a frame of cells and their `units`."""


class Rounds:
    """Holds the exact statistics of the latest round, and lets them out only with noise."""

    def __init__(
        self, shards: Sequence[pl.DataFrame | Path], budget: Budget, compute: Compute
    ) -> None:
        self._shards, self._budget, self._compute = shards, budget, compute
        self._exact: Counts = {}

    def count(self, count_shard: Callable[[pl.DataFrame | Path], Counts]) -> list[str]:
        """Runs a round of counting on every shard, and returns the names of its statistics."""
        self._exact = add_up(self._compute.map(count_shard, self._shards))
        return list(self._exact)

    def noisy_array(self, name: str) -> NoisyCounts:
        """Returns a statistic that is an array, with noise in every cell."""
        return self._budget.add_noise(name, self._exact[name])

    def noisy_cells(self, name: str, cells: pl.DataFrame) -> pl.DataFrame:
        """Returns these cells of a statistic that is a frame, empty or not, with noisy `units`."""
        exact = cells.join(self._exact[name], on=cells.columns, how="left", maintain_order="left")
        units = exact["units"].fill_null(0).to_numpy(writable=True)
        noisy = self._budget.add_noise(name, units).values if len(units) else []
        return cells.with_columns(pl.Series("units", noisy, pl.Int64))

    def select(self, name: str) -> tuple[list[str], NoisyCounts]:
        """Returns the ids whose noisy votes clear the threshold, in order, and those votes."""
        votes = self._exact[name]
        if isinstance(votes, pl.DataFrame):
            votes = dict(votes.filter(pl.col("units") > 0).rows())
        return self._budget.select(name, votes)


def add_up(shards: Iterable[Counts]) -> Counts:
    """Sums each statistic over the shards, which is valid because no user is in two."""
    total: Counts = {}
    for shard in shards:
        for name, counts in shard.items():
            if name not in total:
                total[name] = counts
            elif isinstance(counts, pl.DataFrame):
                total[name] = sum_by_cell(pl.concat([total[name], counts]))
            else:
                total[name] = total[name] + counts
    return total


def sum_by_cell(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds up the `units` of the rows that agree in all other columns."""
    return rows.group_by(pl.exclude("units")).sum()


def lazily(shard: pl.DataFrame | Path) -> pl.LazyFrame:
    """Returns the rows of a shard, which is a frame or a Parquet file, as a lazy frame."""
    return scan([shard]) if isinstance(shard, Path) else shard.lazy()
