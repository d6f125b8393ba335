"""What an operator reads after a night: the ids of patterns, and the checks that fail."""

import shutil

import polars as pl
import pytest

from tests.support import ask, planted_records, write_project
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.metadata import describe_shard
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project
from whenwhere.usage.aum.id_changes import id_changes, note_earlier_ids

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "*.csv"\n'


@pytest.mark.usefixtures("without_dagster")
def test_a_night_keeps_the_ids_and_fails_no_more_checks_unless_what_is_carried_is_lost(tmp_path):
    log = planted_records(users=20, days=6).select("user_id", "location_id", "app_id", "local_time")

    def night(*days):
        """Returns the warnings, the ids of the patterns, and the figures of both tables' ids."""
        rows = log.filter(pl.col("local_time").dt.day().is_in(days)).rename({"local_time": "time"})
        write_project(tmp_path, SETTINGS, **{f"day{days[0]}": rows.write_csv()})
        warnings = run(Project(tmp_path), ["user_segments", "releases"]).warnings
        started, figures = start_build(Project(tmp_path)), []
        for name in ("patterns", "user_segments"):
            shown = describe_shard(started, started.recipes[name], None, [])
            figures.append((shown["ids_kept"], shown["ids_new"], shown["ids_ended"]))
        return warnings, set(ask(tmp_path, "from patterns")["pattern_id"]), *figures

    usual, first, figures, _ = night(1, 2, 3, 4)
    assert figures == (0, len(first), 0)
    warnings, second, figures, of_segments = night(5)
    assert figures == (len(first & second), len(second - first), len(first - second))
    assert (len(warnings), figures[0] > 0, of_segments[0] > 0) == (len(usual), True, True)

    for name in ("fitted_records", "segment_members"):
        shutil.rmtree(tmp_path / ".whenwhere/data" / name)
    warnings, third, figures, of_segments = night(6)
    assert (figures, of_segments[0]) == ((0, len(third), len(second)), 0)
    replaced = {warning.partition(" was replaced")[0] for warning in warnings}
    assert replaced >= {"Every id in patterns", "Every id in user_segments"}


@pytest.mark.parametrize(
    ("earlier", "now", "expected", "are_all_replaced"),
    [
        ([0, 2, 3], [0, 3, 4, 5], (2, 2, 1), False),
        ([0, 2, 3], [4], (0, 1, 3), True),
        (None, [0, 4], (1, 1, None), False),
        (None, [4], (0, 1, None), True),
    ],
)
def test_ids_are_counted_from_before_a_build_that_was_resumed(
    tmp_path, earlier, now, expected, are_all_replaced
):
    for next_id in (4, 6):
        note_earlier_ids(tmp_path, next_id, earlier and pl.DataFrame({"id": earlier}), "id")
    changes = id_changes(tmp_path, pl.LazyFrame({"id": now}))
    assert (changes, changes.are_all_replaced) == (expected, are_all_replaced)
