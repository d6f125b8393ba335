"""Lists each drop and surge at a location, and each fault of the feed, as one span."""

import datetime as dt
from collections.abc import Iterator

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags
from whenwhere.base.dates import Block, DateRange
from whenwhere.base.errors import counted, impersonal
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.geography.timezones import from_the_wall
from whenwhere.tables.load import LOAD_ANOMALIES
from whenwhere.usage.load.grid import DAY, Grid, within
from whenwhere.usage.load.history import HISTORY_DAYS, History, Judged, logged_span, measures_in
from whenwhere.usage.load.joint_drops import POOLED_LOCATIONS, joint_drops
from whenwhere.usage.load.spans import runs
from whenwhere.usage.load.usual import Loads

_SPAN = ("location_id", "kind", "start_time", "end_time", "measure", "expected", "observed")
_SPANS = {name: LOAD_ANOMALIES.schema[name] for name in (*_SPAN, "local_start_time")}
# Each stretch of a long log is judged with so many days on either side.
_MARGIN_DAYS = 7
_STRETCH_DAYS = HISTORY_DAYS - 2 * _MARGIN_DAYS
# Fewer cannot gather a span's evidence: a use gives at most 2, and a missing one less.
_MIN_USES = 10


def find_anomalies(
    location_load: pl.LazyFrame, bin_minutes: int, timezone: str, calendar: Calendar = PLAIN_WEEK
) -> pl.DataFrame:
    """Returns the table `load_anomalies`, the largest first."""
    spans = [pl.DataFrame(schema=_SPANS)]
    if span := logged_span(location_load):
        dates = span[0].date(), span[1].date()
        spans += (
            find_spans(location_load, dates, s, bin_minutes, timezone, calendar)
            for s in stretches(dates)
        )
    return rank_spans(pl.concat(spans))


def stretches(dates: DateRange) -> list[Block]:
    """Cuts a log's dates into stretches, each of which is judged with the weeks around it."""
    first_date, days = dates[0], (dates[1] - dates[0]).days + 1
    step, seen_days = days if days <= HISTORY_DAYS else _STRETCH_DAYS, min(days, HISTORY_DAYS)

    def stretch(own: int) -> Block:
        start = max(min(own - _MARGIN_DAYS, days - HISTORY_DAYS), 0)
        ends = own, min(own + step, days) - 1, start, start + seen_days - 1
        first, last, first_seen, last_seen = (first_date + end * DAY for end in ends)
        # The log's own first and last bin may be partial, and no others.
        edges = str([first_seen == dates[0], last_seen == dates[1]])
        return Block((first, last), (first_seen, last_seen), edges, is_built_alone=True)

    return [*map(stretch, range(0, days, step))]


def find_spans(
    location_load: pl.LazyFrame,
    dates: DateRange,
    stretch: Block,
    bin_minutes: int,
    timezone: str,
    calendar: Calendar,
) -> pl.DataFrame:
    """Returns the feed faults, drops and surges in one stretch of a log with these `dates`."""
    first, last = stretch.seen
    grid = Grid(first, (last - first).days + 1, bin_minutes, timezone, calendar)
    load, spans = within(location_load, grid), [pl.DataFrame(schema=_SPANS)]
    if (span := logged_span(load)) and (measures := measures_in(load)):
        earlier, later = (
            dt.datetime.combine(date, dt.time()) for date in (first - DAY, last + DAY)
        )
        span = span[0] if first == dates[0] else earlier, span[1] if last == dates[1] else later
        day = np.arange(grid.cells) // grid.slots
        is_own = (day >= (stretch.own[0] - first).days) & (day <= (stretch.own[1] - first).days)
        spans += _spans_in(History(location_load, grid, *span, measures), is_own)
    return pl.concat(spans)


