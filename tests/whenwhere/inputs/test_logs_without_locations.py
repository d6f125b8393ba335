"""A log of users and apps alone, given as a usage log or made from a lifelog."""

import polars as pl
import pytest

import whenwhere
from tests.support import write_project
from tests.whenwhere.inputs.staged import USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.pipelines.registry import impossible_tables
from whenwhere.resources.project import Project
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.tables.usage import LOCATIONS
from whenwhere.usage.records import bin_records, with_both_sides
from whenwhere.usage.user_quality import measure_quality

LOG = "user_id,time,app_id\nu,2024-01-01 10:00,a\nu,2024-01-01 11:00,b\n"
LSAPP = "user_id,timestamp,app_name,event_type\n" + "".join(
    f"{user},2024-01-{day:02} {hour}:0{minute}:00,{app},{kind}\n"
    for user in "uv"
    for day in range(1, 9)
    for hour, app in (("08", "news"), ("20", "video"))
    for minute, kind in enumerate(["Opened", "Closed"])
)


def test_a_usage_log_shows_no_location_as_real(tmp_path):
    log = with_both_sides(Staged(tmp_path, log=LOG).rows.lazy()).collect()
    nowhere = pl.DataFrame(schema=LOCATIONS.schema)
    quality = measure_quality(log, bin_records(log, 30, "UTC"), nowhere, 1, 30)
    assert quality["apps", "locations", "location_entropy", "reason"].rows() == [
        (2, 0, None, "the log has no locations")
    ]


def test_it_takes_no_table_of_locations_and_no_file_that_has_them(tmp_path):
    with pytest.raises(UserError, match="the log has no locations"):
        Staged(tmp_path / "a", USAGE + "h3_resolution = 7", log=LOG)
    with pytest.raises(UserError, match="of one kind"):
        Staged(tmp_path / "b", log=LOG, log2="user_id,time,app_id,location_id\nu,2024-01-01,a,l\n")


def test_init_alone_gives_patterns_and_predictions_of_apps(tmp_path):
    (tmp_path / "lsapp.csv").write_text(LSAPP)
    init_project(tmp_path / "p", [tmp_path / "lsapp.csv"], Options("UTC"))
    projects = Project(tmp_path / "p"), Project(write_project(tmp_path / "q", USAGE, log=LOG))
    for project in projects:
        assert project.usage_kind is shapes.APP_LOG
        impossible = impossible_tables(project.settings, project.usage_kind)
        assert {"patterns", "predictions", "prediction_scores"}.isdisjoint(impossible)
        assert impossible["locations"] == "needs locations, and the usage log has none"
    assert {"location_load", "location_app_mix", "synthetic_traces"} <= impossible.keys()

    log = whenwhere.read_usage(tmp_path / "lsapp.csv", timezone="UTC")
    assert (log.height, set(log["location_id"])) == (32, {""})
    is_last = pl.col("time").dt.day() == 8
    model = whenwhere.UsagePredictor.fit(log.filter(~is_last), "UTC")
    assert model.score(log.filter(is_last), "app")["top1"] == 1
    with pytest.raises(UserError, match="has no locations"):
        model.predict_proba(log, "location")
