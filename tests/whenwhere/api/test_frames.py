"""Frames as people make them."""

import datetime as dt
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whenwhere as ww
from tests.support import planted_records
from whenwhere.settings import AumSettings
from whenwhere.usage.aum import fitting
from whenwhere.usage.records import records_of_frame

ZONE = "Europe/Paris"
TIMES = pl.datetime_range(dt.datetime(2024, 5, 6, 9), dt.datetime(2024, 5, 6, 11), "2m", eager=True)
# An hour at one place, and 58 minutes at another.
FIXES = pl.DataFrame(
    {"user_id": "7", "time": TIMES, "latitude": [48.85] * 31 + [48.86] * 30, "longitude": 2.29}
)
LOG = planted_records(users=8).select(
    pl.col("user_id", "location_id", "app_id").str.slice(1), time="local_time"
)
FORMS = {
    "lazy": lambda rows: rows.lazy(),
    "unsorted": lambda rows: rows.sample(fraction=1, shuffle=True, seed=0),
    "nanoseconds": lambda rows: rows.cast({"time": pl.Datetime("ns")}),
    "zoned": lambda rows: rows.with_columns(
        pl.col("time").dt.replace_time_zone(ZONE).dt.convert_time_zone("Asia/Tokyo")
    ),
    "integers": lambda rows: rows.cast({pl.selectors.ends_with("_id"): pl.Int32}),
    "floats": lambda rows: rows.cast({pl.selectors.ends_with("_id"): float}).to_pandas(),
    "categories": lambda rows: rows.cast({pl.String: pl.Categorical}),
    "pandas categories": lambda rows: (
        rows.to_pandas().astype({"user_id": int}).astype({"user_id": "category"})
    ),
    "pandas index": lambda rows: (
        rows.to_pandas().astype({"time": "datetime64[s]"}).set_index(["user_id", "time"])
    ),
    "pandas offset": lambda rows: rows.to_pandas().assign(
        time=lambda f: f.time.dt.tz_localize(ZONE).dt.tz_convert("+05:30"), other=object()
    ),
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def diary():
    return ww.Diary.from_readings(FIXES, ZONE)


@pytest.fixture(scope="module")
def fit():
    return ww.UsagePatterns.fit(LOG, ZONE)


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_frame_changes_nothing(form, diary, fit):
    assert_frame_equal(ww.Diary.from_readings(FORMS[form](FIXES), ZONE).events, diary.events)
    assert_frame_equal(fit.transform(FORMS[form](LOG)), fit.transform(LOG))


def test_one_persons_repeated_fixes(diary):
    other = ww.Diary.from_readings(pl.concat([FIXES, FIXES]).drop("user_id"), ZONE)
    assert other.events["start_time"][0] == dt.datetime(2024, 5, 6, 7, tzinfo=dt.UTC)
    assert other.places["latitude"].sort().to_list() == pytest.approx([48.85, 48.86])
    assert_frame_equal(other.days, diary.days.with_columns(user_id=pl.lit("me")))


def test_a_stray_fix_is_left_out_with_a_warning(diary):
    stray = FIXES[9].with_columns(pl.col("time") + dt.timedelta(seconds=9), latitude=10.0)
    with pytest.warns(UserWarning, match="first row 61"):
        other = ww.Diary.from_readings(pl.concat([FIXES, stray]), ZONE)
    assert_frame_equal(other.events, diary.events)


def test_settings_and_labels_take_effect():
    labels = pd.DataFrame({"label": ["Lab"], "latitude": 48.85, "longitude": 2.29})
    named = ww.Diary.from_readings(FIXES, ZONE, labels=labels)
    assert named.places.filter(label="Lab")["latitude"].to_list() == pytest.approx([48.85])
    assert ww.Diary.from_readings(FIXES, ZONE, place_radius_m=np.int64(5000)).places.height == 1
    with pytest.warns(UserWarning, match="labels are not used"):
        ww.Diary.from_readings(
            FIXES, ZONE, labels=pl.DataFrame({"user_id": 7, "place_id": 1, "label": "x"})
        )


def test_readings_keep_their_clock_and_say_so(tmp_path):
    FIXES.select("time", sensor=pl.lit("wifi"), value=pl.lit("a")).write_csv(tmp_path / "a.csv")
    readings = ww.read_lifelog(tmp_path / "a.csv", "UTC")
    with pytest.warns(UserWarning, match="were read in UTC"):
        assert ww.Diary.from_readings(readings, ZONE).events["local_start_time"][0].hour == 9
    moved = ww.Diary.from_readings(readings, ZONE, follow_timezones=False)
    assert moved.events["local_start_time"][0].hour == 11
    with pytest.raises(ww.UserError, match="latitude must be"):
        ww.Diary.from_readings(readings.with_columns(latitude=91.0))


@pytest.mark.parametrize(
    ("frame", "keywords", "message"),
    [
        (FIXES.drop("time"), {}, "no column 'time'"),
        (FIXES.drop("longitude"), {}, "latitude and longitude"),
        (FIXES.rename({"user_id": "participant"}), {}, "'participant' may name people"),
        (FIXES.with_columns(latitude=123), {}, "latitude is not a number from -90 to 90"),
        (
            FIXES.with_columns(pl.col("time").shift(-1)),
            {},
            r"time is missing \(1 row, first row 60",
        ),
        (FIXES.with_columns(pl.col("time").dt.date()), {}, "only dates"),
        (FIXES.clear(), {}, "no readings"),
        ("fixes.csv", {}, "not a str"),
        (FIXES, {"timezone": None}, "Give the time zone"),
        (FIXES, {"lambda_minute": 3}, "Did you mean 'lambda_minutes'"),
        (FIXES, {"lambda_minutes": -3}, "^lambda_minutes: should be greater than 0"),
        (FIXES, {"delta_d_m": 3}, "^delta_d_m is only for"),
        (FIXES, {"labels": pl.DataFrame({"label": "x"})}, "labels needs"),
    ],
)
def test_bad_readings_are_refused(frame, keywords, message):
    with pytest.raises(ww.UserError, match=message):
        ww.Diary.from_readings(frame, **{"timezone": ZONE} | keywords)


@pytest.mark.parametrize("model", ["UsagePatterns", "UsagePredictor"])
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LOG.drop("location_id"), "no column 'location_id'"),
        (LOG.with_columns(pl.col("app_id").shift()), "app_id is missing in 1 of"),
        (LOG.with_columns(count=0), "count must be a whole number"),
        (LOG.with_columns(count=1.5), "count must be a whole number"),
        (LOG.cast({"time": pl.Int64}), "Datetime"),
        (LOG.head(2).to_pandas().assign(app_id=[1, "a"]), "'app_id' must hold values of one type"),
        (LOG.clear(), "no rows"),
    ],
)
def test_bad_logs_are_refused(model, frame, message):
    with pytest.raises(ww.UserError, match=message):
        getattr(ww, model).fit(frame, ZONE)