def rank_spans(spans: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `load_anomalies` from the spans of all stretches."""
    size = (pl.col("observed") - pl.col("expected")).abs()
    rows = _joined(spans).sort(-size, "start_time", "location_id", "kind")
    rows = rows.with_row_index("rank", 1).with_columns(pl.col("expected").round(1))
    return LOAD_ANOMALIES.conform(rows).collect()


def name_latest(anomalies: pl.DataFrame, location_load: pl.LazyFrame) -> str | None:
    """Counts by kind the spans that reach into the log's last 24 hours. It names no location."""
    if anomalies.is_empty():
        return None
    last_bin = location_load.select(pl.max("bin_start")).collect(engine="streaming").to_series()
    latest = anomalies.filter(pl.col("end_time") > pl.lit(last_bin).first() - DAY)
    nouns = {"feed": "feed fault", "drop": "drop", "surge": "surge"}
    counts = {noun: latest.filter(kind=kind).height for kind, noun in nouns.items()}
    found = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    message = f"the log's last day has {found}, which load_anomalies lists"
    return impersonal(message) if found else None


def _spans_in(history: History, is_own: Flags) -> Iterator[pl.DataFrame]:
    """Yields the feed faults, drops and surges in those cells of a history that `is_own` marks."""
    is_fault, total = history.is_feed_fault, history.totals[:1]
    usual = history.fit(np.where(is_fault, np.nan, total)).expected(history.week)
    nowhere = pl.Series([None], dtype=pl.String)
    yield from _spans(history, nowhere, "feed", (is_fault & is_own)[None], total, usual)
    for location_ids, judged in _judged_blocks(history):
        for kind, flags in (("drop", judged.is_drop), ("surge", judged.is_surge)):
            loads = judged.observed, judged.expected
            yield from _spans(history, location_ids, kind, flags & is_own, *loads)


def _judged_blocks(history: History) -> Iterator[tuple[pl.Series, Judged]]:
    """Yields blocks of locations with their drops and surges, the busiest first.

    The busiest are also judged together.
    """
    busiest = history.location_uses["location_id"].head(POOLED_LOCATIONS)
    others = history.location_uses.slice(len(busiest)).filter(pl.col("uses") >= _MIN_USES)
    measure = history.measures[0]
    blocks = history.blocks([measure], busiest.sort())
    uses = np.concatenate([block.loads[measure] for block in blocks])
    judged = history.judge(uses[busiest.arg_sort().arg_sort().to_numpy()])
    is_drop = judged.is_drop | (joint_drops(judged) & ~judged.is_surge)
    yield busiest, judged._replace(is_drop=is_drop)
    for block in history.blocks([measure], others["location_id"].sort()):
        yield block.location_ids, history.judge(block.loads[measure])


def _spans(
    history: History,
    location_ids: pl.Series,
    kind: str,
    flags: Flags,
    observed: Loads,
    expected: Loads,
) -> Iterator[pl.DataFrame]:
    """Yields a frame with a row for each run of flags, less the unknown bins at its ends."""
    if not flags.any():
        return
    grid = history.grid
    series, starts, ends = runs(flags)
    where = np.nonzero(flags)
    cells = pl.DataFrame(
        {
            "span": np.arange(len(series)).repeat(ends - starts),
            "series": where[0],
            "cell": where[1],
            "observed": observed[where].astype(np.float64) * grid.exposure[where[1]],
            "expected": expected[where].astype(np.float64) * grid.exposure[where[1]],
        }
    )
    spans = (
        cells.drop_nans("observed")
        .group_by("span", "series")
        .agg(pl.sum("observed", "expected"), start=pl.min("cell"), end=pl.max("cell") + 1)
    )
    start, end = (grid.local_times.gather(spans[name]) for name in ("start", "end"))
    yield spans.select(
        location_id=location_ids.gather(spans["series"]),
        kind=pl.lit(kind),
        start_time=from_the_wall(start, grid.timezone),
        end_time=from_the_wall(end, grid.timezone),
        measure=pl.lit(history.measures[0]),
        expected="expected",
        observed=pl.col("observed").round().cast(pl.Int64),
        local_start_time=start,
    )


def _joined(spans: pl.DataFrame) -> pl.DataFrame:
    """Joins the spans that the edge of a stretch has cut in two."""
    goes_on = pl.col("start_time") == pl.col("end_time").shift().over("location_id", "kind")
    ordered = spans.sort("location_id", "kind", "start_time")
    return ordered.group_by(
        "location_id", "kind", "measure", span=(~goes_on).fill_null(True).cum_sum()
    ).agg(
        pl.min("start_time", "local_start_time"), pl.max("end_time"), pl.sum("expected", "observed")
    )
