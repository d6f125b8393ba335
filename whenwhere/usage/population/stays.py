"""Each user's stays, from their own rows and the fixed tables alone."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenwhere.base.arrays import arrays, expand_runs, run_offsets, run_starts
from whenwhere.base.dates import ALL_DATES, Block, DateRange, moved, on_dates, overlap
from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.tables.population import USAGE_STAYS
from whenwhere.usage.population.routine_model import HALF_HOURS, UNSEEN, decode_users
from whenwhere.usage.population.sightings import Timeline, find_sightings, with_presence
from whenwhere.usage.population.zones import Zoning

_BLOCK_DAYS, _DAYS_BEFORE, _DAYS_AFTER = 14, 14, 7
_USERS_AT_ONCE = 2_000
# A single sighting is on the way if it makes the way no longer than this many times the direct one.
_MAX_DETOUR, _MAX_PASSING_HALF_HOURS = 1.3, 4


@dataclass(frozen=True, eq=False)
class FixedTables:
    """Holds all that stays rest on besides a user's rows. None of it is learnt from the log."""

    zoning: Zoning
    # `location_id`, `latitude` and `longitude`, from `usage.locations`.
    towers: pl.DataFrame | None = None
    # The ids that are no people.
    machines: pl.Series | None = None
    calendar: Calendar = PLAIN_WEEK


def fortnights(dates: Iterable[dt.date]) -> list[Block]:
    """Returns the blocks that hold these dates, in order. Each learns the routines anew."""
    firsts = {moved(date, -((date.toordinal() - 1) % _BLOCK_DAYS)) for date in dates}
    owns = [(first, moved(first, _BLOCK_DAYS - 1)) for first in sorted(firsts)]
    return [Block(own, (moved(own[0], -_DAYS_BEFORE), moved(own[1], _DAYS_AFTER))) for own in owns]


def span_days(*shards: pl.LazyFrame) -> pl.LazyFrame:
    """Returns the `first_time` and `last_time` of each `local_date` of a log's shards."""
    ends = {"first_time": pl.min("local_time"), "last_time": pl.max("local_time")}
    spans = pl.concat(shard.group_by("local_date").agg(**ends).collect() for shard in shards)
    return spans.lazy().group_by("local_date").agg(pl.min("first_time"), pl.max("last_time"))


