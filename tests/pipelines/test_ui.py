"""Whom the UI answers, what it calls stale, and what its daemon starts, with a real server."""

import http.client
import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
    SensorInstigatorData,
)
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.browser import chromium
from tests.pipelines.dagster_support import killed_run, sensor_tick, stale_by_status
from tests.support import build, start, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.instance import open_instance
from whenwhere.pipelines.registry import start_build
from whenwhere.pipelines.ui.server import _listen
from whenwhere.resources.project import Project

# Each table costs both runs a step. Some that a lifelog without apps leaves out are still there.
SETTINGS = """timezone = "UTC"
shards = 2
skip = ["usage_days", "releases", "legs"]
[lifelog]
omega = 3
[[lifelog.sources]]
path = "gps*.csv"
sensor = "location"
"""
FIXES = "user_id,time,latitude,longitude\nann,2024-01-01 09:00,1,1\nann,2024-01-01 09:20,1,1\n"
DAEMONS = {"SENSOR", "SCHEDULER", "BACKFILL", "QUEUED_RUN_COORDINATOR"}
OWN = [
    {"Host": "127.0.0.1:3000"},
    {"Host": "localhost:8123", "Origin": "http://localhost:8123"},
    {"Host": "[::1]:8123", "Origin": "http://[::1]:8123", "Sec-Fetch-Site": "same-origin"},
    {"Host": "localhost", "Origin": "http://localhost"},
]
FOREIGN = [
    {"Host": "example.org:3000"},
    {"Host": "example.org:3000", "Origin": "http://example.org:3000"},
    {"Host": "localhost.example.org"},
    {"Host": "127.0.0.1.example.org:3000"},
    {"Host": "localhost:3000", "Origin": "http://example.org:3000"},
    {"Host": "localhost:3000", "Origin": "http://localhost:8080"},
    {"Host": "localhost:3000", "Origin": "null"},
    {"Host": "localhost:3000", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    {"Host": "localhost:3000", "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
]


def request(port, path, headers, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("POST" if body else "GET", path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def graphql(port, query):
    body = json.dumps({"query": query})
    status, text = request(port, "/graphql", {"Content-Type": "application/json"}, body)
    assert status == 200, text
    return json.loads(text)["data"]


def opens_websocket(port, headers):
    others = {name: value for name, value in headers.items() if name != "Host"}
    with socket.create_connection(("127.0.0.1", port)) as own:
        address = f"ws://{headers['Host']}/graphql"
        try:
            with connect(address, sock=own, additional_headers=others, subprotocols=["graphql-ws"]):
                return True
        except InvalidStatus:
            return False


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its schedule has missed a night, and its sensor is off."""
    project = Project(write_project(tmp_path_factory.mktemp("ui"), SETTINGS, gps=FIXES))
    start_build(project)
    since = ScheduleInstigatorData("30 3 * * *", time.time() - 2 * 86400)
    with open_instance(project) as instance:
        instance.add_instigator_state(state("nightly_backfill", "SCHEDULE", "RUNNING", since))
        instance.add_instigator_state(state("changed_inputs", "SENSOR", "STOPPED"))
    return project.folder


def state(name, kind, status, data=None):
    location = RegisteredCodeLocationOrigin("pipelines.definitions")
    origin = RemoteRepositoryOrigin(location, "__repository__").get_instigator_origin(name)
    return InstigatorState(origin, InstigatorType(kind), InstigatorStatus(status), data)


@pytest.fixture(scope="module")
def port(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = free.getsockname()[1]
    options = {"stdout": None, "start_new_session": True}
    with start("ui", folder, "--port", number, **options) as process:
        try:
            assert "Starting on" in process.stderr.readline()
            # Runs would fill the pipe. It closes only when the children have ended too.
            printed = ThreadPoolExecutor(1).submit(process.stderr.read)
            yield number
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in printed.result(timeout=120)
            assert process.wait() == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def finished(instance, **filters):
    for _ in range(600):
        runs = instance.get_runs(dg.RunsFilter(**filters))
        if runs and runs[0].is_finished:
            return [run.status.value for run in runs]
        time.sleep(0.5)
    pytest.fail(f"No run with {filters} has finished.")


def stale_tables(port, folder):
    """With their causes, once they are seen to be those that `status` names."""
    query = "{assetNodes {assetKey {path} staleStatus staleCauses {reason}}}"
    stale = {
        node["assetKey"]["path"][0]: ", ".join(cause["reason"] for cause in node["staleCauses"])
        for node in graphql(port, query)["assetNodes"]
        if node["staleStatus"] != "FRESH"
    }
    assert stale.keys() == stale_by_status(folder)
    return stale


def the_schedule_fires_and_a_killed_run_fails(instance):
    killed = killed_run(instance)
    assert finished(instance, tags={"dagster/schedule_name": "nightly_backfill"}) == ["SUCCESS"]
    assert finished(instance, run_ids=[killed]) == ["FAILURE"]


def the_sensor_builds_the_rest(instance, port, folder):
    write_project(folder, SETTINGS, gps2=FIXES.replace("01-01", "01-02"))
    assert "the files of lifelog.sources" in stale_tables(port, folder)["lifelog_files"]
    build(folder, "lifelog_actions")
    assert stale_tables(port, folder).keys() & {"lifelog_actions", "events"} == {"events"}
    # The first tick is made here, which saves the minute until the second.
    seen = SensorInstigatorData(cursor=sensor_tick(folder, None).cursor)
    instance.update_instigator_state(state("changed_inputs", "SENSOR", "RUNNING", seen))
    assert finished(instance, tags={"dagster/sensor_name": "changed_inputs"}) == ["SUCCESS"]
    instance.update_instigator_state(state("changed_inputs", "SENSOR", "STOPPED"))
    assert stale_tables(port, folder) == {}


def each_change_is_seen(port, folder):
    write_project(folder, SETTINGS.replace("omega = 3", "omega = 4"))
    stale = stale_tables(port, folder)
    assert stale["contrast_sets"] == "is stale: the setting lifelog.omega has changed"
    assert stale.keys() & {"diary", "diary_actions"} == {"diary_actions"}
    write_project(folder, SETTINGS)
    (part,) = folder.glob(".whenwhere/data/places/01of02-*")
    part.write_text("cut")
    assert stale_tables(port, folder) == {"places": "is stale in 1 of 2 shards: a file is damaged"}
    query = '{assetNodes(assetKeys: [{path: ["places"]}]) {staleStatusByPartition}}'
    assert graphql(port, query)["assetNodes"] == [{"staleStatusByPartition": ["FRESH", "STALE"]}]
    part.unlink()
    query = query.replace("staleStatusByPartition", "partitionStats {numMaterialized}")
    for _ in range(120):
        if (nodes := graphql(port, query)["assetNodes"])[0]["partitionStats"][
            "numMaterialized"
        ] == 1:
            break
        time.sleep(0.5)
    assert nodes == [{"partitionStats": {"numMaterialized": 1}}]


def test_the_ui_answers_only_its_own_pages_and_works_behind_that(port, folder):
    """One test, so that one server is started."""
    for headers in (*OWN, *FOREIGN):
        status = 200 if headers in OWN else 403
        assert request(port, "/server_info", headers)[0] == status, headers
        assert opens_websocket(port, headers) == (status == 200), headers
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert request(port, "/", link)[0] == 200

    with chromium() as browser:
        page = browser.new_page()
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
        page.goto(f"http://127.0.0.1:{port}/assets/events")
        page.get_by_text("Finds stays and trips").first.wait_for(timeout=120_000)

    health = "{instance {daemonHealth {allDaemonStatuses {daemonType healthy}}}}"
    for _ in range(120):
        statuses = graphql(port, health)["instance"]["daemonHealth"]["allDaemonStatuses"]
        healthy = {status["daemonType"] for status in statuses if status["healthy"]}
        if healthy >= DAEMONS:
            break
        time.sleep(1)
    assert healthy >= DAEMONS

    with open_instance(Project(folder)) as instance:
        the_schedule_fires_and_a_killed_run_fails(instance)
        assert stale_tables(port, folder) == {}
        the_sensor_builds_the_rest(instance, port, folder)
    each_change_is_seen(port, folder)

    write_project(folder, SETTINGS.replace("shards = 2", "shards = 3"))
    assert "the number of shards has changed" in stale_tables(port, folder)["events"]
    graphql(port, "mutation {reloadWorkspace {__typename}}")
    shards = graphql(port, "{assetNodes {partitionKeys}}")["assetNodes"]
    assert {"partitionKeys": ["00of03", "01of03", "02of03"]} in shards

    with pytest.raises(UserError, match=f"Port {port} cannot be used"):
        _listen(port)
