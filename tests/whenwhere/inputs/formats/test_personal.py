"""The readers of personal exports, other than those of GPX and Google's older files."""

import gzip
import json
import zipfile

import polars as pl
import pytest

import whenwhere as ww
from tests.support import write_project
from tests.whenwhere.inputs.formats import personal_files as files
from tests.whenwhere.inputs.formats.personal_files import POINTS, START, feature, iso, zipped
from tests.whenwhere.setup.proposed import init
from whenwhere.base.errors import UserError
from whenwhere.inputs import limits, shapes
from whenwhere.inputs.formats import FORMATS, fit, tracks
from whenwhere.inputs.parsing.cleaning import IS_KEPT, clean_batches
from whenwhere.inputs.reading import ReadPlan, about_file
from whenwhere.setup.owners import owners_by_name

HOUR = 3600
FEATURES = json.loads(files.geojson(POINTS))["features"]
LINE = [[lon, lat] for _, lat, lon in POINTS]
TIMES = [iso(time) for time, _, _ in POINTS]


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def format_of(path):
    return next((name for name, kind in FORMATS.items() if kind.recognises(path)), None)


def cleaned(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    with about_file(name):
        reading = ReadPlan(shapes.SENSOR_LOG, format_of(path), constants={"user_id": "me"})
        rows = pl.concat(clean_batches(path, reading))
    return rows.with_columns(pl.col("time", "end_time").dt.epoch("s") - START)


def kept(rows, *columns):
    return rows.filter(IS_KEPT).select(columns).rows()


def statuses(rows):
    """How many rows are kept and skipped, and why the others are rejected."""
    return len(kept(rows, "line")), rows["skipped"].sum(), rows["reason"].drop_nulls().to_list()


def lines(values):
    return "\n".join(map(json.dumps, values))


SAME_FIXES = {
    "a.tcx": ("tcx", files.tcx(POINTS)),
    "a.fit": ("fit", files.fit(POINTS)),
    "a.FIT.gz": ("fit", gzip.compress(files.fit(POINTS))),
    "a.kml": ("kml", files.kml_track(POINTS)),
    "a.kmz": ("kml", zipped({"files/a.png": "x", "doc.kml": files.kml_track(POINTS)})),
    "a.geojson": ("geojson", files.geojson(POINTS)),
    "features.jsonl": ("geojson", lines(FEATURES)),
    "overland.json": ("geojson", lines({"locations": [each]} for each in FEATURES)),
    "line.geojson": ("geojson", files.collection(feature(LINE, "LineString", coordTimes=TIMES))),
    "lines.geojson": (
        "geojson",
        files.collection(
            feature(
                [LINE[:1], LINE[1:]],
                "MultiLineString",
                coordinateProperties={"times": [TIMES[:1], TIMES[1:]]},
            )
        ),
    ),
    "a.rec": ("owntracks", files.rec(files.owntracks(POINTS))),
    "api.json": ("owntracks", json.dumps({"count": 2, "data": files.owntracks(POINTS)})),
    "messages.jsonl": ("owntracks", lines(files.owntracks(POINTS))),
    "locations.json": ("polarsteps", files.polarsteps(POINTS)),
    "Timeline Edits.json": ("google_timeline", files.timeline_edits(POINTS)),
}


@pytest.mark.parametrize("name", SAME_FIXES)
def test_each_format_is_recognised_and_gives_the_same_fixes(tmp_path, name):
    format_name, content = SAME_FIXES[name]
    fixes = cleaned(tmp_path, name, content).filter(sensor="location")
    assert format_of(tmp_path / name) == format_name
    assert kept(fixes, "time", "latitude", "longitude") == [(0, 48.85, 2.35), (60, 48.851, -2.35)]


COURSE = f"<Courses><Course><Track>{files.tcx_points(POINTS)}</Track></Course></Courses>"
PIN = "<Point><coordinates>2.35,48.85,0</coordinates></Point>"
STAMP = "<TimeStamp><when>{}</when></TimeStamp>"
NO_RECORDINGS = {
    "course.tcx": COURSE,
    "course.fit": files.fit(POINTS, file_type=files.FIT_COURSE),
    "map.kml": files.kml(PIN, PIN + STAMP.format("2024-01-02")),
    "view.kml": files.kml(f"{PIN}<LookAt>{STAMP.format(TIMES[0])}</LookAt>"),
    "saved.geojson": files.collection(feature([2, 48], date=TIMES[0])),
    "odd.geojson": files.collection(feature([2, 48]) | {"properties": []}, None, 3),
    "photos.zip": zipped({"a.jpg": "x", "a.json": "{}"}),
}


@pytest.mark.parametrize("name", NO_RECORDINGS)
def test_plans_and_maps_are_no_recordings(tmp_path, name):
    assert format_of(saved(tmp_path, name, NO_RECORDINGS[name])) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gpx", files.gpx(POINTS, "road_biking")),
        ("a.tcx", files.tcx(POINTS, "Biking")),
        ("a.fit", files.fit(POINTS, sport=2)),
    ],
    ids=["gpx", "tcx", "fit"],
)
def test_a_workout_gives_its_sport_and_measures(tmp_path, name, content):
    rows = cleaned(tmp_path, name, content).sort("sensor", "time")
    assert kept(rows, "sensor", "time", "end_time", "value") == [
        ("activity", 0, 60, "cycling"),
        ("heart_rate", 0, None, "120"),
        ("heart_rate", 60, None, "120"),
        ("location", 0, None, None),
        ("location", 60, None, "track_end"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("indoors.fit", files.fit([(START, None, None)])),
        ("zwift.fit", files.fit(POINTS, manufacturer=260)),
        ("game.gpx", files.gpx(POINTS, "VirtualRide")),
    ],
    ids=["indoors", "zwift", "virtual"],
)
def test_a_workout_indoors_has_no_fixes(tmp_path, name, content):
    assert {*kept(cleaned(tmp_path, name, content), "sensor")} - {("activity",)} == {
        ("heart_rate",)
    }


