import datetime as dt
import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whenwhere as ww
from tests.support import ask, build, write_project
from tests.whenwhere.usage.steps import building, warehouse_in
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.resources.carried_fit import segment_and_carry
from whenwhere.tables import usage
from whenwhere.tables.population import USAGE_STAYS
from whenwhere.usage.aum.habits import habits_of_use, with_whereabouts
from whenwhere.usage.aum.segments import segment_users
from whenwhere.usage.aum.whereabouts import find_whereabouts

# The first two are the same pattern in all but their ids.
PATTERNS = pl.DataFrame(
    {
        "pattern_id": [3, 8, 5, 40],
        "mean_hour": [9.0, 9.0, 2.0, 20.0],
        "spread_hours": 1.5,
        "weekend_share": [0.0, 0.0, 0.0, 1.0],
    }
)
HOURS = {"early": [3, 8], "late": [5], "weekender": [40]}
APPS = pl.DataFrame(
    {"app_id": ["chess", "go", "mail"], "category": ["games", "games", None], "uses": 1}
)
MONDAY = dt.datetime(2024, 1, 1)
DATES = [MONDAY.date() + dt.timedelta(day) for day in range(56)]
# The first hour of a shift of eight.
SHIFTS = {"clerk": 9, "baker": 4.5, "porter": 22}


def mixes(*kinds):
    """Thirty users of each kind. A name such as `late+chess` gives their hours and main app."""
    rows, rng = [], np.random.default_rng(0)
    for kind in kinds:
        words = kind.split("+")
        for user in range(30):
            main = rng.choice(HOURS.get(words[0], [3]))
            shares = rng.dirichlet(np.where(PATTERNS["pattern_id"] == main, 60, 4))
            apps = [
                {"id": app, "count": rng.poisson(200 if app in words else 20)}
                for app in APPS["app_id"]
            ]
            rows += [
                {"user_id": f"{kind} {user}", "pattern_id": pattern, "share": share, "apps": apps}
                for pattern, share in zip(PATTERNS["pattern_id"], shares, strict=True)
            ]
    return pl.DataFrame(rows)


def habits(*kinds):
    return habits_of_use(mixes(*kinds), PATTERNS, APPS.clear())


def half_hours(kind, rng, days=56):
    """One person's place in each half hour of each day, or "" while they are away."""
    where = np.full((56, 48), "flat", object)
    if kind == "mover":
        where[rng.integers(26, 31) :] = "house"
    for day in rng.choice(56, 16, replace=False):
        where[day, 36:41] = "club"
    for day in (day for day in range(54) if day % 7 < 5 and kind in SHIFTS):
        start = 48 * day + int(2 * SHIFTS[kind]) + rng.integers(-1, 2)
        where.flat[start : start + 16] = "job"
    if kind == "guest":
        first = rng.integers(days - 4)
        where[:first] = where[first + 3 :] = ""
    if kind == "passer":
        where[np.arange(56) % 20 != 3] = ""
    return where[:days]


def stays_of(places):
    """`usage_stays`, from each user's places as [day, half hour]."""
    slots = pl.concat(
        pl.DataFrame({"user_id": user, "location_id": where.ravel().tolist()}).with_row_index()
        for user, where in places.items()
    ).with_columns(start=MONDAY + pl.duration(minutes=30 * pl.col("index")))
    start = pl.col("start")
    slots = slots.with_columns(local_date=start.dt.date(), run=pl.col("location_id").rle_id())
    stays = (
        slots.filter(pl.col("location_id") != "")
        .group_by("user_id", "local_date", "location_id", "run")
        .agg(local_start=start.min(), local_end=start.max() + pl.duration(minutes=30))
        .with_columns(sightings=2)
    )
    return pl.concat([USAGE_STAYS.schema.to_frame(), stays.drop("run")], how="diagonal_relaxed")


def townsfolk(*kinds):
    """Everyone uses their phone alike. A meter has no stays."""
    rng, use = np.random.default_rng(1), habits(*kinds)
    users = [user for user in use.users["user_id"].sort() if not user.startswith("meter")]
    stays = stays_of({user: half_hours(user.split()[0], rng) for user in users})
    return with_whereabouts(use, stays, DATES, PLAIN_WEEK)


def by_kind(segments, column):
    kinds = segments.select(pl.col("user_id").str.split(" ").list.first(), column).unique()
    assert kinds["user_id"].is_unique().all()
    return dict(kinds.rows())


