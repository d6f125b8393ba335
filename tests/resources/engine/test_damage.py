"""Damage to the store: what can be built again is, with one line that says so."""

import os
import shutil

import polars as pl
import pytest

from tests.support import ask_among_all as ask
from tests.support import assert_same_tables, build, command, snapshot, write_project
from whenwhere.base import files
from whenwhere.base.errors import UserError
from whenwhere.pipelines.registry import plan_for
from whenwhere.resources.project import Project
from whenwhere.tables.usage import PATTERNS

SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "log*.csv"\n[usage.aum]\nsweeps = 2\n'
LOG = "user_id,time,location_id,app_id\n" + "".join(
    f"u{n % 9},2024-01-01 {n % 23:02}:00,l{n % 7},a{n % 5}\n" for n in range(200)
)
STAGED = ".whenwhere/data/staged.usage"
TABLES = ("usage_records", "patterns", "user_patterns")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("whole"), SETTINGS, log=LOG)
    build(folder, "user_patterns")
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "damaged")


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwrite_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(200) + content[204:])


def rot(path):
    """Changes the bytes, and neither the size nor the time."""
    status = path.stat()
    overwrite_the_middle(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("pattern", "damage", "line"),
    [
        ("data/usage_records/00*", cut_short, "usage_records was damaged"),
        ("data/usage_records/00*", overwrite_the_middle, "usage_records was damaged"),
        ("data/usage_records/00*", rot, "usage_records was damaged"),
        ("data/usage_records/00*", os.remove, "usage_records was damaged"),
        ("data/usage_records/index*", cut_short, "usage_records was damaged"),
        ("data/usage_records/index*", os.remove, "usage_records was damaged"),
        ("data/usage_statuses/all*", cut_short, "usage_files was damaged"),
        ("state.json", lambda path: path.write_text(""), "state.json was missing or damaged"),
        ("data/staged.usage/0-*", os.remove, "staged rows of usage were damaged"),
        ("data/staged.usage/0-*", overwrite_the_middle, "staged rows of usage were damaged"),
        ("data/patterns/*/chain.json", cut_short, "patterns was damaged"),
        ("dagster/history/runs.db", cut_short, "history of runs was damaged"),
    ],
)
def test_what_is_damaged_is_built_again(folder, built, caplog, request, pattern, damage, line):
    # These are met by Dagster itself, or in the middle of its run.
    if not (pattern.startswith("dagster") or damage is rot):
        request.getfixturevalue("with_catalog")
    damage(next(folder.glob(f".whenwhere/{pattern}")))
    for table in ("usage_log", "user_patterns"):
        shutil.rmtree(folder / ".whenwhere/data" / table)
    build(folder, "user_patterns")
    (warning,) = [record for record in caplog.records if record.name == "whenwhere"]
    assert line in warning.getMessage()
    assert_same_tables(folder, built, TABLES)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("index*", cut_short), ("*.parquet", os.remove), ("*.parquet", overwrite_the_middle)],
)
@pytest.mark.usefixtures("with_catalog")
def test_damaged_carried_patterns_are_fitted_afresh_with_new_ids(
    folder, built, caplog, name, damage
):
    for path in folder.glob(f".whenwhere/data/fitted_records/{name}"):
        damage(path)
    shutil.rmtree(folder / ".whenwhere/data/patterns")
    build(folder, "patterns")
    (warning,) = [record for record in caplog.records if record.name == "whenwhere"]
    assert "patterns handed on to this night was damaged" in warning.getMessage()
    old, new = (ask(project, "from patterns order by all") for project in (built, folder))
    assert new["pattern_id"].min() > old["pattern_id"].max()
    assert new["records"].equals(old["records"])


@pytest.mark.usefixtures("with_catalog")
def test_the_whole_shards_of_the_carried_patterns_still_hand_on_their_ids(folder, built, caplog):
    cut_short(next(folder.glob(".whenwhere/data/fitted_records/00*")))
    shutil.rmtree(folder / ".whenwhere/data/patterns")
    build(folder, "patterns")
    assert "patterns handed on to this night was damaged" in caplog.text
    old, new = (
        pl.read_parquet(project / ".whenwhere/data/fitted_records/01*.parquet")
        for project in (built, folder)
    )
    assert new.join(old, on=["user_id", "bin_start", "pattern_id"]).height > 0.8 * old.height


