"""Charts of stays and of people by zone. None names a user, a location or a zone."""

import polars as pl

from whenwhere.report.flow_charts import hour_bars
from whenwhere.report.vega_lite import BLUE, ORANGE, Chart, Spec, mark, name, number, sized

# How many of a table's latest dates, or months, its chart is given.
CHARTED_DATES = {
    "usage_stays": 7,
    "user_homes": 6,
    **dict.fromkeys(("zone_residents", "relocations"), 24),
    **dict.fromkeys(("zone_presence", "zone_trips", "zone_visitors"), 28),
}
_MAX_POINTS = 200
_DATE = pl.col("local_date")
_ENDS = ["between zones", "within a zone"]
_BY_ENDS = (
    pl.when(pl.col("origin_zone_id") != pl.col("destination_zone_id"))
    .then(pl.lit(_ENDS[0]))
    .otherwise(pl.lit(_ENDS[1]))
)


def _colours(field: str, values: list[str]) -> Spec:
    return name(field, scale={"domain": values, "range": [BLUE, ORANGE]})


def _by_month(title: str, note: str, rows: pl.LazyFrame, **encoding: object) -> Chart:
    """Charts the `count` of each month."""
    named = rows.with_columns(pl.col("month").dt.strftime("%Y-%m")).sort(pl.all()).collect()
    bars = mark("bar", x=name("month", "Month"), y=number("count", title), **encoding)
    return Chart(title, named, sized(bars, 520, 200), note)


def populations(zones: pl.LazyFrame) -> Chart:
    """Charts the zones' populations, the largest first."""
    ranked = zones.select(pl.col("population").drop_nulls().sort(descending=True)).collect()
    rows = ranked.with_row_index("rank", 1).gather_every(1 + len(ranked) // _MAX_POINTS)
    line = mark(
        {"type": "line", "point": len(rows) < 20},
        x=number("rank", "Zones, largest first", axis={"tickMinStep": 1}),
        y=number("population", "Population"),
    )
    return Chart("Populations", rows, sized(line, 520, 200), "Of the zones that have one.")


def stay_lengths(usage_stays: pl.LazyFrame) -> Chart:
    """Charts one shard's stays by their length, and by whether the user was seen in them."""
    kinds = ["seen", "inferred"]
    stays = usage_stays.filter(~pl.col("is_passing")).group_by(
        hours=(pl.col("local_end") - pl.col("local_start")).dt.total_hours(),
        kind=pl.when(pl.col("sightings") > 0).then(pl.lit(kinds[0])).otherwise(pl.lit(kinds[1])),
    )
    bars = mark(
        "bar",
        x=name("hours", "Whole hours", scale={"domain": [*range(25)]}, axis={"labelAngle": 0}),
        y=number("stays", "Stays"),
        color=_colours("kind", kinds),
    )
    rows = stays.len("stays").sort("hours", "kind").collect()
    note = "In this shard's last week. Midnight cuts a stay in two."
    return Chart("Lengths of stays", rows, sized(bars, 520, 200), note)


def homes_by_month(user_homes: pl.LazyFrame) -> Chart:
    """Charts how many of one shard's users have a home in each month."""
    return _by_month(
        "Users with a home", "In this shard.", user_homes.group_by("month").len("count")
    )


def residents_by_month(zone_residents: pl.LazyFrame) -> Chart:
    """Charts the residents of all zones in each month."""
    rows = zone_residents.group_by("month").agg(count=pl.sum("residents"))
    return _by_month("Residents", "Users with a home in any zone, not scaled.", rows)


def relocations_by_month(relocations: pl.LazyFrame) -> Chart:
    """Charts the people who moved house in each month."""
    rows = relocations.group_by("month", ends=_BY_ENDS).agg(count=pl.sum("people"))
    note = "By the first month at the new home."
    return _by_month("People who moved", note, rows, color=_colours("ends", _ENDS))


def people_by_hour(zone_presence: pl.LazyFrame) -> Chart:
    """Charts the people in all zones in each hour, which should hardly change by night."""
    hours = zone_presence.group_by("local_date", "local_hour")
    clock = _DATE.cast(pl.Datetime) + pl.duration(hours="local_hour")
    rows = hours.agg(pl.sum("people")).select("people", time=clock.dt.strftime("%FT%TZ"))
    time = {"field": "time", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    line = mark("line", x=time, y=number("people", "People"))
    note = "In all zones together, over the last four weeks."
    return Chart("People present", rows.sort("time").collect(), sized(line, 520, 200), note)


def trips_by_hour(zone_trips: pl.LazyFrame) -> Chart:
    """Charts the trips between zones and within them, by the hour of arrival."""
    hours = zone_trips.group_by("local_hour", ends=_BY_ENDS)
    rows = hours.agg(pl.sum("trips")).sort("ends", "local_hour").collect()
    spec = hour_bars("trips", "Trips", "ends", _ENDS)
    return Chart("Trips by hour of arrival", rows, spec, "Totals over the last four weeks.")


def visitors_by_date(zone_visitors: pl.LazyFrame) -> Chart:
    """Charts each date's visitors, by whether they have a home in some zone."""
    homes = ["from another zone", "with no home"]
    home = pl.when(pl.col("home_zone_id").is_not_null()).then(pl.lit(homes[0]))
    dates = zone_visitors.group_by(_DATE.cast(pl.String), home=home.otherwise(pl.lit(homes[1])))
    rows = dates.agg(pl.sum("people")).sort("local_date", "home").collect()
    bars = mark(
        "bar", x=name("local_date"), y=number("people", "People"), color=_colours("home", homes)
    )
    note = "Over the last four weeks. Somebody counts once in each zone that they visit."
    return Chart("Visitors", rows, sized(bars, 520, 200), note)
