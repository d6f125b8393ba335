"""The patterns of records that a fit has not seen: equation 3, with the fit's counts held fixed."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import gammaln

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.ordering import require_sorted
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.records import RECORD, SIDES, Side, bin_hour, record_number, record_starts

_CELLS_AT_ONCE = 5_000_000  # of records by patterns
_OWN = ("user_id", "pattern_id")


def likeliest_patterns(
    patterns: Patterns, assigned: pl.DataFrame, usage_records: pl.DataFrame
) -> pl.DataFrame:
    """Gives the rows of later records their likeliest `pattern_id` and its `probability`.

    `usage_records` must be sorted by user and bin. `assigned` holds the rows that were fitted.
    """
    require_sorted(usage_records, *RECORD)
    rows = usage_records.with_columns(record_number())
    fitted = assigned.join(rows.select("user_id").unique(), on="user_id", how="semi")
    fitted = fitted.with_columns(pattern_id=patterns.columns_of(fitted["pattern_id"]))
    occupied = fitted.group_by(_OWN).agg(records=pl.col("bin_start").n_unique())
    held = {side: _fitted_counts(patterns, fitted, side) for side in SIDES}
    size = max(_CELLS_AT_ONCE // len(patterns.records), 1)
    numbered = rows.with_columns(piece=pl.col("record") // size, record=pl.col("record") % size)
    ids, chances = [np.zeros(0, np.int64)], [np.zeros(0)]
    for piece in numbered.partition_by("piece"):
        # The log of equation 3 as [record, pattern], up to a constant for each record.
        log_mass = _log_prior_mass(patterns, occupied, piece)
        for side in SIDES:
            _add_log_fit(log_mass, patterns, held[side], piece, side)
        ids.append(patterns.ids[log_mass.argmax(axis=1)])
        log_mass -= log_mass.max(axis=1, keepdims=True)
        chances.append(1 / np.exp(log_mass, out=log_mass).sum(axis=1))
    found = pl.DataFrame(
        {"pattern_id": np.concatenate(ids), "probability": np.concatenate(chances)}
    )
    return usage_records.hstack(found[rows["record"]])


def with_older_records(
    patterns: Patterns,
    assigned: pl.DataFrame,
    usage_records: pl.DataFrame,
    earlier: pl.DataFrame | None,
) -> pl.DataFrame:
    """Returns `record_patterns` for records from before the fit's window.

    Each keeps its `earlier` pattern, if it has one, and otherwise gets its likeliest.
    """
    records = usage_records.select(*RECORD, "local_date")[record_starts(usage_records)]
    results = (*RECORD, "pattern_id", "probability")
    found = []
    if earlier is not None:
        found.append(earlier.select(results))
        usage_records = usage_records.join(found[0], on=RECORD, how="anti", maintain_order="left")
    rows = likeliest_patterns(patterns, assigned, usage_records)
    # More digits would be most of the table's size.
    rows = rows.with_columns(pl.col("probability").round(4))
    found.append(rows.select(results)[record_starts(rows)])
    return records.join(pl.concat(found), on=RECORD, maintain_order="left")


def _record_counts(patterns: Patterns, rows: pl.DataFrame, side: Side, *keys: str) -> pl.DataFrame:
    """Returns the `count` of each `item` in each record, as the sampler counts it."""
    count = pl.lit(1) if patterns.priors.method == "best" else pl.col("count").sum()
    by = rows.group_by(*keys, "bin_start", item=f"{side}_id", maintain_order=True)
    return by.agg(count=count.cast(pl.Int64))


def _fitted_counts(patterns: Patterns, fitted: pl.DataFrame, side: Side) -> pl.DataFrame:
    """Returns each user's count of an item in a pattern, and its `prior` (equations 8 and 9)."""
    held, prior = pl.col("held"), pl.lit(patterns.prior(side))
    if patterns.priors.method == "best":
        prior *= held.sum().over("user_id", "item") / held.sum().over("user_id")
    counts = _record_counts(patterns, fitted, side, *_OWN).group_by(*_OWN, "item")
    return counts.agg(held=pl.col("count").sum()).with_columns(prior=prior)


def _log_prior_mass(patterns: Patterns, occupied: pl.DataFrame, rows: pl.DataFrame) -> Floats:
    """Returns [record, pattern]: the log of the pattern's weight times the time's density."""
    records = rows.filter(pl.col("record").is_first_distinct())
    hour = bin_hour(patterns.bin_minutes)
    is_weekend = patterns.calendar.is_day_off(pl.col("local_time"))
    slots, slot = _distinct(records.select(hour=hour, is_weekend=is_weekend))
    density = patterns.density(slots["hour"].to_numpy(), slots["is_weekend"].to_numpy())
    users, user = _distinct(records.select("user_id"))
    weight = np.tile(patterns.priors.alpha * patterns.records, (users.height, 1))
    own = users.join(occupied, on="user_id")
    weight[own["number"], own["pattern_id"]] += own["records"].to_numpy()
    log_density = np.log(np.maximum(density, np.finfo(float).tiny))
    return np.asarray(np.log(weight)[user] + log_density[slot])


def _add_log_fit(
    log_mass: Floats, patterns: Patterns, held: pl.DataFrame, rows: pl.DataFrame, side: Side
) -> None:
    """Adds to `log_mass` one side's log of equation 7, less that of an unoccupied pattern."""
    entries = _record_counts(patterns, rows, side, "user_id", "record")
    sizes = entries.group_by("user_id", "record").agg(pl.col("count").sum())
    whole_prior = patterns.priors.dirichlets[2 + SIDES.index(side)]
    totals = held.group_by(_OWN).agg(pl.col("held").sum(), prior=pl.lit(whole_prior))
    for sign, counts, fitted, key in (
        (1, entries, held, ("user_id", "item")),
        (-1, sizes, totals, ("user_id",)),
    ):
        # Most records repeat a few counts of their user's, so each of those is worked out once.
        kinds, kind = _distinct(counts.select(*key, "count"))
        pairs = kinds.join(fitted, on=key)
        prior, old, new = (pairs[name].to_numpy() for name in ("prior", "held", "count"))
        gain = gammaln(prior + old + new) - gammaln(prior + old)
        gain -= gammaln(prior + new) - gammaln(prior)
        gains = np.zeros((kinds.height, log_mass.shape[1]))
        gains[pairs["number"], pairs["pattern_id"]] = sign * gain
        cells = counts["record"].to_numpy(), kind
        has_kind = sparse.csr_array((np.ones(len(kind)), cells), (len(log_mass), len(gains)))
        log_mass += np.asarray(has_kind @ gains)


def _distinct(rows: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """Returns the distinct rows in order, each with its `number`, and the number of every row."""
    distinct = rows.unique().sort(rows.columns).with_row_index("number")
    numbers = rows.join(distinct, on=rows.columns, maintain_order="left")["number"]
    return distinct, numbers.to_numpy()
