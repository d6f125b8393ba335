"""The patterns of records that a fit has not seen: equation 3, with the fit's counts held fixed."""

import numpy as np
import polars as pl
from scipy.special import gammaln, softmax

from whenwhere.base.arrays import Floats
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
        chances.append(softmax(log_mass, axis=1).max(axis=1))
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

    Each keeps its `earlier` pattern if the fit still has that, and otherwise gets its likeliest.
    """
    records = usage_records.select(*RECORD, "local_date")[record_starts(usage_records)]
    results = (*RECORD, "pattern_id", "probability")
    found = []
    if earlier is not None:
        found.append(earlier.filter(pl.col("pattern_id").is_in(patterns.ids)).select(results))
        usage_records = usage_records.join(found[0], on=RECORD, how="anti", maintain_order="left")
    rows = likeliest_patterns(patterns, assigned, usage_records)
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
    is_weekend = pl.col("local_time").dt.weekday() > 5
    times = records.select(bin_hour(patterns.bin_minutes), is_weekend.alias("is_weekend"))
    slots, slot = np.unique(times.to_numpy(), axis=0, return_inverse=True)
    density = patterns.density(slots[:, 0], slots[:, 1] > 0)[slot]
    weight = np.tile(patterns.priors.alpha * patterns.records, (records.height, 1))
    own = records.join(occupied, on="user_id")
    weight[own["record"], own["pattern_id"]] += own["records"].to_numpy()
    return np.asarray(np.log(np.maximum(weight * density, np.finfo(float).tiny)))


def _add_log_fit(
    log_mass: Floats, patterns: Patterns, held: pl.DataFrame, rows: pl.DataFrame, side: Side
) -> None:
    """Adds to `log_mass` one side's log of equation 7, less that of an unoccupied pattern."""
    entries = _record_counts(patterns, rows, side, "user_id", "record")
    sizes = entries.group_by("user_id", "record").agg(pl.col("count").sum())
    whole_prior = patterns.priors.dirichlets[2 + SIDES.index(side)]
    totals = held.group_by(_OWN).agg(pl.col("held").sum(), prior=pl.lit(whole_prior))
    for sign, pairs in (
        (1, entries.join(held, on=["user_id", "item"], maintain_order="left")),
        (-1, sizes.join(totals, on="user_id")),
    ):
        prior, old, new = (pairs[name].to_numpy() for name in ("prior", "held", "count"))
        gain = gammaln(prior + old + new) - gammaln(prior + old)
        gain -= gammaln(prior + new) - gammaln(prior)
        np.add.at(
            log_mass, (pairs["record"].to_numpy(), pairs["pattern_id"].to_numpy()), sign * gain
        )
