"""Rows outlive their raw files."""

import gzip

import polars as pl
import pytest

from tests.whenwhere.inputs.staged import HEADER, Staged
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.kept_files import drop
from whenwhere.resources.project import Project

USAGE = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log*"\n'


def day(number, users="uv", hours=range(24), app="a"):
    lines = (f"{u},2024-01-{number:02} {h:02}:00,l,{app}\n" for u in users for h in hours)
    return HEADER + "".join(lines)


def night(folder, *gone, settings=USAGE, **files):
    """Deletes some files, writes others, and stages. Every row must be accounted for."""
    for name in gone:
        (folder / f"{name}.csv").unlink()
    staged = Staged(folder, settings, refusing=True, **files)
    assert [read - sum(statuses) for read, *statuses in staged.account] == staged.replaced
    return staged


def counts(staged, *columns):
    return staged.rows.group_by(columns).len().sort(columns).rows()


def notices(folder, role="usage"):
    return " | ".join(Project(folder).staging_area(role).notices())


def test_rows_outlive_their_files(tmp_path):
    night(tmp_path, log1=day(1), log2=day(2))
    assert counts(night(tmp_path, "log1", log3=day(3)), "file") == [
        (f"log{n}.csv", 48) for n in (1, 2, 3)
    ]
    assert night(tmp_path, "log2", "log3").rows.height == 144
    assert notices(tmp_path) == "usage: 3 files are gone, and the rows are kept"


def test_one_name_is_overwritten_each_night_despite_late_and_misdated_rows(tmp_path):
    night(tmp_path, log=day(10) + "u,2033-01-01 00:00,l,a\n")
    late = "u,2024-01-10 20:30,l,late\nv,2009-01-01 00:00,l,a\n"
    staged = night(tmp_path, log=day(11) + late)
    assert counts(staged, "app_id") == [("a", 96), ("late", 1)]
    assert staged.account == [(99, 97, 0, 0, 2)]


def test_a_new_file_replaces_no_other_sensor(tmp_path):
    settings = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "log*"\n'

    def readings(sensor, value):
        return "time,sensor,value\n" + "".join(
            f"2024-01-01 {h:02}:00,{sensor},{value}\n" for h in range(9)
        )

    night(tmp_path, settings=settings, log1=readings("app", "a"), log2=readings("wifi", "a"))
    staged = night(tmp_path, "log1", "log2", settings=settings, log3=readings("app", "b"))
    assert counts(staged, "sensor", "value") == [("app", "b", 9), ("wifi", "a", 9)]


def test_files_that_touch_or_interleave_are_no_corrections(tmp_path):
    other_collector = day(1).replace(":00,", ":30,")
    night(tmp_path, log1=day(1) + "u,2024-01-02 00:00,l,last\n", log1b=other_collector)
    night(tmp_path, "log1b")
    assert night(tmp_path, "log1", log2=day(2)).rows.height == 3 * 48 + 1


def test_an_outdated_file_goes_with_its_raw_file_once_its_correction_is_there(tmp_path):
    night(tmp_path, log=day(1))
    assert night(tmp_path, log_v2=day(1, app="b")).rows.height == 96
    assert counts(night(tmp_path, "log"), "file") == [("log_v2.csv", 48)]


def test_a_file_that_is_renamed_and_packed_counts_once(tmp_path):
    night(tmp_path, log=day(1))
    staged = night(tmp_path, log=day(2), files={"log.1.csv.gz": gzip.compress(day(1).encode())})
    assert counts(staged, "file") == [("log.1.csv.gz", 48), ("log.csv", 48)]


def body(text):
    return text.removeprefix(HEADER)


@pytest.mark.parametrize("name", ["log", "log_later"])
def test_one_phones_backlog_replaces_nobody_elses_rows(tmp_path, name):
    night(tmp_path, log=day(1, "uvwxy") + body(day(2, "uvwxy")))
    backlog = body(day(1, "z") + body(day(2, "z"))) + "u,2024-01-01 03:30,l,a\n"
    assert night(tmp_path, "log", **{name: day(3, "uvwxyz") + backlog}).rows.height == 18 * 24 + 1


@pytest.mark.parametrize("name", ["log_b", "log_renamed"])
def test_a_file_that_only_repeats_itself_leaves_a_parallel_feed_alone(tmp_path, name):
    night(tmp_path, log_a=day(1), log_b=day(1, app="b"))
    night(tmp_path, "log_a")
    staged = night(tmp_path, "log_b", **{name: day(1, app="b") + "u,2024-01-01 12:30,l,b\n"})
    assert counts(staged, "app_id") == [("a", 48), ("b", 49)]


@pytest.mark.parametrize("order", [[("log", "log_v2")], [("log_v2",), ("log",)]])
def test_the_later_of_two_files_wins_whichever_goes_first(tmp_path, order):
    night(tmp_path, log=day(1))
    night(tmp_path, log_v2=day(1, app="b"))
    assert counts([night(tmp_path, *gone) for gone in order][-1], "app_id") == [("b", 48)]


def test_another_devices_file_is_no_correction(tmp_path):
    settings = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "log*"\nsensor = "app"'
    phone, tablet = (
        "user_id,time,device,value\n"
        + "".join(f"u,2024-01-01 0{h}:00,{name},a\n" for h in range(9))
        for name in ("phone", "tablet")
    )
    night(tmp_path, settings=settings, log1=phone)
    assert night(tmp_path, "log1", settings=settings, log2=tablet).rows.height == 18


