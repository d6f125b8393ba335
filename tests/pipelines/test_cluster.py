import os
import signal
import threading
import time

import pytest
from distributed import LocalCluster

from tests.support import assert_same_tables, build, copy_inputs, write_project
from whenwhere.errors import UserError
from whenwhere.tables import TABLES


def test_a_cluster_builds_the_same_tables_though_a_worker_is_killed(city, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(2, local_directory=tmp_path / "dask", **options) as cluster:
        settings = f'shards = 3\nscheduler = "{cluster.scheduler_address}"\n'
        folder, victim = copy_inputs(city, tmp_path / "city", settings), cluster.workers[0].pid

        def kill_during_the_fit():
            while not any(folder.glob(".whenwhere/work/patterns/*/z_*_1.npy")):
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)

        threading.Thread(target=kill_during_the_fit, daemon=True).start()
        build(folder)
        assert cluster.workers[0].pid != victim
        assert cluster.scheduler.n_tasks > 3 * 50
    assert_same_tables(folder, city, TABLES)


def test_a_wrong_address_gets_a_message(tmp_path):
    settings = 'timezone = "UTC"\nscheduler = "nonsense://"\n[usage]\npath = "log.csv"\n'
    write_project(tmp_path, settings, log="user_id,time,location_id,app_id\nu,2024-01-01,l,a\n")
    with pytest.raises(UserError, match="no Dask scheduler"):
        build(tmp_path, "usage_files")
