"""When the sensor starts a run, and when it must not."""

from pipelines.graph import JOB, build_defs
from resources.project import Project
from tests.pipelines.dagster_support import SETTINGS, sensor_tick
from tests.support import build, write_project

LOG = "user_id,time,location_id,app_id\nann,2024-01-01,l,a\n"


def test_the_sensor_tries_each_state_once_and_a_waiting_release_is_no_work(tmp_path):
    cursor = None

    def requests(ticks):
        nonlocal cursor
        found = []
        for _ in range(ticks):
            tick = sensor_tick(tmp_path, cursor)
            cursor = tick.cursor
            found += tick.run_requests
        return found

    build(write_project(tmp_path, SETTINGS, log=LOG), "usage_log")
    # Nothing comes of the first request, as if its run had failed.
    assert (len(requests(1)), len(requests(1)), len(requests(2))) == (0, 1, 0)
    write_project(tmp_path, SETTINGS + 'method = "paper"')
    (request,) = requests(2)
    job = build_defs(Project(tmp_path)).resolve_job_def(JOB)
    job.execute_in_process(tags=request.tags, asset_selection=request.asset_selection)
    assert "Every table is built" in sensor_tick(tmp_path, None).skip_message
    assert requests(1) == []
    write_project(tmp_path, SETTINGS + "bin_minutes = 60")
    assert requests(2) == []
    assert not (tmp_path / "whenwhere.releases").exists()
