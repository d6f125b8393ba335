"""All that the UI takes from outside Dagster's public interface, so Dagster is pinned closely.

`dagster dev` has no place for a middleware or for our own staleness, so `whenwhere ui` puts the
web server and the daemon together from these parts.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from dagster._core.definitions.data_version import (
    CachingStaleStatusResolver,
    StaleCause,
    StaleCauseCategory,
    StaleStatus,
)
from dagster._core.workspace.context import WorkspaceProcessContext, WorkspaceRequestContext
from dagster._core.workspace.load_target import ModuleTarget
from dagster._daemon.controller import DagsterDaemonController, create_daemons_from_instance
from dagster._utils.log import configure_loggers
from dagster_webserver.app import create_app_from_workspace_process_context
from dagster_webserver.version import __version__ as webserver_version
