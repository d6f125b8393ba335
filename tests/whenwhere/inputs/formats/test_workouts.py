"""Virtual workouts, and what a watch and a strap add to a FIT file."""

import itertools

import polars as pl
import pytest

import whenwhere as ww
from tests.whenwhere.inputs.formats import personal_files as files
from tests.whenwhere.inputs.formats.personal_files import FIT_EPOCH, POINTS, START, fit_messages
from tests.whenwhere.inputs.formats.test_personal import cleaned, kept, saved
from whenwhere.inputs.parsing.cleaning import IS_KEPT, clean_batches
from whenwhere.inputs.reading import ReadPlan
from whenwhere.inputs.shapes import SENSOR_LOG
from whenwhere.lifelog.legs.labels import activities

GPX, TCX, FIT = files.gpx(POINTS, "cycling"), files.tcx(POINTS, "Biking"), files.fit(POINTS)
LATER = [(time + 600, *at) for time, *at in POINTS]


def session(sport, sub_sport):
    return files.fit(POINTS, sessions=[(START, START + 60, sport, sub_sport)])


def made_by(part, name, before):
    return TCX.replace(before, f"<{part}><Name>{name}</Name></{part}>{before}")


WORKOUTS = {
    "virtual.fit": (session(2, 58), 0),
    "trainer.fit": (session(2, 6), 0),
    "treadmill.fit": (session(1, 1), 0),
    "machine.fit": (session(4, 0), 0),
    "rouvy.fit": (files.fit(POINTS, manufacturer=284), 0),
    "road.fit": (session(2, 7), 2),
    "creator.gpx": (GPX.replace("<gpx>", '<gpx creator="MyWhoosh">'), 0),
    "title.gpx": (GPX.replace("<trk>", "<trk><name>Zwift - Hilly Route</name>"), 0),
    "late type.gpx": (
        files.gpx(POINTS, "").replace("</trk>", "<type>indoor_cycling</type></trk>"),
        0,
    ),
    "meeting.gpx": (GPX.replace("<trk>", "<trk><name>Zwift friends - outdoors</name>"), 2),
    "creator.tcx": (made_by("Creator", "ROUVY", "</Activity>"), 0),
    "author.tcx": (made_by("Author", "Zwift", "</TrainingCenterDatabase>"), 0),
    "sport.tcx": (files.tcx(POINTS, "VirtualRide"), 0),
    "watch.tcx": (made_by("Creator", "Forerunner 255", "</Activity>"), 2),
}


@pytest.mark.parametrize("name", WORKOUTS)
def test_only_a_workout_outdoors_has_fixes_and_all_keep_their_measures(tmp_path, name):
    content, fixes = WORKOUTS[name]
    sensors = [sensor for (sensor,) in kept(cleaned(tmp_path, name, content), "sensor")]
    assert (sensors.count("location"), sensors.count("heart_rate")) == (fixes, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "sessions.fit",
            files.fit(
                POINTS + LATER,
                sessions=[(START, START + 60, 1, 1), (START + 600, START + 660, 2, 0)],
            ),
        ),
        ("chained.fit", session(2, 58) + files.fit(LATER)),
        ("settings first.fit", files.fit(POINTS, file_type=2) + bytes(7) + files.fit(LATER)),
        ("tracks.gpx", files.gpx(POINTS, "VirtualRun")[:-6] + files.gpx(LATER)[5:]),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_the_real_part_of_a_file_keeps_its_fixes(tmp_path, name, content):
    assert kept(cleaned(tmp_path, name, content).filter(sensor="location"), "time") == [
        (600,),
        (660,),
    ]


@pytest.mark.parametrize("tail", [b"\0", bytes(500), b"\xff" * 64, b"\r\n--boundary--\r\n"])
def test_bytes_after_the_end_of_a_fit_file_change_nothing(tmp_path, tail):
    assert cleaned(tmp_path, "a.fit", FIT + tail).equals(cleaned(tmp_path, "a.fit", FIT))


