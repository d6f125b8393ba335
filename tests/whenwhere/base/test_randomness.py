import hashlib

import numpy as np
import polars as pl
from scipy import stats

from whenwhere.base.randomness import keyed_uniforms
from whenwhere.base.shards import Shard, user_keys


def test_a_users_key_is_the_start_of_the_md5_of_their_id():
    ids = ["007", "7", "é", "007"]
    expected = [int(hashlib.md5(user.encode()).hexdigest()[:15], 16) for user in ids]
    assert user_keys(pl.Series(ids)).to_list() == expected


def test_a_shards_key_holds_the_count():
    assert [Shard(3, 16).key, Shard(3, 128).key] == ["03of16", "003of128"]
    assert Shard.from_key("003of128") == (3, 128)


def test_a_users_draws_do_not_depend_on_the_others():
    both = keyed_uniforms(np.array([5, 9]), np.array([2, 3]), 0, "x")
    assert np.array_equal(both[2:], keyed_uniforms(np.array([9]), np.array([3]), 0, "x"))


def test_draws_are_uniform_and_unrelated_across_users_seeds_and_purposes():
    streams = [(0, 0, "sweep 1"), (1, 0, "sweep 1"), (0, 1, "sweep 1"), (0, 0, "sweep 2")]
    draws = [keyed_uniforms(np.array([user]), np.array([20_000]), *key) for user, *key in streams]
    assert stats.kstest(np.concatenate(draws), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef([*draws, np.roll(draws[0], 1)]) - np.eye(5)).max() < 0.03
