"""A project's patterns and segments through a night, new shards, `forget` and `--refit`."""

import polars as pl
import pytest

from tests.support import ask, build, command, planted_records, write_project

SETTINGS = 'timezone = "UTC"\nshards = 2\nkeep_days = 5\n[usage]\npath = "*.csv"\n'
TABLES = ("record_patterns", "user_segments")


@pytest.mark.usefixtures("without_dagster")
def test_ids_last_and_only_kept_records_are_carried(tmp_path):
    log = planted_records(users=30, days=6).select(
        "user_id", "location_id", "app_id", time="local_time"
    )
    is_last = pl.col("time").dt.day() == 6

    def patterns():
        rows = ask(tmp_path, "select user_id, bin_start, pattern_id from record_patterns")
        carried = pl.read_parquet(tmp_path / ".whenwhere/data/fitted_records/*.parquet")
        assert set(carried.select(rows.columns).rows()) == set(rows.rows())
        return set(rows.rows())

    build(write_project(tmp_path, SETTINGS, old=log.filter(~is_last).write_csv()), *TABLES)
    first = patterns()
    build(write_project(tmp_path, SETTINGS, new=log.filter(is_last).write_csv()), *TABLES)
    second, segments = patterns(), ask(tmp_path, "select user_id, segment_id from user_segments")
    assert {start.day for _, start, _ in second} == {2, 3, 4, 5, 6}
    assert len(first & second) > 0.9 * 0.8 * len(first)
    counted = "select user_id, pattern_id, count(*) from record_patterns group by all order by all"
    stored = "select user_id, pattern_id, records from user_patterns order by all"
    assert ask(tmp_path, counted).rows() == ask(tmp_path, stored).rows()

    build(write_project(tmp_path, SETTINGS.replace("shards = 2", "shards = 3")), *TABLES)
    assert patterns() == second
    assert ask(tmp_path, "select user_id, segment_id from user_segments").equals(segments)

    command("forget", tmp_path, "u7")
    assert patterns() == {row for row in second if row[0] != "u7"}
    for name in ("fitted_records", "segment_members"):
        assert (
            "u7" not in pl.read_parquet(tmp_path / f".whenwhere/data/{name}/*.parquet")["user_id"]
        )

    command("run", tmp_path, "--refit", "--select", "record_patterns", "--select", "fit_sweeps")
    assert ask(tmp_path, "from fit_sweeps").height == 50
    assert len(patterns() & second) > 0.8 * len(second)
