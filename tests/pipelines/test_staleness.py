"""What Dagster works out from our versions, and what the engine tells our own UI."""

import shutil

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from tests.pipelines.dagster_support import stale_by_status
from tests.support import OF_A_WHOLE_RUN, build, write_project
from whenwhere.base.shards import all_shards
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.graph.automation import shard_range
from whenwhere.pipelines.instance import open_instance
from whenwhere.pipelines.registry import start_build
from whenwhere.pipelines.ui.staleness import state_of
from whenwhere.resources.project import Project


@pytest.fixture
def folder(city, tmp_path):
    return shutil.copytree(city, tmp_path / "city")


def stale_by_versions(folder):
    graph = build_defs(Project(folder)).resolve_asset_graph()
    with open_instance(Project(folder)) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return {
            node.key.path[0]
            for node in graph.asset_nodes
            if resolver.get_status(node.key, "01of04" if node.is_partitioned else None).value
            != "FRESH"
            and node.key.path[0] in OF_A_WHOLE_RUN
        }


def test_versions_follow_the_settings_and_not_a_backfill_with_nothing_to_do(folder):
    shards = all_shards(4)
    with open_instance(Project(folder)) as instance:
        build_defs(Project(folder)).resolve_job_def(JOB).execute_in_process(
            instance=instance,
            asset_selection=[*map(dg.AssetKey, ["usage_files", "usage_records", "events"])],
            tags=shard_range(shards[1], shards[2]),
        )
    assert stale_by_versions(folder) == stale_by_status(folder) == set()
    settings = (folder / "whenwhere.toml").read_text()
    write_project(folder, settings.replace("[usage]\n", "[usage]\nbin_minutes = 60\n"))
    stale = stale_by_status(folder)
    assert stale_by_versions(folder) == stale
    assert stale & {"usage_log", "usage_records", "busy_hours"} == {"usage_records", "busy_hours"}


def test_a_periodic_table_stays_current_in_the_ui_while_the_fit_is_stale(folder):
    log = next(folder.glob("inputs/usage/*.csv"))
    header, row = log.read_text().splitlines()[:2]
    log.with_name("late.csv").write_text(f"{header}\nnewcomer,{row.partition(',')[2]}\n")
    build(folder, "usage_files")
    started = start_build(Project(folder))
    stale = {name for name in started.recipes if state_of(started, name, None)[0].value != "FRESH"}
    assert stale == stale_by_status(folder)
    assert stale & {"patterns", "prediction_scores"} == {"patterns"}