def test_a_name_drops_its_latest_night_which_stays_dropped_when_rotated(tmp_path):
    night(tmp_path, log=day(1))
    night(tmp_path, log=day(2))
    assert "48 rows of 1 file. It keeps 1 earlier version" in drop(Project(tmp_path), ["log.csv"])
    staged = night(tmp_path, log=day(3), log_1=day(2))
    assert sorted(set(staged.rows["time"].dt.day())) == [1, 3]


def test_a_mostly_broken_rewrite_replaces_nothing(tmp_path):
    night(tmp_path, log=day(1))
    with pytest.raises(UserError, match="cannot be used"):
        night(tmp_path, log=day(1, "u", [0, 23], "b") + "x\n" * 200)
    assert counts(night(tmp_path, "log"), "app_id") == [("a", 48)]


def test_dropping_withdraws_rows_even_of_a_file_that_is_still_there(tmp_path):
    night(tmp_path, log1=day(1), log2=day(2), log3=day(3))
    night(tmp_path, "log1")
    with pytest.raises(UserError, match="No kept file"):
        drop(Project(tmp_path), ["log1.csv", "other.csv"])
    assert drop(Project(tmp_path), ["./log[12].csv"]) == "Dropped 96 rows of 2 files."
    assert night(tmp_path).account == [(48, 0, 48, 0, 0), (48, 48, 0, 0, 0)]
    assert night(tmp_path, log2=day(2, "u")).rows.height == 72


def test_a_source_is_whole_when_it_comes_back_in_any_order(tmp_path):
    top = 'timezone = "UTC"\nshards = 1\n'
    steps, pulse = (
        f'[[lifelog.sources]]\npath = "log*"\nsensor = "{name}"\ncolumns = {{ value = "{name}" }}\n'
        for name in ("steps", "pulse")
    )
    night(tmp_path, settings=top + steps + pulse, log="time,steps,pulse\n2024-01-01 09:00,5,60\n")
    assert night(tmp_path, "log", settings=top + pulse).rows["value"].to_list() == ["60"]
    staged = night(tmp_path, settings=top + pulse + steps)
    assert counts(staged, "role", "value") == [
        ("lifelog.sources.1", "60", 1),
        ("lifelog.sources.2", "5", 1),
    ]


def test_kept_rows_follow_the_settings_as_a_new_reading_would(tmp_path):
    log = "user_id,time,latitude,longitude,app_id\n" + "".join(
        f"u{n},2024-03-{9 + n % 3:02} {n:02}:30{zone},48.{n},2.1,a\n"
        for n in range(3, 24)
        for zone in ("", "Z")
    )
    changed = USAGE.replace('"UTC"', '"America/New_York"\nfrom = 2024-03-10') + "h3_resolution = 6"
    night(tmp_path / "kept", settings=USAGE.replace("1", "3"), log=log)
    kept = night(tmp_path / "kept", "log", settings=changed)
    fresh = night(tmp_path / "fresh", settings=changed, log=log)
    assert kept.rows.drop("file_id").sort("line").equals(fresh.rows.drop("file_id").sort("line"))
    assert kept.account == fresh.account
    assert night(tmp_path / "kept").rows.height == 42


def test_a_setting_that_needs_the_raw_file_is_named(tmp_path):
    night(tmp_path, log=day(1))
    staged = night(tmp_path, "log", settings=USAGE + 'input_timezone = "Asia/Tokyo"')
    assert staged.rows.height == 48
    assert "usage.input_timezone has changed, but 1 file is gone" in notices(tmp_path)


def test_lost_rows_are_read_again_or_named(tmp_path):
    night(tmp_path, log1=day(1))
    next(tmp_path.glob(".whenwhere/*/staged.usage/0-*.parquet")).write_bytes(b"PAR1")
    assert night(tmp_path).rows.height == 48
    next(tmp_path.glob(".whenwhere/*/staged.usage/0-*.parquet")).unlink()
    with pytest.raises(UserError, match=r"has lost rows.* such as log1\.csv"):
        night(tmp_path, "log1", log2=day(2))
    drop(Project(tmp_path), ["log1.csv"])
    assert counts(night(tmp_path), "file") == [("log2.csv", 48)]


def test_only_the_last_dates_are_kept_and_no_wrong_clock_hurries_that(tmp_path):
    settings = "keep_days = 2\n" + USAGE
    night(tmp_path, settings=settings, log1=day(1), log2=day(2) + day(3).removeprefix(HEADER))
    wrong_clocks = "u,2024-01-09 00:00,l,a\nu,2025-01-01 00:00,l,a\n"
    staged = night(tmp_path, "log1", settings=settings, log4=day(4) + wrong_clocks)
    assert sorted(set(staged.rows["local_date"].dt.day())) == [3, 4, 9]
    assert staged.account == [(96, 48, 48, 0, 0), (50, 49, 0, 0, 1)]
    stored = pl.read_parquet(tmp_path / ".whenwhere/*/staged.usage/0-*.parquet")
    assert str(stored["local_date"].min()) == "2024-01-03"
    assert Project(tmp_path).staging_area("usage").is_current
    # What is still in a raw file comes back with a longer retention.
    assert night(tmp_path, settings="keep_days = 9\n" + USAGE).rows.height == 3 * 48 + 1
