"""AWARE's calls from iPhones, which log a row for each state that a call enters.

A row's duration is the time since the state before. Androids write the same codes to the same
table for whole calls, so a phone's kind is told from its rows.
"""

import polars as pl

from whenwhere.inputs.formats.known_tables import numbers_in, rejecting, skipping
from whenwhere.inputs.parsing.times import parse_times

_RINGING, _CONNECTED, _DIALLING, _ENDED = 1, 2, 3, 4
_MAX_RING_S = 300
_SAME_MOMENT_S = 2
# An iPhone does not tell who called. Its trace is an id of the one call, and so no contact.
_CALL_ID = r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"

_STATE, _SECOND, _LASTED_S = pl.col("state"), pl.col("second"), pl.col("lasted_s")
_IS_OPENING = _STATE.is_in([_RINGING, _DIALLING])


def merged(rows: pl.DataFrame) -> pl.DataFrame:
    """Puts each iPhone's call on its first row, as Android would log it, and skips its others."""
    missing = (name for name in ("value", "duration_s") if name not in rows)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)
    rows = rows.join(_calls(_states(rows)), on="line", how="left", maintain_order="left")
    is_iphone = pl.col("opened").is_not_null()
    rows = rejecting(rows, ~pl.col("opened"), "is part of a call whose start is not in the file")
    return skipping(rows, pl.col("opened") & ~pl.col("is_first")).with_columns(
        direction=pl.when(is_iphone).then("named").otherwise("direction"),
        duration_s=pl.when(is_iphone).then(pl.col("talk_s").cast(str)).otherwise("duration_s"),
        value=pl.when(~(is_iphone & pl.col("value").str.contains(_CALL_ID))).then("value"),
    )


def _states(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows in order, each with the `call` it is part of if the phone is an iPhone."""
    clock = parse_times(rows["time"].str.strip_chars(), None, lambda: True)["clock"]
    states = rows.select(
        "line",
        pl.col("user_id", "value").str.strip_chars().str.normalize("NFC"),
        state=numbers_in(rows, "direction").cast(pl.Int64, strict=False),
        second=clock.dt.epoch("ms") / 1000,
        lasted_s=numbers_in(rows, "duration_s"),
    ).filter(_STATE > 0, _SECOND.is_not_null())
    # States that share a moment are logged in any order.
    stage = pl.when(_IS_OPENING).then(0).otherwise(_STATE)
    is_other_trace = pl.struct("user_id", "value").is_first_distinct()
    is_repeat = ~is_other_trace & (_STATE.diff() == 0) & (_SECOND.diff() <= _SAME_MOMENT_S)
    is_new = is_other_trace | _IS_OPENING | (_STATE.shift() == _ENDED)
    return (
        states.sort("user_id", "value", "second", stage, "line")
        .with_columns(is_repeat=is_repeat)
        .with_columns(call=(is_new & ~pl.col("is_repeat")).cum_sum())
    )


def _calls(states: pl.DataFrame) -> pl.DataFrame:
    """Returns for each `line` of an iPhone its call's direction and length, and if it is first."""
    is_connected = _STATE == _CONNECTED
    calls = (
        states.filter(~pl.col("is_repeat"))
        .group_by("call", "user_id")
        .agg(
            first_line=pl.col("line").first(),
            opened=_IS_OPENING.first(),
            dialled=_STATE.first() == _DIALLING,
            answered=is_connected.any(),
            ended=_STATE.last() == _ENDED,
            opening_s=_LASTED_S.first().fill_null(0),
            ring_s=_SECOND.diff().drop_nulls().first(),
            stated_ring_s=_LASTED_S.slice(1).first(),
            talk_s=_SECOND.last() - _SECOND.filter(is_connected).first(),
            stated_talk_s=_LASTED_S.filter(is_connected.cum_max().shift()).sum(),
        )
    )
    opened, answered, ended = pl.col("opened"), pl.col("answered"), pl.col("ended")
    is_whole = opened & ended & (pl.col("opening_s") == 0) & (pl.col("ring_s") <= _MAX_RING_S)
    # On Android, a missed call and its voicemail have the codes of a call that nobody took.
    is_timed_as_states = (pl.col("ring_s") - pl.col("stated_ring_s")).abs() <= _SAME_MOMENT_S
    for_iphone = (is_whole & (answered | ~pl.col("dialled") | is_timed_as_states)).sum()
    for_android = (~is_whole & (opened | ~ended)).sum()
    calls = calls.filter(((for_iphone > 0) & (for_iphone >= for_android)).over("user_id")).select(
        "call",
        "first_line",
        "opened",
        named=pl.when("dialled")
        .then(pl.lit("outgoing"))
        .when(ended & ~answered)
        .then(pl.lit("missed"))
        .otherwise(pl.lit("incoming")),
        talk_s=pl.when(ended).then(
            pl.coalesce(pl.col("stated_talk_s").replace(0, None), "talk_s", 0)
        ),
    )
    return states.join(calls, on="call").select(
        "line", "opened", "named", "talk_s", is_first=pl.col("line") == pl.col("first_line")
    )
