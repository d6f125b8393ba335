import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact

from tests.support import at_hours
from whenwhere.lifelog.contrasts.action_contrasts import find_contrasts

DAYS = 70


def diary(users=1, hours=(1, 1, 1)):
    """Each day has one event of each of three routines."""
    rows = [
        (f"u{user}", 3 * day + n, n, 24 * day + 8 * n, 24 * day + 8 * n + length)
        for user in range(users) for day in range(DAYS) for n, length in enumerate(hours)
    ]  # fmt: skip
    events = pl.DataFrame(rows, ["user_id", "event_id", "cluster_id", "start", "end"], orient="row")
    local = at_hours("start").dt.replace_time_zone(None)
    return events.with_columns(
        state=pl.lit("stationary"),
        start_time=at_hours("start"),
        end_time=at_hours("end"),
        local_start_time=local,
        local_end_time=at_hours("end").dt.replace_time_zone(None),
        place_id=pl.col("cluster_id") // 2,
        place_label=pl.when(pl.col("cluster_id") < 2).then(pl.lit("Home")),
        local_date=local.dt.date(),
        duration_minutes=60.0 * (pl.col("end") - pl.col("start")),
    )


def contrasts(events, **where):
    done = pl.concat(
        events.filter(rule).select(
            "user_id", "event_id", local_time="local_start_time", value=pl.lit(app)
        )
        for app, rule in where.items()
    )
    return of_apps(events, done)


def of_apps(events, done, sensor="app"):
    routines = events.select(
        "user_id", "cluster_id", "state", label="place_label", start_hour=8.0 * pl.col("cluster_id")
    ).unique()
    done = done.with_columns(sensor=pl.lit(sensor), category=pl.lit(None, str))
    return find_contrasts(events, done, routines, 0.05)


ROUTINE, WEEKDAY, DAY = (
    pl.col("cluster_id"),
    pl.col("local_date").dt.weekday(),
    pl.col("event_id") // 3,
)


def test_a_hand_worked_finding():
    """Music in 35 of 70 events against 7 of 140."""
    found = contrasts(
        diary(), music=((ROUTINE == 0) & (DAY % 2 == 0)) | ((ROUTINE == 1) & (DAY % 10 == 0))
    )
    (row,) = found.filter(comparison="between_routines").rows(named=True)
    assert (row["comparison"], row["cluster_id"], row["actions"]) == (
        "between_routines",
        0,
        ["app:music"],
    )
    assert (row["support"], row["other_support"], row["difference"]) == (0.5, 0.05, 0.45)
    assert row["odds_ratio"] == pytest.approx(35.5 * 133.5 / (35.5 * 7.5))
    assert row["description"] == (
        "35 of 70 stays at Home from about 00:00 had app “music” (50%), against 7 of 140 events "
        "of other routines (5%)."
    )
    tests = 2 + 2 + 3 + 2 * 11 + 3
    fisher = fisher_exact([[35, 35], [7, 133]], "greater").pvalue
    assert fisher <= 0.8 * row["corrected_p"] <= tests * fisher


def test_each_kind_of_group_and_a_pair_that_only_counts_together():
    even = DAY % 2 == 0
    found = contrasts(
        diary(),
        games=WEEKDAY > 5,
        tickets=(ROUTINE == 1) & (WEEKDAY == 5),
        left=even,
        right=(ROUTINE == 2) == even,
    )
    rows = set(
        found.select(
            "comparison", "cluster_id", "group_name", pl.col("actions").list.join("+")
        ).rows()
    )
    assert rows >= {
        ("weekday_weekend", None, "weekend", "app:games"),
        ("within_routine", 1, "Friday", "app:tickets"),
        ("between_places", None, "place", "app:left+app:right"),
        ("between_routines", 2, "routine", "app:left+app:right"),
    }
    assert not {row[3] for row in rows} & {"app:left", "app:right"}


def test_a_time_of_day_is_that_of_the_action_and_not_of_its_long_stay():
    events = diary(hours=(8, 8, 8))
    alarms = events.filter(ROUTINE == 0).select(
        "user_id",
        "event_id",
        local_time=pl.col("local_start_time") + pl.duration(hours=7),
        value=pl.lit("alarm"),
    )
    assert of_apps(events, alarms).filter(comparison="time_of_day")["description"].to_list() == [
        "70 of 70 mornings (06:00 to 12:00) had app “alarm” (100%), against 0 of 210 other "
        "quarters of a day (0%)."
    ]


@pytest.mark.parametrize(("sensor", "expected"), [("app", [["app:x"]]), ("activity", [])])
def test_trips_differ_from_stays_by_their_apps_but_not_by_moving(sensor, expected):
    events = diary().with_columns(
        state=pl.when(ROUTINE == 1).then(pl.lit("moving")).otherwise("state")
    )
    done = events.filter(state="moving").with_columns(
        local_time="local_start_time", value=pl.lit("x")
    )
    found = of_apps(events, done, sensor).filter(comparison="trips_stays")
    assert found["actions"].to_list() == expected


def test_the_launcher_is_no_finding():
    assert contrasts(diary(), **{"com.android.launcher": ROUTINE == 0}).is_empty()


@pytest.mark.parametrize("hours", [(1, 1, 1), (0.2, 1, 7)])
def test_shuffled_actions_give_few_false_findings(hours):
    """Actions fall at random over time, so long events have more. 40 users allow 2 on average."""
    events, rng = diary(40, hours), np.random.default_rng(0)
    minutes = events["duration_minutes"].to_numpy()
    uses = rng.poisson(minutes / 60 * np.geomspace(0.01, 1, 12)[:, None])
    app, row = np.divmod(np.repeat(np.arange(uses.size), uses.ravel()), len(minutes))
    done = events[row].with_columns(
        value=app.astype(str), second=60 * minutes[row] * rng.random(len(row))
    )
    local_time = pl.col("local_start_time") + pl.duration(seconds=pl.col("second").floor())
    assert of_apps(events, done.with_columns(local_time=local_time))["user_id"].n_unique() <= 2
