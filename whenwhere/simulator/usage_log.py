"""The log that a network operator keeps of apps' requests."""

import numpy as np
import polars as pl
from numpy.random import Generator

from whenwhere.simulator.apps import AppStore
from whenwhere.simulator.city import City
from whenwhere.simulator.clock import wall_clock
from whenwhere.simulator.phone_use import Phones, Requests


def draw_usage_log(
    phones: Phones, requests: Requests, city: City, store: AppStore, random: Generator
) -> pl.DataFrame:
    """Draws the operator's log: a row per request, in order of time, under its own column names."""
    position_m = phones.diary.position_at_m(requests.person, requests.time_s)
    tower = city.draw_serving_towers(position_m, random)
    size_bytes = store.usual_bytes[requests.app] * random.lognormal(0, 1, len(tower))
    return pl.DataFrame(
        {
            "subscriber": phones.people.user_ids.gather(requests.person),
            "local_time": wall_clock(requests.time_s),
            "tower": city.tower_ids.gather(tower),
            "app": store.names.gather(requests.app),
            "traffic_bytes": np.ceil(size_bytes).astype(np.int64),
        }
    ).sort("local_time", maintain_order=True)
