"""A release of traces: public terms, noisy statistics, and nothing else. It is stored as JSON.

Whatever is computed from a release alone is as private as it is.
"""

import datetime as dt

import numpy as np
from pydantic import BaseModel

from whenwhere.base.arrays import Floats, Ints
from whenwhere.privacy.core.release import Cost, Listing, NoisyCounts, Terms
from whenwhere.usage.records import SIDES, Side

_MIN_PEOPLE = 100

# The cells of the statistics. Stored releases rely on these values.
RECORD_EDGES = np.unique(np.round(1.5 ** np.arange(36))).astype(np.int64)
LENGTH_EDGES = 2.0 ** np.arange(-2, 18, 0.5)
DISTANCE_EDGES_M = np.append(0, 200 * 2.0 ** np.arange(16))
EVENNESS_LEVELS = 20
RANKS = 3  # a user's home, their second place, and the rest
KINDS = 3  # of people: those with no workplace, and those who go to one by day, or by night
DAY_SIZE_EDGES = np.unique(np.round(2 ** np.arange(0, 11, 0.5))).astype(np.int64)  # in records
ACTIVE_DAY_EDGES = np.unique(np.round(2 ** np.arange(0, 12, 0.2))).astype(np.int64)
STEP_EDGES_M = np.append(0, 100 * 2.0 ** np.arange(0, 13, 0.5))
GAP_EDGES_MINUTES = np.array([0, 6, 16, 31, 61, 121])  # two records make a step below the last
MOBILITY_LEVELS = 10  # of the share of a user's steps that are moves
EVENNESS_CLASSES = 5
TIDE_EDGES_HOURS = np.array([0, 5, 11, 15])  # of the night, the morning, midday and the evening


def bucket_of(values: Floats | Ints, edges: Floats | Ints | list[int]) -> Ints:
    """Returns each value's bucket, given the lower edge of each. The last bucket has no end."""
    return np.searchsorted(edges[1:], values, side="right")


def sides_of(terms: Terms) -> tuple[Side, ...]:
    """Returns the sides that are counted and drawn: locations and, if the log has them, apps."""
    return SIDES if terms.has_apps else ("location",)


class Cells(BaseModel):
    """Holds the cells that later statistics are counted in, as chosen from earlier noisy ones."""

    dates: list[dt.date] = []
    dates_are_invented: bool = False
    # Those of the dates that were counted as days off, whatever a country's holidays become.
    # Earlier versions stored none, and counted Saturday and Sunday.
    days_off: list[dt.date] | None = None
    districts: list[str] = []  # the H3 cells that make up the selected regions
    listings: dict[str, Listing] = {}
    # By side, the group of each listed item and then of `OTHER`. The rare ones share a group.
    groups: dict[str, list[int]] = {}
    paired_groups: int = 0
    areas: list[int] = []  # of each listed location and then of `OTHER`; moves are counted by them
    commute_areas: list[int] = []  # the same, but larger, for pairs of home and workplace
    # A working day's slots and then the weekend's, or one day's for both.
    pattern_of_slot: list[int] = []
    activity_edges: list[int] = []  # the records at which each class of user starts
    # By statistic, the length in records to which a user's counts are cut. Without one, 1.
    bounds: dict[str, float] = {}
    # By statistic and axis, what a record counts for in each row or column. Without them, 1.
    emphases: dict[str, tuple[list[float], list[float]]] = {}

    def emphasis(self, name: str) -> Floats | None:
        """Returns what a record counts for in each cell of a table, if that is not 1."""
        return np.outer(*self.emphases[name]) if name in self.emphases else None


class Release(BaseModel):
    """Holds all that one release of traces lets out. Invented people come from it alone."""

    terms: Terms
    cost: Cost
    cells: Cells = Cells()
    statistics: dict[str, NoisyCounts] = {}

    def sigmas(self, name: str, *shape: int) -> Floats:
        """Returns a statistic in standard deviations of its noise, or zeros if it is missing."""
        return self.statistics[name].sigmas if name in self.statistics else np.zeros(shape)

    @property
    def users(self) -> int:
        """Returns the noisy count of users, which may be far off for a small log."""
        return max(0, round(float(self.statistics["users"].weights[0])))

    @property
    def people(self) -> int:
        """Returns how many people are invented: the noisy count of users, but at least 100."""
        return max(self.users, _MIN_PEOPLE)
