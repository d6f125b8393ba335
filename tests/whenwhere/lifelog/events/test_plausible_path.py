"""False fixes are planted in known paths, and only they may be dropped."""

import numpy as np
import pytest

from whenwhere.lifelog.events.fix_errors import _nearby_medians, with_errors
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.events.plausible_path import plausible_path
from whenwhere.lifelog.events.smoothing import smoothed


def log(seconds, north_m, error_m=10.0, noise_m=0.0):
    size = len(seconds)
    point_m = np.random.default_rng(0).normal(0, noise_m, (size, 3)) * [1, 1, 0]
    point_m[:, 0] += north_m
    time_us = (np.asarray(seconds) * 10**6).astype(np.int64)
    errors_m = np.full(size, error_m, float)
    return Fixes(np.zeros(size, np.int32), time_us, point_m, errors_m, np.zeros(size, bool))


def dropped(fixes):
    kept = plausible_path(with_errors(fixes))
    return np.flatnonzero(~np.isin(fixes.time_us, kept.time_us)).tolist()


@pytest.mark.parametrize("noise_m", [0, 4])
@pytest.mark.parametrize("m_per_s", [0, 1.4, 25])
@pytest.mark.parametrize(
    ("step_s", "count", "off_m"),
    [
        (1, 1, 400),
        (1, 6, 9000),
        (10, 180, 120_000),
        (30, 40, 7000),
        (30, 14, 2500),
        (60, 30, 20_000),
    ],
)
def test_a_run_that_leaps_away_and_back_is_false(step_s, count, off_m, m_per_s, noise_m):
    seconds = np.arange(900) * step_s
    fixes = log(seconds, m_per_s * seconds, noise_m=noise_m)
    fixes.point_m[400 : 400 + count, 1] += off_m
    assert dropped(fixes) == list(range(400, 400 + count))


@pytest.mark.parametrize("moved_m", [70, 600, 60_000])
def test_a_phone_wakes_with_its_old_position(moved_m):
    seconds = np.r_[0:600:5, 4000:4003, 4005:4600:5]
    assert dropped(log(seconds, moved_m * (seconds > 4003))) == [120, 121, 122]


def test_a_position_that_freezes_during_a_drive_is_dropped():
    seconds = np.arange(0, 3600, 10)
    north_m = 20.0 * seconds
    north_m[100:160] = north_m[99]
    # The fix that is repeated goes with its copies.
    assert dropped(log(seconds, north_m)) == list(range(99, 160))


@pytest.mark.parametrize("top_m_per_s", [30, 85, 250])
@pytest.mark.parametrize("usual_wait_s", [1, 20, 120])
def test_a_real_ride_is_believed_however_fast_and_unevenly_seen(top_m_per_s, usual_wait_s):
    speed = np.interp(np.arange(9000), [1000, 1600, 7000, 7600], [0, top_m_per_s, top_m_per_s, 0])
    is_seen = np.random.default_rng(1).random(9000) < 1 / usual_wait_s
    is_seen[3000:3500] = False
    lost = dropped(log(np.flatnonzero(is_seen), speed.cumsum()[is_seen], noise_m=4))
    # A plane that takes off unseen can be too far away by its first fix.
    assert len(lost) <= (top_m_per_s == 250 and usual_wait_s == 120)


@pytest.mark.parametrize(
    ("step_minutes", "away_m", "false"),
    [(20, [3000], [5]), (20, [3000, 3000], []), (90, [3000], []), (20, [1500, 3000, 1500], [])],
)
def test_one_sparse_fix_is_no_errand_unless_the_waits_are_long(step_minutes, away_m, false):
    north_m = np.array([0] * 5 + away_m + [0] * 5)
    assert dropped(log(np.arange(len(north_m)) * 60 * step_minutes, north_m, noise_m=4)) == false


@pytest.mark.parametrize(
    ("coarse_m", "after_m", "is_dropped"),
    [
        pytest.param([6000, -11_000] * 5, 0, True, id="two towers at night"),
        pytest.param([20_000, 60_000, 60_000, 20_000], 0, False, id="a day out"),
        pytest.param([10_000, 20_000, 30_000], 40_000, False, id="a train ride"),
        pytest.param([14_000] * 2, 0, True, id="one tower for a while"),
        pytest.param([14_000] * 16, 0, False, id="a day at the office"),
        pytest.param([22_000, -9000, -9000] * 5, 0, True, id="far towers that flip"),
        pytest.param([2500] * 60, 0, False, id="a day with no GPS"),
    ],
)
def test_coarse_fixes_count_where_fine_ones_leave_room(coarse_m, after_m, is_dropped):
    north_m = np.array([0] * 30 + coarse_m + [after_m] * 30)
    fixes = log(np.arange(len(north_m)) * 1800, north_m)
    fixes.error_m[30:-30] = 2000
    assert dropped(fixes) == list(range(30, len(north_m) - 30)) * is_dropped


