"""A night costs only what is new, and gives what looking at everything again would."""

import pytest
from polars.testing import assert_frame_equal

from tests.whenwhere.inputs.staged import SENSORS, Staged
from tests.whenwhere.inputs.staging.test_area import day, night
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import tables
from whenwhere.inputs.staging import merging, overlaps


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args[0]) or function(*args))
    return calls


def test_only_new_changed_and_left_out_files_are_opened(tmp_path, monkeypatch, caplog):
    night(tmp_path, log1=day(1), log2=day(2), log_notes="colour,size\nred,1\n")
    opened = spy(monkeypatch, tables, "find_layout")
    caplog.clear()
    staged = night(tmp_path, log2=day(2).replace(",", ";"), log3=day(3))
    assert {path.stem for path in opened} == {"log2", "log3", "log_notes"}
    assert staged.rows.height == 144
    assert "Left out: log_notes.csv" in caplog.text


def test_a_change_of_settings_is_checked_against_untouched_files(tmp_path):
    night(tmp_path, log1=day(1))
    settings = 'timezone = "UTC"\n[usage]\npath = "log*"\ncolumns = { time = "when" }\n'
    with pytest.raises(UserError, match=r"log1\.csv has no column 'when'"):
        night(tmp_path, settings=settings)


def test_merged_file_groups_keep_every_row_and_its_status(tmp_path, monkeypatch):
    def scans(number):
        shared = "u,2024-01-01 00:00,wifi,everywhere\nu,never,wifi,a\n"
        own = "".join(f"u,2024-01-{number:02} {hour:02}:30,wifi,a\n" for hour in range(9))
        return "user_id,time,sensor,value\n" + shared + own

    monkeypatch.setattr(merging, "due_to_merge", lambda items, _: [items] * (len(items) > 2))
    files = {f"log{number}": scans(number) for number in (5, 4, 3, 2, 1)}
    for name, text in files.items():
        nightly = Staged(tmp_path / "nightly", SENSORS, **{name: text})
    at_once = Staged(tmp_path / "at_once", SENSORS, **files)
    (merged,) = nightly.files.file_groups
    assert len(list((tmp_path / "nightly").rglob("*.parquet"))) == len(merged.parts) == 2
    assert_frame_equal(nightly.rows, at_once.rows)
    assert (nightly.account, nightly.rejected) == (at_once.account, at_once.rejected)
    assert nightly.rows.filter(value="everywhere")["file"].to_list() == ["log1.csv"]

    for name in files:
        (tmp_path / "nightly" / f"{name}.csv").unlink()
    assert_frame_equal(Staged(tmp_path / "nightly", SENSORS).rows, at_once.rows)


def test_overlaps_are_looked_for_only_around_new_files(tmp_path, monkeypatch):
    night(tmp_path, log1=day(1), log1_resent=day(1, "u"), log2=day(2), log3=day(3))
    compared = spy(monkeypatch, overlaps, "_compare")
    night(tmp_path, log4=day(4))
    assert not compared
    staged = night(tmp_path, log2_resent=day(2, app="b"))
    assert [sorted(file.name for file in files.files) for files in compared] == [
        ["log2.csv", "log2_resent.csv"]
    ]
    assert overlaps.find_overlaps(staged.files) == [
        ("log1.csv", "log1_resent.csv", 24, 0, True),
        ("log2.csv", "log2_resent.csv", 48, 48, False),
    ]
