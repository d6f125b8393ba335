"""Which location an id of the log meant at its time, by the periods in the table of towers.

A location keeps one position. A cell that moves is therefore two locations, and one that is
renumbered is one. All this follows from the table alone, and never from anybody's records.
"""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from whenwhere.base.fingerprints import digest
from whenwhere.geography import geo
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.inputs.parsing import periods
from whenwhere.inputs.shapes import CAPACITIES, PERIOD, POSITION
from whenwhere.tables.schema import INSTANT

_SAME_PLACE_M = 200  # a new survey shifts a mast by less
_MAX_PAUSE_S = 31 * 86_400
# Times are Unix seconds from 0 to this, so that an id's number and a time fit in one integer.
_FOREVER_S = 2**33 - 1
_DETAILS = (*POSITION, *CAPACITIES, "site_id")
_ID = pl.col("location_id")


@dataclass(frozen=True, eq=False)
class Towers:
    """Holds the locations that a table of towers with periods describes."""

    # One row for each, with its latest details and `last_date`, which is null while it lasts.
    locations: pl.DataFrame
    # From `since_s` on, `logged_id` means `location_id`. An id that always means itself has no row.
    changes: pl.DataFrame
    # Each `logged_id` that no location has any more, with its `location_id`, the latest last.
    former_ids: pl.DataFrame

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, timezone: str) -> Self:
        """Works out the locations from the kept rows of `usage.locations`."""
        spans = _with_locations(_spans(rows, timezone), timezone)
        locations = spans.group_by("location_id").agg(
            pl.col(_DETAILS).drop_nulls().last(), pl.last("last_date")
        )
        former = spans.filter(~pl.col("logged_id").is_in(locations["location_id"].implode()))
        return cls(
            locations.sort("location_id"),
            _changes(spans),
            former.select("logged_id", "location_id").unique(
                "logged_id", keep="last", maintain_order=True
            ),
        )

    def resolve(self, log: pl.LazyFrame) -> pl.LazyFrame:
        """Gives each row of a log the `location_id` that its own id meant at its `time`."""
        if self.changes.is_empty() or "location_id" not in log.collect_schema():
            return log
        ids = self.changes["logged_id"]
        firsts = ids.rle_id().cast(pl.Int64) * (_FOREVER_S + 1)
        key = _ID.replace_strict(
            ids.unique(maintain_order=True), firsts.unique().sort(), default=-1
        )
        key = pl.when(key >= 0).then(key + pl.col("time").dt.epoch("s"))
        after = pl.lit(firsts + self.changes["since_s"]).search_sorted(key, "right")
        meant = pl.lit(self.changes["location_id"]).gather(pl.when(key >= 0).then(after - 1))
        return log.with_columns(location_id=pl.coalesce(meant, _ID))

    def resolve_questions(self, questions: pl.DataFrame) -> pl.DataFrame:
        """Resolves each question's location and its previous one, each at its own time."""
        previous = questions.lazy().select(
            location_id="previous_location_id", time=pl.coalesce("previous_time", "time")
        )
        meant = self.resolve(previous).collect()["location_id"]
        return self.resolve(questions.lazy()).collect().with_columns(previous_location_id=meant)

    def under_present_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives a renumbered location the rows of its former id, if a side table has no others."""
        listed = rows["location_id"].implode()
        heirs = self.former_ids.filter(pl.col("logged_id").is_in(listed), ~_ID.is_in(listed))
        return rows.with_columns(_ID.replace(*heirs.unique("location_id", keep="last")))

    @property
    def last_dates(self) -> pl.DataFrame:
        """Returns the `location_id` and `last_date` of each location that closes or moves."""
        return self.locations.select("location_id", "last_date").drop_nulls()

    def while_in_service(self, rows: pl.LazyFrame, date: pl.Expr) -> pl.LazyFrame:
        """Drops the rows whose `date` is after their location has closed or moved."""
        last_date = _ID.replace_strict(*self.last_dates, default=None, return_dtype=pl.Date)
        return rows.filter((date <= last_date).fill_null(True))

    def digests(self, dates: Iterable[dt.date]) -> dict[dt.date, str]:
        """Returns for each local date a digest of the changes that may bear on it, if any do."""
        dates, (since_s, chained) = list(dates), self._chained_digests
        # In every zone, a date has ended two days after it began in UTC.
        ends_s = (pl.Series(dates, dtype=pl.Date).cast(pl.Int64) + 2) * 86_400
        counts = since_s.search_sorted(ends_s)
        return {date: chained[n - 1] for date, n in zip(dates, counts, strict=True) if n}

    @property
    def fingerprint(self) -> str:
        """Returns a digest of all the changes, or the empty text if there are none."""
        return "".join(self._chained_digests[1][-1:])

    @cached_property
    def _chained_digests(self) -> tuple[pl.Series, list[str]]:
        """Returns the times of the changes in order, and a digest of all changes up to each."""
        is_itself = (pl.col("since_s") == 0) & (pl.col("logged_id") == _ID)
        changes = self.changes.filter(~is_itself).sort("since_s", "logged_id")
        times = changes.group_by("since_s", maintain_order=True).agg("logged_id", "location_id")
        chained = itertools.accumulate(times.rows(), lambda *both: digest(both), initial="")
        return times["since_s"], list(chained)[1:]


def _spans(rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Returns the rows by `logged_id` and time, each from `start_s` to just before `end_s`.

    Another may take over from `handover_s` on, which is `valid_to` as it is written.
    """

    def seconds(clock: pl.Expr, is_utc: str) -> pl.Expr:
        clocks = rows.select(clock).to_series()
        instants = clocks.cast(INSTANT).zip_with(rows[is_utc], from_the_wall(clocks, timezone))
        return pl.lit(instants.dt.epoch("s").clip(0, _FOREVER_S))

    spans = rows.select(
        *_DETAILS,
        "sector",
        logged_id="location_id",
        start_s=seconds(pl.col(PERIOD[0]), periods.ARE_UTC[0]),
        handover_s=seconds(pl.col(PERIOD[1]), periods.ARE_UTC[1]).fill_null(_FOREVER_S),
        end_s=seconds(periods.after_end(), periods.ARE_UTC[1]).fill_null(_FOREVER_S),
    ).sort("logged_id", "start_s", "end_s")
    start_s = pl.coalesce("start_s", pl.col("end_s").shift().over("logged_id"), 0)
    next_s = pl.col("start_s").shift(-1).over("logged_id")
    return (
        spans.with_columns(start_s)
        .with_columns(pl.min_horizontal(name, next_s) for name in ("handover_s", "end_s"))
        .filter(pl.col("start_s") < pl.col("end_s"))
    )


