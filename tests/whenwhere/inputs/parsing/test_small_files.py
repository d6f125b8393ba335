import gzip
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.inputs.discovery.sources import list_inputs
from whenwhere.inputs.parsing import small_files
from whenwhere.inputs.parsing.cleaning import clean_batches
from whenwhere.settings.loading import load_settings

SETTINGS = """timezone = "Europe/Paris"
[[lifelog.sources]]
path = "logs/{user_id}/*"
"""
# Each file draws from one list, so that what holds for one file is wrong for the next.
TIMES = [
    ["2024-10-27 02:10:00", "2024-10-27 02:30:00", "2024-10-27 02:50:00", "2024-10-27 03:10:00"],
    ["2024-10-27 02:20:00", "2024-10-27 02:40:00", "2024-10-27T02:45:00", "2024-10-27 01:00:00"],
    ["2024-03-01T10:00:00Z", "2024-03-1  10:00:00", "2024-03-01 23:59:60", "", "soon"],
    ["2024030110", "2024030111"],
    ["2024030110", "2024999999", "1709287200"],
]
NUMBERS = [["1.200", "15"], ["1.200", "3,5"], ["NA", "12 m", "x"]]
ZONES = ["", "Europe/Paris", "Europe/Berlin", "+02:00"]
ODD_LINES = ["", "   ", "too,few", "\ufeffa;b", "a,b,c,d,e,f,g,h"]


def random_file(rng, odd_lines):
    mark, quote = rng.choice(",;;"), rng.choice(["", '"'])
    times, numbers, width = rng.choice(TIMES), rng.choice(NUMBERS), rng.choice([3, 4])
    lines = ["A title"] * rng.randrange(2)
    lines.append(mark.join(["time", "value", "accuracy_m", "timezone"][:width]))
    for _ in range(rng.randrange(7)):
        cells = rng.choice(times), rng.choice(["café", "b"]), rng.choice(numbers), rng.choice(ZONES)
        lines.append(mark.join(f"{quote}{cell}{quote}" for cell in cells[:width]))
        if rng.random() < 0.1:
            lines.append(rng.choice(odd_lines))
    ending = rng.choice(["\n", "\r\n", "\r"])
    return (rng.choice(["", "\ufeff"]) + ending.join(lines) + ending * rng.randrange(3)).encode()


def planned(folder, contents, settings=SETTINGS + 'sensor = "wifi"'):
    write_project(folder, settings)
    for name, content in contents.items():
        path = folder / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return list_inputs(folder, load_settings(folder), "lifelog.sources").files


def assert_as_alone(files):
    """Returns the number of batches that the files took together."""
    together = list(small_files.clean_files(files))
    alone = [
        batch.with_columns(position=pl.lit(position, pl.Int64))
        for position, file in enumerate(files)
        for batch in clean_batches(file.path, file.plan)
    ]
    assert_frame_equal(pl.concat(together), pl.concat(alone))
    return len(together)


@pytest.mark.parametrize("seed", range(2))
def test_files_give_together_what_each_gives_alone(tmp_path, seed):
    rng = random.Random(seed)
    names = [f"u{n // 20}/{n}.csv{rng.choice(['', '.gz'])}" for n in range(50)]
    files = planned(tmp_path, {name: random_file(rng, ODD_LINES) for name in names})
    assert assert_as_alone(files) == 1


def test_a_stray_quote_swallows_nothing_of_the_next_file(tmp_path):
    rng, quotes = random.Random(0), ['2024030110,"a,1', '2024030110;"a\nb";1', '2024030110,a"b,"1']
    assert_as_alone(planned(tmp_path, {f"u/{n}.csv": random_file(rng, quotes) for n in range(30)}))


def test_each_file_settles_its_own_order_of_day_and_month(tmp_path):
    def dated(*dates):
        return "\n".join(["time,value", *(f"{date}/2024 10:00,a" for date in dates)]).encode()

    contents = {"u/1.csv": dated("3/4", "13/4"), "u/2.csv": dated("3/4", "3/14")}
    rows = pl.concat(small_files.clean_files(planned(tmp_path, contents)))
    assert rows["time"].dt.month().to_list() == [4, 4, 3, 3]
    with pytest.raises(UserError, match=r"logs/u/3\.csv has dates such as 3/4/2024"):
        list(small_files.clean_files(planned(tmp_path, {"u/3.csv": dated("3/4")})))


def test_tracks_are_cleaned_together_and_a_broken_one_is_named(tmp_path):
    point = '<trkpt lat="48.{0}" lon="2.3"><time>2024-03-0{0}T10:00:00Z</time></trkpt>\n'
    contents = {
        f"u{n % 2}/{n}.gpx": f"<gpx><trk>{point.format(n) * n}</trk></gpx>".encode()
        for n in range(1, 6)
    }
    settings = SETTINGS + 'format = "gpx"'
    assert assert_as_alone(planned(tmp_path, contents, settings)) == 1
    files = planned(tmp_path, {"u1/3.gpx": contents["u1/3.gpx"][:-3]}, settings)
    rows = pl.concat(small_files.clean_files(files))
    assert rows["position"].to_list() == [0] * 2 + [1] * 4 + [2, 3] + [4] * 5
    assert rows.filter(position=3)["reason"].item().startswith("is not valid XML")


def test_files_with_only_a_header_give_no_rows(tmp_path):
    files = planned(tmp_path, {"u/1.csv": b"time,value", "u/2.csv": b"time,value\n"})
    assert pl.concat(small_files.clean_files(files)).is_empty()
