import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import fitted, planted_records, records
from whenwhere.base.errors import UserError
from whenwhere.resources.compute import Threads
from whenwhere.settings import AumSettings
from whenwhere.usage.aum import fitting
from whenwhere.usage.aum.chain import Chain
from whenwhere.usage.aum.fitting import FitSettings, StoredFit
from whenwhere.usage.aum.model import count_user_patterns
from whenwhere.usage.aum.priors import Priors


@pytest.mark.parametrize("initial_patterns", [8, 48, 150])
@pytest.mark.parametrize("hours", [(6, 18), (4, 12, 20)])
def test_planted_patterns_are_recovered_from_any_start(hours, initial_patterns):
    settings = AumSettings(initial_patterns=initial_patterns)
    patterns, user_patterns = fitted(planted_records(hours, users=400), 30, settings)
    large = patterns.table().filter(pl.col("share") > 0.02)
    assert large["mean_hour"].to_list() == pytest.approx(hours, abs=0.3)
    assert large["share"].sum() > 0.97
    main_location = pl.col("locations").list.first().struct["count"]
    assert user_patterns.select(main_location.sum() / pl.sum("records") / 2).item() > 0.99


def test_algorithm_2_alone_gives_birth_to_patterns():
    settings = AumSettings(initial_patterns=1)
    patterns, user_patterns = fitted(planted_records(users=4, days=30), 30, settings, "paper")
    assert len(patterns.records) > 2
    assert user_patterns.group_by("user_id").len()["len"].min() > 1


def test_priors_are_those_of_section_5_3():
    assert Priors.initial(4000, 7, 9, AumSettings(), "paper")[:-1] == (
        1 / 4000,
        50,
        12,
        0.1,
        200,
        100,
        0.1,
        0.1,
        7,
        9,
    )


def test_one_record_is_one_pattern():
    patterns, user_patterns = fitted(records([("u", 9, "l", "a", 3)]), 60)
    assert patterns.records.tolist() == [1]
    assert user_patterns["apps"].to_list() == [[{"id": "a", "count": 3}]]


def test_no_records_is_an_error_that_says_so():
    with pytest.raises(UserError, match="no rows to fit"):
        fitted(records([("u", 9, "l", "a", 1)]).clear(), 60)


class FailsMidway:
    """Dies after the first shard of a sweep."""

    def __init__(self, rounds):
        self.rounds = rounds

    def map(self, work, items):
        self.rounds -= 1
        for item in items:
            yield work(item)
            if self.rounds < 0:
                raise KeyboardInterrupt


@pytest.fixture
def as_a_large_log(monkeypatch):
    monkeypatch.setattr(fitting, "_SMALL_LOG_RECORDS", 0)


@pytest.mark.parametrize("fatal", [9, 12])
def test_a_small_fit_resumes_though_it_dies_within_a_checkpoint(tmp_path, monkeypatch, fatal):
    table, settings = planted_records(users=9, days=5), AumSettings(sweeps=12)
    table.write_parquet(path := tmp_path / "0.parquet")
    stored, save = StoredFit(tmp_path / "fit"), Chain.save

    def dies(chain, path):
        if chain.sweeps >= fatal:
            raise KeyboardInterrupt
        save(chain, path)

    monkeypatch.setattr(Chain, "save", dies)
    with pytest.raises(KeyboardInterrupt):
        stored.run([path], FitSettings(30, "UTC", settings, "best", 7), Threads(1))
    monkeypatch.undo()
    assert stored.chain().sweeps == (0 if fatal == 9 else 9)
    stored.run([path], FitSettings(30, "UTC", settings, "best", 7), Threads(1))
    assert_frame_equal(stored.assigned(0, table), fitting.fit(table, 30, settings, seed=7)[1])


