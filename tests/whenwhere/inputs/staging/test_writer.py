import resource
from pathlib import Path

from tests.whenwhere.inputs.staged import HEADER, USAGE, Staged
from whenwhere.inputs.containers import streams
from whenwhere.inputs.staging import writer

LOG = HEADER + "".join(f"u{n % 90},2024-01-0{n % 3 + 1} 10:{n % 60:02},l,a\n" for n in range(400))


def test_rows_and_their_summary_are_the_same_in_any_batches(tmp_path, monkeypatch):
    whole = Staged(tmp_path / "whole", log=LOG)
    monkeypatch.setattr(streams, "BATCH_BYTES", 2048)
    monkeypatch.setattr(writer, "_ROWS_AT_ONCE", 50)
    monkeypatch.setattr(writer, "_ROWS_PER_ROW_GROUP", 150)
    batched = Staged(tmp_path / "batched", log=LOG)
    assert batched.rows.equals(whole.rows)
    assert batched.files.files[0].contents == whole.files.files[0].contents


def test_there_may_be_more_shards_than_open_files(tmp_path):
    Staged(tmp_path / "imports", log=LOG)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len([*Path("/dev/fd").iterdir()]) + 30, limits[1]))
    try:
        staged = Staged(tmp_path / "many", USAGE.replace("shards = 1", "shards = 512"), log=LOG)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(staged.files.file_groups[0].parts) > 60
