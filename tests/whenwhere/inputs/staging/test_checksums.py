"""Damage to the only copy of kept rows is never passed over, and never made worse."""

import os
import random
import shutil
from collections import Counter

import pytest

from tests.support import ask, build, command, snapshot
from tests.whenwhere.inputs.replacement.nights import Nights, as_app, uses
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.resources.project import Project
from whenwhere.store.parts import DamageFoundError
from whenwhere.store.table_files import INDEX_FILE


@pytest.fixture
def night(tmp_path):
    night = Nights(tmp_path)
    night({"a.csv": uses()})
    night.stored = Project(tmp_path).staged("usage")
    night.area = night.stored.published_folder
    return night


def flip(path, seed):
    """As a failing disk does, it leaves the file's size and time as they were."""
    status, content = path.stat(), bytearray(path.read_bytes())
    bit = random.Random(seed).randrange(8 * len(content))
    content[bit // 8] ^= 1 << bit % 8
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.usefixtures("without_dagster")
def test_every_flipped_bit_in_the_rows_of_a_gone_file_stops_the_next_night(night):
    night(gone="a.csv")
    part = next(night.area.glob("0-*.parquet"))
    night.write("b.csv", uses(1))
    for seed in range(20):
        flip(part, seed)
        with pytest.raises(UserError, match=r"has lost rows.* such as logs/a\.csv"):
            build(night.folder, "usage_files")
        flip(part, seed)
    assert night() == Counter(uses() + uses(1))


@pytest.mark.usefixtures("without_dagster")
def test_a_flipped_bit_is_met_when_a_table_reads_it_and_the_raw_file_is_read_again(night, caplog):
    flip(next(night.area.glob("0-*.parquet")), 0)
    build(night.folder, "usage_log")
    assert "were damaged, and are read again" in caplog.text
    assert ask(night.folder, "select count(*) from usage_log").item() == len(uses())


@pytest.mark.usefixtures("without_dagster")
def test_forgetting_does_not_let_damaged_rows_pass_for_whole(night):
    night(gone="a.csv")
    for part in night.area.glob("[01]-*.parquet"):
        flip(part, 0)
    command("forget", night.folder, "a")
    with pytest.raises(UserError, match="has lost rows"):
        night()


def test_damaged_rows_that_are_set_aside_do_not_come_back_in_part(night):
    night({"b.csv": as_app(uses(), "maps")}, gone="a.csv")
    flip(Manifest.load(night.stored).file_groups[0].part(night.stored, 0), 0)
    with pytest.raises(DamageFoundError):
        night.ask("drop", "b.csv")
    with pytest.raises(UserError, match=r"has lost rows.* such as logs/a\.csv"):
        night()


@pytest.mark.parametrize("change", ["shards", "expiry"])
def test_a_copy_of_kept_rows_does_not_hide_damage_that_nobody_has_seen(tmp_path, change):
    night = Nights(tmp_path, top='timezone = "UTC"\nkeep_days = 2')
    night({"a.csv": uses() + uses(1)})
    night(gone="a.csv")
    flip(next(tmp_path.glob(".whenwhere/data/staged.usage/0-*.parquet")), 0)
    if change == "shards":
        night.set(shards=3)
    else:
        night.write("b.csv", uses(2))
    with pytest.raises(DamageFoundError):
        night()
    with pytest.raises(UserError, match="has lost rows"):
        night()


@pytest.mark.usefixtures("without_dagster")
def test_dropping_a_damaged_name_spares_its_whole_versions(night):
    part = next(night.area.glob("0-*.parquet"))
    night({"a.csv": uses(1)})
    flip(part, 0)
    night.write("b.csv", uses(2))
    with pytest.raises(UserError, match="--drop NAME"):
        build(night.folder, "usage_files")
    assert night.ask("drop", "a.csv") == Counter(uses(1) + uses(2))


def test_a_damaged_hash_does_not_bring_back_a_dropped_file(night):
    night.ask("drop", "a.csv")
    path = night.stored.cache_folder / "hashes.json"
    sha256 = Manifest.load(night.stored).files[0].content_sha256
    path.write_text(path.read_text().replace(sha256, sha256[::-1]))
    assert not night()


def test_no_flipped_bit_in_the_manifest_changes_what_it_says(night):
    whole = Manifest.load(night.stored)
    for seed in range(200):
        flip(night.area / INDEX_FILE, seed)
        try:
            read = Manifest.load(night.stored)
        except UserError:
            read = whole
        assert read == whole
        flip(night.area / INDEX_FILE, seed)


@pytest.mark.parametrize("fault", ["damaged", "missing", "older"])
def test_a_bad_manifest_stops_every_command_and_deletes_nothing(night, fault):
    manifest = night.area / INDEX_FILE
    older = manifest.read_bytes()
    night({"b.csv": uses(1)}, gone="a.csv")
    Project(night.folder).update_state(shards=2)
    manifest.write_bytes(older if fault == "older" else older[:50])
    if fault == "missing":
        manifest.unlink()
    before = snapshot(night.area)
    for name, *more in (["run"], ["run", "--drop", "logs/b.csv"], ["forget", "a"]):
        with pytest.raises(UserError, match=f"{INDEX_FILE} is {fault}"):
            command(name, night.folder, *more)
    assert snapshot(night.area) == before


def test_a_first_run_that_was_killed_before_its_commit_is_no_damage(night, monkeypatch):
    shutil.rmtree(night.area)
    with monkeypatch.context() as patch:
        patch.setattr(Manifest, "commit", None)
        with pytest.raises(TypeError):
            night()
    assert night() == Counter(uses())
