"""Tells the answers to a study's surveys from its logs."""

import datetime as dt
import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats.table import PERSON_COLUMN
from whenwhere.setup.columns import guess_columns, time_candidates
from whenwhere.setup.participants import OF_READINGS

_WORD = re.compile(r"surveys?|answers|questionnaires?|(?<![a-z])emas?(?![a-z])", re.I)
# A travel survey has logs too, but nobody is asked this often.
_MAX_GAP_OF_LOG = dt.timedelta(minutes=30)


def is_named_as_survey(path: Path) -> bool:
    """Returns whether a word of a file's name, or its folder's whole name, suggests a survey."""
    return bool(_WORD.search(path.name) or _WORD.fullmatch(path.parent.name))


def answer_columns(
    path: Path, sample: pl.DataFrame, chosen: Mapping[str, str], has_sensor: bool
) -> dict[str, str] | None:
    """Returns the `user_id` and any chosen `time` of a table of answers; None for another table.

    Answers may have a `value` or a position, so such columns alone do not make a log.
    """
    if not is_named_as_survey(path):
        return None
    given = {ours: chosen[ours] for ours in ("user_id", "time") if ours in chosen}
    names = set(map(folded, given.values()))
    own = [c for c in sample if PERSON_COLUMN.fullmatch(folded(c.name)) or folded(c.name) in names]
    columns = guess_columns(pl.DataFrame(own), given)
    if not (times := time_candidates(sample, columns)):
        return None
    may_be_log = (
        has_sensor
        or "user_id" not in columns
        or not _WORD.search(path.name)
        or _is_as_frequent_as_a_log(sample[columns["user_id"]], next(iter(times.values()))["clock"])
    )
    return None if may_be_log and guess_columns(sample, chosen).keys() & OF_READINGS else columns


def _is_as_frequent_as_a_log(users: pl.Series, clocks: pl.Series) -> bool:
    moments = pl.DataFrame({"user": users, "clock": clocks}).unique().sort("clock")
    gap = pl.col("clock").diff().over("user").median()
    return bool(moments.select(gap <= _MAX_GAP_OF_LOG).item())
