"""What the input, or the person, says of how they travelled."""

import re

import polars as pl

from whenwhere.lifelog.corrections.spans import corrected_spans
from whenwhere.lifelog.events.frames import MINUTE_US, ROUNDING_GAP_US
from whenwhere.lifelog.events.readings import SENSOR, user_number

VEHICLE = "vehicle"
"""A label that leaves open whether it is `road` or `rail`."""

# Each pattern fits a name in lower case, without its spaces and underscores. The first one wins.
_NAMES = {
    "unknown": r"ferry|boat|sail|kayak|canoe|^row|rowing|swim|ski$|skiing|snowboard|snowmobil|skat"
    r"|surf|paddl|rafting|wakeboard|tubing|snorkel|^diving|sled|horseback|cablecar|gondola"
    r"|^(winter|water)sports?$",
    "walk": r"walk|^(on)?foot$|(^|trail|push)run$|running|hik(e|ing)|wheelchair|mountaineering"
    r"|snowshoe|climbing|soccer|football|rugby|cricket|lacrosse|tennis|racket|discgolf"
    r"|(basket|base|volley)ball",
    "road": r"^(in|on)?(road|car|bus|taxi|drive|driving)$|motor(cycl|bik)"
    r"|(passenger|road|wheeler)vehicle",
    "cycle": r"cycl(e|ing)|bik(e|ing)|velomobile",
    "rail": r"^(in|on)?(rail|train|subway|metro|tram|lightrail|railvehicle|funicular)$",
    "air": r"^(in|on)?(air|fly|flying|flight|plane|airplane)$|gliding|skydiving|jumpmaster",
    VEHICLE: r"^(in|on)?(vehicle|automotive)$",
}
_FRESH_US, _LONGEST_ACTIVITY_US = 2 * MINUTE_US, 15 * MINUTE_US
_START, _UNTIL = pl.col("time_us"), pl.col("until_us")


def stated_trips(readings: pl.LazyFrame) -> pl.DataFrame:
    """Returns the mode and speed of the input's own trips, as they hold from each time to the next.

    The columns are `user`, `time_us`, `trip_label` and `stated_m_per_us`. As in `events`, the
    earlier of two trips keeps the time that they share.
    """
    covered_us = _UNTIL.cum_max().shift().over("user")
    next_us = _START.shift(-1).over("user")
    spans = (
        _labelled(readings.filter(SENSOR == "trip"))
        .filter(_UNTIL > _START)
        .sort("user", _START, -_UNTIL, "label", "distance_m", nulls_last=True)
        .with_columns(own_us=pl.max_horizontal(_START, covered_us))
        .filter(pl.col("own_us") < _UNTIL)
        .select(
            "user",
            "until_us",
            time_us="own_us",
            trip_label="label",
            stated_m_per_us=pl.col("distance_m") / (_UNTIL - _START),
        )
        .with_columns(
            until_us=pl.when(next_us - _UNTIL <= ROUNDING_GAP_US).then(next_us).otherwise(_UNTIL)
        )
    )
    return _as_changes(spans)


def activities(readings: pl.LazyFrame) -> pl.DataFrame:
    """Returns the activity that the phone recognised, from each time to the next.

    The columns are `user`, `time_us`, `activity` and `is_fresh`. A reading with no end lasts until
    the next, for at most 15 minutes, and is fresh for two.
    """
    next_us = _START.shift(-1).over("user")
    spans = (
        _labelled(readings.filter(SENSOR == "activity"))
        .sort("user", "time_us", "label", "until_us")
        .select(
            "user",
            "time_us",
            activity="label",
            until_us=pl.min_horizontal(_UNTIL.fill_null(_START + _LONGEST_ACTIVITY_US), next_us),
            stale_us=_UNTIL.fill_null(_START + _FRESH_US),
        )
        .drop_nulls("activity")
    )
    fresh = spans.with_columns(until_us=pl.min_horizontal(_UNTIL, "stale_us"), is_fresh=True)
    stale = spans.with_columns(time_us="stale_us", is_fresh=False)
    return _as_changes(pl.concat([fresh, stale]).filter(_UNTIL > _START).drop("stale_us"))


def corrected_modes(
    corrections: pl.DataFrame | None, events: pl.DataFrame, users: pl.DataFrame
) -> pl.DataFrame:
    """Returns the `corrected_mode` that holds for a `user` from each `time_us` to the next."""
    if corrections is None:
        return pl.DataFrame(
            schema={"user": pl.Int32, "time_us": pl.Int64, "corrected_mode": pl.String}
        )
    spans = corrected_spans(corrections.drop_nulls("mode"), events).select(
        user_number(users),
        *("start_us", "end_us", "mode"),
        rank=pl.int_range(pl.len()),
    )
    bounds = pl.concat(spans.select("user", time_us=end) for end in ("start_us", "end_us")).unique()
    holding = bounds.join_where(
        spans,
        pl.col("user") == pl.col("user_right"),
        pl.col("start_us") <= _START,
        pl.col("end_us") > _START,
    )
    last = holding.group_by("user", "time_us").agg(
        corrected_mode=pl.col("mode").sort_by("rank").last()
    )
    return bounds.join(last, on=["user", "time_us"], how="left").sort("user", "time_us")


def _labelled(readings: pl.LazyFrame) -> pl.DataFrame:
    """Returns the readings with `until_us`, and with the mode that each value names as `label`."""
    rows = readings.select(
        "user",
        "time_us",
        "distance_m",
        until_us=pl.col("end_time").dt.epoch("us"),
        label=pl.col("value").cast(pl.String),
    ).collect()
    names = rows["label"].drop_nulls().unique()
    labels = {name: label_of(re.sub("[^a-z]", "", name.lower())) for name in names}
    return rows.with_columns(
        pl.col("label").replace_strict(labels, default=None, return_dtype=pl.String)
    )


def label_of(word: str) -> str | None:
    """Returns the mode that a word in lower case names, or None."""
    return next((label for label, pattern in _NAMES.items() if re.search(pattern, word)), None)


def _as_changes(spans: pl.DataFrame) -> pl.DataFrame:
    """Turns spans that do not overlap into changes: their starts, and nulls where a gap begins."""
    ends = spans.select("user", time_us="until_us").join(spans, on=["user", "time_us"], how="anti")
    return pl.concat([spans.drop("until_us"), ends], how="diagonal").sort("user", "time_us")
