"""Recognises a person's calls and messages in a plain table, by its columns and their words."""

from collections.abc import Collection, Mapping

import polars as pl

from whenwhere.inputs.containers.layout import columns_named, folded
from whenwhere.inputs.parsing import calls
from whenwhere.inputs.parsing.headers import stated_scale

_CONTACTS = (
    r"(correspondent|contact|peer|counterpart|other(party)?|alter)(id|hash|number)?",
    r"(hashed)?(phone|tel)?(number|no)(hash)?|phone|address|trace|b(party|number)",
    r"(callee|called|recipient)(id|number|party)?",
)
_KIND = r"interaction(type)?|(event|record|service|comm|call)?(type|kind)|event|service|channel"
_DIRECTION = r"(call|sms|message)?(direction|type)|inout|dir|kind"
_DURATION = r"(call|talk)?(duration|length)|talktime"
_DIRECTIONS = (
    "in",
    "out",
    "incoming",
    "outgoing",
    "missed",
    "sent",
    "received",
    "inbound",
    "outbound",
)
_CODES = tuple("1234567")


def call_columns(
    sample: pl.DataFrame, guessed: Mapping[str, str], sensor: str | None
) -> tuple[dict[str, str], str | None] | None:
    """Returns our names of a table of calls or messages, and its sensor if it has only one.

    `sensor` is the one that the user or the file's name gives. Any other table gives None.
    """
    if guessed.keys() & {"app_id", "host"} or guessed.keys() >= {"sensor", "value"}:
        return None
    taken = {guessed.get(ours) for ours in ("user_id", "time")}
    free = sample.drop(name for name in sample.columns if name in taken)
    contact = guessed.get("value") or next(iter(columns_named(free.columns, *_CONTACTS)), None)
    durations = columns_named(free.columns, _DURATION)
    unitless = (name for name in durations if stated_scale("duration_s", name) is None)
    duration = guessed.get("duration_s") or next(unitless, None)
    kind = guessed.get("sensor") or _holding(free, _KIND, calls.KINDS)
    direction = _holding(free, _DIRECTION, _DIRECTIONS)
    if not direction and contact and (duration or sensor in calls.SENSORS):
        direction = _holding(free, calls.ANDROIDS_TYPE.pattern, _CODES) or guessed.get("direction")
    if sensor not in calls.SENSORS:
        has_call_word = duration and "call" in folded(duration)
        sensor = "call" if (duration and direction and contact) or has_call_word else None
    if not ((contact or direction) and (kind or sensor or (direction and contact))):
        return None
    found = {"sensor": kind, "value": contact, "direction": direction, "duration_s": duration}
    return {ours: name for ours, name in found.items() if name}, None if kind else sensor


def _holding(sample: pl.DataFrame, pattern: str, words: Collection[str]) -> str | None:
    """Returns the first column of such a name in which over a fifth of the values are `words`."""
    for name in columns_named(sample.columns, pattern):
        is_known = sample[name].drop_nulls().str.to_lowercase().is_in(list(words))
        if 5 * is_known.sum() > len(is_known):
            return name
    return None