def test_planted_segments_are_found_and_named_in_any_order_of_rows():
    segments = segment_users(habits(*HOURS))
    assert by_kind(segments, "name") == {
        "early": "more on weekday mornings",
        "late": "more on weekday nights",
        "weekender": "more on weekend evenings",
    }
    backwards = habits_of_use(mixes(*HOURS).reverse(), PATTERNS.reverse(), APPS.clear())
    assert_frame_equal(segment_users(backwards), segments)


def test_ids_last_and_are_not_used_again(tmp_path):
    def night(*kinds):
        with building(warehouse_in(tmp_path), usage.USER_SEGMENTS) as step:
            return by_kind(segment_and_carry(step, habits(*kinds)), "segment_id")

    first = night("early", "late")
    assert night("early", "late") == first
    assert night(*HOURS) == first | {"weekender": 2}
    assert night("early", "late") == first
    assert night(*HOURS) == first | {"weekender": 3}


def test_a_few_users_are_one_segment():
    segments = segment_users(habits_of_use(mixes("early").head(12), PATTERNS, APPS))
    assert segments.drop("user_id").rows() == [(0, "everyone")] * 3


def test_kinds_of_people_are_told_apart_by_where_they_are():
    kinds = "clerk", "porter", "pensioner", "mover", "guest", "passer", "meter"
    segments = segment_users(townsfolk(*kinds)).with_columns(pl.col("name").str.extract("^([^,]*)"))
    assert by_kind(segments, "name") == {
        "clerk": "day workers",
        "porter": "night workers",
        "pensioner": "residents with no workplace",
        "mover": "residents with no workplace",
        "guest": "visitors",
        "passer": "seldom seen",
    }


def test_a_kind_is_split_only_into_distinct_parts_and_the_others_keep_their_ids():
    first = segment_users(townsfolk("clerk", "porter", "guest"))
    assert set(first["name"]) == {"day workers", "night workers", "visitors"}
    second = segment_users(townsfolk("clerk", "baker", "porter", "guest"), first, 3)
    assert by_kind(second, "segment_id") == by_kind(first, "segment_id") | {"baker": 3}
    names = by_kind(second, "name")
    assert names["clerk"] == "day workers, more at home on weekday mornings"
    assert names["baker"] == "day workers, more at work on weekday mornings"


def test_apps_and_hours_both_split_and_name():
    kinds = "early+chess", "late+go", "early+mail", "late+mail"
    use = habits_of_use(mixes(*kinds), PATTERNS, APPS)
    segments = segment_users(use)
    assert [by_kind(segments, "name")[kind] for kind in kinds] == [
        f"more use of {apps}, more on weekday {part}"
        for apps in ("games apps", "mail")
        for part in ("mornings", "nights")
    ]
    assert_frame_equal(segment_users(use, segments, 4), segments)


def test_hours_by_role_are_those_of_the_half_hours():
    where = half_hours("porter", np.random.default_rng(2))
    holiday = Calendar(days_off=(dt.date(2024, 1, 3),))
    _, hours = find_whereabouts(stays_of({"u": where}), DATES, holiday)
    expected = np.zeros((3, 2, 24))
    for (day, half), place in np.ndenumerate(where):
        is_off = day % 7 > 4 or day == 2
        expected[["flat", "job", "club"].index(place), int(is_off), half // 2] += 0.5
    np.testing.assert_array_equal(hours[0], expected)


@pytest.mark.usefixtures("without_dagster")
def test_a_project_and_the_api_find_the_same_kinds_in_a_log(tmp_path):
    rng, rows = np.random.default_rng(3), []
    for kind, number in itertools.product(("clerk", "porter", "guest"), range(7)):
        where = half_hours(kind, rng, days=14).ravel()
        rows += [
            (f"{kind} {number}", MONDAY + dt.timedelta(hours=half / 2), where[half])
            for half in np.flatnonzero((where != "") & (rng.random(len(where)) < 0.3))
        ]
    log = pl.DataFrame(rows, ["user_id", "time", "location_id"], orient="row")
    settings = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "*.csv"\naum = { sweeps = 2 }\n'
    build(write_project(tmp_path, settings, log=log.write_csv()), "user_segments")
    segments = ask(tmp_path, "from user_segments")
    assert by_kind(segments, "name") == {
        "clerk": "day workers",
        "porter": "night workers",
        "guest": "visitors",
    }
    fit = ww.UsagePatterns.fit(log, "UTC", sweeps=2)
    assert_frame_equal(fit.user_segments, segments, check_row_order=False)
