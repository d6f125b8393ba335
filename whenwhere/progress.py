"""Progress bars, on standard error and only where that is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int, unit: str) -> Iterable[Item]:
    return tqdm(items, description, total, unit=unit, leave=False, disable=None, delay=0.5)
