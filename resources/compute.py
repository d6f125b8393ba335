"""The compute back ends: threads, since the kernels and both engines release the GIL, or Dask."""

import functools
import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib

from whenwhere.base.code_versions import installed_source
from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.base.shards import Item, Result

if TYPE_CHECKING:
    from distributed import Client, Future

WAIT_S = 30  # for a scheduler with a worker, before a run stops
_POLL_S = 2.0
_LOG = logging.getLogger("whenwhere")


@dataclass(frozen=True)
class Threads:
    """Runs work on a pool of threads: `count` of them, or else one for each core."""

    count: int | None = None

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields `work` of each item, in order. An error cancels the work that has not begun."""
        # Unlike os.cpu_count, this knows that a container may have fewer cores than its machine.
        pool = ThreadPoolExecutor(self.count or joblib.cpu_count())
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Cluster:
    """Runs work on Dask workers that see the project at the same path. A lost task is rerun."""

    address: str
    folder: Path

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields `work` of each item, in order. On a worker, nested work stays on that worker."""
        if _is_worker():
            yield from map(work, items)
            return
        link = _link(self)
        client = link.ready_client()
        import cloudpickle

        # The work holds the whole project, which Dask would pickle several times for each task.
        task = functools.partial(_call_pickled, cloudpickle.dumps(work))
        # Inside a partial, Dask neither takes a tuple for a task nor looks for futures in it.
        futures = [client.submit(functools.partial(task, item), pure=False) for item in items]
        try:
            for future in futures:
                yield link.result(future)
        finally:
            # Unlike cancelling, this waits for no answer from a scheduler that may be gone.
            for future in futures:
                future.release()


def _call_pickled(work: bytes, item: object) -> Any:  # noqa: ANN401
    return pickle.loads(work)(item)


def _cluster_error(message: str) -> UserError:
    """Returns an error that the UI may show in full, since it names only machines."""
    return UserError(impersonal(message))


def _is_worker() -> bool:
    """Returns whether this process is a Dask worker. Raises if Dask is not installed."""
    try:
        from distributed import get_worker

        get_worker()
    except ModuleNotFoundError as error:
        raise _cluster_error("`scheduler` needs Dask. Install whenwhere[cluster].") from error
    except ValueError:
        return False
    return True


class _Link:
    """Holds the connection to a scheduler. After one wait in vain, later tables do not wait."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._client: Client | None = None
        self._checked_workers: set[str] = set()
        self._lacking_since_s: float | None = None

    def ready_client(self) -> "Client":
        """Returns the client once the scheduler has a worker. Raises after waiting `WAIT_S`."""
        address = self._cluster.address
        while True:
            try:
                client = self._connected_client()
                if self._has_workers(client):
                    self._lacking_since_s = None
                    return client
                lack, remedy = f"The Dask scheduler at {address} has no worker", "Start one"
            except OSError:
                lack, remedy = f"There is no Dask scheduler that answers at {address}", "Start it"
            if self._lacking_since_s is None:
                self._lacking_since_s = time.monotonic()
                _LOG.warning("%s. Waiting for up to %d s.", lack, WAIT_S)
            if time.monotonic() - self._lacking_since_s > WAIT_S:
                raise _cluster_error(
                    f"{lack}, after a wait of {WAIT_S} s. {remedy}, or take `scheduler` out of "
                    "the settings, and run again. What was built is kept."
                )
            time.sleep(_POLL_S / 4)

    def result(self, future: "Future[Result]") -> Result:
        """Waits for a task's result, and checks meanwhile that the cluster still has a worker."""
        from distributed import KilledWorker

        while True:
            try:
                return future.result(timeout=WAIT_S if future.done() else _POLL_S)
            except TimeoutError:
                if future.status == "error":
                    raise
            except CancelledError as error:
                raise _cluster_error(
                    f"The Dask scheduler at {self._cluster.address} was lost, or dropped the work. "
                    "Run again when it is back. What was built is kept."
                ) from error
            except KilledWorker as error:
                raise _cluster_error(
                    "Several Dask workers died on one task, and may lack memory. See the log of "
                    f"the last, {error.last_worker.address}."
                ) from error
            self.ready_client()

    def _connected_client(self) -> "Client":
        if self._client is None or self._client.status == "closed":
            address = self._cluster.address
            try:
                self._client = _connect(address)
            except ValueError as error:
                message = f"There is no Dask scheduler at {address}: {error}"
                raise _cluster_error(message) from error
        return self._client

    def _has_workers(self, client: "Client") -> bool:
        """Returns whether a usable worker runs. Raises if a new one lacks our code or folder."""
        if client.status != "running" or client.scheduler is None:
            raise ConnectionError
        folder = self._cluster.folder
        workers = client.sync(client.scheduler.ncores_running, callback_timeout=2 * _POLL_S)
        if new := [*set(workers) - self._checked_workers]:
            views = client.run(
                _view_of, folder, workers=new, on_error="return", callback_timeout=WAIT_S
            )
            for worker, view in views.items():
                if view == _view_of(folder):
                    self._checked_workers.add(worker)
                elif not isinstance(view, OSError):
                    needs = f"The worker {worker} needs these versions of whenwhere and its "
                    needs += "libraries, and the project folder at the same path"
                    raise UserError(summarised(f"{needs}: {folder}", f"{needs}."))
        return not self._checked_workers.isdisjoint(workers)


_link = functools.cache(_Link)


def _connect(address: str) -> "Client":
    from distributed import Client

    class TimedClient(Client):
        def start(self, **options: object) -> None:
            # `timeout` does not cover a port that takes the connection and then says nothing.
            super().start(callback_timeout=4 * _POLL_S, **options)  # type: ignore[no-untyped-call]

    return TimedClient(address, timeout=2 * _POLL_S, set_as_default=False)  # type: ignore[no-untyped-call]


def _view_of(folder: Path) -> tuple[bool, str]:
    """Returns whether this machine sees the project's store, and a fingerprint of its code."""
    return (folder / ".whenwhere").is_dir(), installed_source().fingerprint
