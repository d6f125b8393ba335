"""The whole lifelog graph against the simulator's truth."""

import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, ask

pytestmark = pytest.mark.usefixtures("module_without_dagster")


@pytest.fixture(scope="module")
def matched(city):
    """Each planted stay of an hour or more, with the event and routine at its middle."""
    diary = pl.read_parquet(list((city / "truth/diary").iterdir()), glob=False)
    length = pl.col("end_time") - pl.col("start_time")
    stays = diary.filter(length >= pl.duration(hours=1), state="stationary").select(
        "user_id", "routine", "latitude", "longitude", middle=pl.col("start_time") + length / 2
    )
    found = ask(
        city,
        "select * from events left join (select user_id, cluster_id, unnest(event_ids) as event_id "
        "from event_clusters) using (user_id, event_id) order by start_time",
    ).with_columns(middle=pl.col("start_time").cast(stays.schema["middle"]))
    return stays.sort("middle").join_asof(found, on="middle", by="user_id", check_sortedness=False)


def test_planted_stays_are_found_where_they_were(matched):
    observed = matched.filter(pl.col("state") != "unknown")
    assert observed.height > 0.85 * matched.height
    assert (observed["state"] == "stationary").mean() > 0.99
    error_m = (observed["latitude"] - observed["latitude_right"]).abs() * METRES_PER_DEGREE
    assert error_m.median() < 10


def test_planted_working_days_fall_in_one_routine(matched):
    office = matched.filter(pl.col("user_id") <= "u000003", routine="work")
    largest = office.group_by("user_id", "cluster_id").len().drop_nulls().group_by("user_id").max()
    assert largest["len"].sum() > 0.6 * office.height > 12


def test_labels_name_the_places_where_people_sleep(city):
    nightly = (
        "select arg_max(label, nights) from places where user_id <= 'u000003' group by user_id"
    )
    assert ask(city, nightly).to_series().to_list() == ["Home"] * 3
