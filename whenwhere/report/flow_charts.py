"""Charts of busy hours, flows, homes and workplaces. None names a user or a location."""

import polars as pl

from whenwhere.report.vega_lite import (
    BLUE,
    ORANGE,
    PERCENT,
    Chart,
    Spec,
    mark,
    name,
    number,
    sized,
)

_MAX_POINTS = 200


def hour_bars(count: str, title: str, series: str, values: list[str]) -> Spec:
    """Returns the spec of two series of bars, side by side in each hour of the day."""
    bars = mark(
        "bar",
        x=name("local_hour", "Local hour", scale={"domain": [*range(24)]}, axis={"labelAngle": 0}),
        xOffset=name(series, scale={"domain": values}),
        y=number(count, title),
        color=name(series, scale={"domain": values, "range": [BLUE, ORANGE]}),
    )
    return sized(bars, 520, 200)


def busiest_hours(busy_hours: pl.DataFrame) -> Chart:
    """Charts how many locations peak in each hour, by uses and by bytes."""
    ranks = busy_hours.select(
        "local_hour", uses=pl.when(pl.col("uses").is_not_null()).then("rank"), bytes="bytes_rank"
    )
    peaks = ranks.unpivot(index="local_hour", variable_name="by").filter(value=1)
    rows = peaks.group_by("by", "local_hour").len("locations").sort("by", "local_hour")
    spec = hour_bars("locations", "Locations", "by", ["uses", "bytes"])
    return Chart("Busiest hours", rows, spec, "The locations whose busiest hour it is.")


def neighbour_counts(neighbours: pl.DataFrame) -> Chart:
    """Charts how many locations have one neighbour, two, and so on."""
    counts = neighbours.group_by("location_id").len("neighbours")
    rows = counts.group_by(pl.col("neighbours").clip(0, 20)).len("locations").sort("neighbours")
    bars = mark(
        "bar",
        x=name("neighbours", "Neighbours, up to 20", axis={"labelAngle": 0}),
        y=number("locations", "Locations"),
    )
    return Chart("Neighbours", rows, sized(bars, 520, 200), "Of the locations that have any.")


def moves_by_hour(hourly_flows: pl.DataFrame) -> Chart:
    """Charts all moves, by the type of day and the hour of arrival."""
    key = ("day_type", "local_hour")
    rows = hourly_flows.group_by(key).agg(pl.sum("moves")).sort(key)
    spec = hour_bars("moves", "Moves", "day_type", ["weekday", "weekend"])
    return Chart("Moves by hour of arrival", rows, spec, "Totals over all days of each type.")


def largest_flows(location_flows: pl.DataFrame) -> Chart:
    """Charts the share of all moves that the largest flows hold."""
    shares = location_flows.sort("moves", descending=True).select(
        flows=pl.int_range(1, pl.len() + 1), share=pl.cum_sum("moves") / pl.sum("moves")
    )
    rows = pl.concat([shares.gather_every(1 + len(shares) // _MAX_POINTS), shares.tail(1)])
    line = mark(
        {"type": "line", "point": len(rows) < 20},
        x=number("flows", "Pairs of locations, largest flow first"),
        y=number("share", "Share of moves", **PERCENT),
    )
    return Chart("Flows", rows, sized(line, 520, 200), "How much of all movement the largest hold.")


def places_found(home_and_work: pl.DataFrame) -> Chart:
    """Charts the share of one shard's users who have a home, and who have a workplace."""
    found = home_and_work.select(Home="home_location_id", Work="work_location_id")
    rows = found.select(pl.all().is_not_null().mean()).unpivot().drop_nulls()
    share = number("value", "Share of users", scale={"domain": [0, 1]}, **PERCENT)
    bars = mark("bar", x=share, y=name("variable"))
    return Chart("Homes and workplaces found", rows, sized(bars, 520, 60), "In this shard.")


def residents_and_workers(population: pl.DataFrame) -> Chart:
    """Charts each location's residents and workers, rounded where large to keep the dots few."""
    counts = (
        (pl.col(count) / step).round() * step
        for count in ("residents", "workers")
        for step in [1 + pl.max(count) // 40]
    )
    rows = population.group_by(counts).len("locations").sort("residents", "workers")
    dots = mark(
        {"type": "circle", "opacity": 0.7},
        x=number("residents", "Residents", axis={"tickMinStep": 1}),
        y=number("workers", "Workers", axis={"tickMinStep": 1}),
        size=number("locations", "Locations", scale={"range": [15, 400]}),
    )
    return Chart("Residents and workers", rows, sized(dots, 420, 240), "At each location.")
