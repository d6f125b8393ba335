"""A feed that is released day by day."""

import datetime as dt

import dagster as dg
import pytest

from tests.support import ask, command, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import all_shards
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.pipelines.commands.release import NextRelease
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.pipelines.graph.automation import UNATTENDED, shard_range
from whenwhere.pipelines.registry import plan_for, recipes_for
from whenwhere.resources.engine.lineage import with_ancestors
from whenwhere.resources.engine.step import Step
from whenwhere.resources.project import Project
from whenwhere.resources.release_dates import due_periods

SETTINGS = """timezone = "UTC"
shards = 1
[usage]
path = "log*.csv"
zones = "zones.csv"
[privacy]
period = "day"
epsilon = 8.0
"""


def calls(day):
    rows = (f"u{n},2024-01-0{day} {hour}:10,t1\n" for n in range(200) for hour in (10, 20))
    return "user_id,time,location_id\n" + "".join(rows)


def scheduled_run(folder):
    project, (shard,) = Project(folder), all_shards(1)
    recipes = recipes_for(project.settings, project.usage_kind)
    names = with_ancestors("private_presence", recipes) | with_ancestors("releases", recipes)
    build_defs(project).resolve_job_def("build_all").execute_in_process(
        asset_selection=[*map(dg.AssetKey, names)],
        tags=shard_range(shard, shard) | {UNATTENDED: "true"},
    )


@pytest.mark.usefixtures("without_dagster")
def test_the_schedule_draws_each_finished_day_once_and_no_other_run_does(tmp_path):
    zones = "location_id,zone_id\nt1,north\n"
    folder = write_project(tmp_path / "p", SETTINGS, log1=calls(1), zones=zones)
    planned = NextRelease(Project(folder), None, None, of_aggregates=True)
    assert "It is of 2024-01-01 to 2024-01-01" in planned.announcement()
    planned.draw()
    write_project(folder, SETTINGS, log2=calls(2), log3=calls(3))
    run(Project(folder), ["private_presence", "releases"], is_unattended=True)
    assert len(Project(folder).ledger.entries()) == 1

    write_project(folder, SETTINGS, log4=calls(4))
    scheduled_run(folder)
    drawn = ask(folder, "select day(first_date), day(last_date), period_epsilon from releases")
    assert drawn.rows() == [(1, 1, 8), (2, 2, 8), (3, 3, 8)]
    assert ask(folder, "select distinct day(local_date) from private_presence").rows() == [(3,)]
    write_project(folder, SETTINGS, log5=calls(3).replace(",t1", ":30,t1"))
    scheduled_run(folder)
    assert len(Project(folder).ledger.entries()) == 3

    out = tmp_path / "out"
    command("export", folder, out, "--format", "csv", "--from", "2024-01-02", "--to", "2024-01-02")
    assert "2024-01-02" in (out / "private_presence.csv").read_text()
    assert "within one day" in (out / "DATASHEET.md").read_text()
    write_project(folder, SETTINGS.replace('period = "day"', ""))
    with pytest.raises(UserError, match="count as personal data: the total ε is"):
        export_releases(Project(folder), out, "csv")


@pytest.mark.usefixtures("without_dagster")
def test_only_a_release_that_was_asked_for_under_the_period_starts_a_feed(tmp_path):
    zones, weekly = "location_id,zone_id\nt1,north\n", SETTINGS.replace('"day"', '"week"')
    folder = write_project(
        tmp_path, weekly, log1=calls(1), log2=calls(2), log3=calls(3), zones=zones
    )
    with pytest.raises(UserError, match="no whole week yet"):
        NextRelease(Project(folder), None, None, of_aggregates=True)
    first = dt.date(2024, 1, 1)
    NextRelease(Project(folder), first, first, of_aggregates=True).draw()

    def due(settings):
        plan = plan_for(Project(write_project(folder, settings)))
        return due_periods(Step(plan, plan.recipes["releases"], None), "aggregates")

    assert due(SETTINGS) == []
    NextRelease(Project(folder), first, first, of_aggregates=True).draw()
    assert due(SETTINGS) == [(dt.date(2024, 1, 2),) * 2]
    assert due('skip = ["private_presence"]\n' + SETTINGS) == []
    assert due(SETTINGS + "draw_finished_periods = false") == []
