import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from tests.whenwhere.usage.steps import building, warehouse_in
from whenwhere.resources.carried_fit import segment_and_carry
from whenwhere.resources.engine.step import Step
from whenwhere.tables import usage
from whenwhere.usage.aum.segments import segment_users

# The first two are the same pattern in all but their ids.
PATTERNS = pl.DataFrame(
    {
        "pattern_id": [3, 8, 5, 40],
        "mean_hour": [9.0, 9.0, 2.0, 20.0],
        "spread_hours": 1.5,
        "weekend_share": [0.0, 0.0, 0.0, 1.0],
    }
)
HABITS = {"early": [3, 8], "late": [5], "weekender": [40]}


def mixes(*kinds):
    rows = []
    for kind in kinds:
        rng = np.random.default_rng(0)
        for user in range(30):
            main = rng.choice(HABITS[kind])
            shares = rng.dirichlet(np.where(PATTERNS["pattern_id"] == main, 60, 4))
            rows += [
                (f"{kind} {user}", *row) for row in zip(PATTERNS["pattern_id"], shares, strict=True)
            ]
    return pl.DataFrame(rows, ["user_id", "pattern_id", "share"], orient="row")


def by_kind(segments, column):
    kinds = segments.select(pl.col("user_id").str.split(" ").list.first(), column).unique()
    assert kinds["user_id"].is_unique().all()
    return dict(kinds.rows())


def test_planted_segments_are_found_and_named_in_any_order_of_rows():
    segments = segment_users(mixes(*HABITS), PATTERNS)
    assert by_kind(segments, "name") == {
        "early": "more on weekday mornings",
        "late": "more on weekday nights",
        "weekender": "more on weekend evenings",
    }
    assert_frame_equal(segment_users(mixes(*HABITS).reverse(), PATTERNS), segments)


def test_ids_last_and_are_not_used_again(tmp_path, monkeypatch):
    def read(step, table):
        return PATTERNS if table is usage.PATTERNS else step.scan(table).collect()

    def night(*kinds):
        with building(warehouse_in(tmp_path), usage.USER_SEGMENTS) as step:
            return by_kind(segment_and_carry(step, mixes(*kinds)), "segment_id")

    monkeypatch.setattr(Step, "read", read)
    first = night("early", "late")
    assert night("early", "late") == first
    assert night(*HABITS) == first | {"weekender": 2}
    assert night("early", "late") == first
    assert night(*HABITS) == first | {"weekender": 3}


def test_a_few_users_are_one_segment():
    segments = segment_users(mixes("early").head(12), PATTERNS)
    assert segments.drop("user_id").rows() == [(0, "everyone")] * 3
