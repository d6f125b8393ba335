"""The compute back ends: threads, since the kernels and both engines release the GIL, or Dask."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import joblib

from whenwhere.errors import UserError
from whenwhere.fingerprints import code_fingerprint
from whenwhere.shards import Item, Result

if TYPE_CHECKING:
    from distributed import Client

_WAIT_S = 30


@dataclass(frozen=True)
class Threads:
    count: int | None = None

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        # Unlike os.cpu_count, this knows that a container may have fewer cores than its machine.
        pool = ThreadPoolExecutor(self.count or joblib.cpu_count())
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Cluster:
    """Dask workers that see the project folder at the same path. A lost task is run again."""

    address: str
    folder: Path

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if _is_worker():
            yield from map(work, items)
            return
        client = _connect(self)
        # Inside a partial, Dask neither takes a tuple for a task nor looks for futures in it.
        futures = [client.submit(functools.partial(work, item), pure=False) for item in items]
        try:
            for future in futures:
                yield future.result()
        finally:
            client.cancel(futures)


def _is_worker() -> bool:
    try:
        from distributed import get_worker

        get_worker()
    except ModuleNotFoundError as error:
        raise UserError("`scheduler` needs Dask. Install whenwhere[cluster].") from error
    except ValueError:
        return False
    return True


@functools.cache
def _connect(cluster: Cluster) -> "Client":
    from distributed import Client

    try:
        client = Client(cluster.address, timeout=_WAIT_S, set_as_default=False)
        client.wait_for_workers(1, timeout=_WAIT_S)
    except (OSError, ValueError) as error:
        raise UserError(
            f"There is no Dask scheduler with a worker at {cluster.address}."
        ) from error
    for worker, view in client.run(_view_of, cluster.folder, on_error="return").items():
        if view != _view_of(cluster.folder):
            raise UserError(
                f"The worker {worker} needs this version of whenwhere, and {cluster.folder} at "
                "that path."
            )
    return client


def _view_of(folder: Path) -> tuple[bool, str, str]:
    return (folder / ".whenwhere").is_dir(), code_fingerprint("usage"), code_fingerprint("lifelog")
