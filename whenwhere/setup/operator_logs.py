"""Tells an operator's call records and totals from the cells that a phone logged itself."""

import re
import shlex
from collections.abc import Collection, Mapping

import polars as pl

from whenwhere.inputs import shapes, usage_kinds
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats.table import is_qualifier
from whenwhere.inputs.parsing.numbers import parse_numbers
from whenwhere.inputs.shapes import Shape
from whenwhere.setup.columns import AmbiguityError

_OPERATORS_WORD = re.compile("subscriber|imsi|msisdn|caller|calling|customer")
_STUDYS_WORD = re.compile("participant|subject|student|patient|respondent|device")
# Few studies have so many people within a file's first rows.
_MANY_USERS = 200
_MIN_ROUND_SHARE = 0.9


def operators_shape(
    sample: pl.DataFrame, columns: Mapping[str, str], clock: pl.Series, is_chosen: bool
) -> Shape | None:
    """Returns `CALL_LOG` or `TOTALS`, if a table of times and towers shows itself to be one.

    `columns` are all that were guessed. `is_chosen` is whether the user named the `location_id`.
    """
    has_amounts = not columns.keys().isdisjoint(shapes.TOTAL_COLUMNS)
    others = [name for name in sample.columns if name not in columns.values()]
    is_operators = any(_OPERATORS_WORD.search(folded(name)) for name in sample.columns)
    if not (is_chosen or is_operators) and "rssi" in columns:
        return None
    if "user_id" in columns:
        is_studys = _STUDYS_WORD.search(folded(columns["user_id"]))
        has_traffic = has_amounts and not is_studys and sample[columns["user_id"]].n_unique() > 1
        return shapes.CALL_LOG if is_chosen or is_operators or has_traffic else None
    is_round = (clock == clock.dt.truncate("5m")).sum() >= _MIN_ROUND_SHARE * clock.count()
    if is_chosen or is_operators or (has_amounts and is_round):
        return shapes.TOTALS
    numbers = [name for name in others if parse_numbers(sample[name]).count()]
    is_grid = is_round and 2 * clock.n_unique() <= clock.count()
    if has_amounts or (is_grid and numbers):
        raise AmbiguityError(_ask_which_kind(columns["location_id"], "one phone's cells or totals"))
    return None


def are_call_records(sample: pl.DataFrame, columns: Mapping[str, str]) -> bool:
    """Returns whether a lone table of users, times and towers is an operator's, or raises."""
    users = sample[columns["user_id"]].n_unique()
    if users == 1 or _STUDYS_WORD.search(folded(columns["user_id"])):
        return False
    if users >= _MANY_USERS or folded(columns["location_id"]) == "locationid":
        return True
    raise AmbiguityError(
        _ask_which_kind(columns["location_id"], "a study's cells or an operator's records")
    )


def columns_to_ignore(
    shape: Shape, sample: pl.DataFrame, columns: Mapping[str, str], times: Collection[str]
) -> list[str]:
    """Returns the unread columns, all known to be no user and no app. Raises for any other."""
    read = {columns[name] for name in shape.columns if name in columns}
    unread = [name for name in sample.columns if name not in read and not is_qualifier(name)]
    harmless = ("end_time", "duration_s", "direction", "accuracy_m", "rssi", "users")
    known = {*times, *(columns.get(name) for name in harmless)}
    if unknown := [name for name in unread if name not in known]:
        doubt, lacking = usage_kinds.name_doubt(shape, unknown)
        counts = ", and --column count=NAME or bytes=NAME its totals" * (shape is shapes.TOTALS)
        ignore = " ".join(f"--ignore {shlex.quote(n)}" for n in unknown[: shapes.MAX_COLUMNS_NAMED])
        raise AmbiguityError(
            f"{doubt} --column {lacking}=NAME names the right one{counts}. If there is none, "
            f"give {ignore}."
        )
    if shape is shapes.TOTALS and columns.keys().isdisjoint(shapes.TOTAL_COLUMNS):
        raise AmbiguityError("has neither users nor totals. Name them with --column.")
    return unread


def _ask_which_kind(tower: str, kinds: str) -> str:
    return (
        f"may be {kinds}. For a lifelog, give --sensor cell. For a usage log, give "
        f"--column location_id={tower}."
    )
