"""Algorithm 3: personal traces, drawn from each real user's patterns. Never hand them out."""

import functools

import numpy as np
import polars as pl
from scipy.special import ndtri

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.database import query
from whenwhere.base.randomness import keyed_uniforms
from whenwhere.base.shards import user_keys
from whenwhere.usage.aum.model import Patterns, UserCounts, positions_in
from whenwhere.usage.aum.record_order import main_locations, order_in_time
from whenwhere.usage.records import NO_APP, NO_LOCATION, SIDES, Side, targets_of

_SECONDS_PER_DAY = 24 * 3600


def synthesise(
    patterns: Patterns,
    user_patterns: pl.DataFrame,
    usage_records: pl.DataFrame,
    locations: pl.DataFrame,
    timezone: str,
    seed: int,
) -> pl.DataFrame:
    """Draws a synthetic row for each real record, so users keep their daily numbers of records.

    The paper draws each row alone. The default method then gives the rows an order in time.
    """
    users = UserCounts.of_table(user_patterns, patterns)
    records = main_locations(usage_records)
    user = positions_in(users.user_ids, records["user_id"])
    uniforms = functools.partial(
        keyed_uniforms, user_keys(users.user_ids).to_numpy(), np.bincount(user), seed
    )
    mean_hour, spread_hours, weekend_share = patterns.timing
    draw = functools.partial(_draw_patterns, patterns, users, user, uniforms("synthetic pattern"))
    if weekend_share is None:
        pattern = draw(np.ones(len(mean_hour)))
    else:
        is_weekend = patterns.calendar.are_days_off(records["local_date"].to_numpy())
        pattern = np.where(is_weekend, draw(weekend_share), draw(1 - weekend_share))
    hour = mean_hour[pattern] + spread_hours[pattern] * ndtri(uniforms("synthetic time"))
    # The paper draws the location from c, a misprint for b.
    items = {
        f"{side}_id": ids.gather(
            _draw_items(patterns, users, side, user, pattern, uniforms(f"synthetic {side}"))
        )
        for side, ids in patterns.vocabulary.items()
        if side in targets_of(patterns.vocabulary)
    }
    second = (hour * 3600).astype(np.int64) % _SECONDS_PER_DAY
    drawn = records.with_columns(second=second, app_id=pl.lit(NO_APP))
    drawn = drawn.with_columns(**items)
    if patterns.priors.method == "best":
        drawn = order_in_time(drawn, records, locations, seed, patterns.calendar)
    return query("usage/time_traces", {"drawn": drawn}, timezone=timezone)


def _draw_patterns(
    patterns: Patterns, users: UserCounts, user: Ints, uniforms: Floats, fit_to_day: Floats
) -> Ints:
    """Draws a pattern for each record, by n_k^u + α n_k times its fit to the type of day."""
    # Whole numbers keep the running sums exact, whoever else is in the shard.
    fit = np.ceil(fit_to_day * 10**6).astype(np.int64)
    before_row = run_offsets(users.records * fit[users.column])
    before_user = before_row[users.user_start]
    own_mass = np.diff(before_user)[user]
    population = np.cumsum(patterns.priors.alpha * patterns.records * fit)
    target = uniforms * (own_mass + population[-1])
    own_target = before_user[user] + np.minimum(target.astype(np.int64), own_mass - 1)
    own = users.column[np.searchsorted(before_row, own_target, side="right") - 1]
    shared = np.searchsorted(population[:-1], target - own_mass, side="right")
    return np.asarray(np.where(target < own_mass, own, shared))


def _draw_items(
    patterns: Patterns, users: UserCounts, side: Side, user: Ints, pattern: Ints, uniforms: Floats
) -> Ints:
    """Draws each record's location or app, by the user's counts in its pattern plus the prior."""
    counts, size = users.counts[side], len(patterns.records)
    row_user = np.repeat(np.arange(len(users.user_ids)), np.diff(users.user_start))
    occupied = pl.Series(row_user * size + users.column)
    row = positions_in(occupied, pl.Series(user * size + pattern))
    before_entry = run_offsets(counts.data)
    before_row = before_entry[counts.indptr]
    # A pattern that the user does not occupy has the row -1, and no uses.
    own_uses = np.append(np.diff(before_row), 0)[row]
    imagined_uses = patterns.priors.dirichlets[2 + SIDES.index(side)]
    target = uniforms * (own_uses + imagined_uses)
    is_own = target < own_uses
    along_prior = np.clip((target - own_uses) / imagined_uses, 0, 1 - 1e-12)
    before_user = before_row[users.user_start]
    any_use = before_user[user] + (along_prior * np.diff(before_user)[user]).astype(np.int64)
    use = np.where(is_own, before_row[row] + target.astype(np.int64), any_use)
    items = np.append(counts.indices, 0)[np.searchsorted(before_entry, use, side="right") - 1]
    if (nowhere := patterns.vocabulary[side].index_of(NO_LOCATION)) is not None:
        # A user none of whose rows has a position is given none.
        items = np.where(np.diff(before_user)[user] > 0, items, nowhere)
    flat = (along_prior * counts.shape[1]).astype(np.int64)
    return np.asarray(np.where(is_own | (patterns.priors.method == "best"), items, flat))
