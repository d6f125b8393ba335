import datetime as dt
import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tests.support import ask, command, write_project
from whenwhere.base.database import query
from whenwhere.base.dates import on_dates
from whenwhere.base.errors import UserError
from whenwhere.privacy.suppression.differencing import safe_residents
from whenwhere.privacy.suppression.tables import Suppression
from whenwhere.tables.population import (
    RELOCATIONS,
    ZONE_PRESENCE,
    ZONE_RESIDENTS,
    ZONE_TRIPS,
    ZONE_VISITORS,
)
from whenwhere.usage.population import counts

K = 10
DATE = dt.date(2024, 5, 1)
MIDNIGHT = dt.datetime(2024, 5, 1)


def at(zone, **elsewhere):
    """`at("a", b=(9, 17))` is a day's zone in each hour."""
    away = {hour: other for other, hours in elsewhere.items() for hour in range(*hours)}
    return [away.get(hour, zone) for hour in range(24)]


def town(groups, **populations):
    """The exact tables of groups of (users, home, zone by hour), and their suppression."""
    people = [(home, day) for users, home, day in groups for _ in range(users)]
    rows = []
    for user, (_, day) in enumerate(people):
        starts = [hour for hour in range(24) if hour == 0 or day[hour] != day[hour - 1]]
        for start, end in itertools.pairwise([*starts, 24]):
            times = (MIDNIGHT + dt.timedelta(hours=hour) for hour in (start, end))
            rows.append((user, *times, day[start], day[start - 1] if start else None))
    columns = {"user_id": int, "local_start": dt.datetime, "local_end": dt.datetime}
    stays = pl.LazyFrame(rows, columns | {"zone_id": str, "origin_zone_id": str}, orient="row")
    stays = stays.with_columns(local_date=DATE, is_passing=False)
    homes = pl.LazyFrame({"zone_id": [home for home, _ in people], "month": DATE})
    homes = homes.with_columns(pl.col("zone_id").cast(str), user_id=pl.int_range(pl.len()))
    zones = pl.DataFrame(
        [*populations.items()], {"zone_id": str, "population": float}, orient="row"
    )
    residents = counts.count_residents(homes)
    weighed = [counts.Census.of(residents, zones).weigh_stays(stays, homes)]

    def add_up(name, _, shards, source, **options):
        return query(name, {source: shards[0]}, **options)

    exact = {
        "usage_stays": stays,
        "user_homes": homes,
        "zone_residents": residents,
        "relocations": RELOCATIONS.schema.to_frame(),
        "zone_presence": counts.count_presence(weighed, add_up, "UTC"),
        "zone_trips": counts.count_trips(weighed, add_up),
        "zone_visitors": counts.count_visitors(weighed, add_up),
    }

    def scan_shards(table, dates):
        rows = on_dates(exact[table.name].lazy(), dates, table.date_column)
        shards = (rows.filter(pl.col("user_id") % 2 == number) for number in range(2))
        return [*shards] if table.sharded else [rows]

    suppression = Suppression(zones, scan_shards, K)
    tables = ZONE_PRESENCE, ZONE_TRIPS, ZONE_VISITORS
    return exact, {table.name: suppression.rows(table, DATE) for table in tables}


def by_key(rows, *key, value="users"):
    return Counter({row[:-1]: row[-1] for row in rows.select(*key, value).drop_nulls().rows()})


def recovered(groups, published):
    """Tries every subtraction within a zone, and counts those that give a hidden few exactly."""
    present = by_key(published["zone_presence"], "zone_id", "local_hour")
    trips = by_key(published["zone_trips"], "origin_zone_id", "destination_zone_id", "local_hour")
    nights = by_key(published["zone_visitors"], "home_zone_id", "zone_id", value="overnight_users")
    found = 0
    for zone in "abcd":
        residents = sum(users for users, home, _ in groups if home == zone)
        known = {hour: present[zone, hour] for hour in range(24) if (zone, hour) in present}
        known |= {h: 0 for h in range(24) if all(day[h] != zone for _, _, day in groups)}
        claims = []
        for early, late in itertools.combinations(sorted(known), 2):
            hours = range(early + 1, late + 1)
            moves = [(n, (day[h - 1], day[h], h)) for n, _, day in groups for h in hours]
            claims.append((known[late] - known[early], moves, trips))
        if 4 in known and residents >= K:
            moves = [(n, (home, day[4])) for n, home, day in groups]
            claims.append((known[4] - residents, moves, nights))
        for change, moves, shown in claims:
            signed = [(n * ((key[1] == zone) - (key[0] == zone)), key) for n, key in moves]
            remainder = change - sum(n for n, key in signed if key in shown)
            hidden = sum(abs(n) for n, key in signed if key not in shown)
            found += 0 < abs(remainder) == hidden < K
    return found


