"""Finds the rows from which a subtraction would give a count that is left out.

A zone's count changes by those who come and go. If the published flows explain all of a change but
for a few users, and those few all went the same way, then the remainder counts them. The sum
over all zones hardly changes, so what it lacks in an hour counts those in the rows left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Ints
from whenwhere.usage.aum.model import positions_in

_HOURS = 24
_OVERNIGHT_HOUR = 4
_USERS = pl.col("users")
_ENDS = {"origin_zone_id": "origin", "destination_zone_id": "zone_id"}


class _Flows(NamedTuple):
    """Holds the published net flow into each zone, and the users left out in each direction."""

    net: Ints
    hidden_in: Ints
    hidden_out: Ints


@dataclass(frozen=True, eq=False)
class _Grid:
    """Lays counts out with a row for each zone, and a column for each hour or month."""

    zone_ids: pl.Series
    steps: int

    def total(self, rows: pl.DataFrame, zone: str = "zone_id") -> Ints:
        """Adds up `users` by a column of zones and by `step`. Other zones are passed over."""
        rows = rows.drop_nulls(zone)
        at, step = positions_in(self.zone_ids, rows[zone]), rows["step"].to_numpy()
        totals = np.zeros((len(self.zone_ids) + 1, self.steps), np.int64)
        np.add.at(totals, (at, step), rows["users"].to_numpy())
        return totals[:-1]

    def flows(self, rows: pl.DataFrame) -> _Flows:
        """Adds up the moves from `origin` to another `zone_id`, by whether each `is_shown`."""
        moves = rows.filter(pl.col("origin").ne_missing(pl.col("zone_id")))
        shown, hidden = moves.filter("is_shown"), moves.filter(~pl.col("is_shown"))
        net = self.total(shown) - self.total(shown, "origin")
        return _Flows(net, self.total(hidden), self.total(hidden, "origin"))

    def keep(self, rows: pl.DataFrame, is_kept: Flags) -> pl.DataFrame:
        """Returns the rows whose zone and step are kept."""
        at = positions_in(self.zone_ids, rows["zone_id"]), rows["step"].to_numpy()
        return rows.filter(is_kept[at])


def shows_overnight(min_count: int) -> pl.Expr:
    """Tells whether enough of a row's visitors stayed overnight, and enough did not."""
    overnight = pl.col("overnight_users")
    return (overnight >= min_count) & (_USERS - overnight >= min_count)


def safe_residents(
    residents: pl.DataFrame, relocations: pl.DataFrame, min_count: int
) -> pl.DataFrame:
    """Returns the rows of `zone_residents` that may be published. Both tables have all months."""
    months = residents["month"].unique().sort()
    step = pl.lit(months).search_sorted(pl.col("month"))
    rows = residents.with_columns(users="residents", step=step)
    grid = _Grid(rows["zone_id"].unique(), len(months))
    moves = relocations.rename(_ENDS).with_columns(step=step, is_shown=_USERS.ge(min_count))
    counts, flows = grid.total(rows), _running(grid.flows(moves))
    is_known = counts == 0
    for month in range(len(months)):
        change, since = _change_since(counts, flows, month)
        # Subscribers come and go too, so most small changes count nobody who moved.
        is_exact = change == since.hidden_in - since.hidden_out
        is_telling = (_counts_few(change, since, min_count) & is_exact & is_known).any(axis=1)
        is_known[:, month] |= (counts[:, month] >= min_count) & ~is_telling
    return grid.keep(rows, is_known).select(residents.columns)


def safe_presence(
    presence: pl.DataFrame,
    trips: pl.DataFrame,
    visitors: pl.DataFrame,
    residents: pl.DataFrame,
    min_count: int,
) -> pl.DataFrame:
    """Returns the rows of one date of `zone_presence` that may be published.

    The other tables are whole, and are of that date or of its month.
    """
    is_large = _USERS.ge(min_count)
    rows = presence.with_columns(step="local_hour")
    grid = _Grid(rows["zone_id"].unique(), _HOURS)
    moves = trips.rename(_ENDS).with_columns(step="local_hour", is_shown=is_large)
    counts, flows = grid.total(rows), _running(grid.flows(moves))
    by_day, by_night = _expected(grid.zone_ids, visitors, residents, min_count)
    is_known = counts == 0
    for hour in range(_HOURS):
        count = counts[:, [hour]]
        change, since = _change_since(counts, flows, hour)
        is_telling = (_counts_few(change, since, min_count) & is_known).any(axis=1)
        since_night = _Flows(
            *(a + b[:, [_OVERNIGHT_HOUR]] for a, b in zip(by_night, since, strict=True))
        )
        is_telling |= _counts_few(count - since_night.net, since_night, min_count)[:, 0]
        is_telling |= np.any([*_equal_to_hidden(count, by_day, min_count)], axis=0)[:, 0]
        is_known[:, hour] |= (counts[:, hour] >= min_count) & ~is_telling
    return grid.keep(rows, is_known).select(presence.columns)


