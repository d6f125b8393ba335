import datetime as dt
import functools
from collections import Counter

import numpy as np
import pytest

from tests.support import records
from tests.whenwhere.privacy.traces.town import (
    PUBLIC,
    TOWERS,
    cell_rows,
    cells_at,
    commuter_rows,
    release_of,
    terms,
    tower_release_of,
    tower_rows,
    town_rows,
)
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.core.rounds import add_up
from whenwhere.privacy.traces.budget import budget_weights
from whenwhere.privacy.traces.contributions import (
    count_district_votes,
    count_districts,
    count_joints,
    count_margins,
    count_shard,
    count_sizes,
)
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.release import DAY_SIZE_EDGES, STEP_EDGES_M, Cells

TOWN = town_rows(60) + commuter_rows(12)
_RNG = np.random.default_rng(1)
# Ids that sort before and after everyone else's, as the user's own does.
EXTREMES = {
    "one row": [("a", 200, "n1", "mail", 1)],
    "one spot for years": [("a", hour, "n1", "mail", 1) for hour in range(30_000)],
    "a huge count": [("zz", 200, "n1", "mail", 2**61), ("zz", 200, "s2", "alarm", 1)],
    "everywhere": [("zz", n % 400, f"{'az'[n % 2]}{n}", f"a{n % 999}", 1) for n in range(20_000)],
    "one crowded bin": [("a", 200, f"n{n % 7}", f"x{n}", 1) for n in range(5000)],
    "all over town": [
        ("u30x", int(hour), f"{_RNG.choice(['n', 's'])}{_RNG.integers(6)}", "video", 3)
        for hour in _RNG.integers(0, 700, 3000)
    ],
    "back and forth": [("zz", hour, f"{'ns'[hour % 2]}1", "mail", 1) for hour in range(5000)],
    "just after the user before": [("u0a", 24 * 13 + 22 + n, f"s{n}", "mail", 1) for n in range(5)],
    "a commuter": [
        ("a", hour, "s0" if 9 <= hour % 24 < 17 else "n5", "unused", 1) for hour in range(3000)
    ],
    "a night worker": [
        ("zz", hour, "n0" if hour % 24 == 23 else "s3", "alarm", 1)
        for hour in range(3000)
        if hour % 24 > 6 and hour % 24 != 22
    ],
    "named other": [("a", hour, "other", "other", 1) for hour in range(300)],
}


@pytest.fixture(scope="module", params=[PUBLIC, {}], ids=["public", "selected"])
def release(request):
    return release_of(TOWN, epsilon=500, public=request.param)


def statistics(release, *shards, kept_out=(), fallback=None):
    rounds = [(count_sizes, None), (count_margins, fallback), (count_joints, fallback)]
    if release.terms.selects_districts:
        rounds.append((count_districts, None))
    if fallback:
        rounds.append((functools.partial(count_district_votes, fallback), None))
    return add_up(
        count_shard(counter, release.terms, release.cells, list(kept_out), records(rows), renamed)
        for counter, renamed in rounds
        for rows in shards
    )


@pytest.mark.parametrize("name", EXTREMES)
def test_one_user_moves_each_statistic_by_at_most_its_sensitivity(release, name):
    assert_bounded(release, TOWN, EXTREMES[name])


def test_one_user_moves_regions_and_districts_by_at_most_their_sensitivity():
    town = cell_rows(100)
    release = release_of(town, epsilon=500, public={}, h3_resolution=8)
    far = cells_at(np.linspace(-60, 60, 200))
    for cells in ([row[2] for row in town], far, ["not a cell"]):
        rows = [("a", 200 + n, cell, "mail", 1) for n, cell in enumerate(cells)]
        assert_bounded(release, town, rows)


def test_one_user_moves_towers_and_their_districts_by_at_most_their_sensitivity():
    town = tower_rows(100)
    release = tower_release_of(town, epsilon=50)
    far = {f"far{n}": cell for n, cell in enumerate(cells_at(np.linspace(-60, 60, 200)))}
    fallback = districts_of_towers(TOWERS[1:]) | far
    one_district = [f"street{n % 20}" for n in range(3000)]
    for towers in (one_district, far, ["hub", "street1", "street399"] * 500, ["unknown"]):
        rows = [("a", 200 + n, tower, "mail", 1) for n, tower in enumerate(towers)]
        assert_bounded(release, town, rows, fallback)


def assert_bounded(release, others, user, fallback=None):
    before, after = (
        statistics(release, rows, fallback=fallback) for rows in (others, others + user)
    )
    assert before.keys() == budget_weights(release.terms).keys()
    for statistic, counts in after.items():
        if isinstance(counts, Counter):
            assert not before[statistic] - counts
            change = np.array([*(counts - before[statistic]).values()], object)
            assert len(change) <= MAX_ITEMS_PER_USER
        else:
            change = (counts - before[statistic]).astype(object)
        assert (change**2).sum() <= UNIT**2, statistic
    assert (after["users"] - before["users"]).item() == UNIT - 1


