"""Fitbit's summaries, on invented days."""

import polars as pl
import pytest

from tests.whenwhere.inputs.formats.format_files import read
from whenwhere.base.errors import UserError
from whenwhere.inputs.formats import known_tables

HOURS = (pl.col("end_time") - pl.col("time")).dt.total_hours()
STEPS = "timestamp,device_id,steps,local_date_time\n"


def days(staged):
    start = pl.col("local_time").dt.strftime("%m-%d %H")
    return staged.rows.select("user_id", start, HOURS, "sensor", "value").rows()


def test_rapids_totals_span_the_local_day(tmp_path, caplog):
    totals = [(900, 8), (960, 8), (0, 9), ("many", 10)]
    files = {
        "by_minute.csv": STEPS + "0,f,5,2020-03-08 09:01:00\n",
        "sleep.csv": "device_id,minutes_asleep,local_start_date_time,local_end_date_time\n"
        "f,309,2020-03-06 20:00:00,2020-03-07 02:00:00\n",
        "steps.csv": STEPS + "".join(f"0,f,{n},2020-03-{day:02} 00:00:00\n" for n, day in totals),
    }
    staged = read(tmp_path, "fitbit", files, timezone="America/New_York")
    assert days(staged) == [
        ("f", "03-06 20", 6, "sleep_minutes", "309"),
        ("f", "03-08 00", 23, "steps", "960"),
    ]
    assert staged.account[1] == (4, 1, 1, 1, 1)
    assert "by_minute.csv" in caplog.text


def test_fitabase_has_the_month_first_and_days_without_the_tracker(tmp_path):
    files = {
        "P 1_sleepDay_20160401_20160430.csv": "SleepDay,TotalMinutesAsleep\n"
        "4/2/2016 12:00:00 AM,327\n",
        "dailyActivity_merged.csv": "Id,ActivityDate,TotalSteps,SedentaryMinutes,Calories\n"
        '7,4/2/2016,"13,162",728,\n7,4/3/2016,0,1440,1500\n',
        "dailySteps_merged.csv": "Id,ActivityDay,StepTotal\n7,4/2/2016,13162\n",
    }
    assert days(read(tmp_path, "fitbit", files)) == [
        ("P 1", "04-02 00", 24, "sleep_minutes", "327"),
        ("7", "04-02 00", 24, "steps", "13162"),
        ("7", "04-02 00", 24, "sedentary_minutes", "728"),
    ]


def test_a_table_that_is_read_whole_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(known_tables, "MAX_ROWS_READ_WHOLE", 2)
    with pytest.raises(UserError, match="over 2 rows, the limit"):
        read(tmp_path, "fitbit", {"steps.csv": STEPS + "0,f,5,2020-03-08 00:00:00\n" * 3})