def test_the_kinds_of_a_sport_have_one_name():
    kinds = {
        "cycling": ["Ride", "MountainBikeRide", "EBikeRide", "gravel_cycling", "Mountain Biking"],
        "running": ["Run", "TrailRun", "Trail Running", "treadmill_running"],
        "motorcycling": ["Motorcycling"],
        "bus_ride": ["bus_ride"],
    }
    for name, sports in kinds.items():
        assert {tracks.sport_name(sport) for sport in sports} == {name}


def test_a_fit_file_of_another_kind_is_not_decoded_to_its_end(tmp_path):
    course = files.fit(POINTS, file_type=files.FIT_COURSE)
    assert not fit.recognises(saved(tmp_path, "a.fit", course[:-2] + b"no"))


def test_a_tcx_point_without_a_reading_is_skipped_and_half_a_position_rejected(tmp_path):
    point = f"<Trackpoint><Time>{TIMES[1]}</Time>{{}}</Trackpoint>".format
    more = point("<HeartRateBpm><Value>0</Value></HeartRateBpm>") + point(
        "<Position><LatitudeDegrees>1</LatitudeDegrees></Position>"
    )
    rows = cleaned(tmp_path, "a.tcx", files.tcx(POINTS, "Other", more))
    assert statuses(rows) == (4, 1, ["longitude is missing"])


def span(start, end, category=None, metres=0):
    data = f'<Data name="Category"><value>{category}</value></Data>'
    data += f'<Data name="Distance"><value>{metres}</value></Data>'
    times = f"<TimeSpan><begin>{iso(START + start)}</begin><end>{iso(START + end)}</end></TimeSpan>"
    return times + f"<ExtendedData>{data}</ExtendedData>" * (category is not None)


