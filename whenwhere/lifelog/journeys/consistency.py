"""What must hold between journeys and the trips that they are made of."""

import polars as pl


def count_stray_trips(events: pl.DataFrame, journeys: pl.DataFrame) -> int:
    """Counts the trips that lie whole within no journey, or that an earlier one reaches into."""
    spans = journeys.sort("start_time", "journey_id").select(
        *("user_id", "start_time"),
        arrival=pl.col("end_time"),
        earlier_arrival=pl.col("end_time").cum_max().shift().over("user_id"),
    )
    trips = events.filter(state="moving").select("user_id", "start_time", "end_time")
    held = trips.sort("start_time").join_asof(
        spans, on="start_time", by="user_id", check_sortedness=False
    )
    is_beyond = (pl.col("end_time") > pl.col("arrival")).fill_null(True)
    return held.filter(is_beyond | (pl.col("earlier_arrival") > pl.col("start_time"))).height
