"""What a person's homes mean for their events: which was home then, and what was called so."""

import polars as pl

_EVENT = ("user_id", "event_id")
# Someone who has not been back for longer than this may have moved.
_DAYS_STILL_KNOWN = 2


def with_homes(events: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Adds each event's `home_place_id` and `is_at_home`, which are null if no home is known."""
    # Periods overlap on the day of a move, and where several homes are stated.
    chosen = (
        _homes_of_events(events, places, _DAYS_STILL_KNOWN)
        .sort("is_at_home", "first_date", "home_place_id")
        .unique(_EVENT, keep="last")
        .select(*_EVENT, "home_place_id", "is_at_home")
    )
    return events.join(chosen, on=_EVENT, how="left", maintain_order="left")


def homes_of_routines(members: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns `user_id, cluster_id, home_place_id` of the homes during most of each routine."""
    members = members.drop_nulls("cluster_id")
    routine = ("user_id", "cluster_id")
    sizes = members.select(*_EVENT, "cluster_id", size=pl.len().over(routine))
    return (
        _homes_of_events(members, places, 0)
        .join(sizes, on=_EVENT)
        .group_by(*routine, "home_place_id", "size")
        .agg(pl.col("event_id").n_unique().alias("events"))
        .filter(2 * pl.col("events") >= pl.col("size"))
        .select(*routine, "home_place_id")
    )


def name_then(name: pl.Expr, is_home_then: pl.Expr) -> pl.Expr:
    """Returns a name of a place, or null if that is "Home" and the place was not home then."""
    return pl.when(is_home_then | (name.str.to_lowercase() != "home")).then(name)


def _homes_of_events(events: pl.DataFrame, places: pl.DataFrame, days_after: int) -> pl.DataFrame:
    """Pairs events with the periods that hold them, if `days_after` are added to each period."""
    periods = (
        places.drop_nulls("home_periods")
        .select("user_id", "home_periods", home_place_id="place_id")
        .explode("home_periods")
        .unnest("home_periods")
    )
    start, end = (pl.col(f"local_{side}_time").dt.date() for side in ("start", "end"))
    first, last = pl.col("first_date"), pl.col("last_date")
    is_there = pl.col("place_id").eq_missing(pl.col("home_place_id"))
    is_held = (start >= first) & (end <= last + pl.duration(days=days_after))
    return (
        events.lazy()
        .select(*_EVENT, "place_id", "local_start_time", "local_end_time")
        .join(periods.lazy(), on="user_id")
        .with_columns(is_at_home=is_there & (start <= last) & (end >= first))
        .filter(pl.col("is_at_home") | is_held)
        .collect()
    )