def safe_sums(
    shown: pl.DataFrame,
    presence: pl.DataFrame,
    shown_residents: pl.DataFrame,
    residents: pl.DataFrame,
    min_count: int,
) -> pl.DataFrame:
    """Returns a date's `shown` presence, less the smallest row of hours whose sum gives a few away.

    `presence` has all of the date's rows, and `residents` all of its month's.
    """
    # The residents are one more step, after the hours.
    grid = _Grid(pl.concat([presence["zone_id"], residents["zone_id"]]).unique().sort(), _HOURS + 1)
    published, exact = (
        grid.total(hours.with_columns(step="local_hour"))
        + grid.total(homes.with_columns(users="residents", step=_HOURS))
        for hours, homes in ((shown, shown_residents), (presence, residents))
    )
    clashes = _telling_sums(published, exact - published, min_count)
    sizes = np.where(published > 0, published, np.inf)
    is_kept = published > 0
    while clashes.any():
        # The residents stay, so their clashes go first. Then the most are ended for each user lost.
        ended = clashes[_HOURS] if clashes[_HOURS].any() else clashes.sum(axis=1)
        hour = np.argmax((ended / sizes.min(axis=0))[:_HOURS])
        is_kept[sizes[:, hour].argmin(), hour] = False
        clashes[hour] = clashes[:, hour] = False
    return grid.keep(shown.with_columns(step="local_hour"), is_kept).select(shown.columns)


def _telling_sums(published: Ints, hidden: Ints, min_count: int) -> Flags:
    """Tells for each two steps whether one's sum lacks just its few hidden users, or extra ones.

    A large row that is left out blurs a step's sum, since its own change is unknown.
    """
    sums = published.sum(axis=0)
    lacking = sums - sums[:, None]
    extra = np.array([(own[:, None] - hidden).clip(0).sum(axis=0) for own in hidden.T])
    is_exact = (lacking == hidden.sum(axis=0)[:, None]) | (lacking == extra)
    is_sharp = hidden.max(axis=0, initial=0) < min_count
    is_telling = is_exact & (lacking > 0) & (lacking < min_count) & is_sharp & is_sharp[:, None]
    either_way: Flags = is_telling | is_telling.T
    return either_way


def _expected(
    zone_ids: pl.Series, visitors: pl.DataFrame, residents: pl.DataFrame, min_count: int
) -> Sequence[_Flows]:
    """Returns each zone's residents and visitors as flows into it, over the day and at 04:00."""
    is_large = _USERS.ge(min_count)
    homes = residents.select("zone_id", origin=pl.lit(None, pl.String), users="residents")
    visits = visitors.rename({"home_zone_id": "origin"})
    sides = (
        visits.select(homes.columns).with_columns(is_shown=is_large),
        visits.select(
            "zone_id", "origin", users="overnight_users", is_shown=shows_overnight(min_count)
        ),
    )
    homes = homes.with_columns(is_shown=is_large)
    both = (pl.concat([homes, side], how="vertical_relaxed") for side in sides)
    return [_Grid(zone_ids, 1).flows(rows.with_columns(step=0)) for rows in both]


def _running(flows: _Flows) -> _Flows:
    """Returns the flows up to and including each step."""
    return _Flows(*(np.cumsum(flow, axis=1) for flow in flows))


def _change_since(counts: Ints, running: _Flows, step: int) -> tuple[Ints, _Flows]:
    """Returns what published flows leave unexplained from every step to one, and the flows.

    From a later step, time runs backwards, so those who left count as coming.
    """
    net, came, left = (flow[:, [step]] - flow for flow in running)
    since = _Flows(net, came.clip(0) + (-left).clip(0), left.clip(0) + (-came).clip(0))
    return counts[:, [step]] - counts - net, since


def _counts_few(change: Ints, flows: _Flows, min_count: int) -> Flags:
    """Tells where a change is small, and no hidden flow in the other direction blurs it."""
    opposite = np.where(change > 0, flows.hidden_out, flows.hidden_in)
    is_telling: Flags = (change != 0) & (np.abs(change) < min_count) & (opposite == 0)
    return is_telling


def _equal_to_hidden(count: Ints, day: _Flows, min_count: int) -> Iterator[Flags]:
    """Yields where a count is off the day's balance by just the hidden visitors, in or out.

    The day's visitors need not be there at one time, so other small remainders say nothing.
    """
    for hidden, remainder in ((day.hidden_in, count - day.net), (day.hidden_out, day.net - count)):
        yield (hidden == remainder) & (hidden > 0) & (hidden < min_count)
