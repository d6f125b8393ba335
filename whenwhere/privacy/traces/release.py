"""A release: public terms, noisy statistics, and nothing else. It is stored as JSON.

Whatever is computed from a release alone is as private as it is.
"""

import datetime as dt
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from whenwhere.base.arrays import Floats, Ints
from whenwhere.settings import MINUTES_PER_DAY

Kind = Literal["traces", "aggregates"]
OTHER = "other"
"""Stands for every location or app that is neither public nor selected."""

_FEWEST_PEOPLE = 100

# The cells of the statistics. Stored releases rely on these values.
UNIT = 10_000  # a user's whole weight in one statistic, since the noise is added to integers
RECORD_EDGES = np.unique(np.round(1.5 ** np.arange(36))).astype(np.int64)
LENGTH_EDGES = 2.0 ** np.arange(-2, 18, 0.5)
DISTANCE_EDGES_M = np.append(0, 200 * 2.0 ** np.arange(16))
EVENNESS_LEVELS = 20
RANKS = 3  # a user's home, their second place, and the rest
DAY_SIZE_EDGES = np.unique(np.round(2 ** np.arange(0, 11, 0.5))).astype(np.int64)  # in records
STEP_EDGES_M = np.append(0, 100 * 2.0 ** np.arange(0, 13, 0.5))
GAP_EDGES_MINUTES = np.array([0, 6, 16, 31, 61, 121])  # two records make a step below the last
MOBILITY_LEVELS = 10  # of the share of a user's steps that are moves
EVENNESS_CLASSES = 5


class Listing(BaseModel):
    """Locations or apps, sorted by id, with what is public about each."""

    ids: list[str]
    details: dict[str, list[float | str | None]] = {}

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """Takes the ids from the first column and the details from the rest, and drops `OTHER`."""
        rows = table.filter(pl.first() != OTHER).sort(pl.first())
        ids, *details = rows.get_columns()
        return cls(ids=ids.to_list(), details={column.name: column.to_list() for column in details})

    def table(self, id_column: str) -> pl.DataFrame:
        """Returns a row for each id, with coordinates as floats and other details as text."""
        columns = {id_column: self.ids, **self.details}
        is_degrees = {"latitude", "longitude"}.__contains__
        return pl.DataFrame(columns, {name: float if is_degrees(name) else str for name in columns})


class Terms(BaseModel):
    """What is settled before the log is looked at."""

    epsilon: float
    delta: float
    timezone: str
    bin_minutes: int
    first_date: dt.date | None = None
    last_date: dt.date | None = None
    # If set, the release chooses with noise a `first_date` that is clear of what has expired.
    keep_days: int | None = None
    locations_are_cells: bool = False
    h3_resolution: int | None = None  # of those cells; without it they are selected like any id
    towers_have_districts: bool = False  # by a fixed table of positions, which is not public
    public: dict[str, Listing] = {}  # by side; a side without one is selected privately

    @property
    def selects_districts(self) -> bool:
        """Cells that no public list names are selected coarse to fine."""
        return self.h3_resolution is not None and "location" not in self.public

    @property
    def window(self) -> tuple[dt.date | None, dt.date | None]:
        """The first and last date, or neither if `keep_days` has left no date to be counted."""
        first, last = self.first_date, self.last_date
        return (None, None) if first and last and first > last else (first, last)

    @property
    def slot_minutes(self) -> int:
        """Time of day is counted in whole bins, of at least an hour together."""
        lengths = range(self.bin_minutes, MINUTES_PER_DAY + 1, self.bin_minutes)
        return next(m for m in lengths if m >= 60 and MINUTES_PER_DAY % m == 0)


class Cost(BaseModel):
    """What a release spends. ρ, of zero-concentrated differential privacy, adds up."""

    epsilon: float
    delta: float
    rho: float
    selection_delta: float  # the part of δ that choosing locations, apps and dates takes
    # Earlier versions counted whichever dates `keep_days` and the rule for strays had left.
    covers_dates: bool = False


class NoisyCounts(BaseModel):
    """One statistic, in `UNIT`s."""

    values: list[int]
    shape: tuple[int, ...]
    noise_scale: float

    @classmethod
    def of(cls, values: Ints, noise_scale: float) -> Self:
        """Flattens an array into a list that JSON can hold, and keeps its shape."""
        return cls(values=values.ravel().tolist(), shape=values.shape, noise_scale=noise_scale)

    @property
    def weights(self) -> Floats:
        """In users' whole weights."""
        return np.array(self.values, np.float64).reshape(self.shape) / UNIT

    @property
    def sigmas(self) -> Floats:
        """In standard deviations of the noise."""
        return self.weights * (UNIT / self.noise_scale)


class Cells(BaseModel):
    """What the later statistics are counted in, as chosen from the earlier noisy ones."""

    dates: list[dt.date] = []
    dates_are_invented: bool = False
    districts: list[str] = []  # the H3 cells that make up the selected regions
    listings: dict[str, Listing] = {}
    # By side, the group of each listed item and then of `OTHER`. The rare ones share a group.
    groups: dict[str, list[int]] = {}
    paired_groups: int = 0
    areas: list[int] = []  # of each listed location and then of `OTHER`; moves are counted by them
    # A working day's slots and then the weekend's, or one day's for both.
    pattern_of_slot: list[int] = []
    activity_edges: list[int] = []  # the records at which each class of user starts
    # By statistic, the length in records to which a user's counts are cut. Without one, 1.
    bounds: dict[str, float] = {}


class Release(BaseModel):
    """This is all that one spending of budget lets out. Invented people come from it alone."""

    terms: Terms
    cost: Cost
    cells: Cells = Cells()
    statistics: dict[str, NoisyCounts] = {}

    def sigmas(self, name: str, *shape: int) -> Floats:
        """A statistic in standard deviations of its noise. One that is missing shows nothing."""
        return self.statistics[name].sigmas if name in self.statistics else np.zeros(shape)

    @property
    def users(self) -> int:
        """The noisy count, which may be far off for a small log."""
        return max(0, round(float(self.statistics["users"].weights[0])))

    @property
    def people(self) -> int:
        """This many people are invented: the noisy count of users, but at least 100."""
        return max(self.users, _FEWEST_PEOPLE)
