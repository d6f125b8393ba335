import numpy as np
import polars as pl
import pytest

from whenwhere.simulator.apps import AppStore
from whenwhere.simulator.city import City


@pytest.fixture(scope="module")
def log(city):
    """The usage log, with each row's app category, tower position and diary event."""
    apps, towers = (city.table(city.settings["usage"][name]) for name in ("apps", "locations"))
    return city.during(city.usage().join(apps, on="app_id").join(towers, on="location_id"))


def test_every_row_has_a_listed_app_and_tower(city, log):
    assert len(log) == city.rows["usage"]


def test_a_week_has_the_papers_shape(log):
    users = log.group_by("user_id").agg(
        rows=pl.len(),
        towers=pl.col("location_id").n_unique(),
        apps=pl.col("app_id").n_unique(),
        empty_bins=1 - pl.col("time").dt.truncate("30m").n_unique() / (7 * 48),
    )
    assert users["rows"].mean() == pytest.approx(900, rel=0.12)
    assert users["rows"].median() < 0.7 * users["rows"].mean()
    # A city this small has a tenth of the paper's towers.
    assert 20 < users["towers"].quantile(0.8) < 61
    assert 30 < users["apps"].quantile(0.8) < 58
    assert users["empty_bins"].min() < 0.25
    assert users["empty_bins"].max() > 0.97


def test_rows_come_in_bursts(log):
    wait_s = log.select(pl.col("time").diff().over("user_id").dt.total_seconds()).to_series()
    assert (wait_s < 1_000).mean() > 0.8
    assert wait_s.std() > 2 * wait_s.mean()


def test_a_large_population_gets_the_papers_towers_and_apps():
    random = np.random.default_rng(0)
    assert City(112_000, random).tower_ids.n_unique() == 10_875
    assert AppStore(112_000, random).names.n_unique() == 3_503


def test_no_row_falls_in_a_gap(city, log):
    rows = city.during(log.select("user_id", "time"), "gaps")
    assert rows.filter(pl.col("time") < pl.col("end_time")).is_empty()


@pytest.mark.parametrize(
    ("activity", "category"),
    [("vehicle", "maps"), ("work", "office"), ("school", "education"), ("gym", "fitness")],
)
def test_the_commonest_category_suits_the_activity(log, activity, category):
    assert log.filter(activity=activity)["category"].mode().to_list() == [category]


def test_evenings_at_home_are_for_video_and_games_and_nights_are_quiet(city, log):
    hour = city.local("time").dt.hour()
    evening = log.filter(hour == 21, activity="home")
    assert set(evening["category"].value_counts(sort=True)["category"][:2]) == {"video", "games"}
    assert len(log.filter(hour == 3)) < len(evening) / 5


def test_a_phone_at_home_is_handed_between_nearby_towers(city, log):
    at_home = log.filter(activity="home")
    towers = at_home.group_by("user_id").agg(pl.col("location_id").n_unique())
    assert towers["location_id"].median() == 2
    assert at_home.select(city.distance_m().max()).item() < 2_000


def test_towers_crowd_in_the_centre(city):
    towers = city.truth("towers.parquet").with_columns(
        pl.col("latitude", "longitude").mean().name.suffix("_true")
    )
    distance_m = towers.select(city.distance_m()).to_series()
    # Spread evenly, a quarter of them would be within half the radius.
    assert (distance_m < distance_m.max() / 2).mean() > 0.4


@pytest.mark.parametrize(
    ("district", "category"),
    [("business", "office"), ("industry", "factory"), ("scenery", "park"), ("education", "school")],
)
def test_pois_follow_the_district(city, district, category):
    towers = city.truth("towers.parquet").filter(district=district)
    pairs = city.table(city.settings["usage"]["pois"]).join(towers, how="cross", suffix="_true")
    assert pairs.filter(city.distance_m() < 150)["category"].mode().to_list() == [category]
