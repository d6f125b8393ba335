import datetime as dt

import numpy as np
import polars as pl
import pytest

from whenwhere.usage.id_lifetimes import id_lifetime, name_short_lives


def log(days, id_days=1000, tourists=0):
    """Has 40 residents whose ids change at 03:00, and tourists who stay for up to five days."""
    rng = np.random.default_rng(0)
    hours = rng.integers(0, days * 24, (40, days * 5))
    rows = [(f"{n}/{(h - 3) // (24 * id_days)}", h) for n, own in enumerate(hours + 3) for h in own]
    for n in range(tourists):
        start, length = rng.integers(0, (days - 5) * 24), rng.integers(1, 6)
        rows += [(f"t{n}", h) for h in start + rng.integers(0, length * 24, length * 5)]
    times = [(user, dt.datetime(2024, 1, 1) + dt.timedelta(hours=int(h))) for user, h in rows]
    records = pl.LazyFrame(times, ["user_id", "bin_start"], orient="row")
    return records.with_columns(local_date=pl.col("bin_start").dt.date())


@pytest.mark.parametrize(
    ("records", "lifetime"),
    [
        (log(28), None),
        (log(28, id_days=1), "day"),
        (log(4, id_days=1), "day"),
        (log(28, id_days=7), "week"),
        (log(28, id_days=14), None),
        (log(28, tourists=800), None),
        (log(7), None),
        (log(1), None),
    ],
)
def test_only_rotation_gives_ids_a_lifetime(records, lifetime):
    assert id_lifetime(records) == lifetime


def test_the_warning_ends_once_the_settings_state_that_lifetime():
    assert name_short_lives("day", "day") is None
    for stated in None, "week":
        assert 'Set privacy.id_lifetime = "day"' in name_short_lives("day", stated)
