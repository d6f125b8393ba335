"""Condensed readings, against a plain count of each quarter hour."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from tests.support import actions
from whenwhere.lifelog.actions.condensing import HOUR, condense, thin


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_each_quarter_hour_keeps_its_first_and_last_fix_and_its_count(is_shuffled):
    rng = np.random.default_rng(0)
    minutes = np.sort(rng.integers(0, 300, 400)).tolist()
    rows = [(at, *(("app", "a") if rng.random() < 0.1 else ("location", 0))) for at in minutes]
    log = pl.concat([actions(rows, "ada"), actions(rows[-50:], "bo")])
    log = log.with_columns(direction=None).sample(fraction=1, shuffle=is_shuffled, seed=0)

    def quarters(readings):
        times, counts = defaultdict(list), defaultdict(int)
        for row in readings.iter_rows(named=True):
            key = row["user_id"], row["sensor"], row["time"].timestamp() // 900
            times[key].append(row["time"])
            counts[key] += row.get("readings", 1)
        return {key: (min(own), max(own), counts[key]) for key, own in times.items()}

    condensed = condense(log.lazy())
    assert quarters(condensed) == quarters(thin(log)) == quarters(log)
    assert len(condensed.filter(sensor="app")) == len(log.filter(sensor="app"))
    assert len(condensed.filter(sensor="location")) <= 2 * len(
        quarters(log.filter(sensor="location"))
    )
    assert is_shuffled or len(thin(log)) < len(log)


def test_thinning_by_the_hour_keeps_the_ends_of_hours_on_both_clocks():
    log = actions([(minute, "location", 0) for minute in range(0, 120, 5)])
    in_nepal = log.with_columns(local_time=pl.col("time").dt.offset_by("5h45m"))
    minutes = (thin(in_nepal, HOUR)["time"] - log["time"][0]).dt.total_minutes()
    assert minutes.to_list() == [0, 10, 15, 55, 60, 70, 75, 115]
