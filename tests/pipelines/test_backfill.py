"""The Lineage page's buttons, whose backfill Dagster's daemon launches stage by stage."""

import random
import threading

import dagster as dg
import pytest
from dagster._core.execution.asset_backfill import AssetBackfillData
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
from dagster._daemon.daemon import BackfillDaemon
from dagster_graphql.test.utils import execute_dagster_graphql

from tests.pipelines.dagster_support import LOG, SETTINGS, stale_by_status
from tests.support import ask, write_project
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.pipelines.instance import PROJECT_VARIABLE
from whenwhere.pipelines.registry import start_build
from whenwhere.pipelines.ui.materialisations import Materialisations
from whenwhere.pipelines.ui.staleness import EngineWorkspace
from whenwhere.resources.project import Project
from whenwhere.tables import TABLES
from whenwhere.tables.aggregates import COUNTED

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:dagster", "ignore:coroutine.*shutdown_asyncgens"
)
# The daemon executes each run itself, which spares the start of a process for every stage.
IN_PROCESS = {
    name: {"module": f"dagster._core.{module}", "class": kind}
    for name, module, kind in (
        ("run_coordinator", "run_coordinator", "DefaultRunCoordinator"),
        ("run_launcher", "launcher.sync_in_memory_run_launcher", "SyncInMemoryRunLauncher"),
        ("event_log_storage", "storage.event_log", "InMemoryEventLogStorage"),
    )
} | {"telemetry": {"enabled": False}}
NODES = """{assetNodes {assetKey {path} isMaterializable staleStatus partitionKeys
    assetMaterializations(limit: 1) {timestamp}}}"""
LAUNCH = """mutation($assets: [AssetKeyInput!], $shards: [String!]) {
    launchPartitionBackfill(backfillParams: {assetSelection: $assets, partitionNames: $shards}) {
        ... on LaunchBackfillSuccess {backfillId}}}"""
LIFELOG = '[[lifelog.sources]]\npath = "phone.csv"\n'


class NoPause(threading.Event):
    """The daemon waits on this for 30 s between stages, and has no setting for that."""

    def wait(self, timeout=None):
        return False


@pytest.fixture
def folder(tmp_path):
    return write_project(tmp_path / "city", SETTINGS, log=LOG)


@pytest.fixture
def workspace(folder, tmp_path, monkeypatch):
    start_build(Project(folder))
    monkeypatch.setenv(PROJECT_VARIABLE, str(folder))
    code = LoadableTargetOrigin(
        module_name="whenwhere.pipelines.definitions", working_directory=str(folder)
    )
    target = InProcessWorkspaceLoadTarget(InProcessCodeLocationOrigin(code))
    with (
        dg.DagsterInstance.local_temp(str(tmp_path), IN_PROCESS) as instance,
        EngineWorkspace(folder, instance, target, "") as started,
    ):
        yield started


def graphql(workspace, query, **variables):
    return execute_dagster_graphql(workspace.create_request_context(), query, variables).data


def stages(workspace, only_unsynced=False):
    """Sends what the page's buttons send, and yields the backfill's status until it has ended."""
    nodes = [
        node
        for node in graphql(workspace, NODES)["assetNodes"]
        if node["isMaterializable"] and not (only_unsynced and node["staleStatus"] == "FRESH")
    ]
    shards = max(node["partitionKeys"] for node in nodes)
    launched = graphql(workspace, LAUNCH, assets=[n["assetKey"] for n in nodes], shards=shards)
    backfill_id = launched["launchPartitionBackfill"]["backfillId"]
    with BackfillDaemon({"use_threads": False}) as daemon:
        for _ in daemon.core_loop(workspace, NoPause()):
            yield (status := workspace.instance.get_backfill(backfill_id).status.value)
            if status != "REQUESTED":
                return


def test_the_lineage_page_builds_every_table_and_draws_only_the_first_traces(workspace, folder):
    assert [*stages(workspace)][-1] == "COMPLETED_SUCCESS"
    assert stale_by_status(folder) == set()
    nodes = graphql(workspace, NODES)["assetNodes"]
    never = {node["assetKey"]["path"][0] for node in nodes if not node["assetMaterializations"]}
    assert never == {table.name for table in COUNTED}

    write_project(folder, SETTINGS + "bin_minutes = 60")
    assert [*stages(workspace, only_unsynced=True)][-1] == "COMPLETED_SUCCESS"
    assert stale_by_status(folder) == set()
    assert ask(folder, "select kind from releases").rows() == [("traces",)]


@pytest.mark.parametrize(
    "settings", [SETTINGS + LIFELOG, SETTINGS.split("[")[0] + LIFELOG], ids=["both", "lifelog"]
)
def test_dagster_drops_no_table_from_any_choice_of_tables(tmp_path, settings):
    graph = build_defs(Project(write_project(tmp_path, settings, log=LOG))).resolve_asset_graph()
    keys, rng = sorted(graph.materializable_asset_keys), random.Random(0)
    for size in range(len(keys), 15, -3):
        chosen = rng.sample(keys, size)
        backfill = AssetBackfillData.from_asset_partitions(
            graph, ["00of02", "01of02"], chosen, None, 0.0, all_partitions=False
        )
        assert backfill.target_subset.asset_keys == set(chosen)


class TestALifelogWhoseAppsTurnOutToBeMissing:
    @pytest.fixture
    def folder(self, tmp_path):
        settings = 'timezone = "UTC"\nshards = 2\n' + LIFELOG.replace("phone", "phone*")
        return write_project(tmp_path / "study", settings, phone=self.fixes(1))

    def fixes(self, day):
        rows = (f"ann,2024-01-0{day} 09:{minute}0,location,1,1\n" for minute in range(4))
        return "user_id,time,sensor,latitude,longitude\n" + "".join(rows)

    def test_neither_that_nor_a_late_file_stops_the_backfill(self, workspace, folder):
        shown = Materialisations(workspace.instance, Project(folder).store)
        for status in stages(workspace):  # noqa: B007
            shown.match_files()
            if workspace.instance.get_runs_count() == 1:
                (folder / "phone2.csv").write_text(self.fixes(2))
        assert status == "COMPLETED_SUCCESS"
        assert ask(folder, "from lifelog_actions").height == 4
        nodes = graphql(workspace, NODES)["assetNodes"]
        green = {node["assetKey"]["path"][0] for node in nodes if node["assetMaterializations"]}
        stored = {path.parent.name for path in folder.glob(".whenwhere/data/*/*.parquet")}
        assert green == stored & TABLES.keys()
        assert green & {"patterns", "diary", "report"} == {"diary", "report"}
