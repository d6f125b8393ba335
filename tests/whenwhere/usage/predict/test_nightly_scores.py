import datetime as dt
import math

import polars as pl
import pytest

from tests.support import records
from tests.whenwhere.usage.steps import building, put, warehouse_in
from whenwhere.base.shards import Shard, user_keys
from whenwhere.resources.kept_forecasts import keep_blind, update_history
from whenwhere.tables.internal import KEPT_FORECASTS
from whenwhere.tables.prediction import PREDICTION_HISTORY, PREDICTIONS
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.predict.nightly_scores import describe_fall, score_day

WHOLE = Shard(0, 1)


def date(day):
    return dt.date(2024, 1, 1) + dt.timedelta(day)


def forecasts(day, ids="xy", user="u"):
    """Of the location at 9:00."""
    return pl.DataFrame(
        {
            "user_id": user,
            "time": dt.datetime.combine(date(day), dt.time(9), dt.UTC),
            "local_time": dt.datetime.combine(date(day), dt.time(9)),
            "target": "location",
            "ids": [list(ids)],
            "probabilities": [[0.5, 0.25]],
            "unlisted": 0.125,
        }
    )


def put_log(warehouse, places):
    """`places` has a letter for each day, which is where the user was."""
    log = records([("u", 24 * day + 9, place, "a", 1) for day, place in enumerate(places)])
    put(warehouse, USAGE_RECORDS, log)
    days = log.select("local_date", rows=1, expected_rows=None, is_unusual=False, doubt=None)
    put(warehouse, USAGE_DAYS, days)


def keep(warehouse, day, rows, shard=WHOLE):
    with building(warehouse, PREDICTIONS, shard) as step:
        keep_blind(step, date(day), rows, USAGE_RECORDS.schema.to_frame())


def kept_dates(warehouse):
    """Returns the dates that any file of the forecasts has, once the run has ended."""
    warehouse.store.publish()
    paths = warehouse.store.folder.glob(f"*/{KEPT_FORECASTS.name}/*.parquet")
    return sorted(set(pl.read_parquet([*paths])["local_date"]))


def history(warehouse, places):
    put_log(warehouse, places)
    with building(warehouse, PREDICTION_HISTORY) as step:
        return update_history(step, 60).sort("local_date")["top1"].to_list()


def test_a_hand_worked_day():
    rows = [("u", 9, "x", "a", 3), ("u", 9, "y", "a", 1), ("u", 9.5, "z", "a", 7)]
    log = records([*rows, ("stranger", 9.0, "x", "a", 1)], bin_minutes=30)
    loss = (0.75 * math.log(2) + 0.25 * math.log(4) + math.log(8)) / 2
    assert score_day(forecasts(0), log, 30).rows() == [
        (date(0), "location", 0.375, 0.5, pytest.approx(loss), 2)
    ]


def test_a_date_is_open_to_corrections_for_a_week_and_then_only_its_score_is_kept(tmp_path):
    warehouse = warehouse_in(tmp_path)
    for day in range(11):
        keep(warehouse, day, forecasts(day))
    assert history(warehouse, "x" * 10) == [1] * 10
    assert kept_dates(warehouse) == [date(day) for day in range(3, 11)]
    keep(warehouse, 0, forecasts(0, "yx"))  # as if a kill had left it
    assert date(0) in kept_dates(warehouse)
    assert history(warehouse, "y" * 10) == [1] * 3 + [0] * 7
    assert date(0) not in kept_dates(warehouse)


def test_a_later_forecast_replaces_an_earlier_only_until_its_date_was_seen(tmp_path):
    keep(warehouse_in(tmp_path), 1, pl.concat([forecasts(1, "ab"), forecasts(1, "ab", "v")]))
    warehouse = warehouse_in(tmp_path, 2)
    shard = Shard(user_keys(pl.Series(["u"])).item() % 2, 2)
    keep(warehouse, 1, forecasts(1, "cd"), shard)
    put_log(warehouse, "xx")
    keep(warehouse, 2, forecasts(2), shard)
    put_log(warehouse, "x")
    keep(warehouse, 1, forecasts(1, "ef"), shard)
    kept = warehouse.scan(KEPT_FORECASTS, dates=(date(1), date(1))).collect()
    assert sorted(kept["user_id", "ids"].rows()) == [("u", ["c", "d"]), ("v", ["a", "b"])]


def test_forecasts_that_nothing_scores_do_not_pile_up(tmp_path):
    warehouse = warehouse_in(tmp_path)
    for day in range(33):
        keep(warehouse, day, forecasts(day))
    assert kept_dates(warehouse) == [date(day) for day in range(3, 33)]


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