def test_kml_spans_are_visits_trips_or_the_points_of_a_track(tmp_path):
    way = "<LineString><coordinates>2,48,0 3,49,0</coordinates></LineString>"
    untimed = "<Point><coordinates/></Point><gx:Track><gx:coord>2 47 0</gx:coord></gx:Track>"
    day = files.kml(
        "<name>Café &amp; Co</name>" + PIN + span(0, 100, "Coffee shop"),
        "<name>On a bus</name>" + way + span(100, 700, "On a bus", 1714),
        "<name></name><address>1 Rue X</address>" + untimed + span(700, 900, ""),
        "<name>Point 1</name>" + PIN + span(900, 905),
        "<name>Office</name>" + PIN + span(1000, HOUR),
        "<name>The whole day's path</name>" + way + span(0, HOUR),
    )
    rows = cleaned(tmp_path, "history.kml", day)
    assert statuses(rows) == (5, 1, [])
    columns = ("value", "place_name", "category", "latitude", "distance_m")
    assert kept(rows, "sensor", "time", "end_time", *columns) == [
        ("place", 0, 100, None, "Café & Co", "coffee_shop", 48.85, None),
        ("trip", 100, 700, "in_bus", None, None, None, 1714),
        ("place", 700, 900, None, "1 Rue X", None, 47, None),
        ("location", 900, None, None, None, None, 48.85, None),
        ("place", 1000, HOUR, None, "Office", None, 48.85, None),
    ]


def test_a_kml_track_accounts_for_times_without_positions(tmp_path):
    more = f"<when>{TIMES[1]}</when><gx:coord/><when>{TIMES[1]}</when></gx:Track>"
    rows = cleaned(tmp_path, "a.kml", files.kml_track(POINTS).replace("</gx:Track>", more))
    assert statuses(rows) == (2, 1, ["latitude is missing"])


def test_overland_gives_motion_battery_visits_and_trips(tmp_path):
    at, state = [2.35, 48.85], {"timestamp": TIMES[0], "battery_state": "full", "battery_level": 1}
    entries = [
        feature(at, motion=["stationary", "driving"], horizontal_accuracy=30, **state),
        feature(at, action="paused_location_updates", **state),
        feature(at, action="visit", arrival_date=TIMES[0], departure_date=None, **state),
        feature(at, action="visit", arrival_date=TIMES[0], departure_date=TIMES[1], **state),
        feature(at, type="trip", mode="bicycle", start=TIMES[0], end=TIMES[1], distance=250.5),
        feature(LINE, "LineString", coordTimes=TIMES[:1]),
    ]
    rows = cleaned(tmp_path, "a.json", json.dumps({"locations": entries}))
    assert statuses(rows) == (5, 2, ["its line has not one time for each position"] * 2)
    assert kept(rows, "line", "sensor", "value", "end_time", "accuracy_m", "distance_m") == [
        (1, "activity", "driving", None, None, None),
        (1, "battery", "100", None, None, None),
        (1, "location", None, None, 30, None),
        (4, "place", None, 60, None, None),
        (5, "trip", "bicycle", 60, None, 250.5),
    ]


def test_owntracks_accounts_for_every_line(tmp_path):
    fix = files.owntracks(POINTS)[0] | {"topic": "owntracks/ann/phone"}
    messages = [
        fix | {"batt": 80, "BSSID": "A:b1:2:c3:d4:e", "motionactivities": ["stationary"]},
        fix | {"_type": "transition", "topic": "owntracks/ann/phone/event"},
        fix | {"_type": "waypoint"},
    ]
    rows = cleaned(tmp_path, "a.rec", files.rec(messages) + "\n" + files.rec([fix])[:-9])
    assert statuses(rows) == (5, 2, ["is not valid JSON"])
    assert set(kept(rows, "device")) == {("ann/phone",)}
    assert kept(rows, "line", "sensor", "value") == [
        (1, "activity", "still"),
        (1, "battery", "80"),
        (1, "location", None),
        (1, "wifi", "0a:b1:02:c3:d4:0e"),
        (2, "location", None),
    ]


def test_a_placeholder_is_no_access_point(tmp_path):
    fix = files.owntracks(POINTS)[0] | {"BSSID": "02:00:00:00:00:00"}
    assert statuses(cleaned(tmp_path, "a.json", json.dumps([fix]))) == (1, 1, [])


