"""What both kinds of release store: their public terms, their cost, and noisy counts."""

import datetime as dt
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.settings import MINUTES_PER_DAY

Kind = Literal["traces", "aggregates"]
OTHER = "other"
"""Stands for every location or app that is neither public nor selected."""
UNIT = 10_000  # stored releases rely on this value
"""A user's whole weight in one statistic, since noise is added to integers."""


class Listing(BaseModel):
    """Lists locations or apps, sorted by id, with what is public about each."""

    ids: list[str]
    details: dict[str, list[float | str | None]] = {}

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """Makes a listing of a table's first column of ids and its details, without `OTHER`."""
        rows = table.filter(pl.first() != OTHER).sort(pl.first())
        ids, *details = rows.get_columns()
        return cls(ids=ids.to_list(), details={column.name: column.to_list() for column in details})

    def table(self, id_column: str) -> pl.DataFrame:
        """Returns a row for each id, with coordinates as floats and other details as text."""
        columns = {id_column: self.ids, **self.details}
        is_degrees = {"latitude", "longitude"}.__contains__
        return pl.DataFrame(columns, {name: float if is_degrees(name) else str for name in columns})


class Terms(BaseModel):
    """Holds what is settled for a release before the log is looked at."""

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
    calendar: Calendar = PLAIN_WEEK
    has_apps: bool = True  # by the log's columns; only traces count apps
    leaves_out_machines: bool = False  # of traces, by a fixed table of subscribers

    @property
    def selects_districts(self) -> bool:
        """Tells whether locations are H3 cells with no public list, selected coarse to fine."""
        return self.h3_resolution is not None and "location" not in self.public

    @property
    def window(self) -> tuple[dt.date | None, dt.date | None]:
        """Returns the first and last date, or neither if `keep_days` has left none to count."""
        first, last = self.first_date, self.last_date
        return (None, None) if first and last and first > last else (first, last)

    @property
    def slot_minutes(self) -> int:
        """Returns the length of a slot of the day: whole bins, of at least an hour together."""
        lengths = range(self.bin_minutes, MINUTES_PER_DAY + 1, self.bin_minutes)
        return next(m for m in lengths if m >= 60 and MINUTES_PER_DAY % m == 0)


class Cost(BaseModel):
    """Holds what a release spends. ρ, of zero-concentrated differential privacy, adds up."""

    epsilon: float
    delta: float
    rho: float
    selection_delta: float  # the part of δ that choosing locations, apps and dates takes
    # Earlier versions counted whichever dates `keep_days` and the rule for strays had left.
    covers_dates: bool = False


class Spending(NamedTuple):
    """Holds one release's cost, the dates whose rows it depends on, and its noisy users."""

    cost: Cost
    dates: DateRange = ALL_DATES
    users: int = 0


def dates_read(first: dt.date | None, last: dt.date | None, is_first_chosen: bool) -> DateRange:
    """Returns the dates that a release depends on. To choose its first, it looks at all."""
    return ALL_DATES if is_first_chosen else (first or dt.date.min, last or dt.date.max)


class NoisyCounts(BaseModel):
    """Holds the noisy cells of one statistic, in units, of which a user has one `UNIT`."""

    values: list[int]
    shape: tuple[int, ...]
    noise_scale: float

    @classmethod
    def of(cls, values: Ints, noise_scale: float) -> Self:
        """Flattens an array into a list that JSON can hold, and keeps its shape."""
        return cls(values=values.ravel().tolist(), shape=values.shape, noise_scale=noise_scale)

    @property
    def weights(self) -> Floats:
        """Returns the counts in users' whole weights."""
        return np.array(self.values, np.float64).reshape(self.shape) / UNIT

    @property
    def sigmas(self) -> Floats:
        """Returns the counts in standard deviations of the noise."""
        return self.weights * (UNIT / self.noise_scale)
