"""Whom the UI answers, with a real server."""

import http.client
import json
import os
import signal
import socket
import time

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.browser import chromium
from tests.support import start, write_project

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
LOG = "user_id,time,location_id,app_id\nann,2024-01-01,l,a\n"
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
    return write_project(tmp_path_factory.mktemp("ui"), SETTINGS, log=LOG)


@pytest.fixture(scope="module")
def port(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = free.getsockname()[1]
    options = {"stdout": None, "start_new_session": True}
    with start("ui", folder, "--port", number, **options) as process:
        try:
            assert "Starting on" in process.stderr.readline()
            yield number
            process.send_signal(signal.SIGINT)
            # The pipe closes only when the children have ended too.
            assert "Traceback" not in process.communicate(timeout=120)[1]
            assert process.returncode == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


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
        page.goto(f"http://127.0.0.1:{port}/assets/usage_log")
        page.get_by_text("Gathers a shard's rows").first.wait_for(timeout=120_000)

    health = "{instance {daemonHealth {allDaemonStatuses {daemonType healthy}}}}"
    for _ in range(120):
        statuses = graphql(port, health)["instance"]["daemonHealth"]["allDaemonStatuses"]
        healthy = {status["daemonType"] for status in statuses if status["healthy"]}
        if healthy >= DAEMONS:
            break
        time.sleep(1)
    assert healthy >= DAEMONS

    write_project(folder, SETTINGS.replace("shards = 1", "shards = 2"))
    graphql(port, "mutation {reloadWorkspace {__typename}}")
    shards = graphql(port, "{assetNodes {partitionKeys}}")["assetNodes"]
    assert {"partitionKeys": ["00of02", "01of02"]} in shards

    with start("ui", folder, "--port", port) as second:
        assert second.communicate()[1].startswith(f"Error: Port {port} cannot be used")
