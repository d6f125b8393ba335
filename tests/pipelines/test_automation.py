"""When the sensor starts a run, and when it must not."""

from tests.pipelines.dagster_support import LOG, SETTINGS, sensor_tick
from tests.support import build, write_project


def test_the_sensor_tries_each_state_of_the_files_and_settings_once(tmp_path):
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
    write_project(tmp_path, SETTINGS + "bin_minutes = 60")
    assert (len(requests(1)), len(requests(2))) == (1, 0)
