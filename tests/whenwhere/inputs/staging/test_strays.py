"""A few bad readings must not overrule the many."""

import datetime as dt

import pytest

from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.inputs.staging.strays import plausible_dates

START = dt.date(2020, 1, 1)
FORTNIGHT = dict.fromkeys(range(14), 200)
IN_TEN_YEARS = (dt.date.today() - START).days + 3650


@pytest.mark.parametrize(
    ("others", "is_sensor_log", "strays"),
    [
        ({365: 1}, False, {365}),
        ({-3000: 2, 40: 1, 41: 3}, False, {-3000, 40, 41}),
        # The feed comes back after a pause; a quiet day follows the rest.
        ({60: 150}, False, set()),
        ({-30: 20, -29: 20, -28: 20}, False, set()),
        ({16: 2}, False, set()),
        # One busy phone is years ahead.
        ({IN_TEN_YEARS: 300, IN_TEN_YEARS + 1: 300}, False, {IN_TEN_YEARS, IN_TEN_YEARS + 1}),
        ({365: 2}, True, {365}),
        # A short recording, months after the others.
        ({200: 30}, True, set()),
    ],
)
def test_dates_that_are_strays(others, is_sensor_log, strays):
    days = {START + dt.timedelta(day): n for day, n in sorted((FORTNIGHT | others).items())}
    first, last = plausible_dates(days, is_sensor_log)
    assert {(day - START).days for day in days if not first <= day <= last} == strays


@pytest.mark.parametrize(("settings", "kept"), [("", 30), ("to = 2021-12-31\n", 31)])
def test_a_misdated_row_in_a_file_of_its_own_is_rejected_unless_vouched_for(
    tmp_path, settings, kept
):
    log = HEADER + "".join(f"u,2020-01-01 10:{minute:02},l,a\n" for minute in range(30))
    staged = Staged(tmp_path, settings + USAGE, log1=log, log2=HEADER + "v,2021-01-01 10:00,l,a\n")
    assert staged.rows.height == kept
    assert [reason[:16] for _, reason in staged.rejected] == ["time is far from"] * (31 - kept)


def rejected_fixes(folder, positions, minutes=None):
    start = dt.datetime(2024, 1, 1)
    lines = (
        f"{start + dt.timedelta(minutes=minute)},location,{latitude},{longitude}\n"
        for minute, (latitude, longitude) in zip(minutes or range(999), positions, strict=False)
    )
    staged = Staged(folder, SENSORS, log="time,sensor,latitude,longitude\n" + "".join(lines))
    assert staged.account[0][1] + len(staged.rejected) == len(positions)
    return [line - 2 for line, _ in staged.rejected]


HOME, ABROAD = (40.4, -3.7), (52.5, 13.4)


@pytest.mark.parametrize("wrong", [(40.4, 0), (0, -3.7), (40.4, 3.7), (-3.7, 40.4), (4.04, -3.7)])
def test_fixes_that_lost_a_coordinate_a_sign_or_their_order(tmp_path, wrong):
    positions = [wrong, *[HOME] * 30, wrong, wrong, HOME, wrong, *[HOME] * 30, wrong]
    assert rejected_fixes(tmp_path, positions) == [0, 31, 32, 34, 65]


def test_a_wrong_fix_after_a_long_silence(tmp_path):
    minutes = [*range(30), *range(900, 931)]
    assert rejected_fixes(tmp_path, [*[HOME] * 30, ABROAD, *[HOME] * 30], minutes) == [30]


def test_a_flight_and_the_prime_meridian_are_real(tmp_path):
    minutes = [*range(30), 120, *range(240, 270)]
    assert not rejected_fixes(tmp_path / "a", [*[HOME] * 30, (46, 5), *[ABROAD] * 30], minutes)
    assert not rejected_fixes(tmp_path / "b", [(51.48, n / 1000) for n in range(-15, 15)])


def test_a_tower_that_lost_its_longitude(tmp_path):
    towers = "location_id,latitude,longitude\n" + "".join(f"t{n},40,{n and -3}\n" for n in range(9))
    staged = Staged(tmp_path, USAGE + 'locations = "towers.csv"', "usage.locations", towers=towers)
    assert staged.rejected == [(2, "longitude is 0, far from the other positions")]
