import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from resources.compute import Threads
from tests.support import planted_records, records
from whenwhere.errors import UserError
from whenwhere.settings import AumSettings
from whenwhere.usage.fitting import StoredFit, fit
from whenwhere.usage.priors import Priors


@pytest.mark.parametrize("initial_patterns", [8, 48, 150])
@pytest.mark.parametrize("hours", [(6, 18), (4, 12, 20)])
def test_planted_patterns_are_recovered_from_any_start(hours, initial_patterns):
    settings = AumSettings(initial_patterns=initial_patterns)
    patterns, user_patterns = fit(planted_records(hours, users=400), 30, settings)
    large = patterns.table().filter(pl.col("share") > 0.02)
    assert large["mean_hour"].to_list() == pytest.approx(hours, abs=0.3)
    assert large["share"].sum() > 0.97
    main_location = pl.col("locations").list.first().struct["count"]
    assert user_patterns.select(main_location.sum() / pl.sum("records") / 2).item() > 0.99


def test_algorithm_2_alone_gives_birth_to_patterns():
    settings = AumSettings(initial_patterns=1, merge_patterns=False)
    patterns, user_patterns = fit(planted_records(users=4, days=30), 30, settings)
    assert len(patterns.records) > 2
    assert user_patterns.group_by("user_id").len()["len"].min() > 1


def test_priors_are_those_of_section_5_3():
    assert Priors.of_paper(4000, 7, 9, AumSettings()) == (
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
    patterns, user_patterns = fit(records([("u", 9, "l", "a", 3)]), 60)
    assert patterns.records.tolist() == [1]
    assert user_patterns["apps"].to_list() == [[{"id": "a", "count": 3}]]


def test_no_records_is_an_error_that_says_so():
    with pytest.raises(UserError, match="no rows to fit"):
        fit(records([("u", 9, "l", "a", 1)]).clear(), 60)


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


@pytest.mark.parametrize("rounds", [0, 5, 6])
def test_an_interrupted_fit_over_shards_resumes_to_the_fit_in_memory(tmp_path, rounds):
    table, settings = planted_records(users=9, days=5), AumSettings(sweeps=12)
    shards = [table.filter(pl.col("user_id").str.slice(1).cast(int) % 3 == n) for n in range(3)]
    paths = [tmp_path / f"{n}.parquet" for n in range(3)]
    for shard, path in zip(shards, paths, strict=True):
        shard.write_parquet(path)
    stored = StoredFit(tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        stored.run(paths, 30, settings, 7, FailsMidway(rounds))
    remaining = FailsMidway(13 - rounds)
    stored.run(paths, 30, settings, 7, remaining if rounds else Threads(2))

    patterns, user_patterns = fit(table, 30, settings, seed=7)
    assert np.array_equal(stored.patterns().bin_counts, patterns.bin_counts)
    by_shard = pl.concat(stored.user_patterns(n, shard) for n, shard in enumerate(shards))
    assert_frame_equal(by_shard, user_patterns, check_row_order=False)


def test_another_seed_gives_another_fit():
    first, second = (fit(planted_records(users=5, days=3), 30, seed=seed)[1] for seed in (0, 1))
    assert not first.equals(second)
