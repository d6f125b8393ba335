import pickle
from graphlib import TopologicalSorter
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from tests.pipelines.dagster_support import sensor_tick
from tests.support import FROM_OSM, OF_A_WHOLE_RUN, ask, build, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import Shard
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.instance import open_instance
from whenwhere.pipelines.registry import recipes_for, start_build
from whenwhere.resources.engine.lineage import parents_of, with_ancestors
from whenwhere.resources.project import Project
from whenwhere.store.writing import commit_written, write_rows
from whenwhere.tables import TABLES

ROOT = Path(__file__).parents[2]
SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "log.csv"\n'
LOG = "user_id,time,location_id,app_id\n" + "".join(f"u{n},2024-01-01,l,a\n" for n in range(9))


def materialise(folder, *tables, shard=None):
    job = build_defs(Project(folder)).resolve_job_def(JOB)
    return job.execute_in_process(asset_selection=[*map(dg.AssetKey, tables)], partition_key=shard)


def test_the_graph(city):
    graph = build_defs(Project(city)).resolve_asset_graph()
    recipes = recipes_for(Project(city).settings)
    edges = {
        node.key.path[0] + "[s]" * node.is_partitioned: " ".join(
            sorted(parents_of(recipes[node.key.path[0]]))
        )
        for node in graph.asset_nodes
    }
    assert set(edges.pop("report").split()) == set(TABLES) - {"report", *FROM_OSM}
    compared = (
        "locations personal_synthetic_traces synthetic_traces usage_days usage_files usage_records"
    )
    assert edges == {
        "usage_files": "",
        "lifelog_files": "",
        "rejected_rows": "lifelog_files usage_files",
        "usage_log[s]": "usage_files",
        "usage_records[s]": "usage_log",
        "locations": "usage_files usage_log",
        "location_features": "locations usage_files",
        "zones": "locations usage_files",
        "zone_outlines": "usage_files zones",
        "app_features": "usage_files usage_records",
        "location_load": "usage_files usage_log usage_records",
        "busy_hours": "location_load usage_days",
        "location_neighbours": "locations usage_days usage_log",
        "usage_stays[s]": "usage_days usage_files usage_log",
        "user_homes[s]": "usage_days usage_stays",
        "zone_residents": "user_homes",
        "relocations": "usage_files user_homes zone_residents",
        "zone_presence": "usage_files usage_stays user_homes zone_residents",
        "zone_trips": "usage_files usage_stays user_homes zone_residents",
        "zone_visitors": "usage_files usage_stays user_homes zone_residents",
        "record_locations[s]": "usage_days usage_files usage_log usage_records usage_stays",
        "hourly_flows": "usage_days usage_stays",
        "location_flows": "usage_days usage_stays",
        "home_and_work[s]": "usage_days usage_stays",
        "location_population": "home_and_work",
        "location_app_mix": "app_features usage_days usage_records",
        "poi_app_affinity": (
            "app_features location_app_mix location_features usage_days usage_records"
        ),
        "predicted_app_mix": "location_app_mix location_features locations",
        "app_mix_scores": "location_app_mix location_features locations",
        "load_forecast": "location_load usage_days",
        "load_forecast_scores": "location_load usage_days",
        "load_outlook": "location_load usage_days usage_files",
        "load_anomalies": "location_load usage_days",
        "unmatched_hosts": "usage_files",
        "usage_days": "usage_log",
        "usage_quality[s]": "locations usage_days usage_log usage_records",
        "lifelog_days": "lifelog_actions",
        "lifelog_coverage[s]": "lifelog_actions lifelog_days",
        "participants[s]": "lifelog_files",
        "compliance[s]": "lifelog_coverage lifelog_days participants",
        "patterns": "app_features location_features usage_days usage_records",
        "record_patterns[s]": "patterns usage_records",
        "user_segments": "app_features patterns usage_days usage_stays user_patterns",
        "fit_sweeps": "patterns",
        "user_patterns[s]": "patterns usage_days usage_records",
        "pattern_profiles": "app_features location_features patterns user_patterns",
        "predictor_weights": "patterns usage_days usage_records",
        "predictions[s]": "patterns predictor_weights usage_days usage_records",
        "prediction_history": "predictions usage_days usage_records",
        "prediction_scores": "locations usage_days usage_records",
        "prediction_breakdown": "prediction_scores usage_quality",
        "personal_synthetic_traces[s]": "locations patterns usage_days usage_records user_patterns",
        "private_presence": "releases",
        "private_pooled_presence": "releases",
        "private_flows": "releases",
        "private_pooled_flows": "releases",
        "private_residents": "releases",
        "private_commuters": "releases",
        "releases": "usage_files usage_records",
        "synthetic_traces[s]": "releases",
        "fidelity_metrics": compared,
        "fidelity_curves": "fidelity_metrics",
        "prediction_calibration": "prediction_scores",
        "privacy_metrics": compared.replace("locations", "locations patterns"),
        "lifelog_actions[s]": "lifelog_files",
        "events[s]": "lifelog_actions lifelog_files",
        "places[s]": "events lifelog_files",
        "event_clusters[s]": "events lifelog_files places",
        "diary[s]": "event_clusters events lifelog_files places",
        "diary_actions[s]": "contrast_sets diary lifelog_actions",
        "legs[s]": "events lifelog_actions lifelog_files",
        "journeys[s]": "events legs places",
        "town_days[s]": "diary places",
        "holidays[s]": "diary places",
        "daily_features[s]": "diary legs lifelog_actions participants",
        "segment_features[s]": "diary legs lifelog_actions participants",
        "survey_features[s]": "diary legs lifelog_actions lifelog_files participants",
        "action_contrasts[s]": "diary diary_actions event_clusters places",
        "contrast_sets[s]": "event_clusters events lifelog_actions",
    }
    for node in graph.asset_nodes:
        if node.key.path[0] in OF_A_WHOLE_RUN:
            assert node.backfill_policy == dg.BackfillPolicy.single_run()
        else:
            assert not node.is_materializable
        columns = node.metadata["dagster/column_schema"].columns
        assert [column.name for column in columns] == TABLES[node.key.path[0]].schema.names()


