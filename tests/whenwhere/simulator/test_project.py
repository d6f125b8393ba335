from pathlib import Path

import pytest

from whenwhere.base.errors import UserError
from whenwhere.simulator import simulate
from whenwhere.simulator.simulation import Simulation


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_the_seed_decides_every_byte(simulated):
    first, again, other = (contents(simulated(users=5, days=2, seed=s).folder) for s in (7, 7, 8))
    assert first == again
    assert first["truth/people.parquet"] != other["truth/people.parquet"]


@pytest.mark.parametrize(("only", "left_out"), [("usage", "lifelog"), ("lifelog", "usage")])
def test_leaving_one_log_out_changes_nothing_else(simulated, only, left_out):
    both, one = simulated(users=5, days=2), simulated(users=5, days=2, only=only)
    files = contents(one.folder)
    del files["whenwhere.toml"]
    assert files.items() < contents(both.folder).items()
    assert one.rows == {only: both.rows[only], left_out: 0}
    gone = {left_out, "privacy"} if left_out == "usage" else {left_out}
    assert one.settings == {key: part for key, part in both.settings.items() if key not in gone}


def test_one_person_for_one_day_fills_both_logs(tmp_path):
    rows = simulate(tmp_path / "new" / "folder", users=1, days=1)
    assert min(rows.values()) > 0


@pytest.mark.parametrize("name", ["whenwhere.toml", "inputs", "truth"])
def test_refuses_to_overwrite(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"already has {name}"):
        simulate(tmp_path, users=1, days=1)
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("mistake", [{"users": 0}, {"days": 0}, {"seed": -1}, {"only": "use"}])
def test_refuses_impossible_options_before_writing(tmp_path, mistake):
    with pytest.raises(UserError):
        simulate(tmp_path / "new", **{"users": 1, "days": 1, **mistake})
    assert not any(tmp_path.iterdir())


def test_a_file_in_the_folders_place_is_a_users_mistake(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot write"):
        simulate(tmp_path / "file", users=1, days=1)


@pytest.mark.parametrize(("owner", "method", "call"), [(Simulation, "run", 1), (Path, "rename", 3)])
def test_an_interruption_leaves_nothing_behind(tmp_path, monkeypatch, owner, method, call):
    original, calls = getattr(owner, method), []

    def interrupted(*arguments):
        calls.append(original(*arguments))
        if len(calls) == call:
            raise KeyboardInterrupt

    monkeypatch.setattr(owner, method, interrupted)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, users=1, days=1)
    assert not any(tmp_path.iterdir())
