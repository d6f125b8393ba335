"""Stays in 1 million fixes, against trackintel and fastmob. Each starts from its own kind of frame.

"Stays" does what the others do: it gives each stay's user, start, end and position. Our filter of
fixes, which they lack, is timed apart. "Events" has both, and places, distances and local times.

Usage: python benchmarks/speed/stays.py [--seed N] [--csv FILE --timezone ZONE] [--trackintel]
"""

import tempfile
from pathlib import Path
from unittest import mock

import fastmob
import polars as pl
from diary import FIXES, compare, parser_of_fixes, timed, write_fixes

import whenwhere as ww
from whenwhere.geography import geo
from whenwhere.lifelog.events import observations
from whenwhere.lifelog.events.detection import detect_events, detect_stays
from whenwhere.lifelog.events.fixes import read_fixes
from whenwhere.lifelog.events.frames import STATIONARY
from whenwhere.lifelog.events.readings import numbered
from whenwhere.settings import EventSettings
from whenwhere.tables.schema import INSTANT


def list_stays(fixes: pl.DataFrame) -> pl.DataFrame:
    """The first stage of `detect_events`, with ids, times and degrees in place of its numbers."""
    found = detect_stays(fixes, EventSettings())
    stays = found.events.filter(state=STATIONARY)
    return stays.select(
        found.users["user_id"].gather(stays["user"]),
        *geo.to_degrees(),
        start_time=pl.col("start_us").cast(INSTANT),
        end_time=pl.col("end_us").cast(INSTANT),
    )


def time_trackintel(fixes: pl.DataFrame) -> tuple[float, float]:
    import geopandas
    import trackintel

    points = geopandas.points_from_xy(fixes["longitude"], fixes["latitude"])
    table = fixes.select("user_id", tracked_at="time").to_pandas()
    tracked = trackintel.Positionfixes(geopandas.GeoDataFrame(table, geometry=points, crs=4326))
    return timed(lambda: tracked.generate_staypoints(dist_threshold=50, time_threshold=5))


if __name__ == "__main__":
    parser = parser_of_fixes(__doc__)
    parser.add_argument("--trackintel", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = given.csv or write_fixes(Path(folder), FIXES, given.seed)
        fixes = ww.read_lifelog(path, timezone=given.timezone).rechunk()
    plain = fixes.select(uid="user_id", datetime="local_time", lat="latitude", lng="longitude")
    ours, theirs = len(list_stays(fixes)), len(fastmob.stay_locations(plain, 5, 0.05))
    print(f"{len(fixes):,} fixes: we find {ours:,} stays, and fastmob finds {theirs:,}")
    unfiltered = read_fixes(numbered(fixes.lazy())[0])
    filtered = observations.believed(unfiltered, "best")

    def list_stays_with_filter_done() -> None:
        with mock.patch.object(observations, "believed", return_value=filtered):
            list_stays(fixes)

    works = {
        "fastmob": lambda: fastmob.stay_locations(plain, 5, 0.05),
        "Stays": list_stays_with_filter_done,
        "The filter of fixes": lambda: observations.believed(unfiltered, "best"),
        "Events": lambda: detect_events(fixes),
    }
    seconds = {name: [timed(work) for _ in range(5)] for name, work in works.items()}
    compare(seconds | ({"trackintel": [time_trackintel(fixes)]} if given.trackintel else {}))