def test_in_timeline_edits_the_persons_edit_overrules_the_inference(tmp_path):
    def segment(start, end, **segment):
        return {"startTime": iso(START + start), "endTime": iso(START + end), "segment": segment}

    def trip(mode):
        return segment(
            HOUR, 2 * HOUR, activity={"topCandidate": {"type": mode}, "distanceMeters": 9}
        )

    place = {"placeId": "p", "semanticType": "WORK", "placeLocation": files.e7(48, 2)}
    guesses = [{"activityType": a, "probability": p} for a, p in (("STILL", 0.1), ("WALKING", 0.8))]
    signals = {
        "position": {"point": files.e7(48, 2), "accuracyMm": 12500, "timestamp": TIMES[0]},
        "activityRecord": {"detectedActivities": guesses, "timestamp": TIMES[0]},
        "wifiScan": {"deliveryTime": TIMES[0], "devices": [{"mac": "7", "rawRssi": -80}]},
    }
    text = files.timeline_edits(
        [],
        {"inferredSemanticSegment": segment(0, HOUR + 60, visit={"topCandidate": place})},
        {"inferredSemanticSegment": trip("IN_BUS")},
        {"userEditedSemanticSegment": trip("CYCLING")},
        {"placeAggregates": {}},
        *({"deviceId": "5", "rawSignal": {"signal": {key: signals[key]}}} for key in signals),
    )
    rows = cleaned(tmp_path, "a.json", text)
    assert statuses(rows) == (5, 2, [])
    assert kept(rows, "sensor", "value", "category", "latitude", "accuracy_m", "device") == [
        ("place", "p", "work", 48, None, None),
        ("trip", "cycling", None, None, None, None),
        ("location", None, None, 48, 12.5, "5"),
        ("activity", "walking", None, None, None, "5"),
        ("wifi", "7", None, None, None, "5"),
    ]


def at_minute(minute):
    return [(START + 60 * minute, 48, 2)]


def test_a_takeout_gives_the_recordings_among_its_other_files(tmp_path):
    takeout = {
        "Takeout/Zeitachse/Timeline Edits.json": files.timeline_edits(at_minute(1)),
        "Takeout/Zeitachse/Settings.json": '{"timelineEnabled": true}',
        "Takeout/Fit/a.tcx": files.tcx(at_minute(2)),
        "Takeout/Maps/Saved Places.json": NO_RECORDINGS["saved.geojson"],
        "Takeout/Drive/a friend's walk.gpx": files.gpx(at_minute(8)),
        "Takeout/Mail/all.mbox": "x" * 20_000,
        "__MACOSX/a.gpx": files.gpx(at_minute(9)),
        "../../escaped.fit.gz": gzip.compress(files.fit(at_minute(3))),
        "uploads.zip": zipped({"a.kml": files.kml_track(at_minute(4))}),
    }
    fixes = cleaned(tmp_path, "takeout.zip", zipped(takeout)).filter(sensor="location")
    assert sorted(kept(fixes, "time")) == [(60,), (120,), (180,), (240,)]
    assert fixes["line"].is_unique().all()
    assert [path.name for path in tmp_path.iterdir()] == ["takeout.zip"]
    assert not (tmp_path / "../../escaped.fit.gz").exists()


