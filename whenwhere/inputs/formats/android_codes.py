"""What Android's own codes mean. Every study's app passes them on as they are."""

import polars as pl

from whenwhere.inputs.formats.known_tables import rejecting, skipping
from whenwhere.inputs.parsing.numbers import parse_numbers

# CallLog.Calls.TYPE and Telephony.TextBasedSmsColumns.TYPE
_CALLS = {
    1: "incoming",
    2: "outgoing",
    3: "missed",
    4: "voicemail",
    5: "rejected",
    6: "blocked",
    7: "answered_elsewhere",
}
_MESSAGES = {1: "incoming", 2: "outgoing"}
_UNSENT_MESSAGES = (3.0, 4.0, 5.0, 6.0)  # a draft, in the outbox, failed, queued
# In place of a number that is unknown, withheld or a pay phone's.
_NO_NUMBER = r"^(-[123]|null)$"
# The second address is given to an app that may not see the real one.
NO_ADDRESS = r"0?[02](:0?0){5}"
_NO_SCAN = rf"(?i)^\s*({NO_ADDRESS}|(dis|en)abled|any|null|\\N|)\s*$"

_SENSOR, _VALUE = pl.col("sensor"), pl.col("value")
IS_EMPTY_SCAN = _SENSOR.is_in(["wifi", "bluetooth"]) & _VALUE.str.contains(_NO_SCAN)
"""A radio's reading with a placeholder for its address, which is the same everywhere."""


def named_direction(sensor: pl.Expr, code: pl.Expr) -> pl.Expr:
    """Returns the word for the code of a call or a message, and any other text as it is."""
    return pl.coalesce(
        *(
            pl.when(sensor == name).then(code.replace({str(n): word for n, word in words.items()}))
            for name, words in (("call", _CALLS), ("sms", _MESSAGES))
        ),
        code,
    )


def decoded(rows: pl.DataFrame) -> pl.DataFrame:
    """Names the `direction` of calls and messages, and skips rows that record no event."""
    missing = (name for name in ("value", "direction", "duration_s") if name not in rows)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)
    written = rows["direction"].str.strip_chars().str.to_lowercase()
    code, is_call, is_message = pl.lit(parse_numbers(written)), _SENSOR == "call", _SENSOR == "sms"
    name = pl.coalesce(
        pl.when(applies & ((code == number) | (pl.lit(written) == word))).then(pl.lit(word))
        for applies, words in ((is_call, _CALLS), (is_message, _MESSAGES))
        for number, word in words.items()
    )
    rows = skipping(rows, IS_EMPTY_SCAN | (is_message & code.is_in(_UNSENT_MESSAGES)))
    rows = rejecting(rows, (is_call | is_message) & name.is_null(), "direction is not a known code")
    has_no_number = (is_call | is_message) & _VALUE.str.contains(_NO_NUMBER)
    is_unanswered = is_call & ~name.is_in(["incoming", "outgoing"])
    return rows.with_columns(
        value=pl.when(~has_no_number).then(_VALUE),
        direction=name,
        # Some phones log how long a call rang, or a voicemail's length. Nobody talked.
        duration_s=pl.when(is_unanswered).then(pl.lit("0")).otherwise("duration_s"),
    )