def test_shards_add_up_to_the_whole_and_a_user_can_be_kept_out(release):
    extreme = EXTREMES["all over town"]
    whole = statistics(release, TOWN + extreme)
    np.testing.assert_equal(statistics(release, extreme, TOWN), whole)
    without = statistics(release, TOWN + extreme, kept_out=["u30x"])
    np.testing.assert_equal(without, statistics(release, TOWN))


def test_a_new_user_changes_no_digit_of_anybody_elses_weights():
    """SciPy reorders everyone's entries if one user's are out of order, and floats would tell."""
    counts = np.random.default_rng(0).integers(1, 99, (20, 100, 2))
    others = [
        (f"u{u}", hour, "n1", f"a{app}", int(n)) for (u, hour, app), n in np.ndenumerate(counts)
    ]
    user = [("z", 0, "n2", "mail", 1), ("z", 1, "n1", "mail", 1)]

    def weights(shard):
        is_first_app = shard.items["app"].of_row != 1
        return shard.per_user(shard.items["location"].of_row, is_first_app).data[:20].tolist()

    before, after = (
        count_shard(weights, terms(), Cells(), [], records(rows))
        for rows in (others, others + user)
    )
    assert before == after


def test_a_hand_worked_user(release):
    """Three records at n1 and four at n2 have length 5."""
    rows = [("a", 200 + n, "n1" if n < 3 else "n2", "video", 1) for n in range(7)]
    cells = release.cells.model_copy(update={"bounds": release.cells.bounds | {"locations": 2}})
    counts = statistics(release.model_copy(update={"cells": cells}), rows)["locations"]
    assert sorted(counts[counts > 0]) == [5999, 7999]


def test_a_hand_worked_day(release):
    """An hour's stay, a move of 400 m in two hours, and one of 800 m after five more."""
    day = [(200, "n1"), (201, "n1"), (203, "n2"), (208, "n4")]
    rows = [("a", hour, place, "mail", 2) for hour, place in day] + [("a", 201, "s1", "mail", 1)]
    cells = release.cells.model_copy(update={"bounds": dict.fromkeys(release.statistics, 10)})
    counts = statistics(release.model_copy(update={"cells": cells}), rows)
    found = {name: np.round(table / 1000) for name, table in counts.items() if "votes" not in name}
    assert found["gaps"].tolist() == [[0, 0], [0, 0], [0, 0], [1, 0], [0, 1], [0, 1]]
    assert found["day_sizes"].sum(axis=0)[DAY_SIZE_EDGES == 4] == 1
    assert found["mobility"].sum(axis=0)[5] == 2
    assert found["moves"].sum() == 1
    if release.terms.public:
        assert STEP_EDGES_M[found["move_lengths"] == 1] == pytest.approx([400, 800], rel=0.3)


@pytest.mark.parametrize(
    ("away", "kind"), [((10, 14), 1), ((23,), 2), ((19,), 0)], ids=["by day", "by night", "neither"]
)
def test_a_hand_worked_commuter(release, away, kind):
    """On a Tuesday, they live at n4 and go to n0, which is 1,600 m away."""
    rows = [
        ("a", 192 + h, "n0" if h in away else "n4", "mail", 1) for h in {7, 8, 18, 20, 21, *away}
    ]
    counts = statistics(release, rows)
    ids, area = release.cells.listings["location"].ids, release.cells.commute_areas
    home, work = area[ids.index("n4")], area[ids.index("n0")]
    assert home != work

    def cells(name):
        return np.argwhere(counts[name]).tolist()

    assert [cell[1] for cell in cells("kinds")] == [kind]
    assert cells("commutes") == ([[home, work]] if kind else [])
    assert cells("anchors") == ([[1, home], [2, work]] if kind else [[0, home]])
    assert [cell[0] for cell in cells("workplaces")] == ([kind - 1] if kind else [])
    assert cells("active_days") == [[0]]
    if kind == 1:
        # Only the way there is a step: four hours pass before they are seen at home again.
        assert cells("tides") == [[1, home, work]]
        assert [cell[:3] for cell in cells("departures")] == [[1, 0, 1]]
    if release.terms.public:
        [[works, length]] = cells("commute_lengths")
        assert (works, STEP_EDGES_M[length]) == (kind > 0, pytest.approx(1600, rel=0.3))


def test_a_log_without_apps_is_bounded_too():
    town, user = ([(*row[:3], "", 1) for row in rows] for rows in (TOWN, EXTREMES["all over town"]))
    assert_bounded(release_of(town, epsilon=500, public={}, has_apps=False), town, user)


def test_rows_outside_the_window_count_nowhere(release):
    window = {"first_date": dt.date(2024, 1, 8), "last_date": dt.date(2024, 1, 14)}
    release = release.model_copy(update={"terms": release.terms.model_copy(update=window)})
    outside = [("new", 24 * 7 - 1, "n1", "mail", 1), ("u1", 24 * 14, "s1", "mail", 1)]
    np.testing.assert_equal(statistics(release, TOWN + outside), statistics(release, TOWN))