WALK = files.gpx(POINTS)
BLANKS = " " * 40_000
REFUSED = {
    "ratio.zip": (zipped({"a.gpx": WALK + BLANKS}), "expands to over"),
    "sum.zip": (zipped({f"{n}.gpx": BLANKS[:19_000] for n in range(3)}), "expands to over"),
    "twice.zip": (zipped({"a.gpx.gz": gzip.compress(BLANKS.encode() * 9)}), "expands to over"),
    "ratio.kmz": (zipped({"doc.kml": BLANKS}), "expands to over"),
    "many.zip": (zipped(dict.fromkeys("abcdef", "")), "over 5 members"),
    "names.zip": (zipped({"a" * 40_000: "", "b" * 40_000: ""}), "list of members of over"),
    "deep.zip": (zipped({"a.zip": zipped({"b.zip": zipped({"a.gpx": WALK})})}), "over 2 deep"),
    "bzip2.zip": (zipped({"a.gpx": WALK}, zipfile.ZIP_BZIP2), "another method"),
    "version.zip": (zipped({"a.gpx": WALK}).replace(b"\3\x14\0", b"\3\xff\0"), "zip file version"),
    "cut.zip": (zipped({"a.gpx": WALK})[:-30], "cannot be read"),
    "stars.fit": ("SIMPLE  =                    T", "is not valid FIT"),
    "entities.kml": ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "XML entities"),
    "deep.tcx": ("<a>" * 1001, "nested over"),
    "text.kml": (f"<name>{BLANKS * 9}", "a text of over"),
    "tag.kml": (f'<a b="{BLANKS * 9}', "a tag of over"),
    "long.kml": (files.kml_track(POINTS * 3), "track of over 5 points"),
    "entry.geojson": (files.collection(feature([2, 48], time=BLANKS * 9)), "an entry of over"),
    "deep.geojson": ("[" * 1001, "nested over"),
    "nan.geojson": (files.geojson([(START, float("nan"), 2)]), "is not valid JSON"),
    "cut.fit": (files.fit(POINTS)[:-5], "is not valid FIT, or is cut short"),
    "changed.fit": (files.fit(POINTS).replace(b"\x78", b"\x79"), "is not valid FIT"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_is_damaged_or_past_a_limit_is_refused(tmp_path, monkeypatch, name):
    smaller = {"EXPANSION_FREE_BYTES": 20_000, "EXPANSION_RATIO": 20, "ENTRY_BYTES": 200_000}
    # `zipfile` reads up to 64 kB at once to find the list of members.
    smaller |= {"ZIP_MEMBERS": 5, "ZIP_DIRECTORY_BYTES": 70_000, "TRACK_POINTS": 5}
    for limit, value in smaller.items():
        monkeypatch.setattr(limits, limit, value)
    content, message = REFUSED[name]
    with pytest.raises(UserError, match=message):
        cleaned(tmp_path, name, content)


@pytest.mark.parametrize(
    ("names", "owners"),
    [
        ("gpx/lake.gpx tcx/hill.tcx garmin/2024-01-02-10-00-00.fit", ""),
        ("takeout-20240102T100000Z-001.zip takeout-20240102T100000Z-002.zip", ""),
        ("ann.zip bo.zip", "ann bo"),
        ("ann/lake.fit bo/hill.kml", "ann bo"),
        ("user_data/trip/peru_1/a.polarsteps user_data/trip/chile_2/a.polarsteps", ""),
        ("rec/ann/pixel/2024-01.owntracks rec/ann/ipad/2024-01.owntracks", "ann ann"),
        ("rec/ann/pixel/2024-01.owntracks rec/bo/ipad/2024-01.owntracks", "ann bo"),
    ],
)
def test_titles_trips_and_devices_are_not_people(tmp_path, names, owners):
    write_project(tmp_path, "", files=dict.fromkeys(names.split(), zipped({})))
    formats = {tmp_path / name: name.rpartition(".")[2] for name in names.split()}
    assert list(owners_by_name(formats, [tmp_path]).values()) == owners.split()


def test_a_zip_of_several_people_is_not_read_as_one(tmp_path):
    with pytest.raises(UserError, match="files of 'ann' and of 'bo'"):
        init(tmp_path, {"a.zip": zipped({"ann/a.gpx": WALK, "bo/a.gpx": WALK})})


def test_one_ride_in_several_formats_is_one_persons_and_counts_once(tmp_path):
    """Ten minutes at rest, 2,224 m due north at the pace of a walk, and ten minutes at rest."""
    steps = [min(max(step - 60, 0), 160) for step in range(280)]
    ride = [(START + 10 * n, 48.8500123 + step / 8000, 2.3500456) for n, step in enumerate(steps)]
    copies = {
        "Morning Ride.gpx": files.gpx(ride, "cycling"),
        "activity_77.tcx": files.tcx(ride, "Biking"),
        "garmin/E12A0000.fit": files.fit(ride, sport=2),
        "12345678901.zip": zipped({"12345678901_ACTIVITY.fit": files.fit(ride, sport=2)}),
    }
    write_project(tmp_path, "", files={f"in/{name}": copy for name, copy in copies.items()})
    readings = ww.read_lifelog(tmp_path / "in")
    assert readings["user_id"].unique().to_list() == ["me"]
    assert len(readings.filter(sensor="heart_rate")) == len(ride)
    legs = ww.Diary.from_readings(readings).legs
    assert legs["mode"].to_list() == ["cycle"]
    assert legs["distance_m"][0] == pytest.approx(2224, rel=0.02)
