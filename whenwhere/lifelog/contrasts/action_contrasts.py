"""Contrast sets (Bay and Pazzani): actions, and pairs of them, that separate groups of events.

A finding must pass two exact tests. Fisher's says that its support differs, and a binomial test
that the events' lengths do not explain that. Both are corrected for all of a user's tests.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy  # loads scipy.stats, which is slow, only when it is used

from whenwhere.arrays import Flags, Floats

_MOST_ACTIONS, _MOST_PAIRED_ACTIONS = 300, 30
_FEWEST_EVENTS = 4  # in a group, in the rest, and with an action: below it nothing could be shown
_LEAST_DIFFERENCE, _LEAST_GAIN_OF_A_PAIR = 0.1, 0.1
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("user_id", "comparison", "group_name"), pl.String),
    **dict.fromkeys(("cluster_id", "events", "other_events"), pl.Int64),
    "actions": pl.List(pl.String),
    **dict.fromkeys(("support", "other_support", "odds_ratio", "corrected_p"), pl.Float64),
}


class _Group(NamedTuple):
    name: str
    inside: Flags  # among the compared events


class _Comparison(NamedTuple):
    """Some of a user's events, and groups of them that are each held against the rest."""

    kind: str
    events: Flags
    groups: list[tuple[int | None, _Group]]


def find_contrasts(
    diary: pl.DataFrame, diary_actions: pl.DataFrame, error_rate: float
) -> pl.DataFrame:
    """`action_contrasts`. A user has any false finding with a chance of at most `error_rate`."""
    done = _distinct_actions(diary_actions).partition_by("user_id", as_dict=True)
    known = diary.filter(pl.col("state") != "unknown").sort("user_id", "event_id")
    found = [
        row
        for user, events in known.group_by("user_id", maintain_order=True)
        if user in done
        for row in _user_contrasts(events, done[user], error_rate)
    ]
    difference = (pl.col("support") - pl.col("other_support")).round(6)
    return (
        pl.DataFrame(found, _SCHEMA, orient="row")
        .with_columns(
            pl.col("support", "other_support", "odds_ratio").round(6), difference=difference
        )
        .sort("user_id", "corrected_p", maintain_order=True)
    )


def _distinct_actions(diary_actions: pl.DataFrame) -> pl.DataFrame:
    """A call from a withheld number is a `call`, as every other is too."""
    sensor = pl.col("sensor")
    names = (
        pl.format("{}:{}", sensor, "value"),
        pl.when(sensor == "app").then(pl.format("category:{}", "category")),
        pl.when(sensor.is_in(["call", "sms"])).then(sensor),
    )
    parts = (diary_actions.select("user_id", "event_id", action=name) for name in names)
    return pl.concat(parts).drop_nulls().unique()


def _user_contrasts(
    events: pl.DataFrame, done: pl.DataFrame, error_rate: float
) -> Iterator[tuple[object, ...]]:
    done = done.join(events.select("event_id").with_row_index("row"), on="event_id")
    commonest = done.group_by("action").len().sort(-pl.col("len").cast(pl.Int64), "action")
    names = commonest.filter(pl.col("len") >= _FEWEST_EVENTS)["action"].head(_MOST_ACTIONS)
    cells = done.join(names.to_frame().with_row_index("column"), on="action")
    has = np.zeros((events.height, len(names)), np.bool_)
    has[cells["row"], cells["column"]] = True
    # An app and its category may always come together, and are then one finding.
    distinct = np.sort(np.unique(has, axis=1, return_index=True)[1])
    has, names = has[:, distinct], names.gather(distinct)
    hours = events["duration_minutes"].to_numpy() / 60 + 1e-3
    tests = [_Test(has, hours, comparison) for comparison in _comparisons(events)]
    # Bonferroni's correction, with half of the rate for single actions and half for pairs.
    factors = 2 * sum((test.counts for test in tests), np.zeros(2))
    for test in tests:
        for cluster_id, group, members, sizes, supports, odds, p_value in test.findings():
            if (corrected := p_value * factors[len(members) - 1]) <= error_rate:
                actions = sorted(names.gather(members))
                yield (
                    events["user_id"][0],
                    test.kind,
                    group,
                    cluster_id,
                    *sizes,
                    actions,
                    *supports,
                    odds,
                    corrected,
                )


