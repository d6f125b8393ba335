import datetime as dt

import polars as pl
import pytest

import whenwhere
from tests.support import planted_records
from whenwhere.api.staging import stage
from whenwhere.base.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.pipelines.registry import impossible_tables, recipes_for
from whenwhere.settings import Settings
from whenwhere.settings.loading import load_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.usage.totals import bin_totals, period_minutes, require_whole_periods

HEADER = "time,location_id,count"


def settings(timezone="UTC", top=(), **usage):
    return Settings(timezone=timezone, usage={"path": "*.csv", **usage}, **dict(top))


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n")


def hours(day, count, towers="ab"):
    return [f"2024-03-{day:02} {h:02}:00,{tower},{count}" for h in range(24) for tower in towers]


def load(folder, timezone="UTC", **keys):
    rows = kept_rows(stage(folder, settings(timezone, **keys), "usage")).collect()
    return bin_totals(rows, 60, timezone)


def test_totals_may_be_zero_fractional_huge_or_in_several_rows(tmp_path):
    write(
        tmp_path / "a.csv",
        "time,location_id,service,count,users,traffic_mb",
        "2024-03-01 00:00,a,voice,0,0,0",
        "2024-03-01 01:00,a,voice,12.345,3,1.5",
        "2024-03-01 01:00,a,data,0.4,2,1",
        "2024-03-01 02:00,a,data,5000000000000,7,",
        "2024-03-01 03:00,a,data,,,2",
        "2024-03-01 04:00,a,data,,,",
        "2024-03-01 05:00,a,data,-1,1,1",
    )
    assert load(tmp_path, ignore_columns=["service"])["uses", "users", "bytes"].rows() == [
        (0, 0, 0),
        (13, None, 2_500_000),
        (5 * 10**12, 7, None),
        (None, None, 2_000_000),
    ]


@pytest.mark.parametrize(
    ("texts", "uses"), [(["1.200", "35"], [1200, 35]), (["1.200", "3.900"], [1, 4])]
)
def test_a_point_between_semicolons_is_judged_by_its_column(tmp_path, texts, uses):
    rows = (f"2024-03-01 0{hour}:00;a;{text}" for hour, text in enumerate(texts))
    write(tmp_path / "a.csv", "time;location_id;count", *rows)
    assert load(tmp_path)["uses"].to_list() == uses


def test_each_tower_passes_twice_through_a_repeated_hour(tmp_path):
    rows = (f"2024-10-27 0{hour}:00,{tower},1" for tower in "ab" for hour in (1, 2, 2, 3))
    write(tmp_path / "a.csv", HEADER, *rows)
    assert load(tmp_path, "Europe/Paris")["uses"].to_list() == [1] * 8


def test_totals_are_kept_resent_corrected_and_expired(tmp_path):
    def by_day(**keys):
        days = load(tmp_path, **keys).group_by("local_date").agg(pl.sum("uses"))
        return days.sort("local_date")["uses"].to_list()

    write(tmp_path / "first.csv", HEADER, *hours(1, 1))
    assert by_day() == [48]
    write(tmp_path / "resent.csv", HEADER, *hours(1, 1), *hours(2, 2))
    assert by_day() == [48, 96]
    for name in ("first.csv", "resent.csv"):
        (tmp_path / name).unlink()
    write(tmp_path / "mended.csv", HEADER, *hours(2, 10, towers="a"))
    assert by_day() == [48, 240 + 48]
    assert by_day(top={"keep_days": 1}) == [240 + 48]


@pytest.mark.parametrize(
    ("minutes", "period"),
    [([0, 60, 180, 240, 480], 60), ([0, 15, 30], 15), ([0, 540, 1440, 1980], None), ([0], None)],
)
def test_the_period_is_found_despite_missing_rows(minutes, period):
    times = [dt.datetime(2024, 1, 1) + dt.timedelta(minutes=m) for m in minutes]
    totals = pl.DataFrame({"location_id": "a", "local_time": times}).lazy()
    assert period_minutes(totals) == period
    if period == 60:
        require_whole_periods(totals, 120)
        for bin_minutes in (30, 90):
            with pytest.raises(UserError, match="Set bin_minutes = 60"):
                require_whole_periods(totals, bin_minutes)


def test_a_run_asks_about_a_column_that_is_named_for_the_user(tmp_path):
    write(tmp_path / "a.csv", f"{HEADER},imsi", "2024-03-01 00:00,a,1,x")
    with pytest.raises(UserError, match=r'ignore_columns = \["imsi"\]'):
        stage(tmp_path, settings(), "usage")


