"""Tables whose columns `init` must not pass over: calls, and known tables under other names."""

import polars as pl
import pytest

from tests.whenwhere.setup.proposed import as_proposed, init

TEN = 1_704_189_600


def proposed(tmp_path, name, header, *rows, **options):
    """The minute after ten o'clock is put before each row."""
    lines = (f"{TEN + 60 * minute},{row}" for minute, row in enumerate(rows))
    init(tmp_path, {name: "\n".join([header, *lines])}, timezone="UTC", **options)
    return as_proposed(tmp_path)


def contacts(staged):
    lasted = (pl.col("end_time") - pl.col("time")).dt.total_seconds()
    assert staged.rejected == []
    return staged.rows.select("sensor", "value", "direction", lasted).rows()


@pytest.mark.parametrize("options", [{}, {"sensor": "cell"}])
def test_call_records_give_calls_messages_and_cells(tmp_path, options):
    header = "datetime,interaction,direction,correspondent_id,call_duration,antenna_id"
    rows = ("call,in,ann,75,41", "text,out,bo,,", "data,,,,42", "call,out,ann,5,-1")
    assert contacts(proposed(tmp_path, "records.csv", header, *rows, **options)) == [
        ("call", "ann", "in", 75),
        ("cell", "41", None, None),
        ("sms", "bo", "out", None),
        ("cell", "42", None, None),
        ("call", "ann", "out", 5),
    ]


@pytest.mark.parametrize(
    ("name", "header", "row", "readings"),
    [
        ("log.csv", "date,number,duration,type", "555,30,2", [("call", "555", "outgoing", 30)]),
        ("sms.csv", "date,address,type", "555,1", [("sms", "555", "incoming", None)]),
        (
            "log.csv",
            "time,type,contact,duration_min,lat,lon",
            "Incoming,ann,2,48,2",
            [("call", "ann", "Incoming", 120), ("location", None, None, None)],
        ),
        (
            "calls.csv",
            "time,participant,direction,duration,tower",
            "p1,out,9,T7",
            [("call", None, "out", 9), ("cell", "T7", None, None)],
        ),
        (
            "log.csv",
            "time,service,peer,cell_id",
            "SMS,ann,7",
            [("sms", "ann", None, None), ("cell", "7", None, None)],
        ),
        ("gps.csv", "time,lat,lon,direction,number", "48,2,3,1", [("location", "1", "3", None)]),
    ],
)
def test_other_spellings_of_calls_and_messages(tmp_path, name, header, row, readings):
    assert contacts(proposed(tmp_path, name, header, row)) == readings


def test_the_columns_that_are_not_read_are_named(tmp_path):
    proposed(tmp_path, "gps.csv", "time,lat,lon,valid,speed,tower", "48,2,true,3,T7")
    assert (
        "# These columns are not read: speed, tower." in (tmp_path / "whenwhere.toml").read_text()
    )


@pytest.mark.parametrize(
    ("header", "row", "reading"),
    [
        ("time,user,device,screen_status", "p1,phone,3", ("p1", "phone", "screen", "unlock")),
        ("ts,device,battery_level,battery_scale", "p1,5,10", ("p1", None, "battery", "50")),
        ("timestamp,pid,message_type,trace", "p1,2,ann", ("p1", None, "sms", "ann")),
        ("time,device_id,call_type,call_duration,trace", "p1,1,9,bo", ("p1", None, "call", "bo")),
        ("time,user,package_name,vibrate", "p1,a.b,", ("p1", None, "notification", "a.b")),
        ("time,user,package_name", "p1,a.b", ("p1", None, "app", "a.b")),
        ("time,user,lat,lon,battery_level", "p1,48,2,50", ("p1", None, "location", None)),
    ],
)
def test_awares_tables_under_other_names_for_user_and_time(tmp_path, header, row, reading):
    rows = proposed(tmp_path, "table.csv", header, row).rows
    assert rows.select("user_id", "device", "sensor", "value").rows() == [reading]


def test_fitbits_table_under_another_name_for_the_user(tmp_path):
    steps = "participant,ActivityDay,StepTotal\nann,4/13/2016,900\nbo,4/13/2016,70"
    init(tmp_path, {"steps.csv": steps}, timezone="UTC")
    assert as_proposed(tmp_path).rows.select("user_id", "value").rows() == [
        ("ann", "900"),
        ("bo", "70"),
    ]


def test_the_path_leaves_out_a_table_that_a_check_would_name_every_night(tmp_path):
    fixes, tilts = f"time,lat,lon\n{TEN},48,2", f"time,x,y,z\n{TEN},0,0,1"
    settings = init(tmp_path, {"gps_1.csv": fixes, "tilt_1.csv": tilts}, timezone="UTC")
    assert "gps" in settings["lifelog"]["sources"][0]["path"]