@pytest.mark.parametrize("logs", ["both", "lifelog alone"])
def test_the_lineage_keeps_every_order_and_its_stages_run_one_way(city, tmp_path, logs):
    from_lifelog = 'timezone = "UTC"\nshards = 1\n[[lifelog.sources]]\npath = "a.csv"\n'
    project = Project(city if logs == "both" else write_project(tmp_path, from_lifelog))
    graph, recipes = build_defs(project).resolve_asset_graph(), recipes_for(project.settings)
    stages = {}
    for node in graph.asset_nodes:
        drawn = graph.get_ancestor_asset_keys(node.key, include_self=True)
        assert {key.path[0] for key in drawn} == with_ancestors(node.key.path[0], recipes)
        assert {key.path[0] for key in node.parent_keys} >= parents_of(recipes[node.key.path[0]])
        earlier = {graph.get(key).group_name for key in node.parent_keys} - {node.group_name}
        stages.setdefault(node.group_name, set()).update(earlier)
    order = [*TopologicalSorter(stages).static_order()]
    assert {stage.partition("/")[0] for stage in order} == {"usage", "lifelog", "report"}
    assert graph.get(dg.AssetKey("patterns")).group_name == "usage/patterns"


def test_a_run_is_recorded_for_the_ui_with_every_shard_and_its_rows(city):
    with open_instance(Project(city)) as instance:
        assert not instance.telemetry_enabled
        recorded = instance.fetch_materializations(dg.AssetKey("events"), limit=99).records
    rows = {
        record.partition_key: record.asset_materialization.metadata[
            "dagster/partition_row_count"
        ].value
        for record in recorded
    }
    assert sorted(rows) == ["00of04", "01of04", "02of04", "03of04"]
    assert sum(rows.values()) == ask(city, "from events").height
    warehouse = Project(city).warehouse
    for record in recorded:
        shard = warehouse.scan(TABLES["events"], Shard.from_key(record.partition_key)).collect()
        figures = record.asset_materialization.metadata
        assert figures["moving"].value == shard.filter(state="moving").height
        assert "dagster/row_count" not in figures


