import pytest

from tests.support import (
    OF_A_WHOLE_RUN,
    ask,
    assert_same_tables,
    build,
    copy_inputs,
    snapshot,
    write_project,
)
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging import file_groups as staging
from whenwhere.tables import TABLES

SETTINGS = """timezone = "UTC"
shards = 3
[usage]
path = "log*.csv"
apps = "apps.csv"
[[lifelog.sources]]
path = "gps.csv"
sensor = "location"
"""
FILES = {
    "log": "user_id,time,location_id,app_id\nu,2024-01-01 09:00,l,a\n",
    "apps": "app_id,category\na,chat\n",
    "gps": "time,latitude,longitude\n2024-01-01 09:00,1,1\n",
}


@pytest.mark.usefixtures("without_dagster")
def test_tables_do_not_depend_on_shards_or_threads(city, tmp_path):
    build(copy_inputs(city, tmp_path, "shards = 1\nthreads = 1\n"))
    assert_same_tables(tmp_path, city, OF_A_WHOLE_RUN)


def test_every_simulated_row_is_in_the_tables(city):
    def lines(*folders):
        files = [file for name in folders for file in (city / "inputs" / name).iterdir()]
        return sum(file.read_text().count("\n") - 1 for file in files)

    sensors = [folder.name for folder in (city / "inputs").glob("*/") if folder.name != "usage"]
    repeats = ask(city, "select sum(rows_duplicate)::int from lifelog_files").item()
    assert ask(city, "select sum(count)::int from usage_records").item() == lines("usage")
    assert ask(city, "select count(*) from lifelog_actions").item() == lines(*sensors) - repeats


@pytest.mark.usefixtures("without_dagster")
def test_only_what_changed_is_read_and_rebuilt(tmp_path, monkeypatch):
    read, clean_files = [], staging.clean_files
    monkeypatch.setattr(
        staging,
        "clean_files",
        lambda files: read.extend(file.name for file in files) or clean_files(files),
    )
    assert build(write_project(tmp_path, SETTINGS, **FILES)) == set(OF_A_WHOLE_RUN)
    assert sorted(read) == ["apps.csv", "gps.csv", "log.csv"]
    assert build(write_project(tmp_path, SETTINGS, **FILES)) == set()

    changed, fit = SETTINGS + "[lifelog]\nomega = 5", ask(tmp_path, "from record_patterns")
    assert build(write_project(tmp_path, changed, apps="app_id,category\na,maps\n")) == {
        "usage_files",
        "rejected_rows",
        "app_features",
        *("location_app_mix", "poi_app_affinity", "predicted_app_mix", "app_mix_scores"),
        # The patterns are named again, and what reads them follows.
        "patterns",
        "fit_sweeps",
        "user_patterns",
        "record_patterns",
        "user_segments",
        "pattern_profiles",
        "predictor_weights",
        "predictions",
        "prediction_history",
        "personal_synthetic_traces",
        "fidelity_metrics",
        "fidelity_curves",
        "privacy_metrics",
        "releases",
        "report",
        "contrast_sets",
        "diary_actions",
        "action_contrasts",
    }
    assert read[3:] == ["apps.csv"]
    assert ask(tmp_path, "from record_patterns").equals(fit)
    assert (
        ask(tmp_path, "select name from pattern_profiles where facet = 'app_category'").item()
        == "maps"
    )

    (tmp_path / "log.csv").unlink()
    build(write_project(tmp_path, changed, log2=FILES["log"].replace("u,", "v,")), "predictions")
    assert set(ask(tmp_path, "from predictions")["user_id"]) == {"u", "v"}
    assert read[4:] == ["log2.csv"]
    assert len([*tmp_path.glob(".whenwhere/*/patterns/*/")]) == 1


def test_select_builds_a_table_and_what_it_needs(tmp_path):
    built = build(write_project(tmp_path, SETTINGS, **FILES), "events")
    assert built == {"lifelog_files", "lifelog_actions", "events"}
    with pytest.raises(UserError, match="whenwhere run --select places"):
        ask(tmp_path, "from places")


def test_files_with_no_rows_give_empty_lifelog_tables(tmp_path):
    build(
        write_project(tmp_path, SETTINGS, **FILES | {"gps": "time,latitude,longitude\n"}),
        "action_contrasts",
        "daily_features",
        *("town_days", "holidays"),
    )
    assert ask(tmp_path, "from events").columns == TABLES["events"].schema.names()
    assert ask(tmp_path, "from events, places, contrast_sets").is_empty()


@pytest.mark.parametrize(
    ("settings", "files", "selected", "message"),
    [
        (SETTINGS.replace("gps.csv", "lost.csv"), {}, (), "no file matches 'lost.csv'"),
        (SETTINGS, {"apps": "name\n"}, (), "apps.csv has no column 'app_id'"),
        (SETTINGS + "sensr = 1", {}, (), "Did you mean 'sensor'"),
        (SETTINGS, {}, ("event",), "Did you mean 'events'"),
        (SETTINGS.split("[[")[0], {}, ("events",), "needs an input"),
    ],
)
def test_a_mistake_changes_nothing(tmp_path, settings, files, selected, message):
    before = snapshot(write_project(tmp_path, settings, **FILES | files))
    with pytest.raises(UserError, match=message):
        build(tmp_path, *selected)
    assert snapshot(tmp_path) == before
    assert not (tmp_path / ".whenwhere").exists()


def test_a_mostly_broken_file_leaves_the_earlier_tables(tmp_path):
    build(write_project(tmp_path, SETTINGS, **FILES), "usage_records")
    before = snapshot(tmp_path / ".whenwhere/data")
    write_project(tmp_path, SETTINGS, log=FILES["log"] + "x\n" * 5)
    with pytest.raises(UserError, match="5 of 6 rows cannot be used"):
        build(tmp_path, "usage_records")
    assert snapshot(tmp_path / ".whenwhere/data") == before


@pytest.mark.usefixtures("without_dagster")
def test_the_number_of_shards_is_chosen_once_and_the_store_is_private(tmp_path, monkeypatch):
    build(write_project(tmp_path, SETTINGS.replace("shards = 3", ""), **FILES), "usage_log")
    monkeypatch.setattr("whenwhere.resources.project._TEXT_BYTES_PER_SHARD", 1)
    assert build(tmp_path, "usage_log") == set()
    assert (tmp_path / ".whenwhere").stat().st_mode & 0o077 == 0
