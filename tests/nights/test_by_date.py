"""A night touches only the dates that it brought, and shows its work to queries as a whole."""

import dagster as dg
import duckdb
import pytest

from tests.nights.logs import LIFELOG, USAGE, date, lifelog_day, usage_day, write
from tests.support import ask, build, command
from whenwhere.assets.usage import patterns as pattern_assets
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging import file_groups
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.registry import recipes_for
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.project import project_page
from whenwhere.resources.engine.lineage import with_all_read
from whenwhere.resources.project import Project
from whenwhere.store import store
from whenwhere.store.queries import open_tables
from whenwhere.store.rewriting import drop_damaged
from whenwhere.store.table_files import TableFiles
from whenwhere.tables.internal import CONDENSED_ACTIONS, INTERNAL_TABLES

pytestmark = pytest.mark.usefixtures("without_dagster")
DATES = "select max(r.local_date), max(p.local_date) from usage_records r, record_patterns p"


def days(numbers, day_of=usage_day):
    return {f"{day:02}.csv": day_of(day) for day in numbers}


def parts(folder, table):
    return Project(folder).store.table(table).index().all_parts


def stock(folder, query):
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as connection:
        return connection.sql(query).fetchall()


@pytest.fixture
def read_parts(monkeypatch):
    """The table and the dates of each part whose rows are asked for."""
    read, path = [], TableFiles.path

    def noting(files, part):
        read.extend([(files.name, part.dates)] * bool(part.rows))
        return path(files, part)

    monkeypatch.setattr(TableFiles, "path", noting)
    return read


@pytest.mark.usefixtures("as_a_large_log")
@pytest.mark.parametrize(
    ("kind", "day_of", "tables", "large"),
    [
        (
            USAGE,
            usage_day,
            ["record_patterns", "home_and_work", "busy_hours", "locations", "usage_quality"],
            ["staged.usage", "usage_records", "location_load"],
        ),
        (
            LIFELOG,
            lifelog_day,
            ["daily_features", "contrast_sets", "compliance"],
            ["staged.lifelog.sources", "lifelog_actions"],
        ),
    ],
)
def test_a_night_neither_reads_nor_writes_old_rows(
    tmp_path, read_parts, kind, day_of, tables, large
):
    build(write(tmp_path, kind, days(range(10), day_of)), *tables)
    old = {name: {part for part in parts(tmp_path, name) if part.rows} for name in large}
    build(write(tmp_path, kind, days(range(40, 50), day_of)), *tables)
    read_parts.clear()
    build(write(tmp_path, kind, days([50], day_of)), *tables)
    firsts = [dates[0] for name, dates in read_parts if name in large]
    assert min(firsts) >= date(40)
    assert all(old[name] <= set(parts(tmp_path, name)) for name in large)


@pytest.mark.usefixtures("as_a_large_log")
def test_records_before_the_window_keep_their_patterns(tmp_path):
    build(write(tmp_path, USAGE, days(range(12))), "record_patterns", "user_patterns")
    older = f"from record_patterns where local_date <= '{date(6)}' order by all"
    before = ask(tmp_path, older)
    build(write(tmp_path, USAGE, days([12])), "record_patterns", "user_patterns")
    assert ask(tmp_path, older).equals(before)
    records = "select count(distinct (user_id, bin_start)) from usage_records"
    last = ask(tmp_path, "select max(local_date) from usage_days where doubt is null").item()
    assert ask(tmp_path, "from record_patterns").height == ask(tmp_path, records).item()
    in_window = ask(tmp_path, f"{records} where local_date > date '{last}' - 6").item()
    assert ask(tmp_path, "select sum(records)::int from user_patterns").item() == in_window


@pytest.mark.usefixtures("as_a_large_log")
def test_new_shards_and_a_forget_leave_the_patterns_of_older_records(tmp_path):
    for new in (range(8), [8], [9], [10]):
        build(write(tmp_path, USAGE, days(new)), "record_patterns")
    older = f"from record_patterns where local_date < '{date(4)}' and user_id != 'u0' order by all"
    before = ask(tmp_path, older)
    build(write(tmp_path, USAGE, shards=3), "record_patterns")
    assert ask(tmp_path, older).equals(before)
    command("forget", tmp_path, "u0")
    assert ask(tmp_path, older).equals(before)
    assert ask(tmp_path, "from record_patterns where user_id = 'u0'").is_empty()