def test_a_cut_part_of_a_chain_is_named_and_the_whole_part_is_kept(tmp_path):
    rows = cleaned(tmp_path, "a.fit", FIT + files.fit(LATER)[:-20])
    assert kept(rows.filter(sensor="location"), "time") == [(0,), (60,)]
    assert (
        rows["reason"].drop_nulls().item()
        == "has a later part that is not valid FIT, or is cut short"
    )


@pytest.mark.parametrize("first_ticks", [5_000_000, 2**32 - 3000])
def test_a_straps_beats_come_at_their_planted_times(tmp_path, first_ticks):
    """After the anchor come an array of whole counts and two of packed ones, the last not full."""
    since = [0, *itertools.accumulate(700 + 37 * n for n in range(15))]
    ticks, rates = [(first_ticks + each) % 2**32 for each in since], list(range(100, 116))

    def packed(first, end):
        number = sum(count % 4096 << 12 * at for at, count in enumerate(ticks[first:end]))
        return *rates[first:end], *[255] * (8 - end + first), number.to_bytes(12, "little")

    strap = files.fit_file(
        fit_messages(
            132, {253: "I", 0: "H", 6: "B", 9: "I"}, (START - FIT_EPOCH, 8192, 100, ticks[0])
        ),
        fit_messages(132, {6: "2B", 9: "2I"}, (*rates[1:3], *ticks[1:3])),
        fit_messages(132, {6: "8B", 10: "12s"}, packed(3, 11), packed(11, 16)),
    )
    reading = ReadPlan(SENSOR_LOG, "fit", constants={"user_id": "me"})
    rows = pl.concat(clean_batches(saved(tmp_path, "a.fit", FIT + strap), reading))
    beats = rows.filter(IS_KEPT, pl.col("value") != "120", sensor="heart_rate")
    assert beats["value"].cast(int).to_list() == rates
    seconds = (beats["time"].dt.epoch("ms") / 1000 - START).to_list()
    assert seconds == pytest.approx([0.25 + each / 1024 for each in since], abs=0.001)


def test_the_names_of_sports_give_their_modes():
    modes = {
        "walk": "hiking mountaineering snowshoeing wheelchair_push_run soccer on_foot TrailRun",
        "cycle": "e_biking on_bicycle Handcycle",
        "road": "motorcycling driving in_bus IN_PASSENGER_VEHICLE in_four_wheeler_vehicle "
        "Motorbike motor_biking",
        "rail": "in_train in_rail_vehicle",
        "air": "flying hang_gliding",
        "unknown": "alpine_skiing cross_country_skiing water_skiing inline_skating ice_skating "
        "paddling stand_up_paddleboarding snowmobiling kitesurfing rafting wakeboarding "
        "horseback_riding winter_sport AlpineSki NordicSki Canoeing in_cablecar",
        None: "training still tilting meditation unknown exiting_vehicle",
    }
    names = [(name, mode) for mode, some in modes.items() for name in some.split()]
    readings = pl.LazyFrame({"value": [name for name, _ in names]}).with_columns(
        user=pl.int_range(pl.len()),
        time_us=pl.lit(0, pl.Int64),
        sensor=pl.lit("activity"),
        end_time=pl.lit(None, pl.Datetime),
        distance_m=None,
    )
    found = dict(activities(readings).filter(time_us=0).select("user", "activity").rows())
    assert [(name, found.get(user)) for user, (name, _) in enumerate(names)] == names


def test_a_descent_on_skis_is_no_drive(tmp_path):
    descent = [(START + 10 * n, 46 + n / 1000, 7) for n in range(150)]
    readings = ww.read_lifelog(saved(tmp_path, "a.fit", files.fit(descent, sport=13)))
    assert ww.Diary.from_readings(readings).legs["mode"].to_list() == ["unknown"]
