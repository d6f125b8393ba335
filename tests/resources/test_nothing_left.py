"""After `forget` or `keep_days`, no file of the project names what has gone."""

import datetime as dt
import gzip
import io
import re
import shutil
import zipfile
from unittest import mock

import polars as pl
import pyarrow.parquet
import pytest
from filelock import FileLock

from tests.support import ask, build, command, only_tables, write_project
from whenwhere.pipelines.commands.report import write_person_page
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project
from whenwhere.tables import TABLES

TOP = 'timezone = "UTC"\nshards = 2\nkeep_days = 22\n'
SETTINGS = {
    "usage": TOP + '[usage]\npath = "raw/*.csv"\n[usage.aum]\nsweeps = 2\n',
    "lifelog": TOP + '[usage.aum]\nsweeps = 2\n[[lifelog.sources]]\npath = "raw/*.csv"\n',
}
# Whoever is `early` has only the first day, and whoever is `quits` is forgotten.
LATITUDES = {"ann": 10.5, "bob": 11.5, "cyd": 12.5, "zqearly": 61.625, "zqquits": 62.875}


def day(kind, number):
    """Each user has a tower, an app and a position of their own, which begin with their name."""
    date, lines = dt.date(2024, 1, 1) + dt.timedelta(number), []
    for user, latitude in LATITUDES.items():
        for minute in range(0, 60 if number or user != "zqearly" else 180, 10):
            start = f"{user},{date} {9 + minute // 60}:{minute % 60:02}"
            if kind == "usage":
                lines += [f"{start},{user}tower,{user}app"]
            else:
                lines += [f"{start},location,,{latitude},20", f"{start}:30,app,{user}app,,"]
    columns = "location_id,app_id" if kind == "usage" else "sensor,value,latitude,longitude"
    kept = (line for line in lines if not (number and "zqearly" in line))
    return "\n".join([f"user_id,time,{columns}", *kept])


def night(folder, kind, numbers, *tables):
    files = {f"raw/{number}.csv": day(kind, number) for number in numbers}
    build(write_project(folder, SETTINGS[kind], files=files), *tables)
    shutil.rmtree(folder / "raw")


@pytest.fixture(scope="module", autouse=True)
def with_two_folds():
    """Each fold fits every predictor, and what the scores keep is the same for any number."""
    with mock.patch("whenwhere.usage.predict.evaluation._FOLDS", 2):
        yield


def content(path):
    """Decodes Parquet with its metadata, and unpacks indexes and NumPy's wide letters."""
    raw = path.read_bytes()
    if path.suffix == ".gz":
        return gzip.decompress(raw)
    if raw.startswith(b"PAR1"):
        metadata = pyarrow.parquet.read_metadata(io.BytesIO(raw)).metadata
        return f"{pl.read_parquet(raw).write_json()}{metadata}".encode()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            raw = b"".join(map(archive.read, archive.namelist()))
    return raw.replace(b"\0", b"")


def holding(folder, user):
    """Returns the top three folders of each file that has the name or the position of a user."""
    signs = re.compile(rf'{user}|latitude":{LATITUDES[user] - 1e-9:.2f}'.encode()[:-1])
    paths = (path for path in folder.rglob("*") if path.is_file())
    found = (path for path in paths if user in path.name or signs.search(content(path)))
    return {"/".join(path.relative_to(folder).parts[:3]) for path in found}


@pytest.fixture(scope="module", params=SETTINGS)
def built(request, shared_folder):
    """Has every table, a scored night, people's pages, and the leavings of a killed run."""
    folder, kind = shared_folder / f"nothing left of {request.param}", request.param
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            fill(folder, kind)
    return folder, kind


def fill(folder, kind):
    folder.mkdir()
    with only_tables():
        night(folder, kind, range(21), "predictions")
    night(folder, kind, [21])
    for user in ("ann", "zqearly", "zqquits"):
        write_person_page(Project(folder), user)
    store = folder / ".whenwhere"
    records, uncommitted = store / "data/usage_records", shutil.ignore_patterns("index*", "commit*")
    shutil.copytree(store / "data/user_patterns", store / "pending/user_patterns")
    shutil.copytree(records, store / "pending/usage_records", ignore=uncommitted)
    shutil.copytree(records, store / "scratch/patterns/unfinished")
    places = {"data/fitted_records", "scratch/patterns", "pending/user_patterns"}
    for user in ("zqearly", "zqquits"):
        found = {place.removeprefix(".whenwhere/") for place in holding(folder, user)}
        assert found > {*places, "pending/usage_records"}
        assert any(place.startswith("pages/") for place in found)


@pytest.fixture
def project(built, tmp_path, with_catalog):
    return shutil.copytree(built[0], tmp_path / "project"), built[1]


def test_a_forgotten_user_leaves_no_id_location_or_app(project):
    folder, _ = project
    scores = ask(folder, "select target, top1 from prediction_history order by all")
    command("forget", folder, "zqquits")
    assert holding(folder, "zqquits") == set()
    assert ask(folder, "select target, top1 from prediction_history order by all").equals(scores)


def test_nothing_expired_outlasts_a_whole_night(project):
    """Less than a tenth of the rows change, which alone would leave the models as they were."""
    folder, kind = project
    night(folder, kind, [22])
    assert holding(folder, "zqearly") == set()
    assert ask(folder, "select count(distinct local_date) from prediction_history").item() == 2
    assert b"ann" in next(folder.glob(".whenwhere/pages/ann*")).read_bytes()


def test_nothing_expired_outlasts_a_night_that_only_reads_the_files(project):
    folder, kind = project
    night(folder, kind, [22], f"{kind}_files")
    assert holding(folder, "zqearly") == set()
    carried = pl.read_parquet(folder / ".whenwhere/data/fitted_records/*.parquet")
    assert set(carried["bin_start"].dt.day()) == set(range(2, 23))
    build(folder, "prediction_history")
    assert ask(folder, "select count(distinct local_date) from prediction_history").item() == 2


@pytest.mark.usefixtures("without_dagster")
def test_expiry_reaches_the_sums_of_a_table_that_it_has_deleted(tmp_path):
    def first_day():
        return pl.read_parquet(tmp_path / ".whenwhere/data/app_sums/*.parquet")["local_date"].min()

    night(tmp_path, "usage", range(22), "app_features")
    for number in (22, 23):
        night(tmp_path, "usage", [number], "usage_files")
        assert first_day() == dt.date(2024, 1, number - 20)


@pytest.mark.usefixtures("without_dagster")
def test_expiry_reaches_a_page_in_a_project_without_a_report(tmp_path):
    night(tmp_path, "usage", range(22), "usage_files")
    write_person_page(Project(tmp_path), "zqearly")
    night(tmp_path, "usage", [22], "usage_files")
    assert holding(tmp_path, "zqearly") == set()
    page = write_person_page(Project(tmp_path), "ann")
    build(tmp_path, "usage_files")
    assert page.exists()


@pytest.mark.usefixtures("without_dagster")
def test_a_run_that_leaves_out_a_shard_deletes_it_only_if_it_has_expired_rows(tmp_path):
    def shards():
        return len(Project(tmp_path).warehouse.index(TABLES["usage_log"]).shards)

    night(tmp_path, "usage", range(21), "usage_log")
    for number, left in ((21, 2), (22, 1)):
        write_project(
            tmp_path, SETTINGS["usage"], files={f"raw/{number}.csv": day("usage", number)}
        )
        run(Project(tmp_path), ["usage_log"], ["1"])
        assert shards() == left
    assert holding(tmp_path, "zqearly") == set()