def test_a_stored_table_is_current_for_the_next_command(folder):
    assert build(folder, "user_patterns") == set()


@pytest.mark.usefixtures("with_catalog")
def test_every_other_file_of_the_store_may_be_empty(folder, built):
    # With its table gone, and its files among the unfinished work, the fit looks interrupted.
    plan = plan_for(Project(folder))
    unfinished = plan.unfinished_folder(PATTERNS)
    shutil.copytree(plan.project.warehouse.attachments(PATTERNS), unfinished)
    shutil.rmtree(folder / ".whenwhere/data/patterns")
    for pattern in ("*.txt", "cache/*/*", "scratch/patterns/*/*"):
        for path in folder.glob(f".whenwhere/{pattern}"):
            path.write_text("")
    build(folder, "user_patterns")
    assert_same_tables(folder, built, TABLES)


def test_a_query_of_a_damaged_table_gets_a_message(folder):
    cut_short(next(folder.glob(".whenwhere/data/usage_records/00*")))
    with pytest.raises(UserError, match="whenwhere run --select usage_records"):
        ask(folder, "from usage_records")
    assert ask(folder, "select count(*) from usage_log").item() == 200


@pytest.mark.parametrize("damage", [os.remove, cut_short])
def test_a_query_of_the_log_gets_a_message_if_staged_rows_are_damaged(folder, damage):
    damage(next(folder.glob(f"{STAGED}/0-*")))
    with pytest.raises(UserError, match="whenwhere run --select usage_log"):
        ask(folder, "from usage_log")
    assert ask(folder, "select sum(count)::int from usage_records").item() == 200


@pytest.mark.usefixtures("with_catalog")
def test_the_only_copy_of_rows_is_not_given_up_in_silence(folder):
    (folder / "log.csv").rename(folder / "elsewhere")
    shutil.rmtree(folder / STAGED)
    with pytest.raises(UserError, match="held the only copy"):
        build(write_project(folder, SETTINGS, log2=LOG.replace("01-01", "01-02")), "usage_records")
    assert ask(folder, "select sum(count)::int from usage_records").item() == 200
    with pytest.raises(UserError, match="usage_log is not built, is damaged"):
        ask(folder, "from usage_log")


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.usefixtures("with_catalog")
def test_a_damaged_or_older_manifest_stops_a_run_and_a_forget(folder, tmp_path, is_older):
    staged = folder / STAGED
    backup = shutil.copytree(staged, tmp_path / "backup")
    build(write_project(folder, SETTINGS, log=LOG.replace("01-01", "01-02")), "usage_log")
    if is_older:
        shutil.rmtree(staged)
        backup.rename(staged)
    else:
        (staged / "index.json.gz").write_text("")
    before = snapshot(staged)
    for arguments in (["run", folder], ["forget", folder, "u1"]):
        with pytest.raises(UserError, match="held the only copy" if is_older else "is damaged"):
            command(*arguments)
    assert snapshot(staged) == before


@pytest.mark.usefixtures("without_dagster")
def test_the_staged_rows_and_the_settings_are_a_whole_backup(built, tmp_path):
    shutil.copytree(built / STAGED, tmp_path / STAGED)
    assert "with 23 stored rows" in command("forget", write_project(tmp_path, SETTINGS), "u1")
    build(tmp_path, "usage_log")
    assert ask(tmp_path, "select count(*) from usage_log").item() == 177


def test_a_rename_is_followed_by_a_sync_of_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(files, "sync", lambda path: synced.append((path, target.exists())))
    target = tmp_path / "new/ledger.json"
    files.write_json(target, {})
    assert (synced[0], synced[-1]) == ((tmp_path, False), (target.parent, True))


@pytest.mark.parametrize("name", ["[2025] * 50% #1 {x}"])
def test_signs_in_the_name_of_the_folder(tmp_path, name):
    build(write_project(tmp_path / name, SETTINGS, log=LOG), "usage_records")
    assert ask(tmp_path / name, "select sum(count)::int from usage_records").item() == 200
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("name", "sign"), [("old\\new", "backslash"), ("why?", "question mark"), ("a%20b", "percent")]
)
def test_a_sign_that_cannot_work_is_named(tmp_path, name, sign):
    with pytest.raises(UserError, match=sign):
        Project(write_project(tmp_path / name, SETTINGS, log=LOG))
