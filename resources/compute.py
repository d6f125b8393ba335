"""The compute back end: threads, since the kernels and both engines release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from whenwhere.shards import Item, Result


@dataclass(frozen=True)
class Threads:
    count: int | None = None

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        with ThreadPoolExecutor(self.count or os.cpu_count()) as pool:
            yield from pool.map(work, items)
