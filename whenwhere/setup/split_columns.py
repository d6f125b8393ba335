"""Finds the columns that name one cell or one time together, and joins them in a sample."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.inputs.containers.layout import columns_named, find_column, folded
from whenwhere.inputs.formats.known_tables import TOWER
from whenwhere.inputs.parsing import joined_columns as joining
from whenwhere.settings import DATE_IN_PATH
from whenwhere.setup import columns as guessing
from whenwhere.setup.operator_logs import has_operators_word

# What a cell's number is unique within, from the widest down.
_SCOPES = (
    "mcc|mobilecountry|^countrycode",
    "mnc|mobilenetwork|plmn|mccmnc|^net$|^network(code|id)",
    "lac|tac|lactac|(location|tracking)area|^area",
    "enb|enodeb|gnb|gnodeb|rnc",
)
_PLAIN_SCOPE = (
    "mcc|mnc|mobile.*code|net|plmn(id)?|mccmnc|lac|tac|lactac|area|(location|tracking)area(code)?|"
    "(enb|enodeb|gnb|gnodeb|rnc)(id)?"
)
_NUMBER = "(id|code|no|nr|num|number|hex|dec)?"
# A scope with such a word is that of the subscriber or of another cell.
_NOT_OF_THE_CELL = (
    "home|sim|imsi|imei|msisdn|subscriber|user|device|handset|called|callee|other|b|"
    "end|last|prev(ious)?|old|next|target|neighbou?r"
)
_CELL = ("cell(id|identity)?|ci|cid|eci|nci|sac", "(local)?cell(id)?|sector(id)?", TOWER)
_CLOCK_NAME = re.compile(r"time|clock|hour|^hh|^start|^begin|^end|^stop")
# These say too little, except in an operator's table or where no column has the date.
_SHORT_CLOCK_NAME = "ts|tm|tod"
_DATE_NAME = re.compile(r"date|day$|^dt$|dt$")
_END_NAME = re.compile(r"end|stop|clos|releas|finish")
_MIN_SHARE = 0.9


class Joined(NamedTuple):
    """Holds a sample in which the last of some columns has the values of all, joined."""

    sample: pl.DataFrame
    # By the name of each such column: all its parts.
    parts: dict[str, list[str]]
    # The names that this settles for our columns.
    chosen: dict[str, str]
    # The number of digits in a time of day that has nothing else.
    clock_digits: int | None


def join_columns(path: Path, sample: pl.DataFrame, chosen: Mapping[str, str]) -> Joined:
    """Joins what `chosen` lists, as in `lac+ci`, and else what the names and values suggest."""
    plain = pl.DataFrame([joining.plain_text(column) for column in sample])
    listed = {ours: _listed(sample, name) for ours, name in chosen.items()}
    names = {ours: found[-1] if found else chosen[ours] for ours, found in listed.items()}
    cell = listed.get("location_id", [])
    cell = cell if len(cell) > 1 else _cell_parts(plain, cell)
    parts = {cell[-1]: cell} if len(cell) > 1 else {}
    if parts:
        names["location_id"] = cell[-1]
    times = [listed[ours] for ours in ("time", "end_time") if len(listed.get(ours, ())) == 2]
    times = times or _time_parts(path, plain)
    digits = _clock_digits(plain[times[0][1]]) if times else None
    in_path = pl.Series([joining.date_in_path(path)] * sample.height, dtype=pl.String)
    joined = sample.with_columns(
        joining.joined_time(sample.get_column(date, default=in_path), sample[clock], digits)
        for date, clock in times
    )
    starts = [clock for _, clock in times if not _is_end(clock)]
    if len(starts) == 1:
        names.setdefault("time", starts[0])
    dropped = {date for date, _ in times} | set(cell[:-1] if parts else ())
    parts |= {clock: [date, clock] for date, clock in times}
    return Joined(joined.drop(dropped, strict=False), parts, names, digits)


def scope_of(name: str) -> int | None:
    """Returns which of a cell's scopes, such as its network, a column is named for, if any."""
    if guessing.has_word(name, _NOT_OF_THE_CELL):
        return None
    words = guessing.words_of(name)
    # Any words may come before the scope's own, unless its pattern begins with `^`.
    tails = [" " * bool(at) + "".join(words[at:]) for at in range(len(words))]
    for n, scope in enumerate(_SCOPES):
        if any(re.fullmatch(f" ?({scope}){_NUMBER}", tail) for tail in tails):
            return n
    return None


def refuse_merged_cells(sample: pl.DataFrame, parts: list[str]) -> None:
    """Raises if a scope that was too often blank to be among the parts tells their cells apart."""
    for name in sample.columns:
        if name in parts or scope_of(name) is None:
            continue
        cells = pl.DataFrame([*map(joining.plain_text, sample.select(*parts, name))])
        if _are_codes(cells[name]) or not _are_codes(cells[name].drop_nulls()):
            continue
        if cells.drop_nulls().unique().select(parts).is_duplicated().any():
            without, wider = "+".join(parts), "+".join([*parts[:-1], name, parts[-1]])
            raise UserError(
                f"{name!r} is often blank, but tells apart cells with the same {without}. With "
                f"--column location_id={wider}, the rows that lack it have no position. With "
                f"--column location_id={without}, such cells count as one."
            )


