import datetime as dt

import polars as pl

from tests.support import METRES_PER_DEGREE, actions
from tests.whenwhere.lifelog.diaries import lived, track, working_weeks
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.places.former_ids import move_anchors, renew_labels
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.saved_files import oldest_file_first


def stays(*visits, user="me"):
    """Events from (start hour, hours, metres north), with silence between them."""
    rows = [
        (60 * start + minute, "location", metres)
        for start, hours, metres in visits
        for minute in range(0, 60 * hours + 1, 5)
    ]
    return detect_events(actions(rows, user))


def numbered(events):
    return (events["place_id"].drop_nulls().rank("dense") - 1).to_list()


def labels(*rows):
    """From (user, label, metres north, radius, place id)."""
    schema = {"user_id": str, "label": str, "metres": float, "radius_m": float, "place_id": int}
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        latitude=10 + pl.col("metres") / METRES_PER_DEGREE,
        longitude=20.0,
        cluster_id=pl.lit(None, int),
        file=pl.lit("labels.csv"),
        line=pl.int_range(pl.len()),
    )


def test_near_stays_share_a_place():
    assert numbered(stays((0, 3, 0), (4, 2, 5000), (7, 2, 60), (10, 1, 5150))) == [0, 1, 0, 2]


def test_a_chain_of_stays_does_not_stretch_a_place():
    assert numbered(stays(*((20 * step, 1, 60 * step) for step in range(6)))) == [0, 0, 1, 1, 2, 2]


def test_fingerprints_make_places_and_lend_them_positions():
    visits = ["abc", "xyz", "bcd", "xy"]
    rows = [
        row for day, heard in enumerate(visits) for point in heard
        for row in track("wifi", [point] * 12, start=1440 * day)
    ]  # fmt: skip
    events = detect_events(actions(rows + track("location", [0] * 12, start=2880)))
    assert numbered(events) == [0, 1, 0, 1]
    assert events.drop_nulls("place_id")["latitude"].to_list() == [10, None, 10, None]


def test_place_readings_name_places_and_part_near_ones():
    names = track("place", ["Library"] * 24) + track("place", ["Cafe"] * 12, start=125)
    places = list_places(detect_events(actions(lived((0, 2, 0), (2.05, 3, 60)) + names)))
    assert places.select("rank", "label", "label_source").rows() == [
        (0, "Library", "name"),
        (1, "Cafe", "name"),
    ]


def test_a_place_counts_its_stays_minutes_and_nights():
    places = list_places(stays((22, 9, 0), (33, 8, 5000), (42, 48, 0)))
    assert places.select("stays", "duration_minutes", "nights", "last_date").rows() == [
        (2, 57 * 60, 3, dt.date(2024, 1, 4)),
        (1, 8 * 60, 0, dt.date(2024, 1, 2)),
    ]


def test_home_and_work_need_evidence():
    def roles(rows):
        return list_places(detect_events(actions(rows)))["role"].to_list()

    assert roles(working_weeks(7)) == ["home", "work", None]
    assert roles(working_weeks(1)) == [None, None]
    shifts = [
        ((24 * d + 6.5, 24 * d + 21.5, 0), (24 * d + 22, 24 * d + 30, 5000)) for d in range(5)
    ]
    night_worker = lived(*(stay for pair in shifts for stay in pair), (126.5, 190, 0))
    assert roles(night_worker) == ["home", None]


def test_a_label_takes_its_nearest_place_or_all_in_its_radius():
    visits = (0, 3, 0), (4, 2, 150), (7, 1, 5000)
    events = pl.concat([stays(*visits, user=user) for user in ("me", "you")])
    given = labels(
        ("me", "Flat", 50, None, None),
        (None, "Town", 900, 1000, None),
        (None, "Far", 5300, None, None),
    )
    assert list_places(events, given)["label"].to_list() == [
        "Flat",
        "Town",
        None,
        "Town",
        "Town",
        None,
    ]


def test_a_label_by_id_outlasts_new_data_before_and_after():
    visits = [(48, 3, 0), (52, 1, 2000)]
    gym = list_places(stays(*visits))["place_id"][1]
    given = labels((None, "Gym", None, None, gym), ("someone else", "Home", None, None, gym))
    for more in ([(72, 9, 2000), (90, 20, 7000)], [(0, 9, 2000), (10, 20, 7000)]):
        labelled = list_places(stays(*sorted(visits + more)), given).filter(label_source="given")
        metres = ((pl.col("latitude") - 10) * METRES_PER_DEGREE).round()
        assert labelled.select("label", metres).rows() == [("Gym", 2000)]


def test_a_house_is_one_place_whichever_building_was_passed_on_the_way_there():
    rows = []
    for day, (passed, metres) in enumerate([("East gate", 0), ("North gate", 23)] * 2):
        rows += track("place", [passed] * 3, 0.5, 1440 * day)
        rows += track("location", [metres] * 25, 20, 1440 * day + 8)
    places = list_places(detect_events(actions(rows)))
    assert places.select("name", "stays", "nights").rows() == [(None, 4, 4)]


def test_places_are_joined_until_no_two_are_in_one_building():
    # The longest stay takes in the one at 20 m, which brings it within reach of the one at 42 m.
    visits = [("a", 4, 0), ("b", 3, 42), ("c", 2, 20)]
    rows = []
    for day, (name, hours, metres) in enumerate(visits):
        rows += lived((24 * day, 24 * day + hours, metres))
        rows += track("place", [name] * (12 * hours), start=1440 * day)
    assert numbered(detect_events(actions(rows))) == [0, 0, 0]


def test_a_label_keeps_its_place_when_its_minute_turns_out_to_be_spent_elsewhere():
    before = stays((0, 3, 0), (24, 3, 0))
    after = stays((0, 3, 5000), (24, 3, 0))
    given = labels(("me", "Studio", None, None, before["place_id"][0]))
    anchors = move_anchors(None, before, given, "place_id")
    for _ in range(2):
        anchors = move_anchors(anchors, after, given, "place_id")
        places = list_places(after, renew_labels(given, anchors, after, "place_id"))
        assert places.sort("latitude")["label"].to_list() == ["Studio", None]


def test_files_of_labels_sort_by_their_time_and_then_as_a_browser_numbers_them():
    files = [
        *((name, None) for name in ("a.csv", "a (2).csv", "a (10).csv", "z.csv")),
        ("y.csv", "2025-03-03T09:45:00.000Z"),
        ("b.csv", "2025-03-03T09:45:00.001Z"),
    ]
    labels = pl.DataFrame(files[::-1], ["file", "saved_at"], orient="row")
    assert oldest_file_first(labels).sort("file").rows() == files
