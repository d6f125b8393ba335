"""Code that takes records either gives the same for shuffled rows, or refuses them."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.whenwhere.privacy.traces.town import terms
from tests.whenwhere.usage.predict.habits import habitual_records
from whenwhere.privacy.traces.contributions import count_shard, count_sizes
from whenwhere.privacy.traces.release import Cells
from whenwhere.usage.aum.fitting import fit
from whenwhere.usage.aum.model import count_user_patterns, with_patterns
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.predict.history import History, held_out, is_late
from whenwhere.usage.records import read_vocabulary

ROWS = habitual_records(users=3, hours=20)
SHUFFLED = ROWS.sample(fraction=1, shuffle=True, seed=0)
NEED_ORDER = {
    "fit": lambda rows: fit(rows, 60),
    "pack_records": lambda rows: pack_records(rows, 60, "best"),
    "with_patterns": lambda rows: with_patterns(rows, np.arange(rows.height)),
    "History": lambda rows: History.of_records(rows, read_vocabulary(rows), 60),
    "held_out": lambda rows: held_out(rows, is_late(0.5)),
    "count_shard": lambda rows: count_shard(count_sizes, terms(), Cells(), [], rows),
}


@pytest.mark.parametrize("name", NEED_ORDER)
@pytest.mark.parametrize(
    "rows",
    [SHUFFLED, SHUFFLED.sort("user_id"), ROWS.sort("bin_start")],
    ids=["all", "bins", "users"],
)
def test_rows_out_of_order_are_refused(name, rows):
    with pytest.raises(ValueError, match="sorted by user_id, bin_start"):
        NEED_ORDER[name](rows)


def test_user_patterns_are_the_same_for_shuffled_rows():
    two_apps = pl.concat([ROWS, ROWS.with_columns(app_id=pl.lit("second"))])
    assigned = two_apps.with_columns(pattern_id=pl.col("local_time").dt.hour() // 10)
    counted = count_user_patterns(assigned.sample(fraction=1, shuffle=True, seed=0))
    assert counted["records"].to_list() == [10] * 6
    assert_frame_equal(counted, count_user_patterns(assigned.sort("user_id", "bin_start")))
