import datetime as dt
import gzip

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.inputs.staged import HEADER, Staged
from whenwhere.inputs.staging.accounting import name_overlaps
from whenwhere.inputs.volumes import daily_volumes, name_unusual_days


def log(minutes, app=lambda _: "a"):
    return HEADER + "".join(f"u,2024-01-01 10:{minute:02},l,{app(minute)}\n" for minute in minutes)


def test_an_export_given_again_in_another_form_counts_once(tmp_path):
    text = log([1, 1, 2, 3])
    staged = Staged(tmp_path, files={"log.csv": text, "log.csv.gz": gzip.compress(text.encode())})
    assert staged.account == [(4, 4, 0, 0, 0), (4, 0, 0, 4, 0)]


def test_exports_that_overlap_in_part_count_once(tmp_path):
    staged = Staged(tmp_path, log1=log(range(40)), log2=log(range(35, 60)))
    assert staged.rows["time"].dt.minute().to_list() == list(range(60))
    assert "Their common rows count once" in name_overlaps(staged.files)


@pytest.mark.parametrize(
    "parts", [([1, 2, 3, 3], [3, 4, 5]), ([*range(0, 40, 2), 9, 31], [*range(1, 40, 2)])]
)
def test_a_log_split_between_files_keeps_its_real_repeats(tmp_path, parts):
    staged = Staged(tmp_path, log1=log(parts[0]), log2=log(parts[1]))
    assert (staged.rows.height, name_overlaps(staged.files)) == (sum(map(len, parts)), None)


def test_a_file_resent_with_corrections_is_named(tmp_path):
    staged = Staged(tmp_path, log=log(range(20)), log_v2=log(range(20), lambda m: "ab"[m < 2]))
    assert name_overlaps(staged.files).startswith(
        "log.csv and log_v2.csv cover 20 of the same moments. They differ in 2"
    )
    assert staged.rows.height == 22


def volumes(rows_per_day):
    days = np.repeat(np.arange(len(rows_per_day)), rows_per_day)
    dates = pl.DataFrame({"day": days}).select(
        local_date=dt.date(2024, 1, 1) + pl.duration(days="day")
    )
    counts = dates.group_by("local_date").agg(rows=pl.len().cast(pl.Int64), sensor=pl.lit("usage"))
    return daily_volumes(counts)


@pytest.mark.parametrize(("day", "rows"), [(10, 0), (20, 300), (5, 2000)])
def test_a_day_that_is_missing_cut_short_or_doubled_is_named(day, rows):
    counts = np.random.default_rng(0).poisson(1000, 21)
    counts[day] = rows
    named = name_unusual_days(volumes(counts))
    assert named.startswith(f"2024-01-{day + 1:02} has {rows:,} usage rows, where about")
    assert ";" not in named


def test_quiet_weekends_and_a_late_start_are_usual():
    assert name_unusual_days(volumes([90, *([1000] * 4 + [200] * 2 + [1000]) * 3])) is None


def test_a_stray_date_adds_no_empty_days():
    assert volumes([1] + [0] * 5000 + [1000] * 14).filter(rows=0).height <= 7


def test_an_overlap_of_one_row_for_each_of_many_users_counts_once(tmp_path):
    def days(*numbers):
        return HEADER + "".join(f"u{u},2024-01-0{day},l,a\n" for u in range(50) for day in numbers)

    assert Staged(tmp_path, log1=days(1, 2, 3), log2=days(3, 4, 5)).rows.height == 250
