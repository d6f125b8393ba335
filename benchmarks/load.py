"""The load forecast's accuracy and time, beside statsforecast's MSTL and seasonal naive.

Usage: python benchmarks/load.py speed [TOWERS [WEEKS]]
       python benchmarks/load.py accuracy FILE CUT [CUT ...]
       python benchmarks/load.py peaks FILE CUT [CUT ...]

`speed` invents towers with half hours. FILE is a CSV of hourly `time`, `location_id` and `count`,
and a CUT is a date from which a week is forecast. `accuracy` needs the `benchmarks` extra.
`peaks` scores the outlook, and its cuts are Mondays.
"""

import datetime as dt
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere import LoadForecast
from whenwhere.usage.load.anomalies import find_anomalies
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.history import HISTORY_DAYS
from whenwhere.usage.load.outlook import outlook_of_peaks
from whenwhere.usage.load.peaks import daily_peaks
from whenwhere.usage.load.scores import score_forecast

WEEK = dt.timedelta(days=7)
KEYS = ["location_id", "time"]
Forecaster = Callable[[pl.DataFrame], pl.DataFrame]


def write_towers(folder: Path, towers: int, weeks: int) -> None:
    random, start = np.random.default_rng(0), dt.datetime(2024, 1, 1)
    clocks = pl.datetime_range(start, start + weeks * WEEK, "30m", closed="left", eager=True)
    for first in range(0, towers, 250):
        numbers = np.arange(first, min(first + 250, towers))
        phase = np.arange(len(clocks)) / 48 + random.random((len(numbers), 1)) / 3
        mean = random.lognormal(3, 1, (len(numbers), 1)) * (1.2 - np.cos(2 * np.pi * phase))
        uses = random.poisson(mean * random.gamma(25, 1 / 25, mean.shape)).ravel()
        ids = pl.DataFrame({"location_id": [f"T{number:06}" for number in numbers]})
        rows = ids.join(clocks.to_frame("local_time"), how="cross", maintain_order="left_right")
        rows = rows.with_columns(uses=uses, bytes=uses * 50_000, users=(uses + 2) // 3)
        rows.filter(pl.col("uses") > 0).write_parquet(folder / f"load{first:06}.parquet")


def outlook(load: pl.LazyFrame, *_: object) -> pl.DataFrame:
    days = daily_peaks(load.with_columns(local_date=pl.col("local_time").dt.date()))
    return outlook_of_peaks(days.collect(engine="streaming").lazy(), None)


def speed(towers: int = 10_000, weeks: int = 8) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_towers(folder := Path(name), towers, weeks)
        load = pl.scan_parquet(folder / "load*.parquet")
        for build in (forecast_load, score_forecast, find_anomalies, outlook):
            wall, cpu = time.perf_counter(), time.process_time()
            build(load, 30, "UTC").lazy().sink_parquet(folder / "table.parquet")
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{build.__name__}: {wall:.1f} s, {cpu:.1f} s of CPU, peak {peak_mb:.0f} MB")


def ours(past: pl.DataFrame) -> pl.DataFrame:
    rows = LoadForecast.fit(past, "UTC", bin_minutes=60).forecast
    return rows.select(
        "location_id", time="local_time", said="uses", low="uses_low", high="uses_high"
    )


def rival(model: object) -> Forecaster:
    """It gets the same eight weeks, with missing hours interpolated."""

    def forecast(past: pl.DataFrame) -> pl.DataFrame:
        end, pieces = past["time"].max(), []
        hours = pl.datetime_range(past["time"].min(), end, "1h", eager=True).to_frame("time")
        coming = pl.datetime_range(end, end + WEEK, "1h", closed="right", eager=True)
        for (location,), rows in past.group_by("location_id"):
            counts = hours.join(rows, "time", "left").sort("time")["count"].cast(pl.Float64)
            counts = counts.interpolate().forward_fill().backward_fill().tail(24 * HISTORY_DAYS)
            said = model.forecast(y=counts.to_numpy(), h=len(coming), level=[80])
            columns = {"said": said["mean"], "low": said["lo-80"], "high": said["hi-80"]}
            pieces.append(pl.DataFrame({"location_id": location, "time": coming, **columns}))
        return pl.concat(pieces)

    return forecast


def accuracy(path: str, *dates: str) -> None:
    from statsforecast.models import MSTL, SeasonalNaive

    load = pl.read_csv(path, try_parse_dates=True)
    truth = load.join(load.select("location_id", pl.col("time") + WEEK, naive="count"), KEYS)
    error, naive = ((pl.col(name) - pl.col("count")).abs().sum() for name in ("said", "naive"))
    models = {"whenwhere": ours, "MSTL": rival(MSTL([24, 168])), "naive": rival(SeasonalNaive(168))}
    for name, forecast in models.items():
        cpu, weeks = time.process_time(), []
        for cut in map(dt.datetime.fromisoformat, dates):
            said = forecast(load.filter(pl.col("time") < cut))
            weeks.append(truth.join(said, KEYS).with_columns(ahead=pl.col("time") - cut))
        rows, cpu = pl.concat(weeks), time.process_time() - cpu
        day, week = (
            rows.filter(pl.col("ahead") < span)
            .group_by("location_id")
            .agg(error / naive)["said"]
            .mean()
            for span in (WEEK / 7, WEEK)
        )
        covered = rows.select(pl.col("count").is_between("low", "high").mean()).item()
        print(f"{name}: day {day:.3f}, week {week:.3f}, covers {covered:.2f}, {cpu:.1f} s of CPU")


def peaks(path: str, *dates: str) -> None:
    load, week = pl.read_csv(path, try_parse_dates=True), pl.col("time").dt.date().dt.truncate("1w")
    truth, weeks = load.group_by("location_id", week_start=week).agg(true=pl.max("count")), []
    for cut in map(dt.date.fromisoformat, dates):
        said = LoadForecast.fit(load.filter(pl.col("time") < cut), "UTC", bin_minutes=60).outlook
        last = truth.filter(week_start=cut - WEEK).select("location_id", naive="true")
        weeks.append(truth.join(said, ["location_id", "week_start"]).join(last, "location_id"))
    rows = pl.concat(weeks)
    error, naive = ((pl.col(name) - pl.col("true")).abs().sum() for name in ("peak", "naive"))
    ratio = rows.group_by("location_id").agg(error / naive)["peak"].mean()
    print(f"error {ratio:.3f}, bound passed in {(rows['true'] > rows['peak_high']).mean():.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        speed(*map(int, sys.argv[2:]))
    else:
        {"accuracy": accuracy, "peaks": peaks}[sys.argv[1]](*sys.argv[2:])
