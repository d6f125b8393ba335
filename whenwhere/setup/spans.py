"""Finds the columns in which a session, or a tower's period, begins and ends."""

import re
from collections.abc import Iterable

import polars as pl

from whenwhere.inputs.parsing.joined_columns import ONLY_A_CLOCK
from whenwhere.setup import columns as guessing
from whenwhere.setup.columns import has_word

_WHEN = "(time|date|datetime|timestamp|ts|dt|tm|at)?"
_START = f"(start(ed|ing)?|begin|open(ed|ing)?|connect(ed)?|setup){_WHEN}"
_END = f"(end(ed|ing)?|stop(ped)?|clos(e|ed|ing)|released?|finish(ed)?|disconnect(ed)?){_WHEN}"
_VALID = "(valid|eff(ective)?)"
_FROM = f"{_VALID}?(from|since|start|begin){_WHEN}"
_TO = f"{_VALID}?(to|until|till|thru|through|end|stop|expir[a-z]*){_WHEN}"
# These tell when a row was handled, and nothing of its session.
_HANDLED = (
    "((up)?load|insert|recei|recv|ingest|import|export|creat|updat|modif|process|sync|etl|arriv|"
    "stor|sav|writ|report|sent|bill|server|batch|file|expir)[a-z]*"
)
# A real log has a few broken rows.
_MIN_SHARE_IN_ORDER = 0.98


def session_starts(sample: pl.DataFrame, taken: Iterable[str]) -> dict[str, pl.DataFrame]:
    """Returns the other columns that are named for a start and hold dates, with their times."""
    return _times_in(
        sample, [name for name in sample.drop(taken).columns if has_word(name, _START)]
    )


def without_handling_times(times: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Leaves out the columns that say when a row was loaded, after a time of its own."""
    own = [times[name] for name in times if not has_word(name, _HANDLED)]
    return {
        name: parsed
        for name, parsed in times.items()
        if not (has_word(name, _HANDLED) and any(_follows(parsed, start) for start in own))
    }


def find_end(
    sample: pl.DataFrame, times: dict[str, pl.DataFrame], unread: Iterable[str]
) -> str | None:
    """Returns the column of a usage log's ends, if one alone is never earlier than its `times`."""
    others = [name for name in unread if name not in times and has_word(name, _END)]
    others = [name for name in others if not has_word(name, _HANDLED)]
    stamps = times | _times_in(sample, others)
    for start in [name for name in times if not has_word(name, _END)]:
        later = [n for n in stamps if _follows(stamps[n], times[start])]
        later = [name for name in later if not has_word(name, _HANDLED)]
        ends = [name for name in later if has_word(name, _END)]
        # What follows a time such as `sent_time` may be the row's own time.
        if not ends and not has_word(start, _HANDLED):
            ends = [name for name in later if _varies_like_an_end(stamps[name], times[start])]
        if len(ends) == 1:
            return ends[0]
    clocks = [name for name in others if sample[name].str.contains(ONLY_A_CLOCK).any()]
    return clocks[0] if len(clocks) == 1 else None


def period_columns(sample: pl.DataFrame) -> dict[str, str]:
    """Returns a table's names for `valid_from` and `valid_to`, if they hold a period's dates."""
    starts = _times_in(sample, [name for name in sample.columns if has_word(name, _FROM)])
    ends = [name for name in sample.columns if name not in starts and has_word(name, _TO)]
    if len(starts) != 1 or len(ends) > 1:
        return {}
    ((start, times),) = starts.items()
    # A person's stays have a start and an end too, but not at midnight.
    if not (re.match(_VALID, start, re.I) or (ends and not _has_clocks(times))):
        return {}
    return dict(zip(("valid_from", "valid_to"), (start, *ends), strict=False))


def _times_in(sample: pl.DataFrame, names: Iterable[str]) -> dict[str, pl.DataFrame]:
    parsed = {n: guessing.parsed_times(sample[n]) for n in names}
    return {name: times for name, times in parsed.items() if times is not None}


def _has_clocks(times: pl.DataFrame) -> bool:
    return bool((times["clock"] != times["clock"].dt.truncate("1d")).any())


def _follows(end: pl.DataFrame, start: pl.DataFrame) -> bool:
    """Returns whether one column's times are at times later than another's, and never earlier."""
    apart_s = (end["clock"] - start["clock"]).dt.total_seconds().drop_nulls()
    in_order = (apart_s >= 0).sum() >= _MIN_SHARE_IN_ORDER * apart_s.len()
    return bool(_has_clocks(end) and in_order and (apart_s > 0).any())


def _varies_like_an_end(end: pl.DataFrame, start: pl.DataFrame) -> bool:
    """Returns whether later times are neither the start in another zone nor those of batches."""
    apart_s = (end["clock"] - start["clock"]).dt.total_seconds().drop_nulls()
    is_other_zone = 2 * ((apart_s + 1) % 900 <= 2).sum() > apart_s.len()
    are_batches = 2 * end["clock"].n_unique() < start["clock"].n_unique()
    return not (is_other_zone or are_batches) and 2 * (apart_s < 86_400).sum() > apart_s.len()
