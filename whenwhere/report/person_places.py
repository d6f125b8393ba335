"""What one person's places are called, and the towns and countries in which they lie."""

from collections.abc import Iterator

import polars as pl

from whenwhere.base.database import register
from whenwhere.geography.towns import country_name
from whenwhere.lifelog.wording import with_place_names
from whenwhere.report.blocks import View, packed
from whenwhere.report.built_tables import Tables


def named_places(tables: Tables, user_id: str) -> pl.DataFrame:
    """Returns a person's places by rank, each with its `name`, and what it is called `unnamed`."""
    places = tables.ask_of_person("places", user_id)
    for column in ("name", "unnamed"):
        places = with_place_names(places, places, column)
    return places.drop("user_id", "place_id", "rank", "guessed_name")


def ask_with_names(tables: Tables, name: str, user_id: str) -> pl.DataFrame:
    """Runs `sql/report/person/NAME.sql`, which may read the `id` and `name` of `place_names`."""
    places = named_places(tables, user_id)
    register(tables.connection, "place_names", places.select(pl.col("id").cast(pl.Int64), "name"))
    return tables.ask_of_person(name, user_id)


def travel_views(tables: Tables, user_id: str) -> Iterator[View]:
    """Yields the view of the days by country and town and of the holidays, if there are any."""
    if not tables.has("town_days", "holidays"):
        return
    towns, holidays = (tables.ask_of_person(name, user_id) for name in ("towns", "holidays"))
    if towns.height or holidays.height:
        names = {code: country_name(code) for code in towns["country"].unique().sort()}
        yield View("towns", {"towns": packed(towns), "holidays": packed(holidays), "names": names})
