"""Files that are cut, damaged or renamed: who is told, and what is still read."""

import gzip
import json
import random
import zipfile

import polars as pl
import pytest

import whenwhere as ww
from tests.support import ask, write_project
from tests.whenwhere.inputs.formats import personal_files as files
from tests.whenwhere.inputs.formats.personal_files import START, zipped
from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.base.errors import UserError, summary_of
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("without_dagster")
LOGS = USAGE.replace("log*", "logs")


def day(number, rows=5):
    chance = random.Random(number)
    lines = (f"u{chance.random()},2024-01-0{number} 10:00,l,a\n" for _ in range(rows))
    return HEADER + "".join(lines)


def night(folder, contents, settings=LOGS, table="usage_files"):
    """Returns the warnings of a run, and the rows that are kept after it."""
    write_project(folder, settings, files={f"logs/{name}": text for name, text in contents.items()})
    warnings = run(Project(folder), [table]).warnings
    return warnings, ask(folder, f"select sum(rows_kept)::int from {table}").item()


CUT = "is cut short or damaged"
BAD_DAYS = {
    "early cut": ("zebedee2.csv.gz", gzip.compress(day(2).encode())[:-20], CUT),
    # Its header, and the whole of its first batch, can be read.
    "late cut": ("zebedee2.csv.gz", gzip.compress(day(2, 70_000).encode(), 1)[:-20], CUT),
    "no bytes": ("zebedee2.csv.gz", b"", CUT),
    "parquet": ("zebedee.parquet", b"PAR1\0\0", CUT),
    "renamed": (
        "zebedee.csv",
        day(2).replace(HEADER, "who,when,where,what\n"),
        "has no column for user_id, which may have been renamed",
    ),
}


@pytest.mark.parametrize("case", BAD_DAYS)
def test_a_check_fails_for_as_long_as_a_bad_day_is_there(tmp_path, monkeypatch, case):
    monkeypatch.setattr(streams, "BATCH_BYTES", 1 << 19)
    name, content, cause = BAD_DAYS[case]
    assert night(tmp_path, {"1.csv": day(1)}) == ([], 5)
    before = Project(tmp_path).inputs_stamp()
    (warning,), rows = night(tmp_path, {name: content})
    assert (f"logs/{name} " in warning, rows) == (True, 5)
    assert summary_of(warning) == f"usage: 1 file not read in full. It {cause}"
    assert Project(tmp_path).inputs_stamp() != before
    assert night(tmp_path, {"3.csv": day(3)}) == ([warning], 10)
    (tmp_path / "logs" / name).unlink()
    assert night(tmp_path, {}) == ([], 10)


@pytest.mark.parametrize("case", ["early cut", "late cut"])
def test_the_only_file_may_be_cut_and_is_read_once_it_is_whole(tmp_path, case):
    name, content, _ = BAD_DAYS[case]
    with pytest.raises(UserError, match=f"logs/{name} cannot be read") as refusal:
        night(tmp_path, {name: content})
    assert summary_of(refusal.value.args[0]) == f"A file of usage {CUT}."
    assert night(tmp_path, {name: gzip.compress(day(1).encode())}) == ([], 5)
    warnings, rows = night(tmp_path, {name: content})
    assert (len(warnings), rows) == (1, 5)
    assert night(tmp_path, {name: gzip.compress(day(2).encode())}) == ([], 10)


def test_plain_text_that_ends_within_a_line_does_not_pass_for_whole(tmp_path):
    (warning,), rows = night(tmp_path, {"1.csv": day(1).strip(), "2.csv": day(2)[:-9]})
    assert (warning.split(",")[0], rows) == ("logs/2.csv ends within a line", 9)
    assert night(tmp_path, {"2.csv": day(2)}) == ([], 10)


def test_notes_fail_no_check_and_markers_get_no_word(tmp_path, caplog):
    markers = (
        "_SUCCESS _committed_123 _started_123 _metadata _common_metadata 1.csv.crc dt_$folder$ "
        "Thumbs.db desktop.ini _temporary/0/2.csv _delta_log/0.json 2.csv._COPYING_"
    )
    contents = {"1.csv": day(1), "_2.csv": day(2)} | dict.fromkeys(markers.split(), day(3))
    assert (night(tmp_path, contents), caplog.messages) == (([], 10), [])
    notes = {"README.md": "Hi", "notes.txt": "a, b\n2024-01-01", "map.png": b"\x89PNG\0"}
    assert night(tmp_path, notes | {"colours.csv": "app,colour\na,red"}) == ([], 10)


def test_a_renamed_table_of_a_study_fails_the_check(tmp_path):
    settings = SENSORS.replace("log*", "logs") + 'format = "aware"'
    screens = f"timestamp,device_id,screen_status\n{START},p,1"
    contents = {"screen_1.csv": screens, "gyroscope_1.csv": screens.replace("screen", "gyro")}
    contents["screen_2.csv"] = screens.replace("screen_status", "state")
    (warning,), _ = night(tmp_path, contents, settings, "lifelog_files")
    assert (
        summary_of(warning)
        == "lifelog.sources.1: 1 file not read in full. It is not in the format aware"
    )


