"""Algorithm 3: traces drawn from each user's own patterns. They are not private."""

import functools

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.database import query
from whenwhere.randomness import keyed_uniforms
from whenwhere.shards import user_keys
from whenwhere.usage.model import Patterns, UserCounts, positions_in
from whenwhere.usage.records import RECORD

_SECONDS_PER_DAY = 24 * 3600


def synthesise(
    patterns: Patterns,
    user_patterns: pl.DataFrame,
    usage_records: pl.DataFrame,
    timezone: str,
    seed: int,
) -> pl.DataFrame:
    """One row for each real record, so every user keeps their number of records on each day."""
    users = UserCounts.of_table(user_patterns, patterns)
    records = usage_records.select(*RECORD, "local_date").unique(RECORD).sort(RECORD)
    user = positions_in(users.user_ids, records["user_id"])
    uniforms = functools.partial(
        keyed_uniforms, user_keys(users.user_ids).to_numpy(), np.bincount(user), seed
    )
    pattern, row = _draw_patterns(patterns, users, user, uniforms("synthetic pattern"))
    deviation = patterns.spread_hours[pattern] * ndtri(uniforms("synthetic time"))
    second = ((patterns.time.m[pattern] + deviation) * 3600).astype(np.int64) % _SECONDS_PER_DAY
    # The paper draws the location from c, a misprint for b.
    items = {
        f"{side}_id": ids.gather(
            _draw_items(
                users.counts[side], patterns.prior(side), row, uniforms(f"synthetic {side}")
            )
        )
        for side, ids in patterns.vocabulary.items()
    }
    drawn = records.with_columns(second=second, **items)
    return query("usage/time_traces", {"drawn": drawn}, timezone=timezone)


def _draw_patterns(
    patterns: Patterns, users: UserCounts, user: Ints, uniforms: Floats
) -> tuple[Ints, Ints]:
    """Patterns in proportion to n_k^u + α n_k, and the user's row for each, or -1."""
    before_row = run_offsets(users.records)
    before_user = before_row[users.user_start]
    own_records = np.diff(before_user)[user]
    alpha, population = patterns.priors.alpha, np.cumsum(patterns.records)
    target = uniforms * (own_records + alpha * population[-1])
    own_record = before_user[user] + np.minimum(target.astype(np.int64), own_records - 1)
    own = users.pattern_id[np.searchsorted(before_row, own_record, side="right") - 1]
    shared = np.searchsorted(population[:-1], (target - own_records) / alpha, side="right")
    pattern = np.where(target < own_records, own, shared)

    row_user = np.repeat(np.arange(len(users.user_ids)), np.diff(users.user_start))
    occupied = pl.Series(row_user * len(population) + users.pattern_id)
    return pattern, positions_in(occupied, pl.Series(user * len(population) + pattern))


def _draw_items(counts: sparse.csr_array, prior: float, row: Ints, uniforms: Floats) -> Ints:
    """Items in proportion to the row's counts plus the prior. Row -1 has no counts."""
    before_entry = run_offsets(counts.data)
    before_row = before_entry[counts.indptr]
    own_uses = np.append(np.diff(before_row), 0)[row]
    target = uniforms * (own_uses + prior * counts.shape[1])
    is_own = target < own_uses
    items: Ints = np.minimum((target - own_uses) / prior, counts.shape[1] - 1).astype(np.int64)
    own_use = before_row[row[is_own]] + target[is_own].astype(np.int64)
    items[is_own] = counts.indices[np.searchsorted(before_entry, own_use, side="right") - 1]
    return items
