"""Where a table's header is, and which of its columns goes by a given name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from whenwhere.base.errors import UserError, summarised

MAX_ROWS_ABOVE_HEADER = 50


class UnknownFileError(UserError):
    """Reports a file that is not of the kind that its name or its source says."""


@dataclass(frozen=True)
class Layout:
    """Holds a table's header, and how to find and split its rows. An empty file has no header."""

    header: tuple[str, ...] = ()
    lines_before_rows: int = 0
    encoding: str = "utf-8"
    delimiter: str = ","
    fields_per_row: int = 0
    sheet: str | None = None


def folded(name: str) -> str:
    """Strips a column's name of case and separators, so that `User ID` equals `user_id`."""
    return "".join(name.casefold().split()).replace("_", "").replace("-", "")


def find_column(header: Sequence[str], name: str) -> int | None:
    """Returns a column's position, or None. An exact match wins, and a tie raises `UserError`."""
    exact = [at for at, given in enumerate(header) if given == name]
    matches = exact or [at for at, given in enumerate(header) if folded(given) == folded(name)]
    if len(matches) > 1:
        raise repeated_column(name, len(matches))
    return matches[0] if matches else None


def columns_named(header: Sequence[str], *patterns: str) -> list[str]:
    """Returns the columns whose folded names fit the first of the patterns that any fits."""
    fitting = ([name for name in header if re.fullmatch(p, folded(name))] for p in patterns)
    return next(filter(None, fitting), [])


def repeated_column(name: str, count: int) -> UserError:
    """Returns the error to raise for a header that has one name several times."""
    message = f"has {count} columns named {name!r}. Rename all but one."
    return UserError(summarised(message, f"has {count} columns of one name."))


def header_score(row: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """Scores a row as a header: by how many wanted names it has, and then how many cells."""
    return _count_names_and_cells(row, set(map(folded, wanted)))


def header_position(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """Returns which of the first rows is the header, by how many `wanted` names each has."""
    names = set(map(folded, wanted))
    scores = [_count_names_and_cells(row, names) for row in rows[: MAX_ROWS_ABOVE_HEADER + 1]]
    most_names = max(scores)[0]
    if most_names > 1:
        return [count for count, _ in scores].index(most_names)
    # With so little to go by, it is the first row that has the most names and is not a title.
    return max(range(len(scores)), key=lambda at: (scores[at][0], min(scores[at][1], 3), -at))


def _count_names_and_cells(row: Sequence[str], names: set[str]) -> tuple[int, int]:
    cells = set(map(folded, row)) - {""}
    return len(cells & names), len(cells)