def test_sums_that_have_lost_a_date_are_not_current(tmp_path):
    for day in range(3):
        build(write(tmp_path, USAGE, days([2 * day])), "usage_log")
    project, statuses = Project(tmp_path), INTERNAL_TABLES["usage_statuses"]
    project.warehouse.files(statuses).location(project.warehouse.parts(statuses)[1]).unlink()
    # A run that is killed after this has not built the date again.
    assert drop_damaged(project.warehouse, statuses)
    build(tmp_path, "usage_log")
    assert stock(tmp_path, "select count(*) from usage_log") == [(180,)]


def test_a_dropped_user_leaves_what_a_skipped_table_handed_on(tmp_path):
    files = days(range(3)) | {"x.csv": ["zq,2024-01-02T12:00:00Z,t1,a1,1"]}
    build(write(tmp_path, USAGE, files), "patterns")
    write(tmp_path, USAGE, top='skip = ["patterns"]')
    command("run", tmp_path, "--drop", "logs/x.csv", "--select", "usage_log")
    fitted = Project(tmp_path).warehouse.scan(INTERNAL_TABLES["fitted_records"]).collect()
    assert set(fitted["user_id"]) == {f"u{user}" for user in range(5)}


def test_each_table_of_the_window_says_so(tmp_path):
    recipes = recipes_for(Project(write(tmp_path, USAGE, days([0]))).settings)
    for recipe in recipes.values():
        upstream = with_all_read(recipe.table, recipes)
        if recipe.kind.has_window and not recipe.uses_release:
            assert "window_days" in recipe.table.description
        if "window_days" in recipe.table.description:
            assert any(read.kind.has_window for read in upstream)


def test_many_nights_leave_few_files(tmp_path):
    for day in range(44):
        build(write(tmp_path, USAGE, days([day]), shards=1), "usage_records")
    for name in ("staged.usage", "usage_statuses", "usage_records"):
        files = [*(tmp_path / ".whenwhere/data" / name).glob("*.parquet")]
        assert len(files) == len(parts(tmp_path, name)) < 15
    assert stock(tmp_path, "select sum(count)::int from usage_records") == [(44 * 60,)]
    assert stock(tmp_path, "select count(*) from usage_log") == [(44 * 60,)]


def test_the_log_is_stored_once(tmp_path):
    build(write(tmp_path, USAGE, days(range(3))), "usage_log")
    assert sum(part.rows for part in parts(tmp_path, "usage_log")) == 0
    assert sum(part.rows for part in parts(tmp_path, "staged.usage")) == 180


def test_queries_see_a_run_only_once_it_has_ended_well(tmp_path, monkeypatch):
    build(write(tmp_path, USAGE, days(range(3))), "record_patterns")
    before, seen = stock(tmp_path, DATES), []

    def look_and_fail(*_):
        seen.extend([stock(tmp_path, DATES), ask(tmp_path, DATES).rows()])
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr(pattern_assets, "fit_and_carry", look_and_fail)
        with pytest.raises(RuntimeError):
            build(write(tmp_path, USAGE, days([5])), "record_patterns")
    assert [*seen, stock(tmp_path, DATES)] == [before] * 3
    assert stock(tmp_path, "select count(*) from usage_log") == [(180,)]
    assert "usage_records" in command("status", tmp_path).partition("see the earlier rows of")[2]
    # The failed run holds the only copy of the new day.
    (tmp_path / "logs/05.csv").unlink()
    assert "usage_records" not in build(tmp_path, "record_patterns")
    (newest,) = stock(tmp_path, DATES)
    assert newest[0] == newest[1] >= date(5)


@pytest.mark.parametrize("moved_tables", [0, 2, 6])
def test_a_kill_while_publishing_shows_no_mixture(tmp_path, monkeypatch, moved_tables):
    build(write(tmp_path, USAGE, days(range(3))), "record_patterns")
    make_folder, targets = store.make_folder, set()

    def killed(folder):
        if folder.parent.name == "publishing":
            targets.add(folder)
        if len(targets) > moved_tables:
            raise KeyboardInterrupt
        make_folder(folder)

    with monkeypatch.context() as patch:
        patch.setattr(store, "make_folder", killed)
        with pytest.raises(KeyboardInterrupt):
            build(write(tmp_path, USAGE, days([5])), "record_patterns")
    with pytest.raises(duckdb.IOException):
        stock(tmp_path, DATES)
    (ours,) = ask(tmp_path, DATES).rows()
    assert ours[0] == ours[1] >= date(5)
    assert build(tmp_path, "record_patterns") == set()
    assert stock(tmp_path, DATES) == [ours]


