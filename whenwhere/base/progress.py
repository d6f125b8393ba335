"""Progress on standard error: bars at a terminal, and a line for each table anywhere else."""

import logging
import sys
import time
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
PROGRESS_LOG = logging.getLogger("whenwhere.progress")


def track(items: Iterable[Item], description: str, total: int, unit: str) -> Iterable[Item]:
    """Yields the items, with a progress bar that shows only at a terminal."""
    return tqdm(items, description, total, unit=unit, leave=False, disable=None, delay=0.5)


def announce(task: str) -> None:
    """Logs the start of a task, with the time, unless bars are showing."""
    if not sys.stderr.isatty():
        PROGRESS_LOG.info("%s %s", time.strftime("%H:%M:%S"), task)
