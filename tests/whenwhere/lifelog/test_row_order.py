"""Each stage gives the same rows from shuffled input, or else refuses it."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import actions
from tests.whenwhere.lifelog.diaries import track, working_weeks
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.events.trips import describe_trips, without_trips_within_places
from whenwhere.lifelog.places.clustering import place_stays
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.paper_routines import assign_by_paper
from whenwhere.lifelog.routines.recurrence import assign_by_recurrence
from whenwhere.lifelog.routines.spans import on_the_clock
from whenwhere.lifelog.routines.summary import find_routines
from whenwhere.settings import EventSettings


def shuffled(rows):
    return rows.sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="module")
def readings():
    scans = track("wifi", "a" * 40 + "b" * 40) + track("cell", "ccdcc" * 8 + "e" * 40)
    return pl.concat(
        actions(rows).with_columns(user_id=pl.lit(user))
        for user, rows in (("ann", working_weeks(9, office_m=15_000)), ("bob", scans))
    )


@pytest.mark.parametrize("method", ["best", "paper"])
def test_events_places_and_routines_do_not_depend_on_the_order_of_rows(readings, method):
    settings = EventSettings(method=method)
    events = detect_events(readings, settings)
    routines = find_routines(events, method=method)
    assert routines.height > 1
    assert_frame_equal(detect_events(shuffled(readings), settings), events)
    assert_frame_equal(list_places(shuffled(events)), list_places(events))
    assert_frame_equal(find_routines(shuffled(events), method=method), routines)


@pytest.mark.parametrize(
    "step",
    [
        lambda events: assign_by_recurrence(events, 30.0),
        lambda events: assign_by_paper(events, 30.0, True),
        lambda events: place_stays(events, 100.0),
        lambda events: describe_trips(events, None, None),
        without_trips_within_places,
    ],
)
def test_inner_steps_refuse_shuffled_events(readings, step):
    events = on_the_clock(detect_events(readings)).with_columns(
        user=pl.col("user_id").rle_id(), start_us=pl.col("start_time").dt.epoch("us")
    )
    with pytest.raises(ValueError, match="must be sorted"):
        step(shuffled(events))
