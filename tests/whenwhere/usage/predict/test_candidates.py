import numpy as np
import polars as pl
import pytest

from tests.support import random_records, records
from whenwhere.usage.predict.day_ahead import DAY_AHEAD_FEATURES, find_day_ahead_candidates
from whenwhere.usage.predict.history import History, held_out
from whenwhere.usage.predict.in_context import FEATURES, find_candidates
from whenwhere.usage.predict.population import count_populations
from whenwhere.usage.predict.sampling import sample_recent
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.records import read_vocabulary


@pytest.mark.parametrize(
    ("find", "names"),
    [(find_candidates, list(FEATURES)), (find_day_ahead_candidates, DAY_AHEAD_FEATURES)],
)
def test_a_question_counts_only_the_rows_before_its_limit(find, names):
    log = records([("u", hour, place, "a", 1) for hour, place in enumerate("xxyxyy")])
    history = History.of_records(log, read_vocabulary(log), 60)
    asked = history.encode(held_out(log, pl.lit(True)), "location").take(np.array([4, 2]))
    populations = fit_weights(history, 0, kinds=()).populations
    (block,) = find(history.rows, asked, 0, populations, asked.time_h)
    own = np.array([3, 1, 0, 2, 0, 0])
    assert block.item.tolist() == [0, 1, -1] * 2
    assert block.features[:, names.index("own")] == pytest.approx(np.log(1 + 3 * own) / 2)
    shares = 2 * own / np.repeat([4.5, 2.5], 3)
    assert block.features[:, names.index("own share")] == pytest.approx(shares)


def test_the_population_of_some_rows_is_that_of_a_log_of_them_alone():
    log = random_records(0)
    vocabulary, is_counted = read_vocabulary(log), (log["user_id"] != "u1").to_numpy()
    whole, alone = (History.of_records(t, vocabulary, 60) for t in (log, log.filter(is_counted)))
    np.testing.assert_equal(
        count_populations(whole, "app", [is_counted]),
        count_populations(alone, "app", [np.ones(is_counted.sum(), bool)]),
    )


def test_a_large_log_loses_its_heavy_users_early_days_and_then_users():
    heavy = [(f"u{user}", hour, "x", "a", 1) for user in range(4) for hour in range(4800)]
    log = records([*heavy, ("light", 0, "x", "a", 1)])

    def sizes(users, rows):
        sample = sample_recent(log, users, rows, 0)
        assert sample["bin_start"].max() == log["bin_start"].max()
        return sorted(sample["user_id"].value_counts()["count"])

    assert sizes(9, 20_000) == [1, 4800, 4800, 4800, 4800]
    assert sizes(9, 9620) == [1, 2400, 2400, 2400, 2400]
    # A user keeps 1,500 rows, which is 63 whole days.
    assert [size for size in sizes(9, 3000) if size > 1] == [1512, 1512]
    assert len(sizes(3, 20_000)) == 3