def test_many_coarse_fixes_do_not_outweigh_a_few_fine_ones():
    seconds = np.arange(200) * 30
    fixes = log(seconds, 0, noise_m=4)
    fixes.point_m[160:, 0], fixes.error_m[160:] = 60_000, 1000
    fixes = fixes.filter(np.arange(200) >= 140)
    assert dropped(fixes) == list(range(20, 60))


def test_each_user_has_a_path_of_their_own():
    fixes = log(np.arange(40), 50_000 * (np.arange(40) >= 37))
    assert dropped(fixes) == [37, 38, 39]
    fixes.user[37:] = 1
    assert dropped(fixes) == []
    assert smoothed(fixes).point_m == pytest.approx(fixes.point_m)


@pytest.mark.parametrize("stated_m", [np.nan, 5.0])
def test_an_error_is_raised_only_where_the_fixes_jump_about(stated_m):
    seconds = np.arange(2000) * 5
    fixes = log(seconds, 1.4 * seconds, stated_m, 1)
    fixes.point_m[1400:, :2] += np.random.default_rng(2).normal(0, 100, (600, 2))
    error_m = with_errors(fixes).error_m
    assert error_m[:1350].max() <= 10
    assert 100 < np.median(error_m[1450:]) < 300


def test_a_commute_between_two_exact_positions_is_no_jitter():
    seconds = np.arange(0, 20 * 86_400, 60)
    assert with_errors(log(seconds, 900 * (seconds // 43_200 % 2))).error_m.max() == 10


@pytest.mark.parametrize("stated_m", [np.nan, 600.0])
def test_two_towers_that_flip_have_the_error_of_their_distance(stated_m):
    north_m = 4000 * (np.random.default_rng(5).random(200) < 0.5)
    assert np.median(with_errors(log(np.arange(200) * 600, north_m, stated_m)).error_m) == 4000


def test_neither_laps_nor_check_ins_are_jitter():
    laps = log(np.arange(100) * 30, 64 * np.sin(np.arange(100) * 1.5), 5.0)
    laps.point_m[:, 1] = 64 * np.cos(np.arange(100) * 1.5)
    assert with_errors(laps).error_m.max() == 5
    check_ins = log(np.arange(40) * 4 * 3600, 5000 * (np.arange(40) % 2), np.nan)
    assert with_errors(check_ins).error_m.max() == 10


def test_towers_along_a_road_give_about_its_length():
    rng, seconds = np.random.default_rng(3), np.arange(0, 3600, 5)
    towers_m = np.column_stack([np.arange(0, 43_400, 240), np.zeros((181, 2))])
    towers_m[:, :2] += rng.normal(0, 220, (181, 2))
    fixes = log(seconds, 0, np.nan)._replace(point_m=towers_m[seconds // 20])

    def length_km(path):
        return np.linalg.norm(np.diff(path.point_m[::6], axis=0), axis=1).sum() / 1000

    assert length_km(fixes) > 60
    assert length_km(smoothed(plausible_path(with_errors(fixes)))) == pytest.approx(43.2, rel=0.1)


def test_smoothing_is_the_least_squares_path():
    rng = np.random.default_rng(4)
    fixes = log(rng.integers(1, 20, 30).cumsum(), 0, noise_m=10)
    fixes.error_m[:] = rng.uniform(20, 200, 30)
    steps = np.diff(np.eye(30), axis=0) / (12 * np.diff(fixes.time_us)[:, None] / 10**6)
    weights = np.diag(fixes.error_m**-2)
    best_m = np.linalg.solve(weights + steps.T @ steps, weights @ fixes.point_m)
    assert smoothed(fixes).point_m == pytest.approx(best_m)


@pytest.mark.parametrize("size", [16, 17, 29, 30, 31, 32, 100])
def test_medians_are_of_windows_that_the_ends_cut_short(size):
    values = np.random.default_rng(size).random(size)
    expected = [np.median(values[max(at - 15, 0) : at + 16]) for at in range(size)]
    assert _nearby_medians(values) == pytest.approx(expected)
