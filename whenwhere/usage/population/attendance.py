"""Who was in some zones during an event, against the same hours of comparable days."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from whenwhere.base.database import query
from whenwhere.base.dates import DateRange
from whenwhere.base.errors import UserError, counted, suggest
from whenwhere.geography.calendars import Calendar
from whenwhere.tables.population import USAGE_STAYS, USER_HOMES, ZONE_RESIDENTS
from whenwhere.tables.schema import Table
from whenwhere.usage.population.counts import UNITS, Census
from whenwhere.usage.population.spans import MAX_WEEKS_AWAY, Span, comparable_spans, within_the_log

ScanShards = Callable[[Table, DateRange], Sequence[pl.LazyFrame]]
"""Returns each shard of a dated table, on these dates alone."""
_MAX_LISTED_ZONES = 12


@dataclass(frozen=True, eq=False)
class Attendance:
    """Holds how many people were at an event, where they live, and how long they stayed.

    Attributes
    ----------
    counts : polars.DataFrame
        One row for each `group` of people: "all"; the zones' own "residents", "visitors" from
        other zones, and those with "no_home" in any; each "home" zone, by `zone_id` and `name`;
        and each band of time "stayed", by `name`. `people` is scaled and `users` is not. `usual`
        is the mean of the comparable days, and `excess` is `people` less that. `minutes` and
        `usual_minutes` are the median time in the zones, within the span.
    usual_dates : list of datetime.date
        The date on which each comparable span starts. With none, the usual columns are null.
    notes : list of str
        Sentences on what was counted, and on what the usual rests.
    """

    counts: pl.DataFrame
    usual_dates: list[dt.date]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([*self.notes, repr(self.counts)])


def count_attendance(
    wanted_zones: Sequence[str],
    asked: Span,
    zones: pl.DataFrame,
    day_spans: pl.DataFrame,
    scan_shards: ScanShards,
    calendar: Calendar,
) -> Attendance:
    """Counts those who had a stay in any of these zones, given by id or name, during the span.

    It reads the stays of the span's dates and the comparable ones, and the homes of their months.
    """
    zone_ids, span = find_zones(wanted_zones, zones), within_the_log(asked, day_spans)
    usual = comparable_spans(span, day_spans, calendar)
    populations = zones.select("zone_id", "population").drop_nulls()
    attendees = pl.concat(
        _attendees(zone_ids, each, populations, scan_shards).with_columns(is_event=each == span)
        for each in (span, *usual)
    )
    counts = query(
        "population/attendance",
        {"attendees": attendees, "zones": zones},
        zone_ids=zone_ids,
        usual_days=len(usual),
        units=UNITS,
    )
    names = zones.filter(pl.col("zone_id").is_in(zone_ids)).select(pl.coalesce("name", "zone_id"))
    notes = [f"People who stayed in {', '.join(names.to_series())} {span}."]
    notes += ["The log covers no more of the span than that."] * (span != asked)
    notes += _name_usual(usual)
    notes += ["No zone has a population, so people are users."] * populations.is_empty()
    notes += ["Those who came but left their phones unused are missed, so a crowd may be larger."]
    return Attendance(counts, [each.start.date() for each in usual], notes)


def find_zones(wanted: Sequence[str], zones: pl.DataFrame) -> list[str]:
    """Returns the ids of the zones with these ids or names. An exact id goes before any name."""
    if not wanted:
        raise UserError("Name at least one zone.")
    found = set()
    for word in wanted:
        is_named = pl.col("zone_id", "name").str.to_lowercase() == word.strip().lower()
        named = zones.filter(pl.any_horizontal(is_named))["zone_id"].sort().to_list()
        ids = [word] if word in named else named
        if len(ids) > 1:
            raise UserError(f"{len(ids)} zones are called {word!r}. Give an id: {', '.join(ids)}.")
        if not ids:
            known = [*zones["name"].drop_nulls(), *zones["zone_id"]]
            hint = "The table `zones` lists them." if zones.height > _MAX_LISTED_ZONES else None
            raise UserError(f"There is no zone {word!r}. {suggest(word, known, hint)}")
        found.add(ids[0])
    return sorted(found)


def _attendees(
    zone_ids: list[str], span: Span, populations: pl.DataFrame, scan_shards: ScanShards
) -> pl.DataFrame:
    """Returns the `users` there and their `weight`, by `home_zone_id` and `minutes` stayed."""
    months = span.dates[0].replace(day=1), span.dates[1].replace(day=1)
    census = Census.of(pl.concat(scan_shards(ZONE_RESIDENTS, months)).collect(), populations)
    start, end = pl.col("local_start"), pl.col("local_end")
    inside = pl.min_horizontal(end, span.end) - pl.max_horizontal(start, span.start)
    is_there = pl.col("zone_id").is_in(zone_ids) & ~pl.col("is_passing")

    def count(stays: pl.LazyFrame, homes: pl.LazyFrame) -> pl.DataFrame:
        there = stays.filter(is_there, start < span.end, end > span.start)
        # Over a month's end, somebody keeps the home and the weight that they came with.
        first = pl.col("home_zone_id", "weight").sort_by(start).first()
        users = census.weigh_stays(there, homes).group_by("user_id")
        timed = users.agg(first, minutes=inside.sum().dt.total_minutes())
        sums = timed.group_by("home_zone_id", "minutes").agg(pl.sum("weight"), users=pl.len())
        return sums.collect()

    stays, homes = scan_shards(USAGE_STAYS, span.dates), scan_shards(USER_HOMES, months)
    return pl.concat(map(count, stays, homes))


def _name_usual(usual: Sequence[Span]) -> Iterator[str]:
    if usual:
        dates = ", ".join(f"{each.start:%a %Y-%m-%d}" for each in usual)
        yield f"The usual is the mean of these hours on {counted(len(usual), 'like day')}: {dates}."
    else:
        yield f"There is no usual: the log has no comparable day within {MAX_WEEKS_AWAY} weeks."
