"""What a row of `lifelog.corrections` may say."""

from collections.abc import Iterator, Mapping

import polars as pl

from whenwhere.geography.timezones import on_the_wall

ENDS = ("start_time", "end_time")
CLOCKS = ("local_start_time", "local_end_time")
"""The columns of a start and an end that state no zone, and so are on the person's own clock."""

_STATES = ("stationary", "moving", "unknown")
_MODES = ("walk", "cycle", "road", "rail", "air")
_SYNONYMS = {
    "state": {"stay": "stationary", "trip": "moving"},
    "mode": {
        **dict.fromkeys(("walking", "foot", "run", "running"), "walk"),
        **dict.fromkeys(("cycling", "bike", "bicycle"), "cycle"),
        **dict.fromkeys(("car", "bus", "taxi", "driving", "motorcycle"), "road"),
        **dict.fromkeys(("train", "tram", "metro", "subway"), "rail"),
        **dict.fromkeys(("plane", "flight", "flying"), "air"),
    },
}


def typed(rows: pl.DataFrame, ends: Mapping[str, pl.DataFrame], timezone: str) -> pl.DataFrame:
    """Returns corrections with our words for state and mode, their instants, and `CLOCKS`.

    `ends` has the `instant` and `is_certain` of the start and of the end.
    """
    for name, clock in zip(ENDS, CLOCKS, strict=True):
        instants, is_certain = ends[name]["instant"], ends[name]["is_certain"]
        written = pl.when(~pl.lit(is_certain)).then(pl.lit(on_the_wall(instants, timezone)))
        rows = rows.with_columns(instants.alias(name), written.alias(clock))
    return rows.with_columns(
        pl.col(name).str.normalize("NFKC").str.to_lowercase().replace(words)
        for name, words in _SYNONYMS.items()
    )


def faults() -> Iterator[tuple[pl.Expr, str]]:
    """Yields each way, with its reason, in which a row is no valid correction or merger."""
    start, end, state, mode = map(pl.col, (*ENDS, "state", "mode"))
    has_id, is_merger = (
        pl.col(f"{name}_text").is_not_null() for name in ("place_id", "merge_into")
    )
    has_place = has_id | pl.col("latitude_text").is_not_null()
    yield is_merger & ~has_id, "merge_into needs the place_id of the place to merge"
    has_more = pl.any_horizontal(each.is_not_null() for each in (start, end, state, mode))
    yield is_merger & has_more, "merge_into holds at all times, so it takes no time, state or mode"
    for name in ENDS:
        yield ~is_merger & pl.col(name).is_null(), f"{name} is missing"
    yield end <= start, "end_time is not after start_time"
    yield ~state.is_in(_STATES), "state is not stationary, moving or unknown"
    yield ~mode.is_in(_MODES), "mode is not walk, cycle, road, rail or air"
    yield state.is_null() & mode.is_null() & ~has_place, "gives no state, place or mode"
    yield has_place & (mode.is_not_null() | (state != "stationary")), "only a stay has a place"
    yield mode.is_not_null() & (state != "moving"), "only a trip has a mode"
