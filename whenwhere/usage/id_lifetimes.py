"""Tells a log whose pseudonyms are replaced every day or week from one of lasting ids."""

import datetime as dt
from typing import Literal

import polars as pl

from whenwhere.base.errors import summarised

Lifetime = Literal["day", "week"]
# Each with its days, and the dates that a log needs for longer lives to show.
_LIFETIMES: dict[Lifetime, tuple[int, int]] = {"day": (1, 3), "week": (7, 14)}
# Of the days on which an id is seen. Tourists may be most ids, but residents keep many of the days.
_MIN_SHORT_LIVED_SHARE = 0.8
_MIN_IDS = 10


def id_lifetime(usage_records: pl.LazyFrame) -> Lifetime | None:
    """Returns how long nearly all the ids of these records last, if it is short."""
    start, dates = pl.col("bin_start"), pl.col("local_date").n_unique().cast(pl.Int64)
    lives = usage_records.group_by("user_id").agg(span=start.max() - start.min(), days=dates)
    ids, logged_dates = lives.collect(), usage_records.select(dates).collect().item()
    if ids.height < _MIN_IDS:
        return None
    for lifetime, (days, min_dates) in _LIFETIMES.items():
        # A day has an hour more when the clocks go back.
        is_short = pl.col("span") < dt.timedelta(days=days, hours=1)
        share = ids.select(pl.col("days").filter(is_short).sum() / pl.sum("days")).item()
        if logged_dates >= min_dates and share >= _MIN_SHORT_LIVED_SHARE:
            return lifetime
    return None


def name_short_lives(lifetime: Lifetime | None, stated: str | None) -> str | None:
    """Says what it means that ids last only so long, unless they last or that is `stated`."""
    summary = f"Most ids last only a {lifetime}"
    message = (
        f"{summary}, as rotating pseudonyms do. Homes and moves then cannot be known, and a "
        f"release protects one {lifetime} of a person at its stated ε, not the whole person. "
        f'Set privacy.id_lifetime = "{lifetime}", so that the datasheets say so'
    )
    return summarised(message, summary) if lifetime and lifetime != stated else None
