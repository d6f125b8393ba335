"""The likelihood of records that a fit has not seen, worked out one record at a time."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl

from whenwhere.usage.records import RECORD, SIDES, bin_hour


def chances_by_pattern(patterns, assigned, usage_records):
    """Returns [record, pattern]: the chance of both together, under the default method.

    It leaves out locations and apps that the user never had, to which no fit gives any chance.
    """
    sizes = defaultdict(lambda: np.zeros(len(patterns.ids)))
    counts = defaultdict(lambda: defaultdict(sizes.default_factory))
    fitted = assigned.with_columns(column=patterns.columns_of(assigned["pattern_id"]))
    for (user, column), size in Counter(fitted.unique(RECORD)["user_id", "column"].rows()).items():
        sizes[user][column] = size
    for side in SIDES:
        entries = fitted.unique([*RECORD, f"{side}_id"])
        for user, item, column in entries["user_id", f"{side}_id", "column"].rows():
            counts[user, side][item][column] += 1

    later = usage_records.group_by(RECORD, maintain_order=True).agg(
        *(pl.col(f"{side}_id").unique(maintain_order=True) for side in SIDES),
        hour=bin_hour(patterns.bin_minutes).first(),
        is_weekend=pl.col("local_time").first().dt.weekday() > 5,
    )
    chances = patterns.density(later["hour"].to_numpy(), later["is_weekend"].to_numpy())
    for chance, record in zip(chances, later.iter_rows(named=True), strict=True):
        own = sizes[record["user_id"]]
        chance *= (own + patterns.priors.alpha * patterns.records) / (own.sum() + 1)
        for side in SIDES:
            held, prior = counts[record["user_id"], side], patterns.prior(side)
            total = sum(held.values())
            for earlier, item in enumerate(item for item in record[f"{side}_id"] if item in held):
                share = held[item].sum() / total.sum()
                chance *= (held[item] + prior * share) / (total + prior + earlier)
    return chances


def log_likelihoods(patterns, assigned, usage_records):
    """Returns the log-likelihood of each later record's time, locations and apps."""
    return np.log(chances_by_pattern(patterns, assigned, usage_records).sum(axis=1))