def _listed(sample: pl.DataFrame, name: str) -> list[str]:
    """Returns the columns that an option names, with `+` between them, or none if any lacks."""
    header = [*sample.columns, DATE_IN_PATH]
    names = [name] if find_column(header, name) is not None else name.split("+")
    found = [header[at] for part in names if (at := find_column(header, part)) is not None]
    return found if len(found) == len(names) and found[-1] != DATE_IN_PATH else []


def _cell_parts(sample: pl.DataFrame, chosen: list[str]) -> list[str]:
    """Returns the columns of a cell's scopes and then of its number, if it has any scope."""
    header = sample.columns
    cell = chosen or ([] if "locationid" in map(folded, header) else columns_named(header, *_CELL))
    if len(cell) != 1:
        return []
    scopes = []
    for scope in range(len(_SCOPES)):
        # The plainest name comes first, and of `lac` and `tac` the first in the header.
        named = [name for name in header if scope_of(name) == scope]
        for name in sorted(named, key=lambda name: len(guessing.words_of(name))):
            values = sample[name].filter(sample[cell[0]].is_not_null())
            if name != cell[0] and _are_codes(values):
                scopes.append(name)
                break
    is_plain = any(re.fullmatch(_PLAIN_SCOPE, folded(name)) for name in scopes)
    is_known = chosen or re.fullmatch(TOWER, folded(cell[0])) or has_operators_word(sample)
    # Beside a phone's readings, a `cid` and an `area_code` may be anything.
    if not (is_plain or is_known) and guessing.names_readings(header):
        return []
    return [*scopes, *cell] if scopes else []


def _are_codes(values: pl.Series) -> bool:
    # A handset's type allocation code is a TAC too, but has eight digits.
    return _is_mostly(values.str.contains(r"^(0x)?[0-9A-Fa-f-]{1,7}$").fill_null(False))


def _time_parts(path: Path, sample: pl.DataFrame) -> list[list[str]]:
    """Returns the date and the clock of each time, if no column has both."""
    is_undated = not any(_DATE_NAME.search(folded(name)) for name in sample.columns)
    has_cells = bool(columns_named(sample.columns, *_CELL))
    may_be_short = has_operators_word(sample) or (has_cells and is_undated)
    clocks = [
        name
        for name in sample.columns
        if _CLOCK_NAME.search(folded(name))
        or (may_be_short and guessing.has_word(name, _SHORT_CLOCK_NAME))
        if _holds_clocks(sample[name])
    ]
    if not clocks:
        return []
    named = {name: sample[name] for name in sample.columns if name not in clocks}
    found = {name: guessing.parsed_times(named[name]) for name in named if _is_timely(name)}
    days = {name: times["clock"] for name, times in found.items() if times is not None}
    if not all(_is_mostly((day == day.dt.truncate("1d")).drop_nulls()) for day in days.values()):
        return []
    start_dates = [name for name in days if not _is_end(name)][:1]
    if not start_dates and joining.date_in_path(path):
        start_dates = [DATE_IN_PATH]
    starts = [name for name in clocks if not _is_end(name)] or clocks
    # A column of hours beside the time of day only repeats it.
    starts = [name for name in starts if _clock_digits(sample[name]) != 2] or starts
    ends = [
        [d, c] for d in filter(_is_end, days) for c in filter(_is_end, clocks) if c not in starts
    ]
    return [[date, clock] for date in start_dates for clock in starts] + ends[:1]


def _is_timely(name: str) -> bool:
    return bool(_DATE_NAME.search(folded(name)) or guessing.is_named_like_a_time(name))


def _is_end(name: str) -> bool:
    return bool(_END_NAME.search(folded(name)))


def _holds_clocks(texts: pl.Series) -> bool:
    """Returns whether a column has times of day with no date."""
    digits = _clock_digits(texts)
    if digits == 2 and not re.fullmatch("(local|start)?(hour|hh)(ofday)?", folded(texts.name)):
        return False
    clocks = texts.drop_nulls()
    joined = joining.joined_time(pl.Series(["0"] * clocks.len(), dtype=pl.String), clocks, digits)
    return _is_mostly(joined.str.contains(r"^0 ([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d|$|[^:])"))


def _clock_digits(texts: pl.Series) -> int | None:
    """Returns 2, 4 or 6, the width of a column's clocks, if they are bare digits."""
    is_bare = texts.drop_nulls().str.contains("^[0-9]{1,6}$")
    if not _is_mostly(is_bare):
        return None
    longest = max(texts.drop_nulls().filter(is_bare).str.len_chars())
    return int(longest + longest % 2)


def _is_mostly(marks: pl.Series) -> bool:
    return bool(marks.sum() >= max(_MIN_SHARE * marks.len(), 1))
