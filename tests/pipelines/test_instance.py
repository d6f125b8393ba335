"""The history that the UI shows names nobody, while the terminal gets every detail."""

import re
import traceback

import dagster as dg
import polars as pl
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
)

from tests.support import snapshot, start, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import all_shards
from whenwhere.pipelines import definitions
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.execution import execute
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.instance import PROJECT_VARIABLE, open_instance
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project

SETTINGS = """timezone = "UTC"
shards = 1
[lifelog]
labels = "zebedee_labels.csv"
[[lifelog.sources]]
path = "gps/*.csv"
sensor = "location"
"""
FIXES = "user_id,time,latitude,longitude\n" + "".join(
    f"zebedee,2024-01-01 {9 + n // 60:02}:{n % 60:02},47.123456,8.654321\n" for n in range(200)
)
FILES = {
    "gps/zebedee.csv": FIXES,
    "gps/zebedee_again.csv": FIXES + "zebedee,2024-01-01 13:00,47.123456,8.654321\n",
    "zebedee_labels.csv": "user_id,place_id,label\n"
    + "".join(f"zebedee,{number},Clinic\n" for number in range(70, 77)),
}
PLANTED = re.compile(rb"zebedee|47\.123456|8\.654321|Clinic")


@pytest.fixture
def folder(tmp_path):
    return write_project(tmp_path, SETTINGS, files=dict(FILES))


def history(folder):
    """Every byte of it, once it is seen to hold nothing that was planted."""
    files = snapshot(folder / ".whenwhere/dagster")
    assert [path for path, content in files.items() if PLANTED.search(content)] == []
    return b"".join(files.values()).decode(errors="replace")


def test_warnings_reach_the_terminal_alone(folder):
    warnings = " ".join(run(Project(folder), ["diary"]).warnings)
    assert "gps/zebedee_again.csv" in warnings
    assert "zebedee_labels.csv line 8" in warnings
    shown = history(folder)
    for summary, table in (("1 overlap of files", "lifelog_files"), ("in 7 labels", "diary")):
        command = rf"`\S*whenwhere run {re.escape(str(folder))} --select {table}`"
        assert re.search(f"{summary}. {command} gives the details", shown)


def test_a_refused_file_shows_its_cause(folder):
    write_project(folder, SETTINGS, files={"gps/zebedee.csv": FIXES.replace("2024-", "zebedee")})
    with start("run", folder, "--select", "lifelog_files") as process:
        message = process.communicate()[1]
    assert ("gps/zebedee.csv" in message, "Traceback" in message) == (True, False)
    assert re.search("lifelog_files could not be built: .* cannot be used", history(folder))


@pytest.mark.parametrize("kind", [UserError, OSError, KeyError, pl.exceptions.PanicException])
def test_no_error_cause_or_output_of_a_step_is_recorded(folder, monkeypatch, capfd, kind):
    user = FIXES.splitlines()[1]

    def fail(*_):
        print(user, flush=True)
        raise kind(user) from ValueError(user)

    started = start_build(Project(folder))
    monkeypatch.setattr(started, "update", fail)
    try:
        raise LookupError(user)
    except LookupError:
        with pytest.raises(UserError if kind is OSError else kind, match="zebedee"):
            execute(started, [started.recipes["lifelog_files"]], all_shards(1))
    assert user in capfd.readouterr().out
    assert f"whenwhere run {folder} --select lifelog_files` gives them" in history(folder)


def test_the_sensor_a_run_and_loading_keep_a_mistake_in_the_settings_to_themselves(
    folder, monkeypatch
):
    defs = build_defs(start_build(Project(folder)).project)
    write_project(folder, SETTINGS.replace("gps/*", "zebedee/*"))
    context = dg.build_sensor_context(definitions=defs)
    with start("status", folder) as process:
        assert "zebedee" in process.communicate()[1]
    for settings, shown in {
        SETTINGS.replace("gps/*", "zebedee/*"): "could not be listed",
        SETTINGS.replace("= 1", '= "zebedee"'): r"mistake in shards \(Input should be a valid int",
        SETTINGS.replace("UTC", "zebedee"): "mistake in timezone",
        SETTINGS + "columns = { zebedee = 1 }": "mistake in lifelog.sources",
        SETTINGS + "[zebedee]\n[zebedee]\n": r"not valid TOML \(at line 9,",
    }.items():
        write_project(folder, settings)
        with pytest.raises(dg.Failure, match=f"{shown}.*whenwhere status") as failure:
            defs.resolve_sensor_def("changed_inputs").evaluate_tick(context)
        assert "zebedee" not in str(failure.value)
        assert failure.value.__context__ is failure.value.__cause__ is None

    with open_instance(Project(write_project(folder, SETTINGS))) as instance:
        write_project(folder, "zebedee = 1\n" + SETTINGS)
        defs.resolve_job_def(JOB).execute_in_process(
            instance=instance, asset_selection=[dg.AssetKey("lifelog_files")], raise_on_error=False
        )
    assert "whenwhere.toml has a mistake in its top level" in history(folder)

    monkeypatch.setenv(PROJECT_VARIABLE, str(folder))
    with pytest.raises(dg.Failure, match="whenwhere status") as failure:
        definitions.defs()
    assert "zebedee" not in "".join(traceback.format_exception(failure.value))


def test_an_earlier_history_is_set_aside_and_a_stopped_schedule_stays_stopped(folder):
    home = start_build(Project(folder)).project.store.folder / "dagster"
    home.mkdir()
    with dg.DagsterInstance.local_temp(str(home), {"telemetry": {"enabled": False}}) as earlier:
        earlier.report_runless_asset_event(dg.AssetObservation("diary", description="zebedee"))
        earlier.add_instigator_state(stopped_schedule())
    with open_instance(Project(folder)) as instance:
        assert instance.all_instigator_state() == [stopped_schedule()]
    history(folder)
    (kept,) = home.parent.glob("dagster-until-*")
    assert any(map(PLANTED.search, snapshot(kept).values()))


def stopped_schedule():
    location = RegisteredCodeLocationOrigin("pipelines.definitions")
    origin = RemoteRepositoryOrigin(location, "__repository__").get_instigator_origin("nightly")
    data = ScheduleInstigatorData("30 3 * * *")
    return InstigatorState(origin, InstigatorType.SCHEDULE, InstigatorStatus.STOPPED, data)
