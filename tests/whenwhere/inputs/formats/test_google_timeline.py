import json

import pytest

from tests.whenwhere.inputs.formats.format_files import ELEVEN, TEN, read
from whenwhere.base.errors import UserError
from whenwhere.inputs.formats import google_timeline

SPOT = {"latitudeE7": 10**8, "longitudeE7": 2 * 10**8}
FIX = SPOT | {"timestamp": TEN}
SPAN = {"startTime": TEN, "endTime": ELEVEN}
DURATION = {"duration": {"startTimestamp": TEN, "endTimestamp": ELEVEN}}


def rows(tmp_path, document, *columns):
    staged = read(tmp_path, "google_timeline", {"a.json": json.dumps(document)})
    assert staged.rejected == []
    return staged.rows.select(columns).rows()


def guesses(**confidences):
    return [{"type": name, "confidence": share} for name, share in confidences.items()]


@pytest.mark.parametrize(
    ("document", "is_googles"),
    [
        ({"somePointsHidden": True, "locations": [{"timestamp": TEN}, FIX]}, True),
        ({"exportedBy": "me", "semanticSegments": []}, True),
        ([SPAN | {"timelineMemory": {}}], True),
        ({"locations": [{"type": "Feature", "properties": {"timestamp": TEN}}]}, False),
        ({"locations": [{"lat": 1, "lon": 2, "timestamp": TEN}]}, False),
        ({"locations": [SPOT | {"name": "a shop"}]}, False),
        ({"locations": [], "owner": "me"}, False),
        ({"backup": {"locations": [FIX]}}, False),
        ([{"link": "geo:1,2"}], False),
        ({"timelineEdits": [{"rawSignal": {}}]}, True),
        ({"timelineEdits": [{"start": 600, "end": 700}]}, False),
    ],
)
def test_only_googles_files_are_recognised(tmp_path, document, is_googles):
    (tmp_path / "a.json").write_text("\ufeff\n" + json.dumps(document))
    assert google_timeline.recognises(tmp_path / "a.json") is is_googles


def test_an_export_that_is_cut_short_is_an_error(tmp_path):
    with pytest.raises(UserError, match="cut short"):
        read(
            tmp_path, "google_timeline", {"a.json": json.dumps({"locations": [FIX] * 2})[:-9]}
        ).check()


def test_old_takeouts_spell_activities_differently(tmp_path):
    old = [{"timestampMs": "1704189600000", "activities": guesses(inVehicle=62, still=29)}]
    document = {"locations": [FIX | {"activitys": old, "deviceTag": -7}]}
    found = rows(tmp_path, document, "sensor", "value", "device", "time")
    assert [row[:3] for row in found] == [
        ("location", None, "-7"),
        ("activity", "in_vehicle", "-7"),
    ]
    assert found[0][3] == found[1][3]


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        (guesses(ON_FOOT=90, RUNNING=80, WALKING=10), ["running"]),
        (guesses(ON_FOOT=90, STILL=10), ["on_foot"]),
        (guesses(IN_VEHICLE=60, WALKING=40), ["in_vehicle"]),
        (guesses(STILL=5, ON_BICYCLE=95), ["on_bicycle"]),
        (guesses(UNKNOWN=60, STILL=40), []),
        ([], []),
    ],
)
def test_a_detection_is_its_likeliest_activity(tmp_path, candidates, expected):
    records = {"locations": [FIX | {"activity": [{"timestamp": TEN, "activity": candidates}]}]}
    signal = {"activityRecord": {"timestamp": TEN, "probableActivities": candidates}}
    for name, document in (("records", records), ("signals", {"rawSignals": [signal]})):
        found = rows(tmp_path / name, document, "sensor", "value")
        assert [value for sensor, value in found if sensor == "activity"] == expected


def takeout(**segment):
    return {"timelineObjects": [{"activitySegment": DURATION | segment}]}


def phone(mode, **activity):
    return [SPAN | {"activity": {"topCandidate": {"type": mode}} | activity}]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            takeout(activityType="IN_BUS", distance=5, waypointPath={"distanceMeters": 9}),
            ("in_bus", 5),
        ),
        (
            takeout(activities=[{"activityType": "WALKING"}], waypointPath={"distanceMeters": 9.5}),
            ("walking", 9.5),
        ),
        (
            takeout(activityType="UNKNOWN_ACTIVITY_TYPE", transitPath={"distanceMeters": 7}),
            (None, 7),
        ),
        ({"semanticSegments": phone("IN_TRAIN", distanceMeters=1234.5)}, ("in_train", 1234.5)),
        ({"semanticSegments": phone("FLYING", distanceMeters="NaN")}, ("flying", None)),
        (phone("in passenger vehicle", distanceMeters="812.250"), ("in_passenger_vehicle", 812.25)),
        (phone("unknown", distanceMeters="0.000000"), (None, None)),
    ],
)
def test_a_trip_has_its_mode_and_its_stated_distance(tmp_path, document, expected):
    assert rows(tmp_path, document, "sensor", "value", "distance_m") == [("trip", *expected)]


@pytest.mark.parametrize(
    "document",
    [
        takeout(activityType="STILL", startLocation=SPOT, distance=30),
        phone("still", start="geo:10,20"),
        {"semanticSegments": phone("STILL", start={"latLng": "10°, 20°"})},
    ],
)
def test_keeping_still_is_no_trip(tmp_path, document):
    found = rows(tmp_path, document, "sensor", "value", "longitude", "distance_m")
    assert found == [("place", None, 20, None)]


def test_a_visit_has_its_name_or_else_its_address(tmp_path):
    shop = SPOT | {"placeId": "a", "name": "Shop", "address": "1 Road"}
    house = {"placeId": "b", "address": "2 Road\nTown", "semanticType": "TYPE_HOME"}
    centre = {"centerLatE7": 3 * 10**8, "centerLngE7": 1}
    visits = [DURATION | {"location": shop}, DURATION | centre | {"location": house}]
    document = {"timelineObjects": [{"placeVisit": visit} for visit in visits]}
    assert rows(tmp_path, document, "value", "place_name", "category", "latitude") == [
        ("a", "Shop", None, 10),
        ("b", "2 Road, Town", "home", 30),
    ]


def test_the_profile_gives_a_type_to_visits_that_lack_one(tmp_path):
    types = {"a": "UNKNOWN", "b": "INFERRED_WORK", "c": "UNKNOWN"}
    document = {
        "semanticSegments": [
            SPAN | {"visit": {"topCandidate": {"placeId": place, "semanticType": kind}}}
            for place, kind in types.items()
        ],
        "userLocationProfile": {
            "frequentPlaces": [{"placeId": "a", "label": "HOME"}, {"placeId": "b"}]
        },
    }
    assert rows(tmp_path, document, "category") == [("home",), ("inferred_work",), (None,)]
