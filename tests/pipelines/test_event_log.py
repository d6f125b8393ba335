import threading

import dagster as dg

from whenwhere.pipelines.event_log import with_lasting_connections


def test_the_live_log_shows_a_step_while_it_runs(tmp_path):
    seen = threading.Event()

    def on_event(entry, _cursor):
        if entry.user_message == "half way":
            seen.set()

    @dg.op
    def step(context):
        ui.watch_event_logs(context.run_id, None, on_event)
        context.log.info("half way")
        assert seen.wait(timeout=30)

    @dg.job
    def job():
        step()

    with (
        dg.DagsterInstance.local_temp(str(tmp_path)) as instance,
        dg.DagsterInstance.local_temp(str(tmp_path)) as ui,
        with_lasting_connections(),
    ):
        assert job.execute_in_process(instance=instance).success
