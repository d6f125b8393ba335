"""The small tables that come with the logs."""

import polars as pl

from whenwhere.simulator.apps import CATEGORIES, AppStore
from whenwhere.simulator.city import POI_CATEGORIES, City, in_degrees
from whenwhere.simulator.people import EXAMPLE_PEOPLE, People


def towers(city: City) -> pl.DataFrame:
    """Returns each tower's id and position, without its district, which is left to be found."""
    return pl.DataFrame({"tower": city.tower_ids, **in_degrees(city.towers_m)})


def pois(city: City) -> pl.DataFrame:
    """Returns each point of interest's position and category."""
    category = pl.Series(POI_CATEGORIES).gather(city.poi_category)
    return pl.DataFrame({**in_degrees(city.pois_m), "category": category})


def apps(store: AppStore) -> pl.DataFrame:
    """Returns each app's name and category."""
    category = pl.Series(list(CATEGORIES)).gather(store.category)
    return pl.DataFrame({"app": store.names, "category": category})


def labels(first_batch: People) -> pl.DataFrame:
    """Returns the names that the example people give to their places, with their positions."""
    places_m = {
        "Home": first_batch.home_m,
        "Work": first_batch.weekday_routine.position_m,
        "Gym": first_batch.gym.position_m,
    }
    return pl.concat(
        pl.DataFrame({"user_id": first_batch.user_ids, "label": label, **in_degrees(place_m)}).head(
            EXAMPLE_PEOPLE
        )
        for label, place_m in places_m.items()
    ).sort("user_id", maintain_order=True)
