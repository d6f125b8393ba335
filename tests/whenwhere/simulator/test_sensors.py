import polars as pl
import pytest

SENSORS = ["location", "wifi", "cell", "app", "call", "sms", "activity"]


@pytest.mark.parametrize("sensor", SENSORS)
def test_no_reading_falls_in_a_gap(town, sensor):
    readings = town.during(town.sensor(sensor).select("user_id", "time"), "gaps")
    assert readings["end_time"].count() > 100
    assert readings.filter(pl.col("time") < pl.col("end_time")).is_empty()


def test_no_call_runs_into_a_gap(town):
    calls = town.sensor("call")
    pairs = calls.join(town.truth("gaps"), on="user_id", suffix="_of_gap")
    assert (calls["end_time"] > calls["time"]).all()
    assert pairs.filter(pl.col("start_time").is_between("time", "end_time")).is_empty()


@pytest.mark.parametrize("sensor", SENSORS)
def test_only_phones_with_a_sensor_report_it(town, sensor):
    owners = town.truth("people.parquet").filter(f"has_{sensor}")
    assert set(town.sensor(sensor)["user_id"]) == set(owners["user_id"])


def test_fixes_lie_as_near_the_stay_as_their_accuracy_says(town):
    fixes = town.during(town.sensor("location")).filter(state="stationary")
    assert fixes.select((town.distance_m() < pl.col("accuracy_m")).mean()).item() == pytest.approx(
        0.68, abs=0.02
    )
    assert fixes.select(town.distance_m().max()).item() < 500


def test_fixes_come_every_few_minutes_unless_the_phone_is_off(town):
    fixes = town.during(town.sensor("location").select("user_id", "time"), "gaps")
    previous = pl.col("time").shift().over("user_id")
    fixes = fixes.with_columns(
        wait_s=(pl.col("time") - previous).dt.total_seconds(),
        after_gap=(pl.col("end_time") > previous).fill_null(False),
    )
    assert 120 <= fixes["wait_s"].median() <= 180
    assert fixes.filter(~pl.col("after_gap"))["wait_s"].max() <= 300


def test_access_points_recur_at_home_and_pass_by_on_trips(town):
    heard = town.during(town.sensor("wifi")).filter(user_id="u000001")
    at_home, at_work = heard.filter(activity="home"), heard.filter(activity="work")
    on_trips = heard.filter(state="moving")
    assert 2 < len(heard) / heard["time"].n_unique() < 7
    assert at_home["value"].value_counts()["count"].max() == at_home["time"].n_unique()
    assert set(at_home["value"]).isdisjoint(at_work["value"])
    assert on_trips["value"].n_unique() > 10 * at_home["value"].n_unique()


def test_cell_readings_carry_their_towers_position(town):
    cells = town.sensor("cell").select("value", "latitude", "longitude").unique()
    towers = town.truth("towers.parquet").drop("district")
    assert set(cells.rows()) <= set(towers.rows())


def test_motion_follows_the_diary(town):
    readings = town.during(town.sensor("activity"))
    commonest = dict(readings.group_by("activity").agg(pl.col("value").mode().first()).rows())
    expected = {"home": "still", "walk": "walking", "gym": "running", "vehicle": "in_vehicle"}
    assert expected.items() <= commonest.items()


def test_the_operator_sees_every_app_that_the_phone_opens(town):
    opened = town.sensor("app").rename({"value": "app_id"})
    assert opened.join(town.usage(), on=["user_id", "time", "app_id"], how="anti").is_empty()


def test_a_day_has_a_modest_number_of_readings(town):
    assert town.rows["lifelog"] == sum(len(town.sensor(sensor)) for sensor in SENSORS)
    assert 1_500 < town.rows["lifelog"] / (12 * 35) < 2_000


def test_labels_name_the_planted_places(town):
    labels = town.table(town.settings["lifelog"]["labels"])
    people = town.truth("people.parquet").rows_by_key("user_id", named=True, unique=True)
    assert set(labels["label"]) == {"Home", "Work", "Gym"}
    for user_id, label, *position in labels.rows():
        planted = [people[user_id][f"{label.lower()}_{axis}"] for axis in ("latitude", "longitude")]
        assert position == planted
