"""Where rows are cut into parts, and which small parts become one, so that files stay few."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from whenwhere.base.dates import DateRange, moved

Item = TypeVar("Item")
# A part ends with its month, unless it is smaller than the first. A changed date is cut out of
# its part by copying the rest, so none is much larger than the second.
_MIN_ROWS, MAX_PART_ROWS = 50_000, 2_000_000
# Late rows often change the latest dates, so those stay in parts of their own.
_OPEN_DAYS = 7
# So many parts are worth copying once their month is over, and so many at any time.
_FEW_PARTS, _MANY_PARTS = 8, 32


class Sized(NamedTuple):
    """Holds the dates and the number of rows of something that may share a part with others."""

    dates: DateRange
    rows: int


def into_months(items: Sequence[Item], sizes: Sequence[Sized]) -> list[list[Item]]:
    """Sorts items by date, and groups those whose rows belong in one part."""
    groups: list[list[Item]] = []
    rows, month = 0, dt.date.min
    for number in sorted(range(len(items)), key=lambda number: sizes[number].dates[::-1]):
        (_, last), more = sizes[number]
        is_later_month = last.replace(day=1) > month
        if not groups or rows + more > MAX_PART_ROWS or (is_later_month and rows >= _MIN_ROWS):
            groups.append([])
            rows = 0
        groups[-1].append(items[number])
        rows, month = rows + more, last.replace(day=1)
    return groups


def due_to_merge(items: Sequence[Item], sizes: Sequence[Sized]) -> list[list[Item]]:
    """Returns the groups of one shard's parts that are each to be copied into one part."""
    if len(items) < _FEW_PARTS:
        return []
    # The middle one of the latest, which a wrong clock's part does not decide.
    lasts = sorted(size.dates[1] for size in sizes)
    recent = moved(lasts[-_FEW_PARTS // 2], _FEW_PARTS // 2 - 1 - _OPEN_DAYS)
    settled = [number for number, size in enumerate(sizes) if size.dates[1] <= recent]
    groups = into_months([items[n] for n in settled], [sizes[n] for n in settled])
    return [g for g in groups if len(g) >= (_MANY_PARTS if g is groups[-1] else _FEW_PARTS)]