def test_no_subtraction_gives_a_few_users_though_leaving_out_small_rows_alone_would():
    naive = kept = large = 0
    for rng in map(np.random.default_rng, range(5)):
        groups = []
        for users in [*rng.integers(K, 40, 7), *rng.integers(1, 8, 6)]:
            home, other = map(str, rng.permutation([*"abcd"])[:2])
            groups.append((users, home, at(home, **{other: sorted(rng.choice(25, 2))})))
        exact, published = town(groups)
        assert recovered(groups, published) == 0
        plain = {name: exact[name].filter(pl.col("users") >= K) for name in published}
        naive += recovered(groups, published | {"zone_presence": plain["zone_presence"]})
        for name, rows in published.items():
            same = [c for c in rows.columns if "overnight" not in c]
            assert set(rows.select(same).rows()) <= set(plain[name].select(same).rows())
            assert name == "zone_presence" or rows.height == plain[name].height
        kept += published["zone_presence"].height
        large += plain["zone_presence"].height
    assert naive > 50
    assert kept > large / 3


def test_crowds_lose_nothing_and_a_few_visitors_take_only_their_hours():
    crowds = [(30, "a", at("a", b=(9, 17))), (20, "a", at("a")), (25, "b", at("b"))]
    exact, published = town(crowds, a=500, b=75)
    for name, rows in published.items():
        same = [c for c in rows.columns if "overnight" not in c]
        assert sorted(rows.select(same).rows()) == sorted(exact[name].select(same).rows())
    _, published = town([*crowds, (3, "a", at("a", b=(19, 21)))])
    shown = by_key(published["zone_presence"], "zone_id", "local_hour")
    assert set(itertools.product("ab", range(24))) - {*shown} == {
        *itertools.product("ab", (19, 20))
    }


def test_presence_less_the_published_visitors_does_not_give_the_others():
    """They arrive in twos and threes, so no trip is published."""
    workers = [(3, "a", at("a", b=(hour, 8 + hour))) for hour in range(5, 11)]
    _, published = town([*workers, (2, "c", at("c", b=(8, 16)))])
    assert published["zone_visitors"]["users"].to_list() == [18]
    assert 20 not in published["zone_presence"].filter(zone_id="b")["users"]


def missing_rows(groups):
    """The rows of presence that are large enough, and yet left out."""
    large, shown = (
        {*by_key(tables["zone_presence"].filter(pl.col("users") >= K), "zone_id", "local_hour")}
        for tables in town(groups)
    )
    return large - shown


@pytest.mark.parametrize(
    ("others", "away", "lost"),
    [
        ([], (9, 17), range(9, 17)),
        ([(3, "hamlet", at("hamlet"))], (9, 17), range(9, 17)),
        ([], (2, 22), range(2, 22)),
        # With guests, the residents' sum tells nothing, so the side with fewer hours loses rows.
        ([(40, None, at("d"))], (9, 17), range(9, 17)),
        ([(40, None, at("d"))], (5, 24), range(5)),
    ],
)
def test_the_sum_over_zones_does_not_give_the_one_at_a_clinic(others, away, lost):
    """Two from each of `a` and `b` change places, so no zone's own rows give the one away."""
    homes = [(50, "a", at("a")), (30, "b", at("b")), (12, "c", at("c"))]
    few = [(1, "a", at("a", clinic=away)), (2, "a", at("a", b=away)), (2, "b", at("b", a=away))]
    assert missing_rows([*homes, *few, *others]) == {("c", hour) for hour in lost}


def test_a_log_in_which_nobody_has_a_home_is_published():
    _, published = town([(K, None, at("a", b=(9, 17))), (2, None, at("c"))], a=500)
    assert by_key(published["zone_presence"], "zone_id", "local_hour") == dict.fromkeys(
        zip(at("a", b=(9, 17)), range(24), strict=True), K
    )


def test_a_few_who_keep_to_their_own_zone_cost_the_others_nothing():
    assert not missing_rows([(20, "a", at("a")), (3, "b", at("b"))])


@pytest.mark.parametrize(
    ("by_night", "by_day", "shown"), [(K, K, K), (K - 1, 30, None), (30, 1, None), (0, 30, None)]
)
def test_overnight_needs_enough_users_on_both_sides(by_night, by_day, shown):
    groups = [(by_night, "a", at("a", b=(0, 8))), (by_day, "a", at("a", b=(9, 12)))]
    visitors = town(groups, a=2 * (by_night + by_day))[1]["zone_visitors"]
    assert visitors.select("overnight_users", "overnight").rows() == [(shown, shown and 2 * shown)]


