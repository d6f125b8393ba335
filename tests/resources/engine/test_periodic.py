"""What one more day hardly changes is built again only when enough of the log is new."""

import re

import pytest

from tests.support import build, command, write_project

SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "*.csv"\n[usage.aum]\nsweeps = 2\n'


def days(*numbers, app="a"):
    lines = (
        f"u{n % 3},2024-01-{d:02} {n:02}:00,l{n % 4},{app}\n" for d in numbers for n in range(9)
    )
    return "user_id,time,location_id,app_id\n" + "".join(lines)


def is_rebuilt(folder, settings=SETTINGS, **files):
    rebuilt = build(write_project(folder, settings, **files), "predictions")
    assert "predictions" in rebuilt
    return "predictor_weights" in rebuilt


@pytest.mark.usefixtures("without_dagster")
def test_the_weights_wait_for_a_tenth_of_the_log_a_setting_or_a_refit(tmp_path):
    assert is_rebuilt(tmp_path, first=days(*range(1, 21)))
    assert not is_rebuilt(tmp_path, second=days(21))
    assert "from the log up to 2024-01-20: 5.0% of it has changed" in command("status", tmp_path)
    assert not is_rebuilt(tmp_path, SETTINGS.replace("shards = 2", "shards = 3"))
    assert is_rebuilt(tmp_path, second=days(21, 22))
    assert is_rebuilt(tmp_path, first=days(1, 2, 3, app="corrected"))
    assert is_rebuilt(tmp_path, "seed = 1\n" + SETTINGS)
    summary = command("run", tmp_path, "--select", "predictions", "--refit")
    assert "rows, unchanged patterns" in summary
    for table in ("patterns", "predictor_weights", "predictions"):
        assert re.search(rf" {table} \d+ rows (?!unchanged)", summary)
    assert build(tmp_path, "predictions") == set()