def _with_locations(spans: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Adds each span's `location_id` and `last_date`, and returns them in order of time."""

    def before(name: str) -> pl.Expr:
        return pl.col(name).forward_fill().shift().over("logged_id")

    spans = spans.with_columns(geo.to_axes())
    is_near = sum((pl.col(axis) - before(axis)) ** 2 for axis in geo.AXES) <= _SAME_PLACE_M**2
    stays = pl.coalesce(is_near, pl.col("site_id") == before("site_id"), True)
    stays &= (pl.col("sector") == before("sector")).fill_null(True)
    # A stint is a run of spans in which one id stays at one place.
    spans = spans.with_columns(stint=(~stays | pl.col("logged_id").is_first_distinct()).cum_sum())
    final: dict[int, int] = {}
    for old, new in reversed(list(_renumberings(spans))):
        final[old] = final.get(new, new)
    ends = on_the_wall(pl.from_epoch(spans["end_s"]), timezone)
    end, logged_id = pl.col("end"), pl.col("logged_id")
    last_date = (end - pl.duration(seconds=1)).dt.date()
    until = pl.when(end == end.dt.truncate("1d")).then(last_date.cast(pl.String))
    former = pl.format("{}@{}", logged_id, until.otherwise(end.dt.strftime("%FT%T")))
    named = spans.with_columns(end=ends).with_columns(
        pl.col("stint").replace(final),
        location_id=pl.when(logged_id.is_last_distinct()).then(logged_id).otherwise(former),
        last_date=pl.when(pl.col("end_s") < _FOREVER_S).then(last_date),
    )
    return named.sort("start_s", "logged_id").with_columns(_ID.last().over("stint"))


def _renumberings(spans: pl.DataFrame) -> Iterator[tuple[int, int]]:
    """Yields each stint that another continues under a new id, with that one, in order of time.

    The cells that begin at a site together continue those that have just ended there, in the order
    of their ids, if they are as many.
    """
    site = ("site_id", "sector")
    stints = spans.group_by("stint").agg(
        pl.first("logged_id", "start_s"),
        pl.last("handover_s", "end_s"),
        pl.col(*site, *geo.AXES).drop_nulls().last(),
    )
    may_hand_over = pl.col("handover_s").min() <= pl.col("start_s").max()
    stints = stints.drop_nulls("site_id").filter(may_hand_over.over(site))
    # Shorter ids come first, so that 9 is before 10.
    stints = stints.sort(*site, pl.col("logged_id").str.len_chars(), "logged_id", "start_s")
    for _, group in itertools.groupby(stints.to_dicts(), lambda s: (s["site_id"], s["sector"])):
        cells = list(group)
        free = {cell["stint"]: cell for cell in cells}
        for start_s in sorted({cell["start_s"] for cell in cells}):
            begun = [cell for cell in cells if cell["start_s"] == start_s]
            ended = [
                cell
                for cell in free.values()
                if cell["start_s"] < start_s
                if cell["handover_s"] <= start_s <= cell["end_s"] + _MAX_PAUSE_S
            ]
            if len(ended) > len(begun):
                latest_s = max(cell["end_s"] for cell in ended)
                ended = [cell for cell in ended if cell["end_s"] == latest_s]
            for old, new in zip(ended, begun, strict=True) if len(ended) == len(begun) else ():
                known = [axis for axis in geo.AXES if None not in (old[axis], new[axis])]
                if sum((old[axis] - new[axis]) ** 2 for axis in known) <= _SAME_PLACE_M**2:
                    yield free.pop(old["stint"])["stint"], new["stint"]


def _changes(spans: pl.DataFrame) -> pl.DataFrame:
    """Returns `Towers.changes`, by id and time, from spans that are in order of time."""
    logged_id = pl.col("logged_id")
    # Many tables list only each cell's present row, with the date of its last edit.
    since_s = pl.when(logged_id.is_first_distinct()).then(0).otherwise("start_s")
    begins = spans.select(logged_id, _ID, since_s=since_s.cast(pl.Int64))
    next_id, next_s = (
        pl.col(name).shift(-1).over(logged_id) for name in ("location_id", "start_s")
    )
    lapses = spans.filter(pl.col("end_s") < next_s.fill_null(_FOREVER_S), _ID.ne_missing(next_id))
    ends = lapses.select(logged_id, location_id=logged_id + "@unlisted", since_s="end_s")
    changes = pl.concat([begins, ends]).sort(logged_id, "since_s")
    return changes.filter(
        _ID.ne_missing(_ID.shift().over(logged_id)), (logged_id != _ID).any().over(logged_id)
    )
