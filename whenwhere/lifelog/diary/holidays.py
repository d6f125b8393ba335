"""Holidays: runs of stays far from home, from which the person came back.

They are found from where the person was seen, and not night by night, so that an unrecorded night
or a night on the way splits nothing.
"""

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.places.homes import nights_between

# Nearer than this, a night is in the person's usual surroundings, as at a partner's.
_FAR_M = 50_000
# A longer silence could hide a working week at home, between two weekends away.
_MAX_SILENCE_MINUTES = 4 * 24 * 60
# After a longer one, the last sight of home says nothing of the date of the departure.
_MAX_SILENT_WAY_MINUTES = 24 * 60
_START, _END = pl.col("local_start_time"), pl.col("local_end_time")


def list_holidays(diary: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `holidays`. Each has at least one known night far from home."""
    is_far, silence = pl.col("is_far"), pl.col("silence_minutes")
    is_new = ~is_far.shift(fill_value=False) | (silence > _MAX_SILENCE_MINUTES)
    departure = pl.when(silence <= _MAX_SILENT_WAY_MINUTES).then(_END.shift()).otherwise(_START)
    is_way_back_known = silence.shift(-1) <= _MAX_SILENT_WAY_MINUTES
    # A far stay lies between two at home, so its neighbours are the same user's.
    return (
        _stays(diary, places)
        .with_columns(
            run=is_new.cum_sum(),
            departure=departure,
            arrival=pl.when(is_way_back_known).then(_START.shift(-1)).otherwise(_END),
            nights_known=nights_between(_START, _END),
        )
        .filter(is_far)
        .group_by("user_id", "run", maintain_order=True)
        .agg(
            pl.first("departure"),
            pl.last("arrival"),
            pl.sum("nights_known"),
            towns=_in_order(pl.col("town").filter(pl.col("nights_known") > 0)),
            countries=_in_order(pl.col("country")),
            farthest_km=(pl.max("from_home_m") / 1000).round(1),
        )
        .filter(pl.col("nights_known") > 0)
        .select(
            "user_id",
            pl.int_range(pl.len()).over("user_id").alias("holiday_id"),
            pl.col("departure").dt.date().alias("first_date"),
            pl.col("arrival").dt.date().alias("last_date"),
            nights_between(pl.col("departure"), pl.col("arrival")).alias("nights"),
            *("nights_known", "towns", "countries", "farthest_km"),
        )
    )


def _stays(diary: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns the stays with a position in order, whether each `is_far`, and the silence before it.

    No stay is far if it is at work, or on the way from one home to a distant other.
    """
    located = places.drop_nulls("latitude").select(
        "user_id", "place_id", "role", "town", "country", *geo.to_axes()
    )
    silent = pl.col("duration_minutes") * (pl.col("state") == "unknown")
    last_home = pl.when("is_at_home").then(pl.col(geo.AXES)).forward_fill().shift().over("user_id")
    # At a stay at home, this is how far the home has moved since the stay before.
    moved_m = pl.when("is_at_home").then("from_home_m").backward_fill().over("user_id")
    return (
        diary.sort("user_id", "event_id")
        .with_columns(silence_minutes=silent.cum_sum().over("user_id"))
        .join(located, on=["user_id", "place_id"], maintain_order="left")
        .with_columns(
            pl.col("silence_minutes").diff().over("user_id"), last_home.name.suffix("_of_home")
        )
        .with_columns(from_home_m=geo.distance_m("_of_home"))
        .with_columns(
            is_far=(
                (pl.col("from_home_m") >= _FAR_M)
                & (moved_m < _FAR_M)
                & pl.col("role").ne_missing("work")
            ).fill_null(False)
        )
    )


def _in_order(names: pl.Expr) -> pl.Expr:
    return names.drop_nulls().unique(maintain_order=True)
