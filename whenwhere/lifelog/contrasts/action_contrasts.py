"""Contrast sets (Bay and Pazzani): actions, and pairs of them, that separate groups of events.

A finding must be commoner in its group than chance allows, even if longer events hold more of
everything. The exact test of that is corrected for all of a user's tests.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.lifelog.contrasts.comparisons import (
    MIN_EVENTS,
    Comparison,
    comparisons,
    name_routines,
    quarter_days,
    quarter_of,
    times_of_day,
)
from whenwhere.lifelog.contrasts.exact_tests import Family
from whenwhere.lifelog.contrasts.own_actions import own_actions
from whenwhere.lifelog.wording import action_text, count_text

_MAX_ACTIONS, _MAX_PAIRED_ACTIONS = 300, 30
_MIN_DIFFERENCE, _MIN_GAIN_OF_A_PAIR = 0.1, 0.1
_MIN_DAYS = 3  # one busy day's events are not independent, and make no habit
_SHARES_OF_ERROR_RATE = {1: 0.8, 2: 0.2}  # for single actions and for pairs
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("user_id", "comparison", "group_name", "text", "others"), pl.String),
    **dict.fromkeys(("cluster_id", "place_id", "events", "other_events"), pl.Int64),
    **dict.fromkeys(("hits", "other_hits"), pl.Int64),
    "actions": pl.List(pl.String),
    "corrected_p": pl.Float64,
}


class _Occurrences(NamedTuple):
    """Holds whether each event has each named action, and the events' lengths and days."""

    has: Flags
    names: pl.Series
    minutes: Floats
    days: Ints


def find_contrasts(
    diary: pl.DataFrame,
    diary_actions: pl.DataFrame,
    routines: pl.DataFrame,
    error_rate: float,
    calendar: Calendar = PLAIN_WEEK,
) -> pl.DataFrame:
    """Returns `action_contrasts`: the actions and pairs that are commoner in a group of events.

    A user has any false finding with a chance of at most `error_rate`.
    """
    done = _distinct_actions(diary_actions).partition_by("user_id", as_dict=True)
    known = (
        diary.filter(pl.col("state") != "unknown")
        .join(name_routines(routines), on=["user_id", "cluster_id"], how="left")
        .sort("user_id", "event_id")
    )
    found = [
        row
        for user, events in known.group_by("user_id", maintain_order=True)
        if user in done
        for row in _user_contrasts(events, done[user], error_rate, calendar)
    ]
    return _with_descriptions(pl.DataFrame(found, _SCHEMA)).sort(
        "user_id", "corrected_p", maintain_order=True
    )


def _with_descriptions(found: pl.DataFrame) -> pl.DataFrame:
    """Turns the counts of findings into supports, an odds ratio and a sentence."""
    hits, other_hits = pl.col("hits"), pl.col("other_hits")
    misses, other_misses = pl.col("events") - hits, pl.col("other_events") - other_hits
    support, other_support = hits / pl.col("events"), other_hits / pl.col("other_events")
    odds_ratio = (hits + 0.5) * (other_misses + 0.5) / ((misses + 0.5) * (other_hits + 0.5))
    return found.with_columns(
        support=support.round(6),
        other_support=other_support.round(6),
        difference=(support - other_support).round(6),
        odds_ratio=odds_ratio.round(6),
        description=pl.format(
            "{} of {} {} had {} ({}%), against {} of {} {} ({}%).",
            count_text(hits),
            count_text(pl.col("events")),
            "text",
            pl.col("actions").list.eval(action_text(pl.element())).list.join(" with "),
            (100 * support).round().cast(pl.Int64),
            count_text(other_hits),
            count_text(pl.col("other_events")),
            "others",
            (100 * other_support).round().cast(pl.Int64),
        ),
    ).drop("hits", "other_hits", "text", "others")


def _distinct_actions(diary_actions: pl.DataFrame) -> pl.DataFrame:
    """Returns each event's actions by value, category and sensor: a withheld call is a `call`."""
    sensor = pl.col("sensor")
    names = (
        pl.format("{}:{}", sensor, "value"),
        pl.when(sensor == "app").then(pl.format("category:{}", "category")),
        pl.when(sensor.is_in(["app", "call", "sms"])).then(sensor),
    )
    own, quarter = own_actions(diary_actions.lazy()), quarter_of(pl.col("local_time"))
    parts = (own.select("user_id", "event_id", quarter=quarter, action=name) for name in names)
    return pl.concat(parts).drop_nulls().unique().collect()


def _occurrences(units: pl.DataFrame, done: pl.DataFrame, key: str) -> _Occurrences:
    """Tabulates which of the commonest actions occur in each event, or in each quarter of a day."""
    done = done.select(key, "action").unique().join(units.select(key).with_row_index("row"), on=key)
    is_general = ~pl.col("action").str.contains(":", literal=True)
    commonest = done.group_by("action").len()
    commonest = commonest.sort(-pl.col("len").cast(pl.Int64), is_general, "action")
    names = commonest.filter(pl.col("len") >= MIN_EVENTS)["action"].head(_MAX_ACTIONS)
    cells = done.join(names.to_frame().with_row_index("column"), on="action")
    has = np.zeros((units.height, len(names)), np.bool_)
    has[cells["row"], cells["column"]] = True
    # An app and its category may always come together, and are then one finding.
    distinct = np.sort(np.unique(has, axis=1, return_index=True)[1])
    minutes, days = units["duration_minutes"], units["local_date"].to_physical()
    return _Occurrences(
        has[:, distinct], names.gather(distinct), minutes.to_numpy(), days.to_numpy()
    )