def test_the_report_records_the_newest_day_and_the_failing_checks(city):
    with open_instance(Project(city)) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("report"))
    figures = {name: entry.value for name, entry in event.asset_materialization.metadata.items()}
    newest = "select count(*) from usage_log group by local_date order by local_date desc limit 1"
    assert figures["usage_newest_day_rows"] == ask(city, newest).item()
    assert 60 < figures["lifelog_newest_day_percent_of_usual"] < 140
    assert figures["usage_newest_day_age_days"] > 0
    assert figures["checks_failing"] == len(run(Project(city)).warnings) > 0


def test_the_schedule_backfills_every_shard_in_one_run(tmp_path):
    defs = build_defs(Project(write_project(tmp_path, SETTINGS, log=LOG)))
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    (request,) = defs.resolve_schedule_def("nightly_backfill").evaluate_tick(context).run_requests
    result = defs.resolve_job_def(JOB).execute_in_process(
        tags=request.tags, asset_selection=request.asset_selection
    )
    assert all(check.passed for check in result.get_asset_check_evaluations())
    assert ask(tmp_path, "select count(distinct user_id) from predictions").item() == 9
    assert "wait for <code>whenwhere run</code>" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "whenwhere.releases").exists()
    # A waiting release is no work for the sensor, and neither is an edit to the settings alone.
    settled = sensor_tick(tmp_path, None)
    assert "Every table is built" in settled.skip_message
    write_project(tmp_path, SETTINGS + "bin_minutes = 60")
    assert sensor_tick(tmp_path, settled.cursor).skip_message == "No file has changed."
    write_project(tmp_path, SETTINGS)
    waiting = request.tags["whenwhere/waiting_for_first_release"].split(", ")
    assert build(tmp_path) == {*waiting, "report"}
    (request,) = defs.resolve_schedule_def("nightly_backfill").evaluate_tick(context).run_requests
    assert "whenwhere/waiting_for_first_release" not in request.tags


def test_the_fit_refuses_shards_that_are_missing_or_stale(tmp_path):
    write_project(tmp_path, SETTINGS, log=LOG)
    stages = ("usage_files", "usage_log", "usage_records")
    materialise(tmp_path, *stages, shard="00of02")
    with pytest.raises(dg.Failure, match=r"out of date in shards 01of02\."):
        materialise(tmp_path, "patterns")
    write_project(tmp_path, SETTINGS, log=LOG.replace("01-01", "01-02"))
    materialise(tmp_path, *stages, shard="01of02")
    with pytest.raises(dg.Failure, match=r"out of date in shards 00of02\."):
        materialise(tmp_path, "patterns")


def test_a_failed_check_names_the_shard_and_fails_the_command(tmp_path):
    project = Project(write_project(tmp_path, SETTINGS, log=LOG))
    build(tmp_path, "usage_records")
    table = TABLES["usage_records"]
    warehouse, shard = project.warehouse, Shard.from_key("01of02")
    doubled = pl.concat([warehouse.scan(table, shard)] * 2)
    commit_written(warehouse, [write_rows(warehouse, table, shard, doubled)])
    project.store.publish()
    with pytest.raises(UserError, match=r"usage_records.*01of02: \d+ repeated keys"):
        build(tmp_path, "usage_records")
    other = materialise(tmp_path, "usage_records", shard="00of02")
    checks = {check.check_name: check for check in other.get_asset_check_evaluations()}
    assert (other.success, checks["matches_declaration"].passed) == (True, False)
    assert checks["matches_declaration"].description.startswith("01of02: ")


def test_work_on_a_shard_can_be_sent_to_another_process(tmp_path):
    started = start_build(Project(write_project(tmp_path, SETTINGS, log=LOG)))
    copy = pickle.loads(pickle.dumps(started))
    assert copy.recipes == started.recipes
