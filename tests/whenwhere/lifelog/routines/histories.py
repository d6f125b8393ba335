"""Events written out directly, for tests that do not depend on how they are detected."""

import polars as pl

from tests.support import at_hours


def commuter(days, instead=None):
    """Visits to place 1 from 9 to 17 on weekdays. `instead` gives other visits for some days."""
    return [
        (24 * day + start, 24 * day + end, place)
        for day in range(days)
        for start, end, place in (instead or {}).get(day, [(9, 17, 1)] * (day % 7 < 5))
    ]


def history(visits, days, days_off=()):
    """From home, place 0, to each (start hour, end hour, place) and back. Place N is N km away."""
    rows, since = [], 0
    for start, end, place in visits:
        rows += [
            ("stationary", since, start - 0.5, 0, None, None),
            ("moving", start - 0.5, start, None, 0, place),
            ("stationary", start, end, place, None, None),
            ("moving", end, end + 0.5, None, place, 0),
        ]
        since = end + 0.5
    rows.append(("stationary", since, 24 * days, 0, None, None))
    for first, last in ((24 * day, 24 * day + 24) for day in days_off):
        before = [(state, a, min(b, first), *rest) for state, a, b, *rest in rows if a < first]
        after = [(state, max(a, last), b, *rest) for state, a, b, *rest in rows if b > last]
        rows = [*before, ("unknown", first, last, None, None, None), *after]
    places = dict.fromkeys(("place_id", "origin_place_id", "destination_place_id"), pl.Int64)
    schema = {"state": pl.String, "start": pl.Float64, "end": pl.Float64, **places}
    start, end = (at_hours(name).dt.replace_time_zone(None) for name in ("start", "end"))
    minutes = 60 * (pl.col("end") - pl.col("start"))
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        user_id=pl.lit("me"),
        event_id=pl.int_range(pl.len()),
        start_time=at_hours("start"),
        end_time=at_hours("end"),
        local_start_time=start,
        local_end_time=end,
        local_date=start.dt.date(),
        duration_minutes=minutes,
        observed_minutes=minutes,
        latitude=pl.col("place_id") / 111.195,
        longitude=0.0 * pl.col("place_id"),
        distance_m=1000.0 * (pl.col("origin_place_id") + pl.col("destination_place_id")),
    )
