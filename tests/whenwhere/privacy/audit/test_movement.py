import math

import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, records
from whenwhere.privacy.audit.comparison import Comparison, real_path, synthetic_path, with_released
from whenwhere.privacy.audit.movement import movement_metrics
from whenwhere.privacy.core.release import Listing
from whenwhere.privacy.traces.release import Cells, Release

# They lie 1, 3 and 13 km north of the equator, so a and b share a zone.
LOCATIONS = pl.DataFrame(
    {
        "location_id": ["a", "b", "c"],
        "latitude": [km * 1000 / METRES_PER_DEGREE for km in (1, 3, 13)],
        "longitude": 0.01,
    }
)
# Steps of 2, 10 and 10 km, then 2 km after too long a wait. The next day is a stay at c.
REAL = [(8, "a"), (9, "b"), (11, "c"), (12, "b"), (20, "a"), (24, "c"), (25, "c")]
# Steps of 10 and 0 km, of which the first is within a bin.
SYNTHETIC = [(8.1, "b"), (8.2, "c"), (8.5, "other"), (9, "c")]


def measure(real, synthetic, locations=LOCATIONS):
    log = records([("u", hour, place, "app", 2) for hour, place in real] + [("u", 8, "c", "x", 1)])
    traces = records([("v", hour, place, "app", 1) for hour, place in synthetic], bin_minutes=1)
    traces = traces.rename({"bin_start": "time"})
    paths = real_path(log, locations), synthetic_path(traces, traces["user_id"], locations)
    return {metric.metric: metric for metric in movement_metrics(Comparison(*paths))}


def test_hand_worked_movement():
    metrics = measure(REAL, SYNTHETIC)
    assert {name: metric.value for name, metric in metrics.items()} == pytest.approx(
        {
            "step_km_bc": math.sqrt(2 / 4 * 1 / 2) + math.sqrt(1 / 4 * 1 / 2),
            "daily_km_bc": 0,  # 24 and 0 against 10
            "daily_km_mean": 10,
            "zone_moves_bc": math.sqrt(1 / 2),  # there and back, against there
            "daily_locations_bc": 0,  # 3 and 1 against 2
            "daily_records_bc": 0,  # 5 and 2 against 4
        },
        abs=1e-4,
    )
    assert metrics["daily_km_mean"].real_value == pytest.approx(12, abs=1e-4)


def test_one_of_two_days_matches_by_the_root_of_a_half():
    metrics = measure(REAL, REAL[:5])
    for name in ("daily_km_bc", "daily_locations_bc", "daily_records_bc"):
        assert metrics[name].value == pytest.approx(math.sqrt(1 / 2))


def test_without_positions_each_location_is_a_zone_and_distances_are_null():
    metrics = measure(REAL, SYNTHETIC, LOCATIONS.clear())
    assert metrics["zone_moves_bc"].value == pytest.approx(math.sqrt(1 / 3))
    reasons = {name: metric.reason for name, metric in metrics.items() if metric.value is None}
    assert reasons.keys() == {"step_km_bc", "daily_km_bc", "daily_km_mean"}
    assert all("usage.locations" in reason for reason in reasons.values())


def test_a_measure_says_which_side_has_nothing_to_measure():
    assert measure(REAL, [(8, "a"), (9, "b")])["zone_moves_bc"].reason.startswith("in the traces")
    assert measure([(8, "a"), (11, "c")], SYNTHETIC)["step_km_bc"].reason.startswith("in the log")
    assert measure(REAL, [(8, "other")])["daily_km_mean"].reason.startswith("in the traces")


def test_a_district_that_only_the_release_lists_is_measured_at_its_centre():
    """The release puts a at the centre of c, and the audit keeps to its true position."""
    listed = LOCATIONS[[2, 2]].with_columns(location_id=pl.Series(["a", "district"]))
    release = Release.model_construct(cells=Cells(listings={"location": Listing.of(listed)}))
    metrics = measure(REAL, [(8, "a"), (9, "district")], with_released(LOCATIONS, release))
    assert metrics["daily_km_mean"].value == pytest.approx(12, rel=0.01)
