from itertools import product

import polars as pl
import pytest

from whenwhere.base.ordering import require_sorted, sorted_runs


def is_accepted(frame, *columns):
    try:
        require_sorted(frame, *columns)
    except ValueError:
        return False
    return True


def test_accepts_exactly_the_frames_that_sorting_leaves_as_they_are():
    for rows in product(product("ab", [None, 1, 2]), repeat=3):
        frame = pl.DataFrame(list(rows), {"kind": pl.String, "time": pl.Int64}, orient="row")
        assert is_accepted(frame, "kind", "time") == frame.equals(frame.sort("kind", "time"))


@pytest.mark.parametrize(
    ("users", "times", "expected"),
    [
        ("bba", [1, 2, 0], True),
        ("aba", [1, 2, 3], False),
        ("bba", [2, 1, 3], False),
        ("", [], True),
    ],
)
def test_users_come_in_any_order_but_each_in_one_run(users, times, expected):
    frame = pl.DataFrame({"user_id": list(users), "time": times})
    assert is_accepted(frame, "user_id", "time") == expected


def test_the_error_names_the_columns():
    with pytest.raises(ValueError, match="sorted by user, time"):
        require_sorted(pl.DataFrame({"user": [1, 0], "time": [0, 0]}), "user", "time")


def test_keys_sort_although_their_ranges_overflow_one_integer():
    rows = [*product([2**31 - 1, -(2**31), 0], repeat=3)] * 2
    keys = pl.DataFrame(rows, dict.fromkeys("abc", pl.Int32), orient="row")
    order, starts = sorted_runs(keys)
    assert keys[order].rows() == sorted(rows)
    assert starts.tolist() == [*range(0, len(rows), 2)]
