"""Beiwe's streams, on invented hours."""

from tests.whenwhere.inputs.formats.format_files import read
from tests.whenwhere.inputs.formats.test_aware import TEN_MS
from tests.whenwhere.inputs.formats.test_screen_and_battery import SECONDS
from whenwhere.inputs.parsing.cleaning import clean_batches
from whenwhere.inputs.parsing.small_files import clean_files
from whenwhere.inputs.reading import InputFile, ReadPlan
from whenwhere.inputs.shapes import SENSOR_LOG
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project

HOUR = "2024-01-02 10_00_00+00_00.csv"


def hour(header, *rows):
    lines = (f"{TEN_MS + at},2024-01-02T10:00:00.00{at},{row}\n" for at, row in enumerate(rows))
    return f"timestamp,UTC time,{header}\n" + "".join(lines)


FILES = {
    f"ann/bluetooth/{HOUR}": hour("hashed MAC,RSSI", "b=,-70", ","),
    f"ann/calls/{HOUR}": hour(
        "hashed phone number,call type,duration in seconds",
        *("n=,Outgoing Call,30", "n=,Missed Call,0", "n=,Other,0"),
    ),
    f"ann/gps/{HOUR}": hour("latitude,longitude,altitude,accuracy", "1,2,3,4", "1"),
    f"ann/power_state/{HOUR}": hour(
        "event", "Screen turned on", "Power connected", "Screen turned off"
    ),
    f"ann/texts/{HOUR}": hour(
        "hashed phone number,sent vs received,message length,time sent",
        *("n=,sent SMS,5,", "n=,received MMS,5,"),
    ),
    f"ann/wifi/{HOUR}": hour("hashed MAC,frequency,RSSI", "w=,2412,-50"),
    f"bob/power_state/{HOUR}": hour(
        "event,level", "Unlocked,0.55", "Charging,0.56", "Locked,-1.0", "Full,-1.0", "cut"
    ),
    f"cat/power_state/{HOUR}": hour("event,level", "Locked,1.0"),
}


def test_every_stream(tmp_path):
    staged = read(tmp_path, "beiwe", FILES)
    assert staged.rows.select("user_id", "sensor", "value", "direction", SECONDS).rows() == [
        ("ann", "bluetooth", "b=", None, None),
        ("ann", "call", "n=", "outgoing", 30),
        ("ann", "call", "n=", "missed", 0),
        ("ann", "location", None, None, None),
        ("ann", "screen", "on", None, None),
        ("ann", "screen", "off", None, None),
        ("ann", "sms", "n=", "outgoing", None),
        ("ann", "sms", "n=", "incoming", None),
        ("ann", "wifi", "w=", None, None),
        ("bob", "screen", "unlock", None, None),
        ("bob", "battery", "55", None, None),
        ("bob", "battery", "56", None, None),
        ("bob", "screen", "lock", None, None),
        ("cat", "screen", "lock", None, None),
        ("cat", "battery", "100", None, None),
    ]
    assert staged.rejected == [
        (4, "direction is not a known code"),
        (3, "has 3 fields, not 6"),
        (6, "has 3 fields, not 4"),
    ]
    assert [skipped for _, _, skipped, *_ in staged.account] == [1, 0, 0, 1, 0, 0, 1, 0]


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return [folder / name for name in files]


def test_files_that_are_read_together_give_what_each_gives_alone(tmp_path):
    reading = ReadPlan(SENSOR_LOG, "beiwe", constants={"user_id": "u"})
    paths = written(tmp_path, FILES)
    together = clean_files([InputFile("role", path.name, path, reading) for path in paths])
    alone = (batch for path in paths for batch in clean_batches(path, reading))
    assert [row for batch in together for row in batch.drop("position").rows()] == [
        row for batch in alone for row in batch.rows()
    ]


def test_init_names_each_unread_stream_once(tmp_path):
    unread = {f"ann/gyro/2024-01-02 {at}_00_00.csv": hour("x", "1") for at in range(10, 22)}
    written(tmp_path / "study", FILES | unread)
    text, left_out = init_project(tmp_path / "p", [tmp_path / "study"], Options(timezone="UTC"))
    assert text.count("format = ") == text.count('format = "beiwe"') == 1
    assert [sentence.partition(".csv")[2] for sentence in left_out] == [
        ", like 11 other files, is of Beiwe's stream gyro, which is not read."
    ]
