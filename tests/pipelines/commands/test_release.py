import datetime as dt
import re
import shutil

import dagster as dg
import polars as pl
import polars_h3
import pyarrow.parquet
import pytest
from polars.testing import assert_frame_equal

from tests.support import ask, build, snapshot, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands import table_export
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.pipelines.commands.release import NextRelease
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.commands.table_export import export_tables
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.privacy.core.account import why_personal
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.traces.release import Release
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.project import project_page
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "Europe/Paris"
shards = 2
[usage]
path = "log.csv"
locations = "towers.csv"
apps = "apps.csv"
[privacy]
public_side_tables = true
"""
FILES = {
    "log": "user_id,time,location_id,app_id\nann,2024-01-01 09:00,t1,=chat\n"
    "bob,2024-01-02 09:00,hideout,secret\n",
    "towers": "location_id,latitude,longitude\nt2,1,2\nt1,1,2.01\n",
    "apps": "app_id,category\n=chat,social\n",
}
TRACES = "from synthetic_traces order by all"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("released"), SETTINGS, **FILES)
    outcome = run(Project(folder), ["synthetic_traces"])
    assert any("can never say who meets whom" in notice for notice in outcome.notices)
    (warning,) = (w for w in outcome.warnings if "ε" in w)
    assert "about 3,600 users would be enough" in warning
    return folder


@pytest.fixture
def folder(released, tmp_path):
    return shutil.copytree(released, tmp_path / "project")


def test_no_rebuild_spends_budget(folder):
    ledger, traces = snapshot(folder / "whenwhere.releases"), ask(folder, TRACES)
    shutil.rmtree(folder / ".whenwhere")
    settings = SETTINGS.replace("shards = 2", "shards = 3") + "epsilon = 9.0"
    write_project(folder, settings, log=FILES["log"] + "eve,2024-01-03,t2,=chat\n")
    outcome = run(Project(folder), ["synthetic_traces"])
    assert any("older than the settings" in warning for warning in outcome.warnings)
    assert any("older than the input" in notice for notice in outcome.notices)
    assert snapshot(folder / "whenwhere.releases") == ledger
    assert_frame_equal(ask(folder, TRACES), traces)
    assert (folder / ".whenwhere/releases.txt").read_text() == "1"
    assert ask(folder, "select epsilon, is_older_than_input from releases").rows() == [(1, True)]


def test_release_says_the_total_and_draws_for_its_window(folder):
    with pytest.raises(UserError, match="no rows in these dates"):
        NextRelease(Project(folder), dt.date(2025, 1, 1), None).draw()
    planned = NextRelease(Project(folder), dt.date(2024, 1, 2), dt.date(2024, 1, 5))
    assert "Release 2" in planned.announcement()
    assert "total will be epsilon = 1.409, delta = 2e-09" in planned.announcement()
    planned.draw()
    with pytest.raises(UserError, match="Another run"):
        planned.draw()
    assert build(folder, "synthetic_traces") == {"releases", "synthetic_traces"}
    assert ask(folder, "select total_epsilon from releases")[:, 0].to_list() == [1, 1.409]
    assert set(ask(folder, TRACES)["local_date"].dt.day()) <= {2, 3, 4, 5}
    ledger = Project(folder).ledger
    first = Release.model_validate_json((ledger.folder / "0001.json").read_bytes())
    second = ledger.release()
    assert first.statistics["hours"] != second.statistics["hours"]


@pytest.mark.parametrize("lost", ["ledger.json", "."])
def test_a_lost_ledger_is_not_started_again(folder, lost):
    path = folder / "whenwhere.releases" / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(UserError, match="has lost releases"):
        build(folder, "synthetic_traces")
    if lost == ".":
        (folder / ".whenwhere/releases.txt").unlink()
        assert build(folder, "synthetic_traces") == {"releases", "synthetic_traces"}
        assert build(folder, "synthetic_traces") == set()


def test_a_release_is_not_drawn_over_one_whose_ledger_and_store_are_lost(folder):
    release = (folder / "whenwhere.releases/0001.json").read_bytes()
    shutil.rmtree(folder / ".whenwhere")
    (folder / "whenwhere.releases/ledger.json").unlink()
    with pytest.raises(UserError, match="has lost releases"):
        build(folder, "synthetic_traces")
    assert (folder / "whenwhere.releases/0001.json").read_bytes() == release


def test_a_release_that_a_kill_left_unnumbered_is_the_one_in_the_ledger(folder):
    path = folder / "whenwhere.releases/0001.json"
    release = path.read_bytes()
    path.rename(path.with_suffix(".new"))
    build(folder, "synthetic_traces")
    assert (path.read_bytes(), len(Project(folder).ledger.entries())) == (release, 1)


def test_the_export_equals_the_table_and_needs_nothing_real(folder, tmp_path):
    traces, out = ask(folder, TRACES), tmp_path / "out"
    shutil.rmtree(folder / ".whenwhere")
    for name in FILES:
        (folder / f"{name}.csv").unlink()
    export_releases(Project(folder), out, "parquet")
    exported = pl.read_parquet(out / "synthetic_traces.parquet")
    assert_frame_equal(exported.sort(pl.all()).drop("time"), traces.drop("time"))
    assert set(pyarrow.parquet.read_metadata(out / "apps.parquet").metadata) == {b"ARROW:schema"}
    assert pl.read_parquet(out / "locations.parquet").rows() == [("t1", 1, 2.01), ("t2", 1, 2)]

    export_releases(Project(folder), out, "csv")
    files = {path.name: path.read_text() for path in out.iterdir()}
    assert files.keys() == {"DATASHEET.md", "apps.csv", "locations.csv", "synthetic_traces.csv"}
    assert files["apps.csv"] == "app_id,category\n'=chat,social\n"
    assert "epsilon = 1, delta = 1e-09" in files["DATASHEET.md"]
    assert "| Number of releases | 1 |" in files["DATASHEET.md"]
    fingerprint = Project(folder).ledger.entries()[0].input_fingerprint
    for private in ("hideout", "secret", "bob", fingerprint, str(tmp_path)):
        assert private not in "".join(files.values())


def test_export_refusals(folder, tmp_path):
    with pytest.raises(UserError, match="holds other files"):
        export_releases(Project(folder), folder, "csv")
    write_project(folder, SETTINGS.replace("true", "false"))
    with pytest.raises(UserError, match="declared public then and are not now"):
        export_releases(Project(folder), tmp_path / "out", "csv")
    with pytest.raises(UserError, match="no release to export"):
        export_releases(Project(write_project(tmp_path / "new", SETTINGS)), tmp_path / "out", "csv")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("epsilon", "delta", "users", "reason"),
    [
        (10, 1e-9, 100_000_000, None),
        (10.001, 1e-9, 5, "ε is 10.001"),
        (1, 1e-5, 50_000, None),
        (1, 1e-5, 200_000, "above 1 in 200,000 users"),
        (1, 0.01, 0, "δ is 0.01"),
    ],
)
def test_when_traces_count_as_personal(epsilon, delta, users, reason):
    found = why_personal(epsilon, delta, [users, 0])
    assert reason in found if reason else found is None


def test_others_cannot_read_a_table_while_it_is_exported(folder, tmp_path, monkeypatch):
    out, modes = tmp_path / "open", []
    out.mkdir(mode=0o755)

    def write(_, path):
        modes.append(path.parent.stat().st_mode & 0o777)
        path.touch()

    monkeypatch.setattr(table_export, "write_batches", write)
    table_export.export_tables(Project(folder), out, ["usage_records"], "csv", personal=True)
    assert modes == [0o700]
    assert [path.stat().st_mode & 0o777 for path in out.iterdir()] == [0o600]


def test_a_later_release_of_fewer_users_does_not_make_the_traces_safe(folder, tmp_path):
    ledger = Project(folder).ledger
    release = ledger.release()
    release.cost.delta = 1e-5
    for users in (200_000, 1000):
        release.statistics["users"].values = [users * UNIT]
        ledger.add(release, "")
    with pytest.raises(UserError, match="above 1 in 200,000 users"):
        export_releases(Project(folder), tmp_path / "out", "csv")


@pytest.mark.parametrize(
    ("setting", "spent"), [("epsilon = 10.1", "ε"), ("epsilon = 1000.0", "ε"), ("delta = 0.6", "δ")]
)
def test_the_total_makes_the_traces_personal_everywhere(folder, tmp_path, setting, spent):
    def tag():
        graph = build_defs(Project(folder)).resolve_asset_graph()
        return graph.get(dg.AssetKey("synthetic_traces")).tags["personal_data"]

    out, reason = tmp_path / "out", f"personal data: the total {spent} is"
    write_project(folder, SETTINGS + setting)
    assert tag() == "false"
    export_tables(Project(folder), tmp_path / "safe", ["synthetic_traces"], "csv", personal=False)
    planned = NextRelease(Project(folder), None, None)
    assert reason in planned.announcement()
    planned.draw()
    # Neither stricter settings nor a modest release take back what was spent.
    NextRelease(Project(write_project(folder, SETTINGS)), None, None).draw()
    assert tag() == "true"
    with pytest.raises(UserError, match=reason):
        export_releases(Project(folder), out, "csv")
    for table in ("synthetic_traces", "releases", "privacy_metrics"):
        with pytest.raises(UserError, match=reason):
            export_tables(Project(folder), out, [table], "csv", personal=False)
    assert not out.exists()
    export_releases(Project(folder), out, "csv", personal=True)
    assert {path.stat().st_mode & 0o077 for path in (out, *out.iterdir())} == {0}
    sheet = (out / "DATASHEET.md").read_text()
    assert ("Do not hand them out" in sheet, "None of them stands" in sheet) == (True, False)

    build(folder, "releases", "personal_synthetic_traces", "rejected_rows")
    with open_tables(Project(folder)) as connection:
        tables = Tables(connection, Project(folder).settings)
        page = project_page(tables, findings(tables))
    assert page.count(reason) == 2
    assert "Share synthetic_traces" not in page


def test_side_tables_that_are_not_public_only_give_towers_their_district(tmp_path):
    towers = "".join(f"tower{n},50.{n:05},10\n" for n in range(200))
    log = "".join(f"u{n},2024-01-01 09:00,tower{n},chat\n" for n in range(200))
    files = FILES | {
        "towers": FILES["towers"] + towers,
        "log": FILES["log"] + log,
    }
    settings, out = SETTINGS.replace("true", "false") + "epsilon = 8.0", tmp_path / "out"
    folder = write_project(tmp_path / "p", settings, **files)
    folder.chmod(0o755)
    build(folder, "releases")
    assert folder.stat().st_mode & 0o077 == 0
    assert ask(folder, "select is_older_than_input from releases").item() is False
    export_releases(Project(folder), out, "csv")
    district = pl.select(polars_h3.latlng_to_cell(pl.lit(50.0), pl.lit(10.0), 6, pl.String)).item()
    assert pl.read_csv(out / "locations.csv")["location_id"].to_list() == [district]
    for path in (*out.iterdir(), *(folder / "whenwhere.releases").iterdir()):
        assert not re.search(r"tower\d|\bt[12]\b|hideout|secret|=chat|social", path.read_text())

    write_project(folder, settings, towers=files["towers"].replace(",10\n", ",11\n"))
    build(folder, "releases")
    assert ask(folder, "select is_older_than_input from releases").item() is True


def test_the_audit_tells_the_two_kinds_apart_and_stores_no_trial(city):
    auc = dict(
        ask(city, "select traces, value from privacy_metrics where metric like '%auc'").rows()
    )
    assert auc["personal_synthetic_traces"] > 0.9
    assert auc.keys() == {"personal_synthetic_traces", "synthetic_traces"}
    assert len(list((city / "whenwhere.releases").iterdir())) == 2
