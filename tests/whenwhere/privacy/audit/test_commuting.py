import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, at_hours
from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK
from whenwhere.privacy.audit.commuting import commuting_metrics
from whenwhere.privacy.audit.comparison import Comparison, metrics_table
from whenwhere.privacy.audit.questions import name_unanswerable

TOWERS = 30
HOURS = np.array([5, 11, 14, 21])


def path(towers, hours=HOURS, has_positions=True):
    """Each row of `towers` is a user's Monday. The towers stand 5 km apart along a meridian."""
    user, hour = np.indices(towers.shape)
    rows = pl.DataFrame(
        {"user_id": user.ravel(), "hours": hours[hour.ravel()], "tower": towers.ravel()}
    )
    latitude = pl.when(has_positions).then((pl.col("tower") * 5000 + 100) / METRES_PER_DEGREE)
    return rows.with_columns(latitude=latitude, longitude=0.01, time=at_hours("hours")).select(
        pl.col("user_id").cast(pl.String),
        "time",
        *geo.to_axes(),
        local_date=pl.col("time").dt.date(),
        location_id=pl.col("tower").cast(pl.String),
    )


def workers(seed, users=2000, share=0.8, shift=0):
    """That share work at one of the next six towers, or so many further on."""
    rng = np.random.default_rng(seed)
    home = rng.integers(TOWERS, size=users)
    work = (home + shift + rng.integers(1, 7, users)) % TOWERS
    work = np.where(rng.random(users) < share, work, home)
    return np.column_stack([home, work, work, home])


def measure(real, synthetic, timezone="UTC"):
    metrics = commuting_metrics(Comparison(real, synthetic), timezone, PLAIN_WEEK)
    said = " ".join(name_unanswerable(metrics_table(["synthetic_traces"], [metrics])))
    return {metric.metric: metric.value for metric in metrics}, said


@pytest.mark.parametrize("has_positions", [True, False])
@pytest.mark.parametrize(("users", "invented"), [(3000, 3000), (3000, 400)])
def test_another_sample_of_the_same_people_scores_about_1(users, invented, has_positions):
    sides = workers(0, users), workers(1, invented)
    values, said = measure(*(path(side, has_positions=has_positions) for side in sides))
    assert values["commuter_share"] == pytest.approx(0.8, abs=0.05)
    assert min(values["commuting_pairs_overlap"], values["timed_moves_overlap"]) > 0.93
    assert "audit" not in said


def test_lost_commuters_lower_the_overlap_by_their_share():
    values, said = measure(path(workers(0, 6000)), path(workers(1, 6000, share=0.32)))
    assert values["commuter_share"] == pytest.approx(0.32, abs=0.02)
    assert values["commuting_pairs_overlap"] == pytest.approx(0.4, abs=0.07)
    assert "what share of people commute (3" in said
    assert "from where to where" in said


def test_the_right_share_with_the_wrong_workplaces_fails_on_pairs_alone():
    values, said = measure(path(workers(0)), path(workers(1, shift=12)))
    assert values["commuting_pairs_overlap"] == 0
    assert "from where to where" in said
    assert "what share" not in said


def test_moves_count_by_their_direction_and_their_time():
    """The invented people leave home before six, and so only the way back matches."""
    people = workers(0)
    values, said = measure(path(people), path(workers(1), np.array([1, 5, 14, 21])))
    assert values["timed_moves_overlap"] == pytest.approx(0.5, abs=0.1)
    assert "which way people travel" in said
    assert measure(path(people), path(people[:, [1, 0, 0, 1]]))[0]["timed_moves_overlap"] == 0


def test_hours_are_local_and_days_off_have_no_workplace():
    people = workers(0, 300)
    in_tokyo = path(people, HOURS + 24 - 9)
    share = np.mean(people[:, 0] != people[:, 1])
    assert measure(in_tokyo, in_tokyo, "Asia/Tokyo")[0]["commuter_share"] == pytest.approx(share)
    on_sunday = path(people, HOURS + 6 * 24)
    assert measure(on_sunday, on_sunday)[0]["commuter_share"] is None


def test_a_small_log_gets_larger_zones_and_a_tiny_one_no_verdict():
    sizes = [
        measure(path(workers(0, users)), path(workers(1, users)))[0]["commuting_pairs_zone_km"]
        for users in (4000, 200)
    ]
    assert sizes[0] == 4 < sizes[1]
    values, said = measure(path(workers(0, 30)), path(workers(1, 30)).clear())
    assert set(values.values()) == {None}
    assert "could not test" in said
    assert "also cannot" not in said


def test_traces_with_nobody_at_a_known_place_match_nothing():
    values, _ = measure(path(workers(0)), path(workers(1), has_positions=False))
    assert values["commuting_pairs_overlap"] == values["timed_moves_overlap"] == 0