def test_status_names_the_stale_dates(tmp_path):
    build(write(tmp_path, USAGE, days(range(6))), "location_load")
    late = {"late.csv": ["u9,2024-01-02T12:00:00Z,t1,a1,1", "u9,2024-01-05T12:00:00Z,t1,a1,1"]}
    build(write(tmp_path, USAGE, late), "usage_files")
    status = command("status", tmp_path)
    assert "stale on 2024-01-02, 2024-01-05: usage_records is newer or stale" in status


@pytest.fixture
def read_files(monkeypatch):
    names, clean = [], file_groups.clean_files

    def noting(files):
        names.extend(file.name for file in files)
        return clean(files)

    monkeypatch.setattr(file_groups, "clean_files", noting)
    return names


def test_a_backfill_reads_and_builds_its_dates_again(tmp_path, read_files):
    build(write(tmp_path, USAGE, days(range(0, 12, 2))), "location_load")
    before = ask(tmp_path, "from location_load order by all")
    (tmp_path / "logs/06.csv").unlink()
    read_files.clear()
    command("run", tmp_path, "--from", date(4), "--to", date(6), "--select", "usage_log")
    assert read_files == ["logs/04.csv"]
    status = command("status", tmp_path)
    assert f"stale on {date(4)}" in status.partition("location_load")[2][:60]
    assert "location_load" in build(tmp_path, "location_load")
    assert ask(tmp_path, "from location_load order by all").equals(before)
    with pytest.raises(UserError, match="after its end"):
        command("run", tmp_path, "--from", date(6), "--to", date(4))


def test_a_backfill_from_a_runs_configuration(tmp_path, read_files):
    build(write(tmp_path, USAGE, days([0, 2, 4])), "usage_files")
    read_files.clear()
    job = build_defs(Project(tmp_path)).resolve_job_def(JOB)
    config = {
        "resources": {"whenwhere_build": {"config": {"from": str(date(2)), "to": str(date(2))}}}
    }
    job.execute_in_process(config, asset_selection=[dg.AssetKey("usage_files")])
    assert read_files == ["logs/02.csv"]
    assert Project(tmp_path).store.pending_names() == []


def test_skip_leaves_out_a_table_and_what_rests_on_it(tmp_path):
    build(write(tmp_path, USAGE, days(range(3))), "user_patterns", "usage_quality")
    skip = 'skip = ["patterns", "prediction_scores", "releases", "usage_quality"]'
    built = build(write(tmp_path, USAGE, top=skip))
    assert {"load_forecast", "report"} <= built
    assert not built & {"user_patterns", "predictions", "synthetic_traces", "privacy_metrics"}
    assert not [*tmp_path.glob(".whenwhere/data/user_patterns/*.parquet")]
    assert ("user_patterns",) not in stock(tmp_path, "show tables")
    assets = {key.path[-1] for key in build_defs(Project(tmp_path)).resolve_all_asset_keys()}
    assert assets.isdisjoint({"predictions", *INTERNAL_TABLES})
    assert "left out: it rests on patterns, which is named in `skip`" in command("status", tmp_path)
    with pytest.raises(UserError, match="named in `skip`"):
        build(tmp_path, "predictions")
    with pytest.raises(UserError, match="Did you mean 'predictions'"):
        build(write(tmp_path, USAGE, top='skip = ["prediction"]'))


def test_the_report_does_without_any_table_that_is_skipped(city):
    project = Project(city)
    for name in ("rejected_rows", "locations", "user_patterns", "legs"):
        recipes = recipes_for(project.settings.model_copy(update={"skip": [name]}))
        assert name not in recipes
        left = [recipe.table for recipe in recipes.values()]
        with open_tables(project, [*left, CONDENSED_ACTIONS]) as connection:
            tables = Tables(connection, project.settings, "synthetic_traces" in recipes)
            assert "<html" in project_page(tables, findings(tables), {}, None)
