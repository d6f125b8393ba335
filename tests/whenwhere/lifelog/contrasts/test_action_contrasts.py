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
        local_date=local.dt.date(),
        duration_minutes=60.0 * (pl.col("end") - pl.col("start")),
    )


def contrasts(events, **where):
    done = pl.concat(
        events.filter(rule).select("user_id", "event_id", value=pl.lit(app))
        for app, rule in where.items()
    )
    return find_contrasts(
        events, done.with_columns(sensor=pl.lit("app"), category=pl.lit(None, str)), 0.05
    )


ROUTINE, WEEKDAY, DAY = (
    pl.col("cluster_id"),
    pl.col("local_date").dt.weekday(),
    pl.col("event_id") // 3,
)


def test_a_hand_worked_finding():
    """Music in 35 of 70 events against 7 of 140. Its few tests are counted by hand."""
    found = contrasts(
        diary(), music=((ROUTINE == 0) & (DAY % 2 == 0)) | ((ROUTINE == 1) & (DAY % 10 == 0))
    )
    (row,) = found.rows(named=True)
    assert (row["comparison"], row["cluster_id"], row["actions"]) == (
        "between_routines",
        0,
        ["app:music"],
    )
    assert (row["support"], row["other_support"], row["difference"]) == (0.5, 0.05, 0.45)
    assert row["odds_ratio"] == pytest.approx(35.5 * 133.5 / (35.5 * 7.5))
    tests = 2 + 3 + 2 * 11
    fisher = fisher_exact([[35, 35], [7, 133]], "greater").pvalue
    assert 2 * tests * fisher <= row["corrected_p"] < 1e-5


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
        ("between_routines", 2, "routine", "app:left+app:right"),
    }
    assert not {row[3] for row in rows} & {"app:left", "app:right"}


@pytest.mark.parametrize("hours", [(1, 1, 1), (0.2, 1, 7)])
def test_shuffled_actions_give_few_false_findings(hours):
    """Actions fall at random over time, so long events have more. 60 users allow 3 on average."""
    events, rng = diary(60, hours), np.random.default_rng(0)
    chance = -np.expm1(-events["duration_minutes"].to_numpy() / 60 * rng.uniform(0.02, 1, (15, 1)))
    found = contrasts(
        events, **{f"a{n}": pl.Series(rng.random(len(p)) < p) for n, p in enumerate(chance)}
    )
    assert found["user_id"].n_unique() <= 3
