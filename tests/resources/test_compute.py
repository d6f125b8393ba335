import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster

from tests.support import (
    OF_A_WHOLE_RUN,
    assert_same_tables,
    build,
    copy_inputs,
    snapshot,
    write_project,
)
from whenwhere.base.errors import UserError
from whenwhere.resources import compute
from whenwhere.resources.compute import Cluster


@pytest.mark.usefixtures("without_dagster")
def test_a_cluster_builds_the_same_tables_though_a_worker_is_killed(city, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # `make test` gives Polars one thread, so these tables are built with another number of them.
    options["env"] = {"POLARS_MAX_THREADS": "2"}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=2, local_directory=tmp_path / "dask", **options) as cluster,
    ):
        settings = f'shards = 2\nscheduler = "{cluster.scheduler_address}"\n'
        folder, victim = copy_inputs(city, tmp_path / "city", settings), cluster.workers[0].pid

        def kill_during_the_fit():
            while not any(folder.glob(".whenwhere/scratch/patterns/*/z_*_1.npy")):
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)

        threading.Thread(target=kill_during_the_fit, daemon=True).start()
        build(folder)
        assert cluster.workers[0].pid != victim
        assert cluster.scheduler.n_tasks > 2 * 50
    assert_same_tables(folder, city, OF_A_WHOLE_RUN)


def test_a_wrong_address_gets_a_message(tmp_path):
    settings = 'timezone = "UTC"\nscheduler = "nonsense://"\n[usage]\npath = "log.csv"\n'
    write_project(tmp_path, settings, log="user_id,time,location_id,app_id\nu,2024-01-01,l,a\n")
    with pytest.raises(UserError, match="no Dask scheduler"):
        build(tmp_path, "usage_files")
    assert b"no Dask scheduler" in b"".join(snapshot(tmp_path / ".whenwhere/dagster").values())


@pytest.fixture
def start(tmp_path):
    """Starts a scheduler or a worker on loopback."""
    processes = []

    def start(kind, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *options, "--no-dashboard"]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        command += ["--scheduler-file", tmp_path / "scheduler.json"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        root = Path(compute.__file__).parents[2]
        processes.append(subprocess.Popen(command, cwd=root, env=environment))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_run_says_what_the_cluster_lacks_and_stops(start, tmp_path, monkeypatch, caplog):
    (tmp_path / ".whenwhere").mkdir()
    scheduler, file = start("scheduler", "--port", "0"), tmp_path / "scheduler.json"
    while not (file.exists() and file.read_text().endswith("}")):
        assert scheduler.poll() is None
        time.sleep(0.1)
    cluster = Cluster(json.loads(file.read_text())["address"], tmp_path)

    def busy_worker():
        monkeypatch.setattr(compute, "WAIT_S", 300)
        worker = start("worker", "--no-nanny", "--nthreads", "2")
        assert list(cluster.map(abs, [-1, -2])) == [1, 2]
        # The work's own timeout is not mistaken for a slow answer.
        with pytest.raises(TimeoutError):
            list(cluster.map(exec, ["raise TimeoutError"]))
        results = cluster.map(time.sleep, [0, 600])
        next(results)
        monkeypatch.setattr(compute, "WAIT_S", 1)
        return worker, results

    monkeypatch.setattr(compute, "WAIT_S", 1)
    for _ in range(2):
        with pytest.raises(UserError, match="has no worker, after a wait of 1 s"):
            list(cluster.map(abs, [-1]))
    assert caplog.text.count("Waiting for up to 1 s") == 1

    worker, results = busy_worker()
    worker.kill()
    with pytest.raises(UserError, match="has no worker"):
        list(results)

    _, results = busy_worker()
    scheduler.kill()
    with pytest.raises(UserError, match=r"was lost|no Dask scheduler that answers"):
        list(results)
    with pytest.raises(UserError, match="no Dask scheduler that answers"):
        list(cluster.map(abs, [-1]))


def test_a_port_that_never_answers_is_no_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(compute, "WAIT_S", 0)
    monkeypatch.setattr(compute, "_POLL_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cluster = Cluster(f"tcp://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
        with pytest.raises(UserError, match="no Dask scheduler that answers"):
            list(cluster.map(abs, [-1]))