@pytest.mark.usefixtures("as_a_large_log")
@pytest.mark.parametrize("rounds", [0, 5, 6, 14])
def test_an_interrupted_fit_over_shards_resumes_to_the_fit_in_memory(tmp_path, rounds):
    table, settings = planted_records(users=9, days=5), AumSettings(sweeps=12)
    shards = [table.filter(pl.col("user_id").str.slice(1).cast(int) % 3 == n) for n in range(3)]
    paths = [tmp_path / f"{n}.parquet" for n in range(3)]
    for shard, path in zip(shards, paths, strict=True):
        shard.write_parquet(path)
    stored = StoredFit(tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        stored.run(paths, FitSettings(30, "UTC", settings, "best", 7), FailsMidway(rounds))
    # Two rounds start the fit, and one ends it.
    remaining = FailsMidway(15 - rounds)
    stored.run(
        paths, FitSettings(30, "UTC", settings, "best", 7), remaining if rounds else Threads(2)
    )

    patterns, user_patterns = fitted(table, 30, settings, seed=7)
    assert np.array_equal(stored.patterns().bin_counts, patterns.bin_counts)
    by_shard = pl.concat(
        count_user_patterns(stored.assigned(n, shard)) for n, shard in enumerate(shards)
    )
    assert_frame_equal(by_shard, user_patterns, check_row_order=False)


@pytest.mark.usefixtures("as_a_large_log")
def test_a_stored_fit_reads_its_chain_once_until_it_is_run_further(tmp_path):
    table, paths = planted_records(users=3, days=2), [tmp_path / "0.parquet"]
    table.write_parquet(paths[0])
    stored = StoredFit(tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        stored.run(paths, FitSettings(30, "UTC", AumSettings(sweeps=5), "best", 7), FailsMidway(3))
    early = stored.assigned(0, table)
    stored.run(paths, FitSettings(30, "UTC", AumSettings(sweeps=5), "best", 7), Threads(1))
    assigned = stored.assigned(0, table)
    assert not assigned.equals(early)
    assert_frame_equal(assigned, StoredFit(tmp_path / "fit").assigned(0, table))
    (tmp_path / "fit" / "chain.json").unlink()
    assert_frame_equal(stored.assigned(0, table), assigned)


def test_a_fit_that_was_stored_before_patterns_lasted_still_opens(tmp_path):
    table, stored = planted_records(users=3, days=2), StoredFit(tmp_path / "fit")
    table.write_parquet(tmp_path / "0.parquet")
    stored.run(
        [tmp_path / "0.parquet"],
        FitSettings(30, "UTC", AumSettings(sweeps=3), "best", 7),
        Threads(1),
    )
    expected, path = stored.assigned(0, table), stored.folder / "chain.json"
    state = json.loads(path.read_text())
    kept = ("priors", "seed", "merging_sweeps", "bin_counts", "destination", "history")
    path.write_text(json.dumps({name: state[name] for name in kept}))
    assert_frame_equal(StoredFit(stored.folder).assigned(0, table), expected)


def test_another_seed_gives_another_fit():
    first, second = (fitted(planted_records(users=5, days=3), 30, seed=seed)[1] for seed in (0, 1))
    assert not first.equals(second)


def test_a_pattern_around_midnight_is_one_and_the_weekend_has_its_own():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", 24 * day + hour + rng.normal(0, 1), place, place, 1)
        for user in range(300)
        for day in range(14)
        for hour, place in [(0, "home"), (12, "park" if day % 7 > 4 else "work")]
    ]
    large = fitted(records(rows, 30), 30)[0].table().filter(pl.col("share") > 0.02)
    noon, night = (
        large.filter(pl.col("mean_hour").is_between(6, 18) == flag) for flag in (True, False)
    )
    assert sorted(noon["weekend_share"]) == pytest.approx([0, 1], abs=0.02)
    assert night["share"].to_list() == pytest.approx([0.5], abs=0.02)
    assert np.cos(night["mean_hour"][0] * np.pi / 12) > 0.99


def test_the_concentration_is_learned_low_only_where_patterns_have_their_own_items():
    table = planted_records(users=40)
    shuffled = table.with_columns(pl.col("app_id").shuffle(0).over("user_id"))
    priors = fitted(shuffled, 30)[0].priors
    assert priors.beta < 0.1
    assert priors.gamma > 3