def walk(number):
    return [(START + 86_400 * number + 10 * step, 48, 2) for step in range(3)]


def records(points):
    fixes = [
        {"latitudeE7": 48e7, "longitudeE7": 2e7, "timestampMs": t * 1000} for t, _, _ in points
    ]
    return json.dumps({"locations": fixes})


WRITERS = {
    "gpx": files.gpx,
    "tcx": files.tcx,
    "kml": files.kml_track,
    "fit": files.fit,
    "geojson": files.geojson,
    "json": records,
    "rec": lambda points: files.rec(files.owntracks(points)),
    "fit.gz": lambda points: gzip.compress(files.fit(points)),
    "kmz": lambda points: zipped({"doc.kml": files.kml_track(points)}),
}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_each_broken_recording_is_named_and_the_whole_ones_are_read(
    tmp_path, monkeypatch, is_zipped
):
    monkeypatch.setattr("whenwhere.api.staging._NAMED", 99)
    members = {}
    for number, (suffix, write) in enumerate(WRITERS.items()):
        broken = write(walk(20 + number))
        members[f"{number}0.{suffix}"] = write(walk(number))
        members[f"{number}1.{suffix}"] = broken[:18]
        # The lines of a `.rec` file stand or fall one by one.
        if suffix != "rec":
            members[f"{number}2.{suffix}"] = broken[:-4]
    contents = {"export.zip": zipped(members)} if is_zipped else members
    write_project(tmp_path, "", files={f"in/{name}": text for name, text in contents.items()})
    with pytest.warns(UserWarning, match="Left out|Not read") as caught:
        readings = ww.read_lifelog(tmp_path / "in", user="me")
    said = "".join(str(warning.message) for warning in caught)
    assert {name for name in members if name in said} == {n for n in members if n[1] != "0"}
    times = readings.filter(sensor="location")["time"].dt.epoch("s")
    assert sorted(times) == [time for number in range(len(WRITERS)) for time, _, _ in walk(number)]


def test_a_member_that_fails_its_checksum_and_a_recording_without_fixes_stop_nothing(tmp_path):
    members = {"zebedee.gpx": files.gpx(walk(1), "hiking"), "b.gpx": files.gpx(walk(2))}
    archive = zipped(members, zipfile.ZIP_STORED).replace(b"hiking", b"biking")
    nowhere = files.kml_track([(START + second, 0, 0) for second in range(100)])
    settings = SENSORS.replace("log*", "logs") + 'format = "zip"'
    contents = {"a.zip": archive, "b.zip": zipped({"a.kml": nowhere})}
    (warning,), rows = night(tmp_path, contents, settings, "lifelog_files")
    assert "a.zip has a member 'zebedee.gpx' that cannot be read: Bad CRC" in warning
    assert "b.zip has 100 of 100 rows that cannot be used: position is (0, 0)" in warning
    assert ("zebedee" in summary_of(warning), rows) == (False, 7)


def test_a_long_recording_is_held_back_whole_and_in_order():
    batches = [
        pl.DataFrame({"n": pl.repeat(n, 4_300_000, eager=True, dtype=pl.Int64)}) for n in range(4)
    ]
    given = iter(batches)
    held = held_to_the_end(given)
    first = next(held)
    assert next(given, None) is None
    assert pl.concat([first, *held]).equals(pl.concat(batches))


ENTITIES = '<!DOCTYPE a [<!ENTITY b "c">]><gpx/>'


@pytest.mark.parametrize(
    ("settings", "name", "content", "summary"),
    [
        (
            USAGE,
            "csv",
            day(1).replace("user_id", "zebedee"),
            "A file of usage has no column for user_id",
        ),
        (USAGE + 'columns.time = "zebedee"', "csv", day(1), "usage has no column for time"),
        (
            USAGE,
            "csv",
            HEADER + "u,1/2/2024,l,a\n",
            "A file of usage has dates that end with the year",
        ),
        (USAGE, "csv", HEADER + "u,zebedee,l,a\n", "usage: 1 of 1 rows cannot be used"),
        (
            SENSORS + 'format = "gpx"',
            "gpx",
            ENTITIES,
            "A file of lifelog.sources.1 declares XML entities",
        ),
        (
            SENSORS + 'format = "zip"',
            "zip",
            zipped({"zebedee.gpx": ENTITIES}),
            "has a member that declares XML",
        ),
    ],
    ids=["user", "mapped", "dates", "rejected", "entities", "member"],
)
def test_a_refusal_names_its_file_and_its_summary_only_the_cause(
    tmp_path, settings, name, content, summary
):
    with pytest.raises(UserError, match=f"log_zebedee.{name}") as refusal:
        Staged(tmp_path, settings, refusing=True, files={f"log_zebedee.{name}": content})
    shown = summary_of(refusal.value.args[0])
    assert (summary in shown, "zebedee" in shown) == (True, False)
