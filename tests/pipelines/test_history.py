"""Killed runs, and pruning, in a project's own instance."""

import dagster as dg
import pytest

from tests.pipelines.dagster_support import LOG, SETTINGS, add_run, killed_run
from tests.support import build, write_project
from whenwhere.pipelines import history
from whenwhere.pipelines.history import marked_alive, tidy_history
from whenwhere.pipelines.instance import open_instance
from whenwhere.pipelines.registry import start_build
from whenwhere.pipelines.ui.materialisations import Materialisations
from whenwhere.resources.engine.build import Build
from whenwhere.resources.project import Project


@pytest.fixture
def folder(tmp_path):
    return write_project(tmp_path, SETTINGS, log=LOG)


def test_a_run_marks_itself_alive_and_a_killed_one_as_failed(folder, monkeypatch):
    update, marks = Build.update, []

    def look_and_update(*arguments):
        marks.extend(path.stem for path in folder.glob(".whenwhere/dagster/alive/*"))
        return update(*arguments)

    monkeypatch.setattr(Build, "update", look_and_update)
    with open_instance(start_build(Project(folder)).project) as instance:
        killed_run(instance)
        build(folder, "usage_files")
        latest, killed = instance.get_runs()
    assert (latest.is_success, killed.is_failure, set(marks)) == (True, True, {latest.run_id})


def test_a_living_run_is_left_alone_however_quiet(folder, monkeypatch):
    with open_instance(Project(folder)) as instance:
        living, unmarked = add_run(instance, "STARTED"), add_run(instance, "STARTING")
        killed = killed_run(instance)

        def failed():
            tidy_history(instance)
            return {run.run_id for run in instance.get_runs() if run.is_failure}

        with marked_alive(folder, living):
            assert failed() == {killed}
            monkeypatch.setattr(history, "MAX_UNMARKED_S", -1)
            assert failed() == {killed, unmarked}


def test_the_ui_shows_as_materialised_just_the_shards_that_are_stored(folder):
    build(folder, "usage_records")
    store = Project(folder).store
    files, log = dg.AssetKey("usage_files"), dg.AssetKey("usage_records")
    with open_instance(Project(folder)) as instance:

        def shown():
            materialisations.match_files()
            is_whole = instance.get_latest_materialization_event(files) is not None
            return is_whole, sorted(instance.get_materialized_partitions(log))

        def latest_of_log():
            return instance.get_latest_materialization_event(log)

        materialisations, built = Materialisations(instance, store), latest_of_log()
        assert (shown(), latest_of_log()) == ((True, ["00of02", "01of02"]), built)

        staying = dg.AssetRecordsFilter(log, asset_partitions=["01of02"])
        (built,) = instance.fetch_materializations(staying, limit=1).records
        (part,) = store.folder.glob("data/usage_records/00of02-*")
        part.rename(folder / "backup")
        next(store.folder.glob("data/usage_files/all-*")).unlink()
        running = add_run(instance, "STARTED")
        assert shown() == (True, ["00of02", "01of02"])
        instance.report_run_failed(instance.get_run_by_id(running))
        assert shown() == (False, ["01of02"])
        figures = latest_of_log().asset_materialization.metadata
        assert figures == built.asset_materialization.metadata

        (folder / "backup").rename(part)
        assert shown() == (False, ["00of02", "01of02"])


def test_pruning_keeps_the_latest_runs_and_the_last_build_of_each_table(folder):
    build(folder, "usage_log")
    for day in ("02", "03"):
        write_project(folder, SETTINGS, **{f"log{day}": LOG.replace("01-01", f"01-{day}")})
        build(folder, "usage_files")
    with open_instance(Project(folder)) as instance:
        newest, middle, oldest = (run.run_id for run in instance.get_runs())
        tidy_history(instance, kept_runs=1)
        assert [run.run_id for run in instance.get_runs()] == [newest, oldest]
        assert len(instance.get_materialized_partitions(dg.AssetKey("usage_log"))) == 2
        assert instance.get_job_snapshot(instance.get_run_by_id(newest).job_snapshot_id)
        assert [*folder.glob(f".whenwhere/dagster/history/runs/{middle}*")] == []
    # An instance opens a run's file of events afresh only if it has never seen that run.
    with open_instance(Project(folder)) as instance:
        assert instance.all_logs(middle) == []
