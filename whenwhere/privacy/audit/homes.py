"""What the attack on homes knows of a person, and what it is after."""

import numpy as np
import polars as pl

from whenwhere.privacy.core.release import OTHER

_KNOWN_VISITS = 8
_NIGHT_ENDS_HOUR, _NIGHT_STARTS_HOUR = 7, 20


def is_night() -> pl.Expr:
    """Tells whether a row's `local_time` is in the hours that most people spend at home."""
    hour = pl.col("local_time").dt.hour()
    return (hour < _NIGHT_ENDS_HOUR) | (hour >= _NIGHT_STARTS_HOUR)


def homes(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns each user's most used location at night, as `home`. Some users have none."""
    return (
        rows.filter(is_night(), pl.col("location_id") != OTHER)
        .group_by("user_id", home="location_id")
        .agg(pl.sum("weight").round(6))
        .sort("user_id", -pl.col("weight"), "home")
        .unique("user_id", keep="first", maintain_order=True)
        .drop("weight")
    )


def visits_away(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the `weight` of each user who has a `home` at each of their other locations."""
    visits = rows.group_by("user_id", "location_id").agg(pl.sum("weight").round(6))
    away = visits.join(homes(rows), on="user_id").filter(pl.col("location_id") != pl.col("home"))
    return away.sort("user_id", "location_id")


def known_visits(real: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Draws a few of each person's visits away from home, in the form of `visits_away`."""
    away = (
        real.select("user_id", "bin_start", "location_id")
        .join(homes(real), on="user_id", maintain_order="left")
        .filter(pl.col("location_id") != pl.col("home"))
    )
    shuffled = away[np.random.default_rng(seed).permutation(away.height)]
    known = shuffled.filter(pl.int_range(pl.len()).over("user_id") < _KNOWN_VISITS)
    visits = known.group_by("user_id", "location_id", "home").agg(weight=pl.len().cast(pl.Float64))
    return visits.sort("user_id", "location_id")
