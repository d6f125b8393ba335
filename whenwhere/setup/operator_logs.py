"""Tells an operator's call records and totals from the cells that a phone logged itself."""

import re
import shlex
from collections.abc import Iterable, Mapping

import polars as pl

from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import columns_named, folded
from whenwhere.inputs.formats.known_tables import TOWER
from whenwhere.inputs.parsing.numbers import parse_numbers
from whenwhere.inputs.shapes import Shape
from whenwhere.setup.columns import AmbiguityError, positions

_OPERATORS_WORD = re.compile("subscriber|imsi|msisdn|caller|calling|customer")
_STUDYS_WORD = re.compile("participant|subject|student|patient|respondent|device")
# Few studies have so many people within a file's first rows.
_MANY_USERS = 200
_MIN_ROUND_SHARE = 0.9
_MIN_USERS_AT_TOWERS = 20
_OF_A_PHONE = {"accuracy_m", "rssi"}
_OF_A_LIFELOG = {"app_id", "value", "sensor", "direction", "location_id", *shapes.POSITION}
_TOWERS_POSITION = {"latitude": f"{TOWER}lat", "longitude": f"{TOWER}(lon|lng|long)"}


def has_operators_word(sample: pl.DataFrame) -> bool:
    """Returns whether any column is named as an operator names its users."""
    return any(_OPERATORS_WORD.search(folded(name)) for name in sample.columns)


def tower_columns(sample: pl.DataFrame, columns: Mapping[str, str]) -> dict[str, str]:
    """Returns a cell and a position under names, such as `ci`, that only a network gives them."""
    free = [name for name in sample.columns if name not in columns.values()]
    found = {}
    cells = columns_named(free, "[en]ci|[en]?cgi|cellidentity", "ci")
    if len(cells) == 1 and not sample[cells[0]].str.contains(r"[^\w:-]").any():
        found["location_id"] = cells[0]
    position = {ours: columns_named(free, pattern) for ours, pattern in _TOWERS_POSITION.items()}
    if all(len(names) == 1 for names in position.values()):
        found |= {ours: names[0] for ours, names in position.items()}
    return {ours: name for ours, name in found.items() if ours not in columns}


def with_tower_columns(sample: pl.DataFrame, columns: dict[str, str]) -> dict[str, str]:
    """Adds `tower_columns` to those of a log of users, unless it may be a lifelog without them."""
    user = folded(columns.get("user_id", ""))
    if not user or not (_OPERATORS_WORD.search(user) or columns.keys().isdisjoint(_OF_A_LIFELOG)):
        return columns
    wider = columns | tower_columns(sample, columns)
    return wider if may_be_operators(sample, wider) else columns


def may_be_operators(sample: pl.DataFrame, columns: Mapping[str, str]) -> bool:
    """Returns whether a table has users at towers, and no study's word for them."""
    if "user_id" in columns and "location_id" in columns:
        return not _STUDYS_WORD.search(folded(columns["user_id"]))
    return are_towers_positions(sample, columns)


def operators_shape(
    sample: pl.DataFrame, columns: Mapping[str, str], clock: pl.Series, is_chosen: bool
) -> Shape | None:
    """Returns `CALL_LOG` or `TOTALS`, if a table of times and towers shows itself to be one.

    `columns` are all that were guessed. `is_chosen` is whether the user named the `location_id`.
    """
    has_amounts = not columns.keys().isdisjoint(shapes.TOTAL_COLUMNS)
    others = [name for name in sample.columns if name not in columns.values()]
    is_operators = has_operators_word(sample)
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


def are_towers_positions(sample: pl.DataFrame, columns: Mapping[str, str]) -> bool:
    """Returns whether a table of users and coordinates has those of towers, and not of phones.

    No two phones measure the very same position, but many are served from one.
    """
    if not columns.keys() >= {"user_id", *shapes.POSITION} or columns.keys() & _OF_A_PHONE:
        return False
    user = columns["user_id"]
    if re.search("subscriber|imsi|msisdn", folded(user)) and sample[user].n_unique() > 1:
        return True
    users = sample[user].n_unique()
    visits = positions(sample, columns, user).filter(pl.col("latitude") != 0).unique()
    if studys_word := _STUDYS_WORD.search(folded(user)):
        # A network has devices too, but far more of them, and several at every position.
        are_crowded = 0 < 4 * visits.n_unique(shapes.POSITION) <= visits.height
        return studys_word[0] == "device" and users >= _MANY_USERS and are_crowded
    if users < _MIN_USERS_AT_TOWERS:
        return users > 1 and bool(re.fullmatch(f"{TOWER}lat", folded(columns["latitude"])))
    return 4 * int(visits.select(shapes.POSITION).is_duplicated().sum()) > visits.height


def refuse_unread_users(unread: Iterable[str]) -> None:
    """Raises if what seems to be totals has a column that an operator would name its users by."""
    for name in filter(lambda name: _OPERATORS_WORD.search(folded(name)), unread):
        raise AmbiguityError(
            f"may be totals, or have its users in {name!r}. Give --column user_id=NAME, or else "
            f"--ignore {shlex.quote(name)}."
        )


def _ask_which_kind(tower: str, kinds: str) -> str:
    return (
        f"may be {kinds}. For a lifelog, give --sensor cell. For a usage log, give "
        f"--column location_id={tower}."
    )
