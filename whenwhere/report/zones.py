"""The section on people by zone: where they are through the day, and their trips between zones."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import polars as pl

from whenwhere.report.blocks import Section, View, packed
from whenwhere.report.built_tables import Tables
from whenwhere.report.load import SLOTS
from whenwhere.report.location_names import with_names
from whenwhere.report.zone_shapes import packed_rings, with_middles

TITLE = "People by zone"
MAX_ZONES, _TRIPS_AN_HOUR = 3_000, 20
_NIGHT_HOUR, _DAY_HOUR = 3, 14
_MIN_GAIN = 1.05
_LEAD = "These are the people who are there, whether or not they are using their phones."
_PEOPLE = pl.col("people")


def section(tables: Tables) -> Section:
    """Returns the section on people by zone, which is empty without `zone_presence`."""
    if tables.zone_people.is_empty():
        return Section(TITLE, [])
    return Section(TITLE, [View("zones", _view(tables))], _LEAD)


def sentences(tables: Tables) -> Iterator[str]:
    """Yields a finding on the zone that gains the most people by day, or else on the fullest."""
    if (people := tables.zone_people).is_empty():
        return
    slots = tables.zone_hours["slot"]
    first, days = (0, "weekdays") if (slots < 24).any() else (24, "days off")
    hours = {"night": first + _NIGHT_HOUR, "day": first + _DAY_HOUR}
    zones = people.group_by("zone_id").agg(
        mean=_PEOPLE.sum() / slots.n_unique(),
        **{name: _PEOPLE.filter(pl.col("slot") == slot).sum() for name, slot in hours.items()},
    )
    gaining = zones.filter(pl.col("day") > _MIN_GAIN * pl.col("night"))
    if len(gaining) and hours["night"] in slots:
        zone = gaining.sort(pl.col("night") - pl.col("day"), "zone_id").head(1)
        label, night, day = _described(tables, zone).select("label", "night", "day").row(0)
        yield (
            f"The zone that gains the most people by day is {label}: from {_amount(night)} at "
            f"{_NIGHT_HOUR:02}:30 to {_amount(day)} at {_DAY_HOUR}:30 on {days}."
        )
    else:
        zone = zones.sort(-pl.col("mean"), "zone_id").head(1)
        label, mean = _described(tables, zone).select("label", "mean").row(0)
        yield f"The zone with the most people is {label}, with {_amount(mean)} on average."


def _amount(people: float) -> str:
    """Words a mean of people as `amountText` in `scripts/dom.js` does."""
    return f"{people:,.0f}" if people >= 10 else f"{people:.2g}"


def _view(tables: Tables) -> dict[str, Any]:
    """Returns the data of the interactive map: the fullest zones, their hours and their trips."""
    people, hours = tables.zone_people, tables.zone_hours
    totals = people.group_by("zone_id").agg(_PEOPLE.sum())
    shown = totals.sort(-_PEOPLE, "zone_id").head(MAX_ZONES).select("zone_id")
    slots = pl.DataFrame({"slot": range(SLOTS)}, {"slot": pl.Int32})
    by_slot = (
        shown.join(slots, how="cross", maintain_order="left_right")
        .join(people, on=["zone_id", "slot"], how="left", maintain_order="left")
        .group_by("zone_id", maintain_order=True)
        .agg(_rounded(_PEOPLE.fill_null(0)))
    )
    zones = _described(tables, by_slot)
    zones = zones.with_columns(rings=packed_rings(zones["outline"])).drop("outline", "label")
    days = hours["local_date"].cast(pl.Int32)
    return {
        "zones": packed(zones.rename({"zone_id": "id"})),
        "allZones": len(totals),
        "slots": hours["slot"].unique().sort().to_list(),
        "firstDay": days.min(),
        "lastDay": days.max(),
        "isScaled": zones["population"].count() > 0,
        "trips": packed(_trips(tables, shown["zone_id"])),
    }


def _described(tables: Tables, zones: pl.DataFrame) -> pl.DataFrame:
    """Adds each zone's names, `population`, `outline`, `km2` and position, where they are known."""
    for table, columns in (
        ("zones", {"name": pl.String, "population": pl.Float64}),
        ("zone_outlines", {"outline": pl.String}),
    ):
        empty = pl.DataFrame(schema={"zone_id": pl.String, **columns})
        known = tables.read(table).select(empty.columns) if tables.has(table) else empty
        zones = zones.join(known, on="zone_id", how="left", maintain_order="left")
    zones = with_middles(zones)
    unplaced = zones.filter(pl.col("latitude").is_null())["zone_id"].to_list()
    if unplaced and tables.has("usage_stays"):
        positions = tables.ask("zones/positions", zones=unplaced, since=_first_date(tables))
        zones = zones.update(positions, on="zone_id")
    return with_names(zones, "zone_id")


def _trips(tables: Tables, zone_ids: pl.Series) -> pl.DataFrame:
    """Returns the most trips of each slot, with their ends as positions in `zone_ids`."""
    if not tables.has("zone_trips"):
        return pl.DataFrame(schema={"slot": int})
    terms = {"since": _first_date(tables), "max_rows": _TRIPS_AN_HOUR}
    trips = tables.ask_in_zone_hours("zones/trips", zones=zone_ids.to_list(), **terms)
    ends = {
        end: pl.col(f"{end}_zone_id").replace_strict(zone_ids, range(len(zone_ids)), default=None)
        for end in ("origin", "destination")
    }
    return trips.select("slot", trips=_rounded(pl.col("mean_trips")), **ends)


def _first_date(tables: Tables) -> dt.date:
    first_date: dt.date = tables.zone_hours["local_date"][0]
    return first_date


def _rounded(amount: pl.Expr) -> pl.Expr:
    return pl.when(amount >= 100).then(amount.round()).otherwise(amount.round_sig_figs(3).round(3))
