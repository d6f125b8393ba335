import datetime as dt
import math

import polars as pl
import pytest

from tests.support import records
from whenwhere.base.shards import Shard
from whenwhere.resources.compute import Threads
from whenwhere.usage.predict.kept_forecasts import KeptForecasts
from whenwhere.usage.predict.nightly_scores import describe_fall, score_day, update_history

WHOLE = Shard(0, 1)


def date(day):
    return dt.date(2024, 1, 1) + dt.timedelta(day)


def forecasts(day, ids="xy", user="u"):
    """Of the location at 9:00."""
    return pl.DataFrame(
        {
            "user_id": user,
            "time": dt.datetime.combine(date(day), dt.time(9), dt.UTC),
            "target": "location",
            "ids": [list(ids)],
            "probabilities": [[0.5, 0.25]],
            "unlisted": 0.125,
        }
    )


def history(folder, places):
    """`places` has a letter for each day, which is where the user was."""
    log = records([("u", 24 * day + 9, place, "a", 1) for day, place in enumerate(places)])
    log.write_parquet(path := folder / "records.parquet")
    rows = update_history(KeptForecasts(folder), folder, [path], 60, Threads())
    return rows.sort("local_date")["top1"].to_list()


def test_a_hand_worked_day():
    rows = [("u", 9, "x", "a", 3), ("u", 9, "y", "a", 1), ("u", 9.5, "z", "a", 7)]
    log = records([*rows, ("stranger", 9.0, "x", "a", 1)], bin_minutes=30)
    loss = (0.75 * math.log(2) + 0.25 * math.log(4) + math.log(8)) / 2
    assert score_day(forecasts(0), log, 30).rows() == [
        (date(0), "location", 0.375, 0.5, pytest.approx(loss), 2)
    ]


def test_a_date_is_open_to_corrections_for_a_week_and_then_only_its_score_is_kept(tmp_path):
    kept = KeptForecasts(tmp_path)
    for day in range(11):
        kept.keep(date(day), forecasts(day), WHOLE)
    assert history(tmp_path, "x" * 10) == [1] * 10
    assert kept.dates() == [date(day) for day in range(3, 11)]
    kept.keep(date(0), forecasts(0, "yx"), WHOLE)  # as if a kill had left it
    assert history(tmp_path, "y" * 10) == [1] * 3 + [0] * 7


def test_a_later_forecast_replaces_an_earlier_only_until_its_date_was_seen(tmp_path):
    kept = KeptForecasts(tmp_path)
    kept.keep(date(1), pl.concat([forecasts(1, "ab"), forecasts(1, "ab", "v")]), WHOLE)
    kept.keep(date(1), forecasts(1, "cd"), Shard(0, 2))
    kept.mark_seen([date(1)])
    kept.keep(date(1), forecasts(1, "ef"), Shard(0, 2))
    assert dict(kept.read(date(1))["user_id", "ids"].rows()) == {"u": ["c", "d"], "v": ["a", "b"]}


def test_forecasts_that_nothing_scores_do_not_pile_up(tmp_path):
    for day in range(33):
        KeptForecasts(tmp_path).keep(date(day), forecasts(day), WHOLE)
    assert len(list(tmp_path.rglob("*.parquet"))) == 30


@pytest.mark.parametrize(
    ("top1", "counts", "is_fall"),
    [
        ([0.6, 0.62, 0.58, 0.3], [500] * 4, True),
        ([0.6, 0.62, 0.58, 0.55], [5000] * 4, False),
        ([0.6, 0.62, 0.58, 0.3], [10] * 4, False),
        ([0.6, 0.3, 0.9, 0.3], [500] * 4, False),
        ([0.6, 0.6, 0.1], [500] * 3, False),
        ([0.6, 0.62, 0.58, 0.3, 0.6], [500] * 5, False),
        ([0.6, 0.62, 0.58, 0.3, 0.6], [500] * 4 + [5], True),
    ],
)
def test_a_fall_must_be_large_recent_and_beyond_chance(top1, counts, is_fall):
    dates = [date(day) for day in range(len(top1))]
    rows = pl.DataFrame({"local_date": dates, "target": "app", "top1": top1, "records": counts})
    assert ("30% of uses on 2024-01-04" in (describe_fall(rows) or "")) == is_fall
    assert bool(describe_fall(rows)) == is_fall