def test_scaled_figures_do_not_tell_where_a_few_of_their_users_live():
    def figures(few_from, population_of_c):
        other = {"c": "d", "d": "c"}[few_from]
        crowds = [(30, "a", at("a", b=(9, 17))), (20, "b", at("b")), (12, "a", at("a", d=(9, 17)))]
        few = [(2, few_from, at("a", b=(9, 17))), (2, other, at("d"))]
        few += [(4, home, at("a", b=(9, 17))) for home in "ef"]
        exact, published = town([*crowds, *few], a=420, b=40, c=population_of_c, d=7000)
        return [
            (
                tables["zone_presence"].filter(zone_id="b", local_hour=12)["people"].item(),
                tables["zone_trips"].filter(destination_zone_id="b")["trips"].item(),
            )
            for tables in (exact, published)
        ]

    exact, published = zip(figures("c", 900), figures("c", 5000), figures("d", 900), strict=True)
    assert len(set(exact)) == 3
    assert set(published) == {(round(60 * (30 * 10 + 20 * 2) / 50), 40 * 10)}


def test_residents_of_two_months_do_not_give_a_few_relocations():
    months = [dt.date(2024, month, 1) for month in (1, 2, 3)]
    residents = {"a": (90, 67, 67), "b": (40, 60, 60), "c": (50, 53, 51), "d": (30, 28, 9)}
    rows = [
        (zone, *pair) for zone, own in residents.items() for pair in zip(months, own, strict=True)
    ]
    moves = [(months[1], "a", "b", 20), (months[1], "a", "c", 3)]
    kept = safe_residents(
        pl.DataFrame(rows, ["zone_id", "month", "residents"], orient="row"),
        pl.DataFrame(moves, [*RELOCATIONS.key, "users"], orient="row"),
        K,
    )
    # In March, c has lost two subscribers, which hides the three who came.
    assert {zone: own["residents"].to_list() for (zone,), own in kept.group_by("zone_id")} == {
        "a": [90],
        "b": [40, 60, 60],
        "c": [50, 51],
        "d": [30, 28],
    }


def test_relocations_are_scaled_by_published_residents_alone():
    april = dt.date(2024, 4, 1)
    residents = [("a", april, 50), ("a", DATE, 27), ("b", april, 30), ("b", DATE, 53)]
    moves = [(DATE, "a", "b", 200.0, 20), (DATE, "a", "c", 30.0, 3)]
    visitors = [("b", DATE, "a", 222.2, 0.0, 12, 0)]
    stored = {ZONE_RESIDENTS: residents, RELOCATIONS: moves, ZONE_VISITORS: visitors}

    def scan_shards(table, dates):
        rows = pl.LazyFrame(stored[table], table.schema, orient="row")
        return [on_dates(rows, dates, table.date_column)]

    suppression = Suppression(pl.DataFrame({"zone_id": "a", "population": 500.0}), scan_shards, K)
    assert suppression.rows(RELOCATIONS, DATE).rows() == moves[:1]
    # May's 27 residents are left out, so the visitors' weight must not be 500 / 27.
    assert "a" not in suppression.rows(ZONE_RESIDENTS, DATE)["zone_id"]
    assert suppression.rows(ZONE_VISITORS, DATE)["people"].to_list() == [120]


def test_the_command_writes_a_handout_and_refuses_mistakes(tmp_path, without_dagster):
    towers = {f"u{n}": "=big" if n < 12 else "lonely" for n in range(13)}
    times = [f"2024-01-0{day} {hour:02}:10" for day in (1, 2, 3) for hour in range(0, 24, 4)]
    rows = "".join(f"{user},{time},{tower}\n" for user, tower in towers.items() for time in times)
    settings = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "log.csv"\n'
    write_project(tmp_path, settings, log="user_id,time,location_id\n" + rows)
    out = tmp_path / "out"

    def export(*options):
        return command("export", tmp_path, out, "--min-count", *options)

    with pytest.raises(UserError, match="not built") as refusal:
        export(K)
    command("run", tmp_path, *str(refusal.value).split("`")[1].split()[2:])
    export(K)
    assert "zone_presence 24 of 48 rows" in export(
        K, "--format", "csv", "--from", "2024-01-02", "--to", "2024-01-02"
    )
    files = {path.name: path.read_text() for path in out.iterdir()}
    assert len(files) == 7
    assert not any("lonely" in text for text in files.values())
    assert files["zone_residents.csv"].splitlines()[1:] == ["'=big,2024-01-01,12"]
    assert files["zone_presence.csv"].splitlines()[1:] == [
        f"'=big,2024-01-02,{hour},12,12.0" for hour in range(24)
    ]
    assert "not differential privacy" in files["DATASHEET.md"]
    assert ask(tmp_path, "select count(*) from zones").item() == 2
    assert not [*tmp_path.glob("whenwhere.releases/*.json")]
    for options, message in {
        (1,): "from 2 to",
        (K, "--from", "2024-02-01"): "Nobody was counted",
        (K, "--from", "2024-01-03", "--to", "2024-01-02"): "after its end",
        (K, "--table", "user_homes"): "goes with none",
    }.items():
        with pytest.raises(UserError, match=message):
            export(*options)
    write_project(tmp_path, settings + "zone_h3_resolution = 7\n")
    with pytest.raises(UserError, match="out of date"):
        export(K)
    (out / "notes.txt").touch()
    with pytest.raises(UserError, match="holds other files"):
        export(K)
