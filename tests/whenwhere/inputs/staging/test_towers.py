import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support import write_project
from tests.whenwhere.inputs.staged import USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging.towers import Towers

HEADER = "location_id,latitude,longitude,valid_from,valid_to,site_id,sector\n"
SETTINGS = USAGE + 'locations = "towers.csv"\n'
ZONE = "America/New_York"


def staged(folder, *rows):
    write_project(folder, SETTINGS, log="user_id,time,location_id\n")
    return Staged(folder, SETTINGS, "usage.locations", towers=HEADER + "\n".join(rows) + "\n")


def towers_of(folder, *rows):
    table = staged(folder, *rows)
    assert not table.rejected
    return Towers.from_rows(table.rows, ZONE)


def meant(towers, *sightings):
    """The location of each sighting, such as `a 2024-05-01 10:00` on the local clock."""
    ids, clocks = zip(*(text.split(" ", 1) for text in sightings), strict=True)
    times = pl.Series(clocks).str.to_datetime("%F %H:%M", time_zone=ZONE)
    log = pl.LazyFrame({"location_id": ids, "time": times.dt.convert_time_zone("UTC")})
    return towers.resolve(log).collect()["location_id"].to_list()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2019-01-01,2024-05-09", "2024-05-10,"),
        ("2019-01-01,2024-05-10", "2024-05-10,9999-12-31"),
        ("1900-01-01,2024-05-09 23:59:59", "2024-05-10 00:00:00,2999-01-01"),
        ("2019-01-01,", "2024-05-10,NULL"),
        (",2024-05-09", ","),
        ("20190101,20240509", "20240510,99991231"),
        (",2024-05-10T04:00:00Z", "2024-05-10T00:00:00-04:00,infinity"),
    ],
)
def test_a_cell_that_moves_is_two_locations_however_the_periods_are_written(
    tmp_path, first, second
):
    towers = towers_of(tmp_path, f"a,41,-74,{second},,", f"a,40,-74,{first},,", "b,40,-73,,,,")
    seen = "a 2024-05-09 23:59", "a 2024-05-10 00:00", "b 2024-05-01 10:00", "z 2024-05-01 10:00"
    assert meant(towers, *seen) == ["a@2024-05-09", "a", "b", "z"]
    assert towers.locations.select("location_id", "latitude", "last_date").rows() == [
        ("a", 41, None),
        ("a@2024-05-09", 40, dt.date(2024, 5, 9)),
        ("b", 40, None),
    ]


def test_a_new_survey_or_a_pause_is_no_move(tmp_path):
    towers = towers_of(tmp_path, "a,40,-74,,2024-02-01,,", "a,40.0005,-74,2024-03-01,,,")
    assert towers.changes.is_empty()
    assert towers.locations.select("location_id", "latitude").rows() == [("a", 40.0005)]


def test_a_record_after_its_period_has_no_place(tmp_path):
    towers = towers_of(tmp_path, "a,40,-74,2024-01-01,2024-02-01,,", "a,41,-74,2024-03-01,,,")
    seen = "a 2023-06-01 10:00", "a 2024-02-01 23:00", "a 2024-02-02 00:00"
    assert meant(towers, *seen) == ["a@2024-02-01", "a@2024-02-01", "a@unlisted"]


OLD, NEW = "40,-74,,2024-05-09,s", "40,-74,2024-05-10,,s"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # One sector of two.
        ([f"9,{OLD},", f"21,{NEW},", "10,40,-74,,,s,"], ["21", "10"]),
        # Both at once, by the order of their ids or by their sectors.
        ([f"10,{OLD},", f"9,{OLD},", f"21,{NEW},", f"22,{NEW},"], ["21", "22"]),
        ([f"10,{OLD},N", f"9,{OLD},S", f"21,{NEW},N", f"22,{NEW},S"], ["22", "21"]),
        # Twice over, while a sector closes just before.
        (
            [
                f"9,{OLD},",
                "10,40,-74,,2024-05-05,s,",
                "21,40,-74,2024-05-10,2024-08-01,s,",
                "31,40,-74,2024-08-01,,s,",
            ],
            ["31", "10"],
        ),
        # Not where it is in doubt, at another site or place, beside the old one, or a year later.
        ([f"9,{OLD},", f"10,{OLD},", f"21,{NEW},"], ["9", "10"]),
        ([f"9,{OLD},", f"21,{NEW}2,", f"10,{OLD}3,", "22,41,-74,2024-05-10,,s3,"], ["9", "10"]),
        ([f"9,{OLD},", "21,40,-74,2024-05-01,,s,", "22,40,-74,2025-05-10,,s,"], ["9", "10"]),
    ],
)
def test_a_renumbered_cell_is_one_location_and_sectors_stay_apart(tmp_path, rows, expected):
    towers = towers_of(tmp_path, *rows)
    assert meant(towers, "9 2024-05-02 10:00", "10 2024-05-02 10:00") == expected


