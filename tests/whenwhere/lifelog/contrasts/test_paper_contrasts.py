import numpy as np
import polars as pl
import pytest

from tests.support import actions, at_hours
from whenwhere.lifelog.contrasts.paper_contrasts import contrast_events


def contrast(days, omega, routines=None, method="paper"):
    """Each day is an event, and a list of `sensor:value`."""
    rows = [(1440 * day + 5, *done.split(":")) for day, deeds in enumerate(days) for done in deeds]
    events = pl.DataFrame({"user_id": "me", "event_id": range(len(days))})
    events = events.with_columns(hours=24 * pl.col("event_id")).with_columns(
        start_time=at_hours("hours")
    )
    table = pl.DataFrame({"event_ids": routines or [list(range(len(days)))]}).with_columns(
        user_id=pl.lit("me"),
        cluster_id=pl.int_range(pl.len()),
        events=pl.col("event_ids").list.len(),
    )
    return contrast_events(actions(rows), events, table, omega, method)


def test_figure_2_cardio_contrasts_with_weights():
    cardio, weights = ["app:music", "activity:running"], ["app:music", "activity:lifting"]
    found = contrast([cardio, cardio, weights], omega=1)
    assert found.select(
        "contrasts_with", "contrast_share", "unusual_actions", "missing_actions"
    ).rows() == [
        ([2], 0.5, [], []),
        ([2], 0.5, [], []),
        ([0, 1], 1.0, ["activity:lifting"], ["activity:running"]),
    ]
    assert contrast([cardio, cardio, weights], omega=2).is_empty()


def test_surroundings_and_repeats_are_no_difference():
    days = [["wifi:x", "bluetooth:y", "cell:1", "place:gym", "app:a", "app:a"], ["wifi:z", "app:a"]]
    assert contrast(days, omega=0).is_empty()


@pytest.mark.parametrize("omega", [0, 2, 4])
def test_pairs_are_those_of_algorithm_2(omega):
    rng = np.random.default_rng(omega)
    days = [{f"app:{app}" for app in rng.integers(0, 7, rng.integers(0, 6))} for _ in range(30)]
    routines = [list(range(0, 28, 2)), list(range(1, 28, 2))]
    expected = {
        (a, b) for ids in routines for a in ids for b in ids if len(days[a] ^ days[b]) > omega
    }
    found = contrast(days, omega, routines).select("event_id", "contrasts_with")
    assert set(found.explode("contrasts_with").rows()) == expected


def test_by_default_each_row_names_an_action_and_none_is_a_system_app():
    usual = ["app:music", "activity:running"]
    system = ["app:com.android.launcher", "app:com.android.systemui", "app:com.apple.springboard"]
    days = [usual, usual, usual + system, ["app:music", "activity:lifting"]]
    assert contrast(days, 1, method="best").select("event_id", "description").rows() == [
        (
            3,
            "Against the 3 other events of its routine, it had activity “lifting” (in none of "
            "them), and lacked activity “running” (in 3 of them).",
        )
    ]
    assert contrast(days, 1)["unusual_actions"].list.len().to_list() == [0, 0, 3, 1]
