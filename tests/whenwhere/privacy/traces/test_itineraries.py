"""Invented people against planted ones, at an ε so high that the model and not the noise shows."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import write_project
from tests.whenwhere.privacy.traces.town import LOCATIONS, PUBLIC, commuter_rows, seeded_release_of
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.release import Release
from whenwhere.resources.project import Project

HOUR, PLACE = pl.col("local_time").dt.hour(), pl.col("location_id")
SETTINGS = """timezone = "UTC"
[usage]
path = "log.csv"
apps = "apps.csv"
[privacy]
public_side_tables = true
"""
DAY = ("user_id", "local_date")


@pytest.fixture(scope="module", params=[PUBLIC, {}], ids=["by distance", "by pairs"])
def traces(request):
    release = seeded_release_of(commuter_rows(400), epsilon=500, public=request.param)
    return InventedPeople(release, 0).traces(np.arange(400))


def share(traces, condition):
    return traces.select(condition.mean()).item()


def test_days_are_as_full_as_the_real_ones_and_no_bin_is_used_twice(traces):
    days = traces.group_by(DAY).agg(pl.len(), hours=HOUR.n_unique())
    # A release knows only that each has 86 to 129 records, of which a week has room for 112.
    assert days["len"].mean() == pytest.approx((86 + 112) / 2 / 7, abs=1)
    assert days["len"].equals(days["hours"])


def test_people_stay_and_keep_to_their_district(traces):
    """Real people move in 10 of their 105 steps. Rows in a random order would in about 48."""
    assert share(traces, (PLACE.shift() != PLACE).over(DAY)) == pytest.approx(0.1, abs=0.06)
    assert share(traces, PLACE.str.head(1).n_unique().over("user_id") == 1) > 0.95


def test_working_days_differ_and_apps_follow(traces):
    at_office, is_weekend = PLACE.str.ends_with("0"), pl.col("local_date").dt.weekday() > 5
    midday = traces.filter(HOUR.is_between(11, 15))
    assert share(midday.filter(~is_weekend), at_office) > 0.7
    assert share(midday.filter(is_weekend), at_office) < 0.2
    # Over 40 releases this was 0.139 ± 0.011 by distance, with 7 above 0.15, and 0.116 ± 0.008 by
    # pairs. The noise has no seed, so the bound is over five standard deviations away.
    assert share(traces.filter(HOUR >= 20), at_office) < 0.2
    assert share(traces, at_office == (pl.col("app_id") == "mail")) > 0.9


def test_moves_are_as_short_as_the_real_ones():
    """Real people walk up and down their street, and so end up five times as far as a move goes."""
    street = [0, 0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0]
    rows = [
        (f"u{user}", 176 + hour, f"{'ns'[user % 2]}{place}", "mail", 1)
        for user in range(400)
        for hour, place in enumerate(street)
    ]
    traces = InventedPeople(seeded_release_of(rows, epsilon=500), 0).traces(np.arange(400))
    position = PLACE.replace_strict(LOCATIONS["location_id"], range(12))
    moves = traces.select(length=position.diff().abs().over(DAY)).filter(pl.col("length") > 0)
    assert share(moves, pl.col("length") == 1) > 0.8


@pytest.mark.parametrize("name", ["public_lists", "selected_lists"])
def test_a_release_without_statistics_of_movement_gives_its_traces_and_export(name, tmp_path):
    """Commits cb775e5 and 5656045 drew these two, from `town_rows(600)` at ε = 9."""
    stored = Path(__file__).with_name(f"release_with_{name}.json")
    project = Project(write_project(tmp_path / "project", SETTINGS))
    project.ledger.count_path.parent.mkdir(exist_ok=True)
    project.ledger.add(Release.model_validate_json(stored.read_bytes()), "")
    shutil.copy(stored, project.ledger.folder / "0001.json")
    export_releases(project, tmp_path / "out", "parquet")
    assert "no statistics of movement" in (tmp_path / "out/DATASHEET.md").read_text()
    traces = pl.read_parquet(tmp_path / "out/synthetic_traces.parquet")
    assert traces["user_id"].n_unique() == pytest.approx(600, abs=20)
    # Over 20 seeds this was 0.877 to 0.911 with public lists, and 0.917 to 0.931 with selected.
    # The noise in each stored release gives some unused hours a share of the records.
    assert share(traces, HOUR.is_in([6, 12, 21])) > (0.85 if name == "public_lists" else 0.9)
    assert share(traces, PLACE.str.ends_with("0") == (HOUR == 12)) > 0.8
    assert share(traces, (pl.col("app_id") == "mail") == (HOUR == 12)) > 0.8
