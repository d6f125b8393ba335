"""Files that a source's folder or glob holds, but that the source cannot read."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import streams, tables
from whenwhere.inputs.containers.layout import UnknownFileError, folded
from whenwhere.inputs.reading import UNREADABLE, ReadPlan, is_broken

_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d|\d{9}")


class WrongColumnsError(UserError):
    """Reports a table whose `header` does not match its source."""

    def __init__(self, message: str, header: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.header = header


def is_foreign(error: UserError, fitting: Collection[ReadPlan]) -> bool:
    """Returns whether a file that failed in `about_file` is unlike the `fitting` files.

    If not, it is one of them with a fault, and leaving it out would lose rows.
    """
    cause = error.__cause__
    if isinstance(cause, WrongColumnsError):
        return not any(_resembles(cause.header, plan) for plan in fitting)
    is_unknown = isinstance(cause, (UnknownFileError, *UNREADABLE))
    return is_broken(error) or (is_unknown and not isinstance(cause, PermissionError))


def looks_like_a_log(path: Path, error: UserError, encoding: str) -> bool:
    """Returns whether a misfit is broken, or is a table with times under other names."""
    cause = error.__cause__
    if not isinstance(cause, WrongColumnsError):
        return is_broken(error)
    # Notes have dates too.
    if len(cause.header) < 2 or streams.content_suffix(path) == ".txt":
        return False
    with suppress(UserError, *UNREADABLE):
        return not tables.is_text(path) or bool(_TIME.search(streams.read_sample(path, encoding)))
    return True


def name_pattern(name: str) -> str:
    """Returns what the names of a log's files share from day to day, compressed or not."""
    path = Path(name)
    return re.sub(
        r"[a-f]*\d[\da-f]*",
        "0",
        name.removesuffix(path.suffix) if streams.is_compressed(path) else name,
    )


def _resembles(header: tuple[str, ...], plan: ReadPlan) -> bool:
    """Returns whether a header lacks only one column that the plan needs, or is really a row."""
    theirs, shape = plan.layout.header, plan.shape
    if not theirs:
        return False
    used = {ours: folded(theirs[at]) for ours, at in plan.fields.items()}
    chosen = (
        next((group for group in choice if used.keys() >= set(group)), ())
        for choice in shape.choices
    )
    needed = {used[ours] for ours in sum(chosen, shape.required) if ours in used}
    names = set(map(folded, header))
    begins_with_a_row = len(header) == len(theirs) and any(map(_TIME.search, header))
    return begins_with_a_row or (len(needed - names) <= 1 and not names.isdisjoint(used.values()))
