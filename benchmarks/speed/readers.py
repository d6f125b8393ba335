"""Times `read_lifelog` on one file of fixes, against the bare parser of the file's format.

Usage: python benchmarks/speed/readers.py [FORMAT...] [--fixes N].
FIT is timed only if it is named, since its decoder takes half a minute for a million fixes.
"""

import argparse
import struct
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.parsers import expat

import duckdb
import fitdecode
import numpy as np
import polars as pl
from files import FIXES_A_DAY, fixes
from ingest import timed

import whenwhere as ww

# The start of a file, a point with its fields in braces, and the end.
TEXTS = {
    "gpx": (
        '<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>',
        '<trkpt lat="{latitude}" lon="{longitude}"><ele>35.2</ele><time>{time}</time></trkpt>',
        "</trkseg></trk></gpx>",
    ),
    "tcx": (
        '<TrainingCenterDatabase><Activities><Activity Sport="Other"><Lap><Track>',
        "<Trackpoint><Time>{time}</Time><Position><LatitudeDegrees>{latitude}</LatitudeDegrees>"
        "<LongitudeDegrees>{longitude}</LongitudeDegrees></Position>"
        "<AltitudeMeters>35.2</AltitudeMeters></Trackpoint>",
        "</Track></Lap></Activity></Activities></TrainingCenterDatabase>",
    ),
    "kml": (
        '<kml xmlns:gx="http://www.google.com/kml/ext/2.2"><Placemark><gx:Track>',
        "<when>{time}</when><gx:coord>{longitude} {latitude} 35.2</gx:coord>",
        "</gx:Track></Placemark></kml>",
    ),
}
RUNS = 3
FIT_EPOCH_S = 631_065_600


def write_text(rows: pl.DataFrame, path: Path) -> None:
    start, point, end = TEXTS[path.suffix[1:]]
    points = (point.format(**row) for row in rows.iter_rows(named=True))
    path.write_text("\n".join([start, *points, end]))


def write_fit(rows: pl.DataFrame, path: Path) -> None:
    """One definition of a record with a time and a position, and then the records."""
    records = np.zeros(rows.height, "u1, <u4, <i4, <i4")
    records["f1"] = rows["time"].str.to_datetime(time_zone="UTC").dt.epoch("s") - FIT_EPOCH_S
    records["f2"], records["f3"] = rows.select(pl.col("latitude", "longitude") / 180 * 2**31)
    definition = struct.pack("<3BH10B", 0x40, 0, 0, 20, 3, 253, 4, 0x86, 0, 4, 0x85, 1, 4, 0x85)
    messages = definition + records.tobytes()
    content = struct.pack("<BBHI4s", 12, 16, 2100, len(messages), b".FIT") + messages
    path.write_bytes(content + struct.pack("<H", fitdecode.utils.compute_crc(content)))


def read_with_duckdb(path: Path) -> None:
    duckdb.connect().execute("create table fixes as from read_csv(?)", [str(path)])


def pass_of_expat(path: Path) -> None:
    """Checks the syntax, and hands nothing to Python."""
    with path.open("rb") as file:
        expat.ParserCreate().ParseFile(file)


def pass_of_fitdecode(path: Path) -> None:
    for _ in fitdecode.FitReader(path):
        pass


FORMATS: dict[str, tuple[Callable[[pl.DataFrame, Path], None], Callable[[Path], None]]] = {
    "csv": (pl.DataFrame.write_csv, read_with_duckdb),
    **dict.fromkeys(TEXTS, (write_text, pass_of_expat)),
    "fit": (write_fit, pass_of_fitdecode),
}


def main() -> None:
    """Prints a row of a Markdown table for each format, with the best of some runs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=["csv", *TEXTS])
    parser.add_argument("--fixes", type=int, default=1_000_000)
    options = parser.parse_args()
    print("| Format | Fixes | Bare parser | `read_lifelog` | Ratio |\n|---|---|---|---|---|")
    for name in options.formats:
        write, parse = FORMATS[name]
        rows = one_persons_fixes(options.fixes)
        with tempfile.TemporaryDirectory() as folder:
            # Imports, and the map of time zones, are not timed.
            write(rows.head(1000), path := Path(folder, f"fixes.{name}"))
            ww.read_lifelog(path)
            write(rows, path)
            sides = partial(parse, path), partial(ww.read_lifelog, path)
            runs = 1 if name == "fit" else RUNS
            bare, ours = np.min([[*map(timed, sides)] for _ in range(runs)], axis=0)
        cells = (
            f"{wall:.2f}{unit} ({cpu:.2f}{unit} of CPU)"
            for (wall, cpu), unit in ((bare, " s"), (ours, " s"), (ours / bare, ""))
        )
        print(f"| {name} | {rows.height:,} | {' | '.join(cells)} |", flush=True)


def one_persons_fixes(count: int) -> pl.DataFrame:
    """Commutes, with a fix every 30 s."""
    rows = fixes(count // FIXES_A_DAY)
    times = pl.datetime(2024, 1, 1) + pl.duration(seconds=30 * pl.int_range(pl.len()))
    return rows.select(
        times.dt.to_string("%Y-%m-%dT%H:%M:%SZ").alias("time"), "latitude", "longitude"
    )


if __name__ == "__main__":
    main()
