import re
from pathlib import Path

import dagster as dg
import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import ask, build, command, snapshot, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.pipelines.commands.release import NextRelease
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.pipelines.registry import recipes_for
from whenwhere.report.built_tables import Tables
from whenwhere.report.privacy import advice
from whenwhere.resources.engine.build import Build
from whenwhere.resources.project import Project
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.store.queries import open_tables
from whenwhere.tables.aggregates import COUNTED

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "Europe/Paris"
shards = 1
[usage]
path = "log.csv"
zones = "zones.csv"
[privacy]
epsilon = 4.0
"""
ZONES = "location_id,zone_id\ntower1,=north\ntower2,007\nhideout,secret\n"
CALLS = "user_id,time,location_id\nbob,2024-01-01 03:00,hideout\n" + "".join(
    f"u{n},2024-01-01 {hour}:00,tower{hour - 10}\n" for n in range(400) for hour in (11, 12)
)
LOG = CALLS.replace("\n", ",chat\n").replace("chat", "app_id", 1)


def test_a_log_without_apps_from_the_dry_run_to_the_export(tmp_path):
    folder, out = write_project(tmp_path / "p", SETTINGS, log=CALLS, zones=ZONES), tmp_path / "out"
    said = command("release", folder, "--aggregates", "--dry-run")
    assert "Release 1 spends epsilon = 4," in said
    # One date shows no homes, so there are just two grains each of presence and trips.
    assert said.count("The margin is at least") == 4
    graph = build_defs(Project(folder)).resolve_asset_graph()
    assert not graph.get(dg.AssetKey("private_presence")).is_materializable
    build(folder, "usage_records")
    assert "private_flows 0 rows left out: its release spends" in command("status", folder)
    with pytest.raises(UserError, match="no table 'typo'"):
        build(folder, "private_flows", "typo")
    write_project(folder, SETTINGS.replace('zones = "zones.csv"', ""))
    with pytest.raises(UserError, match="The aggregates need zones"):
        build(folder, "private_presence")
    write_project(folder, SETTINGS, zones=ZONES.upper())
    with pytest.raises(UserError, match="No location of the usage log has a zone"):
        build(folder, "private_presence")
    write_project(folder, SETTINGS, zones=ZONES)
    assert not (folder / "whenwhere.releases").exists()

    assert {"private_flows", "releases"} <= build(folder, "private_flows")
    ledger = snapshot(folder / "whenwhere.releases")
    flows = ask(folder, "from private_flows where trips > 100")
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as catalog:
        assert catalog.sql("from private_flows where trips > 100").pl().equals(flows)
    assert flows[:, :2].rows() == [("=north", "007")]
    assert abs(flows["trips"].item() - 400) < 3 * flows["margin"].item()

    with open_tables(Project(folder)) as connection:
        shared = advice(Tables(connection, Project(folder).settings))
    assert shared.startswith("Share private_presence, private_pooled_presence, private_flows,")

    write_project(folder, SETTINGS, zones=ZONES + "tower3,007\n")
    (notice,) = run(Project(folder), ["private_presence"]).notices
    assert "older than the input. `whenwhere release --aggregates`" in notice
    assert snapshot(folder / "whenwhere.releases") == ledger

    export_releases(Project(folder), out, "parquet")
    exported = pl.read_parquet(out / "private_presence.parquet")
    assert_frame_equal(exported, ask(folder, "from private_presence"))
    export_releases(Project(folder), out, "csv")
    files = {path.name: path.read_text() for path in out.iterdir()}
    assert files.keys() == {"DATASHEET.md", *(f"{table.name}.csv" for table in COUNTED)}
    assert [*out.glob("private_presence*")] == [out / "private_presence.csv"]
    assert "'=north,007,2024-01-01," in files["private_flows.csv"]
    for private in ("hideout", "secret", "tower1", "bob"):
        assert private not in "".join([*files.values(), *map(bytes.decode, ledger.values())])


def test_both_kinds_share_the_ledger_and_its_limits(tmp_path):
    settings, out = SETTINGS + "public_side_tables = true\n", tmp_path / "out"
    folder = write_project(tmp_path / "p", settings, log=LOG, zones=ZONES)
    NextRelease(Project(folder), None, None, of_aggregates=True).draw()
    project = Project(folder)
    assert Build(project, recipes_for(project.settings)).release_policy.must_draw_traces
    NextRelease(Project(folder), None, None).draw()
    planned = NextRelease(Project(folder), None, None, of_aggregates=True)
    announced = planned.announcement()
    planned.draw()
    build(folder, "releases")
    listed = ask(folder, "from releases")
    # The manual's other queries run on a city that has no aggregates.
    manual = (Path(__file__).parents[3] / "docs/methods/aggregates.md").read_text()
    build(folder, *(table.name for table in COUNTED))
    trips, users = re.search(r"(?s)```duckdb\n(.*?);(.*?);", manual).groups()
    assert dict(ask(folder, trips).rows())["=north"] == pytest.approx(400, abs=80)
    assert dict(ask(folder, users).rows())["007"] > 0
    assert listed["kind"].to_list() == ["aggregates", "traces", "aggregates"]
    assert listed["is_older_than_settings"].to_list() == [None, False, False]
    total = "epsilon = {total_epsilon:g}, delta = {total_delta:g}".format(
        **listed.row(-1, named=True)
    )
    export_releases(Project(folder), out, "csv")
    assert total in announced
    assert (out / "DATASHEET.md").read_text().count(f"| All releases together | {total}") == 2
    assert "hideout,secret" in (out / "zones.csv").read_text()

    write_project(folder, SETTINGS)
    with pytest.raises(UserError, match=r"not now.*release --aggregates"):
        export_releases(Project(folder), out, "csv")
    write_project(folder, settings.replace("4.0", "9.0"))
    NextRelease(Project(folder), None, None, of_aggregates=True).draw()
    with pytest.raises(UserError, match="personal data: the total ε"):
        export_releases(Project(folder), out, "csv")


def test_init_finds_the_zones(tmp_path):
    write_project(tmp_path / "raw", "", log=LOG, districts=ZONES.replace("zone_id", "Zone"))
    files = [*(tmp_path / "raw").glob("*.csv")]
    init_project(tmp_path / "p", files, Options("UTC"))
    assert Project(tmp_path / "p").settings.usage.zones.columns == {"zone_id": "Zone"}