def _user_contrasts(
    events: pl.DataFrame, done: pl.DataFrame, error_rate: float, calendar: Calendar
) -> Iterator[dict[str, object]]:
    """Yields one user's findings that are still significant after Bonferroni's correction."""
    done = done.join(events, on="event_id", how="semi")
    quarters = quarter_days(events)
    in_events = _occurrences(events, done, "event_id")
    compared = [(in_events, comparison) for comparison in comparisons(events, calendar)]
    compared.append((_occurrences(quarters, done, "quarter"), times_of_day(quarters)))
    for size, share in _SHARES_OF_ERROR_RATE.items():
        family = Family()
        found = [
            candidate
            for occurrences, comparison in compared
            for candidate in _candidates(occurrences, comparison, size, family, share * error_rate)
        ]
        corrected = family.corrected(np.array([p_value for p_value, _ in found])) / share
        for (_, row), corrected_p in zip(found, corrected, strict=True):
            if corrected_p <= error_rate:
                yield row | {"user_id": events["user_id"][0], "corrected_p": corrected_p}


def _action_sets(has: Flags, size: int) -> Ints:
    """Returns a row of `size` actions for each test, chosen by totals and never by groups."""
    totals = has.sum(axis=0)
    singles = np.flatnonzero((totals >= MIN_EVENTS) & (totals < len(has)))
    if size == 1:
        return singles[:, None]
    paired = singles[np.argsort(-totals[singles], kind="stable")[:_MAX_PAIRED_ACTIONS]]
    pairs = paired[np.column_stack(np.triu_indices(len(paired), 1))]
    together = _has_all(has, pairs).sum(axis=0)
    return np.asarray(pairs[(together >= MIN_EVENTS) & (together < totals[pairs].min(axis=1))])


def _has_all(has: Flags, sets: Ints) -> Flags:
    """Returns whether each event has all the actions of each set."""
    return np.asarray(has.take(sets.T, axis=1).all(axis=1))


def _candidates(
    occurrences: _Occurrences, comparison: Comparison, size: int, family: Family, largest_p: float
) -> Iterator[tuple[float, dict[str, object]]]:
    """Tests every set of `size` actions in every group, and yields the large differences."""
    has, days = occurrences.has[comparison.events], occurrences.days[comparison.events]
    sets = _action_sets(has, size)
    if comparison.kind == "trips_stays":  # that people walk and drive on trips is no finding
        is_activity = occurrences.names.str.starts_with("activity:").to_numpy()
        sets = sets[~is_activity[sets].any(axis=1)]
    if not len(sets):
        return
    used, columns = np.unique(sets, return_inverse=True)
    chances = _steady_chances(has[:, used], occurrences.minutes[comparison.events])
    present = _has_all(has, sets)
    chance = chances.take(columns.reshape(sets.shape).T, axis=1).prod(axis=1)
    totals, expected, alone = present.sum(axis=0), chance.sum(axis=0), has.sum(axis=0)
    for group in comparison.groups:
        inside = group.inside[comparison.events]
        events, others = int(inside.sum()), int((~inside).sum())
        if min(events, others) < MIN_EVENTS:
            continue
        hits, expected_hits = present[inside].sum(axis=0), chance[inside].sum(axis=0)
        by_length = _log_odds(expected_hits / events) - _log_odds(
            (expected - expected_hits) / others
        )
        p_values = family.test(hits, totals, events, others, by_length.clip(0))
        least = np.full(len(sets), _MIN_DIFFERENCE)
        if size > 1:
            hits_alone = has[inside].sum(axis=0)
            differences = hits_alone / events - (alone - hits_alone) / others
            least = np.maximum(least, differences[sets].max(axis=1) + _MIN_GAIN_OF_A_PAIR)
        is_large = hits / events - (totals - hits) / others >= least
        for at in np.flatnonzero(is_large & (p_values <= largest_p)):
            if len(np.unique(days[inside & present[:, at]])) >= _MIN_DAYS:
                row = group._asdict() | {
                    "comparison": comparison.kind,
                    "group_name": group.name,
                    "actions": sorted(occurrences.names.gather(sets[at])),
                    "events": events,
                    "other_events": others,
                    "hits": hits[at],
                    "other_hits": totals[at] - hits[at],
                }
                yield p_values[at], row


def _log_odds(chance: Floats) -> Floats:
    chance = chance.clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(chance / (1 - chance)))


def _steady_chances(has: Flags, minutes: Floats) -> Floats:
    """Returns the chance of each action in each event, if it came at one steady rate an hour."""
    totals, hours = has.sum(axis=0), minutes / 60 + 1e-3
    low, high = np.full(len(totals), -15.0), np.full(len(totals), 10.0)
    for _ in range(14):
        log_rate = (low + high) / 2
        chances = -np.expm1(-np.outer(hours, np.exp(log_rate)))
        is_low = chances.sum(axis=0) < totals
        low, high = np.where(is_low, log_rate, low), np.where(is_low, high, log_rate)
    return np.asarray(chances)