def _comparisons(events: pl.DataFrame) -> Iterator[_Comparison]:
    routine = events["cluster_id"].fill_null(-1).to_numpy()
    middle = events["local_start_time"] + (events["end_time"] - events["start_time"]) / 2
    is_weekend, weekday = (
        middle.dt.weekday().to_numpy() > 5,
        events["local_date"].dt.weekday().to_numpy(),
    )
    ids, sizes = np.unique(routine[routine >= 0], return_counts=True)
    days = [_Group("weekend", is_weekend), _Group("weekdays", ~is_weekend)]
    yield _Comparison(
        "weekday_weekend", np.ones(len(routine), np.bool_), [(None, group) for group in days]
    )
    yield _Comparison(
        "between_routines",
        routine >= 0,
        [(int(one), _Group("routine", routine == one)) for one in ids],
    )
    for one in ids[sizes >= 2 * _FEWEST_EVENTS]:
        members = routine == one
        is_later = np.cumsum(members) > members.sum() / 2
        halves = [_Group("later half", is_later), _Group("earlier half", ~is_later)]
        each_day = [_Group(name, weekday == number) for number, name in enumerate(_WEEKDAYS, 1)]
        yield _Comparison(
            "within_routine", members, [(int(one), group) for group in days + halves + each_day]
        )


class _Test:
    """Every action and pair, in every group of one comparison."""

    def __init__(self, has: Flags, hours: Floats, comparison: _Comparison) -> None:
        self.kind, self._hours, has = (
            comparison.kind,
            hours[comparison.events],
            has[comparison.events],
        )
        self._groups = [
            (cluster_id, name, inside[comparison.events])
            for cluster_id, (name, inside) in comparison.groups
            if _FEWEST_EVENTS <= inside[comparison.events].sum() <= len(has) - _FEWEST_EVENTS
        ]
        # What is tested depends on the totals alone, and never on the groups.
        totals = has.sum(axis=0)
        singles = np.flatnonzero((totals >= _FEWEST_EVENTS) & (totals < len(has)))
        paired = singles[np.argsort(-totals[singles], kind="stable")[:_MOST_PAIRED_ACTIONS]]
        first, second = (paired[index] for index in np.triu_indices(len(paired), 1))
        together = (has[:, first] & has[:, second]).sum(axis=0)
        is_new = (together >= _FEWEST_EVENTS) & (
            together < np.minimum(totals[first], totals[second])
        )
        self._first, self._second = (
            np.append(singles, first[is_new]),
            np.append(singles, second[is_new]),
        )
        self._has, self.counts = has, len(self._groups) * np.array([len(singles), is_new.sum()])

    def findings(
        self,
    ) -> Iterator[
        tuple[int | None, str, list[int], tuple[int, int], tuple[float, float], float, float]
    ]:
        has, size = self._has, len(self._has)
        present = has[:, self._first] & has[:, self._second]
        totals, chance = present.sum(axis=0), None
        for cluster_id, name, inside in self._groups:
            events = int(inside.sum())
            hits = present[inside].sum(axis=0)
            support, other_support = hits / events, (totals - hits) / (size - events)
            alone = has[inside].mean(axis=0) - has[~inside].mean(axis=0)
            to_beat = np.maximum(alone[self._first], alone[self._second]) + _LEAST_GAIN_OF_A_PAIR
            least = np.where(
                self._first == self._second,
                _LEAST_DIFFERENCE,
                np.maximum(to_beat, _LEAST_DIFFERENCE),
            )
            # One term of Fisher's sum is quick, and rules out nearly everything.
            tried = np.flatnonzero(support - other_support >= least)
            tried = tried[
                scipy.stats.hypergeom.logpmf(hits[tried], size, totals[tried], events)
                < -np.log(2 * self.counts.sum() + 1)
            ]
            for at in tried:
                chance = self._chances() if chance is None else chance
                members = sorted({int(self._first[at]), int(self._second[at])})
                by_length = scipy.stats.binom.sf(
                    hits[at] - 1, events, chance[inside][:, members].prod(axis=1).mean()
                )
                p_value = max(
                    scipy.stats.hypergeom.sf(hits[at] - 1, size, totals[at], events), by_length
                )
                others = totals[at] - hits[at]
                odds = (
                    (hits[at] + 0.5)
                    * (size - events - others + 0.5)
                    / ((events - hits[at] + 0.5) * (others + 0.5))
                )
                yield (
                    cluster_id,
                    name,
                    members,
                    (events, size - events),
                    (support[at], other_support[at]),
                    odds,
                    p_value,
                )

    def _chances(self) -> Floats:
        """Of each action in each event, if it struck at one steady rate an hour."""
        totals = self._has.sum(axis=0)
        low, high = np.full(len(totals), -15.0), np.full(len(totals), 10.0)
        for _ in range(20):
            log_rate = (low + high) / 2
            chances = -np.expm1(-np.outer(self._hours, np.exp(log_rate)))
            is_low = chances.sum(axis=0) < totals
            low, high = np.where(is_low, log_rate, low), np.where(is_low, high, log_rate)
        return np.asarray(chances)