def find_stays(
    usage_log: pl.LazyFrame,
    day_spans: pl.DataFrame,
    fixed: FixedTables,
    dates: DateRange = ALL_DATES,
) -> pl.DataFrame:
    """Returns `usage_stays` for the fortnights that touch `dates`, by fortnight and then by user.

    `day_spans` says when the whole network was logged, as `span_days` does. Nobody is counted
    outside those times, and no user's rows bear on another's stays.
    """
    if fixed.machines is not None and len(fixed.machines):
        usage_log = usage_log.filter(~pl.col("user_id").is_in(fixed.machines.implode()))
    sightings = find_sightings(usage_log, fixed.towers)
    sightings = sightings.with_columns(user=pl.col("user_id").rle_id().cast(pl.Int64))
    batches = sightings.with_columns(batch=pl.col("user") // _USERS_AT_ONCE).partition_by("batch")
    stays = [USAGE_STAYS.schema.to_frame().lazy()]
    for block in (b for b in fortnights(day_spans["local_date"]) if overlap(b.own, dates)):
        spans = on_dates(day_spans.lazy(), block.seen).sort("local_date").collect()
        timeline = Timeline.of(spans, fixed.calendar)
        for batch in batches:
            if (seen := timeline.with_steps(batch)).height:
                runs = _with_trips(_decode(with_presence(seen, timeline), timeline, fixed.zoning))
                own = on_dates(_on_the_clock(runs.lazy(), timeline), block.own)
                stays.append(USAGE_STAYS.conform(own).collect().lazy())
    return pl.concat(stays).collect()


def _decode(sightings: pl.DataFrame, timeline: Timeline, zoning: Zoning) -> pl.DataFrame:
    """Returns the runs of steps that a user spends at one location on one date, in order."""
    states = _own_locations(sightings)
    numbers = states.select("user", "location_id", state=pl.int_range(pl.len()).over("user"))
    for name, on in (("state", "location_id"), ("flipped", "flipped_id")):
        named = numbers.select("user", pl.col("location_id").alias(on), pl.col("state").alias(name))
        sightings = sightings.join(named, on=["user", on], how="left", maintain_order="left")
    user, step, since, until = arrays(sightings, "user", "step", "since", "until")
    firsts = run_starts(user)
    counts = np.diff([*firsts, len(user)])
    step_offsets = run_offsets(until[firsts + counts - 1] - since[firsts])
    state_offsets = np.append(run_starts(states["user"].to_numpy()), len(states))
    # Where step 0 of each sighting's user would lie in the arrays of all their half hours.
    origins = np.repeat(step_offsets[:-1] - since[firsts], counts)
    sighted, flipped = np.full((2, step_offsets[-1]), UNSEEN, np.int32)
    sighted[origins + step] = sightings["state"].to_numpy()
    flipped[origins + step] = sightings["flipped"].fill_null(UNSEEN).to_numpy()
    points_m = np.array(geo.axes_of(states), order="C")
    path, neighbours = decode_users(
        sighted, flipped, step_offsets, since[firsts], timeline.day_types, points_m, state_offsets
    )

    row, steps = expand_runs(since, until - since)
    positions, first_state = origins[row] + steps, np.repeat(state_offsets[:-1], counts)[row]
    state = first_state + path[positions]
    starts = run_starts(state, steps // HALF_HOURS, steps - np.arange(len(steps)))
    runs = pl.DataFrame(
        {
            "state": state[starts],
            "start": steps[starts],
            "steps": np.diff(starts, append=len(steps)),
            "sightings": np.add.reduceat(sighted[positions] != UNSEEN, starts, dtype=np.int64),
        }
    )
    first_of_user = np.repeat(state_offsets[:-1], np.diff(state_offsets))
    second = pl.Series(first_of_user + neighbours).set(pl.Series(neighbours == UNSEEN), None)
    states = states.with_columns(
        zone_id=zoning.assign(states),
        neighbour_id=states["location_id"].gather(second),
    )
    return pl.concat([runs, states[runs["state"]]], how="horizontal")


def _own_locations(sightings: pl.DataFrame) -> pl.DataFrame:
    """Returns each user's locations in order, each at the middle of its sightings' positions."""
    return (
        sightings.with_columns(geo.to_axes())
        .group_by("user", "location_id")
        .agg(pl.first("user_id"), pl.col(geo.AXES).median())
        .with_columns(geo.to_degrees())
        .sort("user", "location_id")
    )


def _with_trips(runs: pl.DataFrame) -> pl.DataFrame:
    """Marks the runs that are only in passing, and gives an origin to those that end a trip."""
    is_unbroken = pl.col("start") == (pl.col("start") + pl.col("steps")).shift()
    is_new = ~(is_unbroken & (pl.col("state") == pl.col("state").shift())).fill_null(False)
    runs = runs.with_columns(is_new=is_new, visit=is_new.cum_sum() - 1)
    visits = runs.group_by("visit", maintain_order=True).agg(
        pl.col("user", "state", "location_id", "zone_id", *geo.AXES).first(),
        pl.col("steps", "sightings").sum(),
    )
    visits = visits.with_columns(is_passing=_is_passing(visits))

    def of_last_stay(name: str) -> pl.Expr:
        return pl.col(name).gather(_nearest(~pl.col("is_passing"), 1))

    ends_trip = (
        ~pl.col("is_passing")
        & (of_last_stay("user") == pl.col("user"))
        & (of_last_stay("state") != pl.col("state"))
    )
    found = visits.select(
        "is_passing",
        origin_id=pl.when(ends_trip).then(of_last_stay("location_id")),
        origin_zone_id=pl.when(ends_trip).then(of_last_stay("zone_id")),
    )
    return pl.concat([runs, found[runs["visit"]]], how="horizontal").with_columns(
        pl.when("is_new").then(pl.col("origin_id", "origin_zone_id")).name.keep()
    )


def _nearest(is_wanted: pl.Expr, direction: int) -> pl.Expr:
    """Gives the number of the last wanted row before each row, or with -1 of the next after it."""
    numbers = pl.when(is_wanted).then(pl.int_range(pl.len())).shift(direction)
    return numbers.forward_fill() if direction > 0 else numbers.backward_fill()


def _is_passing(visits: pl.DataFrame) -> pl.Series:
    """Tells which visits are too brief to be stays, and lie between two that are."""

    def distance_m(one: int, other: int) -> pl.Expr:
        squares = [(pl.col(a).shift(one) - pl.col(a).shift(other)) ** 2 for a in geo.AXES]
        return (squares[0] + squares[1] + squares[2]).sqrt()

    is_on_the_way = distance_m(1, 0) + distance_m(0, -1) <= _MAX_DETOUR * distance_m(1, -1)
    is_glimpsed = (pl.col("sightings") <= 1) & (pl.col("steps") <= _MAX_PASSING_HALF_HOURS)
    is_inside = (pl.col("user").shift() == pl.col("user").shift(-1)).fill_null(False)
    is_brief = is_inside & ((pl.col("steps") == 1) | (is_glimpsed & is_on_the_way).fill_null(False))
    before, after = _nearest(~is_brief, 1), _nearest(~is_brief, -1)
    # An errand, however brief, has somewhere that it turns round.
    is_turn = (pl.col("state").gather(before) == pl.col("state").gather(after)) & (
        pl.int_range(pl.len()) == (before + after) // 2
    )
    return visits.select(is_brief & ~(is_turn & (pl.col("sightings") > 0))).to_series()


def _on_the_clock(runs: pl.LazyFrame, timeline: Timeline) -> pl.LazyFrame:
    """Adds each run's date, and its start and end on the wall clock."""
    date = pl.lit(pl.Series(timeline.days).cast(pl.Date)).gather(pl.col("start") // HALF_HOURS)
    start = date.cast(pl.Datetime("us")) + pl.duration(minutes=pl.col("start") % HALF_HOURS * 30)
    end = start + pl.duration(minutes=pl.col("steps") * 30)
    return runs.with_columns(local_date=date, local_start=start, local_end=end)
