import polars as pl

from tests.support import METRES_PER_DEGREE, actions
from whenwhere.lifelog.events import detect_events
from whenwhere.lifelog.places import list_places


def stays(*visits, user="me"):
    """Events from (start hour, hours, metres north)."""
    rows = [
        (60 * start + minute, "location", metres)
        for start, hours, metres in visits
        for minute in range(0, 60 * hours + 1, 5)
    ]
    return detect_events(actions(rows, user))


def test_near_stays_share_a_place_and_the_place_with_most_time_is_first():
    events = stays((0, 3, 5000), (4, 2, 0), (7, 2, 150))
    assert events["place_id"].drop_nulls().to_list() == [1, 0, 0]


def test_a_chain_of_stays_does_not_stretch_a_place():
    events = stays(*((2 * step, 1, 150 * step) for step in range(6)))
    assert events["place_id"].drop_nulls().to_list() == [0, 0, 1, 1, 2, 2]


def test_a_place_counts_its_stays_minutes_and_nights():
    places = list_places(stays((22, 9, 0), (33, 8, 5000), (42, 48, 0)), None, 200)
    assert places.select("stays", "duration_minutes", "nights", "label").rows() == [
        (2, 57 * 60, 3, None),
        (1, 8 * 60, 0, None),
    ]


def test_a_place_takes_the_nearest_label_in_reach_that_is_its_users_or_everyones():
    events = pl.concat([stays((0, 2, 0), (3, 1, 5000), user=user) for user in ("me", "you")])
    rows = [("me", "Home", 50, None), (None, "Town", 900, 1000), (None, "Too far", 5300, None)]
    schema = {"user_id": str, "label": str, "metres": float, "radius_m": float}
    labels = pl.DataFrame(rows, schema, orient="row").with_columns(
        latitude=10 + pl.col("metres") / METRES_PER_DEGREE, longitude=20.0
    )
    assert list_places(events, labels, 200)["label"].to_list() == ["Home", None, "Town", None]
