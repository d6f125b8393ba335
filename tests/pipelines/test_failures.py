"""What the UI says of a failure, and whether its command works when it is pasted."""

import errno
import os
import re
import signal
import subprocess

import dagster as dg
import pytest
from dagster._utils.interrupts import capture_interrupts

from tests.pipelines.dagster_support import LOG, SETTINGS
from tests.support import ask, build, only_tables, write_project
from tests.whenwhere.inputs.replacement.nights import Nights, uses
from whenwhere.base.errors import UserError, summarised
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.graph.failures import summarising_errors
from whenwhere.pipelines.graph.shown_commands import with_folder
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project


def pasted(text):
    """Returns the first command as a browser shows it, with runs of spaces as one."""
    return " ".join(re.search(r"(`+)(.+?)\1(?!`)", text)[2].split())


def test_a_refusal_shows_its_summary_and_a_command_that_works_from_anywhere(tmp_path):
    folder = write_project(tmp_path / """o'brien's  "$HOME" `city` *""", SETTINGS, log=LOG)
    start_build(Project(folder))
    refusal = UserError(summarised("zebedee.csv has no time.", "1 file has no column time."))
    with (
        pytest.raises(dg.Failure) as failure,
        summarising_errors("It could not be built", "whenwhere status", folder),
    ):
        raise refusal
    shown = failure.value.description
    assert shown.startswith("It could not be built: 1 file has no column time. `")
    assert "zebedee" not in shown
    done = subprocess.run(pasted(shown), shell=True, cwd="/", capture_output=True, text=True)
    assert "usage_files" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (MemoryError("zebedee"), "the memory ran out"),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "zebedee"), "No space left on device"),
    ],
)
def test_a_lack_of_room_is_named_and_its_file_is_not(tmp_path, error, cause):
    with (
        pytest.raises(dg.Failure, match=cause) as failure,
        summarising_errors("It could not be built", "whenwhere run", tmp_path),
    ):
        raise error
    assert "zebedee" not in failure.value.description


def test_each_command_in_a_message_gets_the_folder_once(tmp_path):
    text = "`whenwhere release --aggregates`, `whenwhere run DIR --drop NAME` or `whenwhere run`"
    once = with_folder(text, tmp_path)
    assert re.sub(r"`\S*whenwhere", "`whenwhere", once.replace(str(tmp_path), "here")) == (
        "`whenwhere release here --aggregates`, `whenwhere run here --drop NAME` or "
        "`whenwhere run here`"
    )
    assert with_folder(once, tmp_path) == once


def test_a_table_that_the_settings_no_longer_give_asks_for_a_reload(tmp_path):
    both = SETTINGS + '[[lifelog.sources]]\npath = "phone.csv"\n'
    job = build_defs(Project(write_project(tmp_path, both, log=LOG))).resolve_job_def(JOB)
    write_project(tmp_path, SETTINGS)
    with pytest.raises(dg.Failure, match="Reload the definitions"):
        job.execute_in_process(asset_selection=[dg.AssetKey("lifelog_files")])


def test_a_run_in_the_ui_says_how_many_rows_it_replaced_and_names_no_file(tmp_path):
    night = Nights(tmp_path)
    night({"zebedee.csv": uses()})
    night.write("zebedee.csv", uses(app="maps"))
    with dg.instance_for_test() as instance:
        job = build_defs(Project(tmp_path)).resolve_job_def(JOB)
        run = job.execute_in_process(
            asset_selection=[dg.AssetKey("usage_files")], instance=instance
        )
        shown = " ".join(entry.user_message for entry in instance.all_logs(run.run_id))
    assert "later files replaced 240 rows of 1 file" in shown
    assert "zebedee" not in shown


def test_a_run_that_is_terminated_between_two_steps_publishes_nothing(tmp_path, monkeypatch):
    def terminating(instance, entry, **options):
        handle(instance, entry, **options)
        if entry.dagster_event and entry.dagster_event.is_step_success:
            signal.raise_signal(signal.SIGINT)

    tables, handle = ("usage_files", "rejected_rows"), dg.DagsterInstance.handle_new_event
    with only_tables():
        build(write_project(tmp_path, SETTINGS, log=LOG), *tables)
    write_project(tmp_path, SETTINGS, log_2=LOG.replace("01-01", "01-02"))
    job = build_defs(Project(tmp_path)).resolve_job_def(JOB)
    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", terminating)
    # As in a run of the UI, the signal waits for the next of our own code.
    with capture_interrupts(), pytest.raises(dg.DagsterExecutionInterruptedError):
        job.execute_in_process(asset_selection=[*map(dg.AssetKey, tables)])
    assert "usage_files" in Project(tmp_path).store.pending_names()
    assert ask(tmp_path, "select file from usage_files").rows() == [("log.csv",)]
