"""Times one log of fixes as one file and as daily files, and then the arrival of one more.

python benchmarks/speed/files.py [--files 1 2000 20000] [--format gpx] [--select lifelog_actions]
"""

import argparse
import datetime as dt
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

FIXES_A_DAY, DAYS = 100, 2000
GPX_POINT = '<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>'


def fixes(user_days: int) -> pl.DataFrame:
    """Commutes between a home and an office. Each further 2,000 days are another user's."""
    user_day, step = np.divmod(np.arange(user_days * FIXES_A_DAY), FIXES_A_DAY)
    user, day = np.divmod(user_day, DAYS)
    noise = np.random.default_rng(0).normal(0, 1e-4, (2, len(day)))
    is_at_work = (step > 35) & (step < 70)
    seconds = pl.Series(day * 86_400 + step * 86_400 // FIXES_A_DAY)
    times = pl.lit(dt.datetime(2015, 1, 1)) + pl.duration(seconds=seconds)
    return pl.select(
        user_id=pl.format("u{}", pl.Series(user)),
        time=times.dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        latitude=pl.Series(48.85 + 0.03 * is_at_work + noise[0]).round(6),
        longitude=pl.Series(2.35 + 0.01 * user + noise[1]).round(6),
    )


def write(rows: pl.DataFrame, logs: Path, name: str, suffix: str) -> None:
    """One file, in the folder of the first row's user."""
    path = logs / rows["user_id"][0] / f"{name}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == "gpx":
        points = rows.select(pl.format(GPX_POINT, "latitude", "longitude", "time")).to_series()
        path.write_text("\n".join(["<gpx><trk><trkseg>", *points, "</trkseg></trk></gpx>"]))
    else:
        rows.drop("user_id").write_csv(path)


def make_project(folder: Path, file_count: int, suffix: str) -> None:
    """With one file, it holds the rows that 2,000 files would."""
    rows = fixes(DAYS if file_count == 1 else file_count)
    for part in rows.iter_slices(rows.height // file_count):
        write(part, folder / "logs", part["time"][0][:10], suffix)
    kind = 'format = "gpx"' if suffix == "gpx" else 'sensor = "location"'
    (folder / "whenwhere.toml").write_text(
        f'timezone = "Europe/Paris"\n[[lifelog.sources]]\n'
        f'path = "logs/{{user_id}}/*.{suffix}"\n{kind}\n'
    )


def timed(folder: Path, *arguments: str) -> str:
    """The wall-clock and CPU seconds of a command."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["whenwhere", *arguments], cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{time.perf_counter() - started:.1f} s ({cpu_s:.1f} s of CPU)"


def main() -> None:
    """Prints a row of a Markdown table for each number of files."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[1, 2000, 20_000])
    parser.add_argument("--format", choices=["csv", "gpx"], default="csv")
    parser.add_argument("--select", help="a table to build, in place of all")
    options = parser.parse_args()
    run = ["run", *(["--select", options.select] if options.select else [])]
    print("| Files | First run | One more file | `status` |\n|---|---|---|---|")
    for file_count in options.files:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            make_project(folder, file_count, options.format)
            first = timed(folder, *run)
            next_day = str(dt.date(2015, 1, 1) + dt.timedelta(DAYS))
            night = fixes(1).head(2).with_columns(pl.col("time").str.replace("^.{10}", next_day))
            write(night, folder / "logs", next_day, options.format)
            later, status = timed(folder, *run), timed(folder, "status")
            print(f"| {file_count:,} | {first} | {later} | {status} |")


if __name__ == "__main__":
    main()
