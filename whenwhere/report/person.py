"""The sections on one person: their days, places, week, totals and use of the phone."""

import shlex
from collections.abc import Iterator

import polars as pl

from whenwhere.lifelog.routines.anomalies import MIN_KNOWN_DAYS
from whenwhere.report import person_charts
from whenwhere.report.blocks import Block, Details, Grid, Section, Sentences, View
from whenwhere.report.built_tables import Tables
from whenwhere.report.diary import diary_rows
from whenwhere.report.location_names import location_labels
from whenwhere.report.person_findings import clock
from whenwhere.report.person_places import ask_with_names, named_places, travel_views

_TOTALS = (
    "Distances are in km. “Across gaps” is the least that was travelled with nothing recorded. "
    "A night is known if a stay covers 04:00, and is away if a home is known for that time and "
    "the stay is elsewhere."
)
_JOURNEYS = "A journey joins the trips from one destination to the next, across any waits."
_MODE_WORDS = {
    "walk": "on foot",
    "cycle": "by bicycle",
    "road": "by road",
    "rail": "by rail",
    "air": "by air",
}


def sections(tables: Tables, user_id: str) -> Iterator[Section]:
    """Yields the sections on one person. Those of the diary need only the lifelog's tables."""
    if tables.has_diary_of(user_id):
        option = {"option": shlex.quote(f"--user={user_id}")}
        yield Section("Days", [View("days", diary_rows(tables, user_id) | option)])
        yield Section("Places", [View("places", option)])
        yield Section("Towns and holidays", [*travel_views(tables, user_id)])
        yield Section("A typical week", [*_typical_week_blocks(tables, user_id)])
        contrasts = tables.ask_of_person("contrasts", user_id)["description"].to_list()
        apart = Sentences("What sets times and places apart", contrasts)
        differences = View("differences", {"minKnownDays": MIN_KNOWN_DAYS})
        yield Section("Days that differed", [differences, apart])
        yield Section("Totals", [*_totals_blocks(tables, user_id)])
    if tables.has("user_patterns", "patterns"):
        yield Section("Phone use", [_own_patterns_grid(tables, user_id)])


def _typical_week_blocks(tables: Tables, user_id: str) -> Iterator[Block]:
    yield person_charts.typical_week(ask_with_names(tables, "typical_week", user_id))
    rows = [
        {
            "routine": row["doing"],
            "from": f"{clock(row['start_hour'])} ± {row['start_spread_minutes']:.0f} min",
            "until": f"{clock(row['end_hour'])} ± {row['end_spread_minutes']:.0f} min",
            "on": row["weekdays"],
            "times_a_week": f"{row['times_per_week']:.1f}",
        }
        for row in ask_with_names(tables, "routines", user_id).to_dicts()
    ]
    yield Grid("Routines", pl.DataFrame(rows), "Stays and trips that recur at about the same time.")


def _totals_blocks(tables: Tables, user_id: str) -> Iterator[Block]:
    months = tables.ask_of_person("months", user_id)
    if tables.has("journeys"):
        begun = tables.ask_of_person("journeys_by_month", user_id)
        counts = months.join(begun, on="month", how="left", maintain_order="left")["journeys"]
        months = months.insert_column(2, counts.fill_null(0))
    months = months.select(column for column in months if column.count())
    amounts = pl.exclude("month")
    total = pl.when(amounts.count() > 0).then(amounts.sum())
    years = months.group_by(year=pl.col("month").str.head(4), maintain_order=True).agg(total)
    if len(months) > 1:
        yield person_charts.distance_by_mode(months)
    yield Grid("By year", years, _TOTALS)
    by_month = Grid("By month", months)
    yield by_month if len(months) <= 12 else Details("Each month", [by_month])
    if tables.has("journeys"):
        modes = tables.ask_of_person("journeys_by_mode", user_id)
        modes = modes.with_columns(pl.col("main_mode").replace(_MODE_WORDS))
        yield Grid("Journeys", modes.select(c for c in modes if c.count()), _JOURNEYS)


def _own_patterns_grid(tables: Tables, user_id: str) -> Grid:
    own = tables.ask_of_person("own_patterns", user_id)
    if tables.settings.is_usage_from_lifelog and tables.has_diary_of(user_id):
        places = named_places(tables, user_id)
        place_names = dict(zip(f"{user_id}/" + places["id"], places["name"], strict=True))
    else:
        place_names = location_labels(
            tables, own["their_locations"].explode().drop_nulls().unique()
        )
    named = pl.col("their_locations").list.eval(pl.element().replace(place_names))
    own = own.with_columns(named.list.join("; "))
    if (own["their_apps"].fill_null("") == "").all():
        own = own.drop("their_apps")
    names = tables.patterns.select("pattern_id", pattern="name")
    return Grid(
        "Patterns",
        names.join(own, on="pattern_id", maintain_order="right").drop("pattern_id"),
        "A pattern is a time of day with its usual places and apps. A record is a time bin of use.",
    )