def test_a_zone_follows_a_renumbered_cell_unless_it_has_its_own(tmp_path):
    towers = towers_of(tmp_path, f"1,{OLD},", f"2,{OLD},", f"3,{NEW},", f"4,{NEW},")
    zones = pl.DataFrame({"location_id": ["1", "2", "4"], "zone_id": ["x", "y", "z"]})
    found = dict(towers.under_present_ids(zones).rows())
    assert (found["3"], found["4"]) == ("x", "z")


def test_each_record_takes_the_position_that_a_search_of_the_table_gives(tmp_path):
    random, start = np.random.default_rng(0), dt.datetime(2024, 1, 1)
    spans = []
    for cell in range(30):
        cuts = [start + dt.timedelta(hours=int(h)) for h in np.sort(random.choice(900, 4, False))]
        cuts = [start - dt.timedelta(1), *(cut + dt.timedelta(minutes=30) for cut in cuts)]
        ends = [*cuts[1:], dt.datetime(2030, 1, 1)]
        spans += [(cell, 40 + random.integers(3), *p) for p in zip(cuts, ends, strict=True)]
    rows = [f"{cell},{north},-74,{a},{b},s{north}," for cell, north, a, b in spans]
    towers = towers_of(tmp_path, *random.permutation(rows))
    seen = [(random.integers(30), start + dt.timedelta(hours=hour)) for hour in range(950)]
    names = meant(towers, *(f"{cell} {time:%F %H:%M}" for cell, time in seen))
    positions = dict(towers.locations.select("location_id", "latitude").rows())
    assert len(positions) == towers.locations.height
    assert [positions[name] for name in names] == [
        next(north for own, north, a, b in spans if own == cell and a <= time < b)
        for cell, time in seen
    ]


def test_a_change_bears_only_on_the_dates_whose_ids_it_alters(tmp_path):
    dates = [dt.date(2024, 5, 1), dt.date(2024, 6, 1)]
    opened = towers_of(tmp_path / "opened", f"a,{NEW},")
    closed = towers_of(tmp_path / "closed", f"a,{OLD},")
    assert (opened.digests(dates), opened.fingerprint) == ({}, "")
    assert list(closed.digests(dates)) == dates[1:]


def test_periods_that_cannot_hold_are_rejected_with_their_reason(tmp_path):
    table = staged(
        tmp_path,
        "a,41,-74,2024-03-01,,,",
        "a,40,-74,2024-01-01,2024-06-30,,",
        "a,40,-74,2024-01-01,2024-06-30,,",
        "a,42,-74,2024-01-01,2024-06-30,,",
        "b,40,-74,2024-02-02,2024-02-01,,",
        "b,40,-74,2024-02-02,2024-02-02,,",
        "c,40,-74,soon,,,",
        "c,40,-74,,2024,,",
    )
    assert table.rejected == [
        (2, "its period overlaps another of its location_id"),
        (5, "contradicts an earlier row of its location_id"),
        (6, "valid_to is before valid_from"),
        (8, "valid_from is not a date"),
        (9, "valid_to is not a date"),
    ]
    assert table.rows["line"].to_list() == [3, 7]


def test_dates_in_a_doubtful_order_are_refused(tmp_path):
    with pytest.raises(UserError, match="Write them as"):
        staged(tmp_path, "a,40,-74,03/04/2024,,,")


def test_a_question_s_ids_are_resolved_each_at_its_own_time(tmp_path):
    towers = towers_of(tmp_path, "a,40,-74,,2024-05-09,,", "a,41,-74,2024-05-10,,,")
    early, late = (dt.datetime(2024, 5, day, 12, tzinfo=dt.UTC) for day in (9, 10))
    asked = pl.DataFrame(
        [(late, "a", early, "a"), (early, "a", None, "a"), (late, None, None, None)],
        ["time", "location_id", "previous_time", "previous_location_id"],
        orient="row",
    )
    found = towers.resolve_questions(asked).select("location_id", "previous_location_id")
    assert found.rows() == [("a", "a@2024-05-09"), ("a@2024-05-09",) * 2, (None, None)]
