"""Logs that differ by the one user who tips a rule must give releases of the same dates."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest

from tests.support import ask, build, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.last_date import Day, first_of_last_days
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.pipelines.commands.release import NextRelease
from whenwhere.privacy.core.dates import lead_units
from whenwhere.privacy.core.release import UNIT
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("without_dagster")
SETTINGS = """timezone = "UTC"
shards = 1
{}
[usage]
path = "log.csv"
zones = "zones.csv"
[privacy]
epsilon = {}
"""


def date(day):
    return dt.date(2024, 1, 30) + dt.timedelta(day)


def crowd(users, days, hours=(9,), name="u"):
    rows = (
        f"{name}{n},{date(d)} {h:02}:00,t,a\n" for n in range(users) for d in days for h in hours
    )
    return "".join(rows)


def project(folder, top, rows, epsilon=50.0):
    """Nothing seeds the noise, so by default there is too little of it to hide a date."""
    log, zones = "user_id,time,location_id,app_id\n" + rows, "location_id,zone_id\nt,z\n"
    return write_project(folder, SETTINGS.format(top, epsilon), log=log, zones=zones)


def released(folder):
    """Returns the days in the tables, and those with many users in each kind of release."""
    for of_aggregates in (False, True):
        NextRelease(Project(folder), None, None, of_aggregates).draw()
    ledger = Project(folder).ledger
    traces, presence = ledger.release(), ledger.aggregates().tables["private_presence"]
    invented = np.array(traces.cells.dates)[traces.statistics["days"].sigmas > 6]
    counted = pl.Series(presence.keys["local_date"], dtype=pl.Int32).cast(pl.Date)
    counted = counted.filter(pl.Series(presence.counts, dtype=float) > 50)
    kept = ask(folder, "select local_date from usage_records")["local_date"]
    return [sorted({(day - date(0)).days for day in days}) for days in (kept, invented, counted)]


THREE_DAYS = crowd(1500, [0, 1, 2])


@pytest.mark.parametrize(
    ("top", "rows", "day", "kept", "counted"),
    [
        pytest.param(
            "keep_days = 3",
            THREE_DAYS + crowd(150, [3]),
            3,
            ([0, 1, 2, 3], [1, 2, 3]),
            # The aggregates take a date with so few of the usual users for an outage.
            ([1, 2, 3], [1, 2]),
            id="the next date becomes the last",
        ),
        pytest.param(
            "keep_days = 3",
            THREE_DAYS + crowd(150, [9]),
            9,
            ([0, 1, 2, 9], [9]),
            ([], []),
            id="a feed resumes, and every earlier date expires",
        ),
        pytest.param(
            "",
            crowd(1500, [0, 1, 2], range(8, 12)) + crowd(600, [-11]),
            -5,
            ([0, 1, 2], [-11, -5, 0, 1, 2]),
            ([-11, 0, 1, 2], [-11, 0, 1, 2]),
            id="a date stops being a stray",
        ),
    ],
)
def test_the_user_who_tips_a_rule_changes_the_tables_and_not_the_releases(
    tmp_path, top, rows, day, kept, counted
):
    for name, more, in_tables in zip("ab", ("", crowd(1, [day], name="x")), kept, strict=True):
        assert released(project(tmp_path / name, top, rows + more)) == [in_tables, *counted]


def test_leads_are_those_of_the_uncut_log_and_one_user_moves_them_by_a_unit():
    """The two facts that docs/methods/privacy.md rests on, for logs near every threshold."""
    rng, sizes, with_leads = np.random.default_rng(0), [1, 2, 10, 11, 150, 1000, 1500, 10**4], 0
    for _ in range(1500):
        keep_days, whole, stored = int(rng.choice([1, 2, 3, 9])), {}, {}
        for day in np.cumsum(rng.choice([1, 1, 1, 2, 30], rng.integers(1, 12))).tolist():
            clocks = int(rng.choice(sizes) + rng.integers(2))
            whole[date(day)] = stored[date(day)] = Day(clocks, clocks * int(rng.choice([1, 50])))
            first = first_of_last_days(stored, keep_days)
            stored = {key: counts for key, counts in stored.items() if key >= first}
        leads = lead_units(whole, keep_days)
        assert lead_units(stored, keep_days) == leads
        for last in map(dt.date.fromisoformat, leads):
            assert all(key in stored for key in whole if (last - key).days < keep_days)
        more = {key: Day(n + int(rng.integers(2)), rows) for key, (n, rows) in whole.items()}
        moved = lead_units(more, keep_days)
        assert math.hypot(*(leads.get(key, 0) - moved.get(key, 0) for key in leads | moved)) <= UNIT
        with_leads += bool(leads)
    assert with_leads > 300


def test_a_small_log_needs_a_stated_date_that_is_still_kept(tmp_path):
    folder = project(tmp_path / "p", "keep_days = 2", crowd(400, [0, 1, 2]), 6.0)
    with pytest.raises(UserError, match="may have deleted rows from 2024-01-30"):
        NextRelease(Project(folder), date(0), None)
    unstated = NextRelease(Project(folder), None, date(2))
    assert "give --from" in unstated.announcement()
    unstated.draw()
    assert Project(folder).ledger.release().users < 100
    NextRelease(Project(folder), date(1), None, of_aggregates=True).draw()
    assert Project(folder).ledger.aggregates().users > 300
    export_releases(Project(folder), tmp_path / "out", "csv")
    sheet = (tmp_path / "out/DATASHEET.md").read_text()
    assert sheet.count("at most e^ε times as likely, plus δ") == 2
    assert "an earlier whenwhere" not in sheet

    ledger = folder / "whenwhere.releases/ledger.json"
    ledger.write_text(ledger.read_text().replace('"covers_dates"', '"unknown"', 1))
    export_releases(Project(folder), tmp_path / "out", "csv")
    assert "1 of the releases, which an earlier" in (tmp_path / "out/DATASHEET.md").read_text()


def test_a_small_log_that_is_up_to_date_is_counted_back_from_tomorrow(tmp_path):
    today = (dt.date.today() - date(0)).days
    folder = project(tmp_path, "keep_days = 4", crowd(600, range(today - 5, today)))
    kept, *counted = released(folder)
    assert (kept[0], counted) == (today - 4, [[today - 2, today - 1]] * 2)


def test_the_table_of_releases_says_nothing_of_the_log_but_that_it_has_changed(tmp_path):
    folder = project(tmp_path, "", crowd(300, [0]))
    build(folder, "releases")
    before = ask(folder, "select * exclude is_older_than_input from releases")
    towers = "".join(f"v{n},{date(0)} 09:00,t{n},a{n}\n" for n in range(900))
    assert "releases" in build(project(folder, "", crowd(300, [0]) + towers), "releases")
    assert ask(folder, "select * exclude is_older_than_input from releases").equals(before)