def test_a_run_names_the_columns_that_it_does_not_use(tmp_path, caplog):
    write(tmp_path / "a.csv", "time,location_id,user_id,rat,cause", "2024-03-01 00:00,a,1,4G,x")
    files = stage(tmp_path, settings(ignore_columns=["rat"]), "usage")
    assert kept_rows(files).collect().height == 1
    assert "not used: 'cause'." in caplog.text


@pytest.mark.parametrize("status", ["stays", "goes", "is overwritten"])
def test_files_of_two_kinds_are_refused_and_nothing_is_lost(tmp_path, status):
    first, other = (
        tmp_path / "a.csv",
        tmp_path / ("a.csv" if status == "is overwritten" else "b.csv"),
    )
    write(first, "time,location_id,user_id", *hours(1, "u"))
    stage(tmp_path, settings(), "usage")
    if status == "goes":
        first.unlink()
    write(other, HEADER, *hours(2, 1))
    with pytest.raises(UserError, match="must be of one kind"):
        stage(tmp_path, settings(), "usage")
    other.unlink()
    assert kept_rows(stage(tmp_path, settings(), "usage")).collect().height == 48


def test_what_a_log_cannot_give_follows_from_the_lineage():
    without_apps = impossible_tables(settings(), shapes.CALL_LOG)
    assert "app_features" in without_apps
    assert "synthetic_traces" not in without_apps
    assert {"patterns", "predictions", "location_flows", "private_flows"}.isdisjoint(without_apps)
    totals = recipes_for(settings(), shapes.TOTALS)
    assert {"location_load", "busy_hours", "report"} <= totals.keys()
    assert {"usage_records", "location_flows", "patterns", "private_flows"}.isdisjoint(totals)
    assert not impossible_tables(settings(), shapes.USAGE_LOG)


def proposed(folder, header, row, **options):
    write(folder / "log.csv", header, *(row.format(hour=n // 2, n=n % 2) for n in range(12)))
    init_project(folder / "project", [folder / "log.csv"], Options("UTC", **options))
    return load_settings(folder / "project")


@pytest.mark.parametrize(
    ("header", "options", "is_usage"),
    [
        ("time,cell,imsi", {}, True),
        ("time,cell,subscriber_hash", {}, True),
        ("time,location_id,user_id", {}, True),
        ("time,cell,user", {"columns": {"location_id": "cell"}}, True),
        ("time,cell,user", {"sensor": "cell"}, False),
        ("time,cell,participant", {}, False),
        ("time,cell,rssi", {}, False),
    ],
)
def test_init_tells_call_records_from_a_lifelogs_cells(tmp_path, header, options, is_usage):
    found = proposed(tmp_path, header, "2024-03-01 0{hour}:1{n},c{hour},{n}", **options)
    assert (found.lifelog is None) == is_usage


def test_init_sets_the_bins_of_totals_and_ignores_what_it_is_told_to(tmp_path):
    row = "2024-03-01 0{hour}:00,c,s{n},5"
    usage = proposed(tmp_path, "time,cell,service,bytes", row, ignore=("service",)).usage
    assert (usage.bin_minutes, usage.ignore_columns) == (60, ["service"])


@pytest.mark.parametrize(
    ("header", "question"),
    [
        ("time,cell,count,subscriber_no", "--ignore subscriber_no"),
        ("time,cell,user,remark", "--sensor cell"),
        ("time,cell,erlang,remark", "--sensor cell"),
    ],
)
def test_init_asks_where_it_cannot_tell(tmp_path, header, question):
    with pytest.raises(UserError, match=question):
        proposed(tmp_path, header, "2024-03-01 0{hour}:00,c{n},{n},x")


def test_the_python_api_reads_and_predicts_without_apps(tmp_path):
    planted = planted_records(users=4, days=6)
    planted.select("user_id", "location_id", time="local_time").write_csv(tmp_path / "calls.csv")
    log = whenwhere.read_usage(tmp_path / "calls.csv", "UTC")
    assert log["app_id"].to_list() == [""] * planted.height
    patterns = whenwhere.UsagePatterns.fit(log.drop("app_id"), "UTC", sweeps=5)
    assert patterns.user_patterns["apps"].list.len().max() == 0
    is_last = pl.col("local_date") == pl.col("local_date").max()
    model = whenwhere.UsagePredictor.fit(log.filter(~is_last), "UTC")
    assert model.score(log.filter(is_last), "location")["top1"] > 0.8
    assert "app_id" not in model.sample(log.head(2))
    with pytest.raises(UserError, match="no app can be predicted"):
        model.predict_proba(log, "app")
    with pytest.warns(UserWarning, match="not used: 'service'"):
        whenwhere.UsagePatterns.fit(log.rename({"app_id": "service"}), "UTC", sweeps=1)
