"""`whenwhere ui`: Dagster's web server and daemon in this process, behind `LoopbackOnly`."""

import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress

import uvicorn

from whenwhere.base.errors import UserError
from whenwhere.pipelines.history import keeping_tidy
from whenwhere.pipelines.instance import PROJECT_VARIABLE, open_instance
from whenwhere.pipelines.ui.dagster_internals import (
    DagsterDaemonController,
    ModuleTarget,
    configure_loggers,
    create_app_from_workspace_process_context,
    create_daemons_from_instance,
    webserver_version,
)
from whenwhere.pipelines.ui.loopback import LoopbackOnly
from whenwhere.pipelines.ui.staleness import EngineWorkspace
from whenwhere.resources.project import Project

# Dagster stores under this name whether the user has turned the schedule or the sensor off.
CODE_LOCATION = "pipelines.definitions"
_DEFINITIONS = "whenwhere.pipelines.definitions"
_HOST = "127.0.0.1"
_CLOSING_S = 3


def serve_ui(project: Project, port: int) -> None:
    """Serves the UI, and runs the schedule and the sensor, until it is interrupted."""
    # A shell's `&` turns interrupts off, and Dagster then cannot stop its children.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    configure_loggers(log_level="WARNING")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        instance = stack.enter_context(open_instance(project))
        print(f"Starting on http://{_HOST}:{port}. Ctrl-C stops it.", file=sys.stderr, flush=True)
        os.environ |= {PROJECT_VARIABLE: str(project.folder), "DAGSTER_DISABLE_TELEMETRY": "1"}
        # In the instance's folder, no module of the user's can shadow one that Dagster imports.
        os.chdir(instance.root_directory)
        target = ModuleTarget(_DEFINITIONS, None, instance.root_directory, CODE_LOCATION)
        workspace = stack.enter_context(
            EngineWorkspace(project.folder, instance, target, webserver_version)
        )
        stack.enter_context(keeping_tidy(instance, project.store))
        daemons = [*map(stack.enter_context, create_daemons_from_instance(instance))]
        stack.enter_context(DagsterDaemonController(workspace, daemons))
        app = LoopbackOnly(create_app_from_workspace_process_context(workspace))
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_CLOSING_S)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    """Returns a socket that listens on this machine only. Raises if the port is unusable."""
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UserError(f"Port {port} cannot be used: {reason}. Choose one with --port.") from error