def test_the_predictor_takes_one_persons_pandas_frames():
    log = LOG.filter(user_id="0").drop("user_id")
    predictor = ww.UsagePredictor.fit(log.to_pandas().astype({"app_id": int}), ZONE)
    asked = log.select("time").to_pandas()
    best = predictor.predict_proba(asked, "app", top=1)
    assert (best["app_id"] == log["app_id"]).mean() > 0.9
    assert predictor.sample(asked).columns == ["user_id", "time", "location_id", "app_id"]
    assert predictor.score(log.lazy(), "app") == predictor.score(log.to_pandas(), "app")


def test_later_records_fall_in_the_patterns_of_their_hours(fit):
    later = LOG.with_columns(pl.col("time") + dt.timedelta(days=14))
    before = fit.user_patterns.clone()
    for log in (later, later.with_columns(user_id="new " + pl.col("user_id"))):
        rows = fit.transform(log).join(fit.patterns, on="pattern_id")
        planted = pl.col("local_time").dt.hour() // 8
        assert rows.select((planted == pl.col("mean_hour") // 8).mean()).item() > 0.97
    assert_frame_equal(fit.transform(later[:1]), fit.transform(later)[:1])
    assert fit.transform(later.clear()).schema == fit.transform(later).schema
    assert_frame_equal(fit.user_patterns, before)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_a_records_chance_is_equation_3_worked_one_use_at_a_time(method):
    fit = ww.UsagePatterns.fit(LOG, ZONE, method=method, sweeps=12)
    records = records_of_frame(LOG, 30, ZONE)
    model, assigned = fitting.fit(records, 30, AumSettings(sweeps=12), method)
    own = assigned.filter(user_id="0")
    apps = own["app_id"].unique(maintain_order=True)[:2].to_list()
    place = own["location_id"][0]
    uses = {"location": [place] * 3, "app": [apps[0], apps[1], apps[1]]}
    masses = []
    for pattern, density in enumerate(model.density(np.array([8.25]), np.array([False]))[0]):
        rows = own.filter(pattern_id=pattern)
        mass = (rows.height + model.priors.alpha * model.records[pattern]) * density
        for side, items in uses.items():
            held, prior = rows[f"{side}_id"].to_list(), model.prior(side)
            for item in dict.fromkeys(items) if method == "best" else items:
                share = (own[f"{side}_id"] == item).mean() if method == "best" else 1
                size = 1 if method == "best" else len(model.vocabulary[side])
                mass *= (prior * share + held.count(item)) / (prior * size + len(held))
                held.append(item)
        masses.append(mass)
    later = {f"{side}_id": items for side, items in uses.items()}
    found = fit.transform(pl.DataFrame(later | {"user_id": 0, "time": dt.datetime(2024, 2, 1, 8)}))
    assert set(found["pattern_id"]) == {np.argmax(masses)}
    assert found["probability"][0] == pytest.approx(max(masses) / math.fsum(masses), rel=1e-9)
