"""The kinds of question that the private traces cannot answer, in words.

They rest on the real log, so they are for its owner, and never go into an export.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from whenwhere.tables.traces import SYNTHETIC_TRACES

_MIN_OVERLAP, _MIN_BC = 0.8, 0.9
_MAX_ERROR_SHARE = 0.2
# Among a few thousand people, a share is off by this much by chance.
_MAX_CHANCE_GAP = 0.05
_NEVER_HELD = (
    "who meets whom, which routes people take and how fast, how a person's habits change from "
    "date to date, or what happens at rarely used places"
)


class _Question(NamedTuple):
    """Holds a kind of question, the metric that tests it, and how to word a failure."""

    words: str
    metric: str
    fails: Callable[[float, float], bool]  # given `value` and `real_value`
    evidence: str


def _is_far_off(value: float, real: float) -> bool:
    return abs(value - real) > _MAX_ERROR_SHARE * real


_QUESTIONS = (
    _Question(
        "what share of people commute",
        "commuter_share",
        lambda value, real: _is_far_off(value, real) and abs(value - real) > _MAX_CHANCE_GAP,
        "{value:.0%} do, against a real {real:.0%}",
    ),
    _Question(
        "how many people commute from where to where",
        "commuting_pairs_overlap",
        lambda value, _: value < _MIN_OVERLAP,
        "{value:.0%} of commutes match",
    ),
    _Question(
        "which way people travel at each time of day",
        "timed_moves_overlap",
        lambda value, _: value < _MIN_OVERLAP,
        "{value:.0%} of moves match",
    ),
    _Question(
        "how far people travel in a day",
        "daily_km_mean",
        _is_far_off,
        "{value:.1f} km, against a real {real:.1f}",
    ),
    _Question(
        "when the busiest places are busy",
        "hourly_visits_bc_busiest",
        lambda value, _: value < _MIN_BC,
        "BC {value:.2f}",
    ),
    _Question(
        "which apps are used most",
        "top_apps_bc",
        lambda value, _: value < _MIN_BC,
        "BC {value:.2f}",
    ),
)


def name_unanswerable(fidelity_metrics: pl.DataFrame | None) -> Iterator[str]:
    """Yields sentences, with no full stop, on what the traces never hold and on what they miss."""
    yield f"{SYNTHETIC_TRACES.name} can never say {_NEVER_HELD}"
    if fidelity_metrics is None:
        yield "A run that builds fidelity_metrics tests what else they cannot say"
        return
    own = fidelity_metrics.filter(traces=SYNTHETIC_TRACES.name)
    measured = {name: rest for name, *rest in own.select("metric", "value", "real_value").rows()}
    failed, untested = [], []
    for question in (question for question in _QUESTIONS if question.metric in measured):
        value, real = measured[question.metric]
        if value is None:
            untested.append(question.words)
        elif question.fails(value, real):
            failed.append(f"{question.words} ({question.evidence.format(value=value, real=real)})")
    if failed:
        yield f"By the audit, these traces also cannot say {'; or '.join(failed)}"
    if untested:
        yield f"The audit could not test whether they say {'; or '.join(untested)}"
