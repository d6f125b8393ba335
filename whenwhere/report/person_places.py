"""What one person's places are called, and the towns and countries in which they lie."""

from collections.abc import Iterator

import polars as pl

from whenwhere.base.database import register
from whenwhere.geography.towns import country_name
from whenwhere.report.blocks import View, packed
from whenwhere.report.built_tables import Tables


def ask_with_names(tables: Tables, name: str, user_id: str) -> pl.DataFrame:
    """Runs `sql/report/person/NAME.sql`, which may read the `id` and `name` of `place_names`."""
    places = tables.ask("person/places", user_id=user_id)
    register(tables.connection, "place_names", places.select(pl.col("id").cast(pl.Int64), "name"))
    return tables.ask(f"person/{name}", user_id=user_id)


def travel_views(tables: Tables, user_id: str) -> Iterator[View]:
    """Yields the view of the days by country and town and of the holidays, if there are any."""
    if not tables.has("town_days", "holidays"):
        return
    towns, holidays = (
        tables.ask(f"person/{name}", user_id=user_id) for name in ("towns", "holidays")
    )
    if towns.height or holidays.height:
        names = {code: country_name(code) for code in towns["country"].unique().sort()}
        yield View("towns", {"towns": packed(towns), "holidays": packed(holidays), "names": names})
