"""What a release of aggregates counts, and at which grains.

Each measure is counted at its finest grain first. A coarser grain then counts, with fresh noise,
only what lies in no published cell, so nothing is published twice.
"""

from typing import NamedTuple

from whenwhere.tables import aggregates as tables
from whenwhere.tables.schema import Table

PAIR = ("origin_zone_id", "destination_zone_id")
COMMUTE = ("home_zone_id", "work_zone_id")
_ZONE = ("zone_id",)
_HOUR, _TYPICAL_HOUR = ("local_date", "local_hour"), ("is_day_off", "local_hour")


class Grain(NamedTuple):
    """A grain is a statistic whose cells are keyed by the columns of `places` and of `times`."""

    table: Table
    # The column `grain` of its rows, where the table has one.
    label: str | None
    places: tuple[str, ...]
    times: tuple[str, ...]
    # Its weight in the split of ρ. Below `min_dates` it is not counted, and others get that.
    weight: int
    min_dates: int = 0
    # The weight of the histogram that chooses its bound. With none, the finer grain's sets it.
    lengths_weight: int = 0

    @property
    def name(self) -> str:
        """Returns the name of its statistic."""
        return f"{self.table.name}.{self.label}" if self.label else self.table.name

    @property
    def lengths_name(self) -> str:
        """Returns the name of the statistic that chooses its bound."""
        return f"{self.name}_lengths"

    @property
    def key(self) -> tuple[str, ...]:
        """Returns the columns that tell its cells apart."""
        return (*self.places, *self.times)


MEASURES = {
    "presence": (
        Grain(tables.PRIVATE_PRESENCE, None, _ZONE, _HOUR, 17, lengths_weight=1),
        Grain(tables.PRIVATE_POOLED_PRESENCE, "typical_hour", _ZONE, _TYPICAL_HOUR, 8, min_dates=7),
        Grain(tables.PRIVATE_POOLED_PRESENCE, "period", _ZONE, (), 5),
    ),
    "trips": (
        Grain(tables.PRIVATE_FLOWS, None, PAIR, ("local_date",), 15, lengths_weight=2),
        Grain(tables.PRIVATE_POOLED_FLOWS, "pair", PAIR, (), 20, min_dates=2, lengths_weight=2),
        Grain(tables.PRIVATE_POOLED_FLOWS, "origin", PAIR[:1], (), 5),
    ),
    # Nobody has a home without being seen on two dates.
    "residents": (Grain(tables.PRIVATE_RESIDENTS, None, _ZONE, (), 3, min_dates=2),),
    "commuters": (
        Grain(tables.PRIVATE_COMMUTERS, "pair", COMMUTE, (), 8, min_dates=2),
        Grain(tables.PRIVATE_COMMUTERS, "home", COMMUTE[:1], (), 2, min_dates=2),
    ),
}
"""The grains of each measure, from fine to coarse."""
GRAINS = [grain for grains in MEASURES.values() for grain in grains]
CLIPPED = ("presence", "trips")
"""The measures to which one user can add more than 1."""
