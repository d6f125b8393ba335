import datetime as dt
import math

import numpy as np
import polars as pl
import polars_h3
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

from tests.support import METRES_PER_DEGREE
from whenwhere.base.database import query
from whenwhere.base.errors import UserError
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.profiles import profile_patterns
from whenwhere.usage.features import list_locations, location_features


def north(rows, name):
    table = pl.DataFrame(rows, {name: str, "metres": float}, orient="row")
    return table.with_columns(latitude=pl.col("metres") / METRES_PER_DEGREE, longitude=5.0)


def test_tfidf_of_counts_is_scikit_learns():
    counts = np.random.default_rng(0).integers(0, 4, (6, 4)) + np.array([1, 0, 0, 0])
    lists = [[{"category": f"c{j}", "pois": float(n)} for j, n in enumerate(row)] for row in counts]
    pois = pl.DataFrame({"location_id": [f"l{i}" for i in range(6)], "counts": lists})
    expected = TfidfTransformer(norm="l1").fit_transform(counts).toarray()
    assert location_features(pois.select("location_id"), pois, None, 0)[
        "tfidf"
    ].to_list() == pytest.approx(expected[counts > 0])


def test_a_point_counts_at_its_nearest_site_within_reach():
    towers = north([("a", 0), ("b1", 1000), ("b2", 1000), ("lost", None)], "location_id")
    pois = north([("bar", 400), ("bar", -50), ("gym", 600), ("farm", 3100)], "category")
    features = location_features(towers.with_columns(is_retired=False, uses=1), pois, None, 2000)
    assert features.drop("tfidf").rows() == [("a", "bar", 2), ("b1", "gym", 1), ("b2", "gym", 1)]


def test_a_retired_location_takes_no_point_from_the_present_ones():
    towers = north([("now", 0), ("then", 1000), ("long ago", 1400)], "location_id")
    towers = towers.with_columns(is_retired=pl.col("metres") > 0, uses=pl.Series([1, 1, 0]))
    pois = north([("bar", 100), ("gym", 1300)], "category")
    features = location_features(towers, pois, None, 2000).drop("tfidf")
    assert features.rows() == [("now", "bar", 1), ("now", "gym", 1), ("then", "gym", 1)]
    alone = location_features(towers.filter("is_retired"), pois, None, 2000)
    assert alone["location_id"].to_list() == ["then", "then"]


def test_with_cells_a_point_counts_in_the_cell_that_holds_it():
    pois = north([("bar", 0), ("bar", 1), ("gym", 5000)], "category")
    cells = pois.select(polars_h3.latlng_to_cell("latitude", "longitude", 8, pl.String)).to_series()
    features = location_features(cells.to_frame("location_id"), pois, 8, 2000).drop("tfidf")
    assert set(features.rows()) == {(cells[0], "bar", 2), (cells[2], "gym", 1)}


def test_points_without_any_placed_location_are_refused():
    with pytest.raises(UserError, match=r"usage\.locations"):
        location_features(
            north([("a", None)], "location_id"), north([("bar", 0)], "category"), None, 9
        )


def test_a_listed_position_outranks_the_logs_and_the_mean_survives_180_degrees():
    log = pl.DataFrame(
        {
            "local_date": [dt.date(2024, 1, day) for day in (1, 1, 2)],
            "location_id": ["a", "b", "b"],
            "latitude": 1.0,
            "longitude": [2, 179.9, -179.7],
            "count": 2,
        },
        strict=False,
    )
    listed = pl.DataFrame({"location_id": ["a", "c"], "latitude": 7.0, "longitude": 8.0})
    listed = listed.with_columns(site_id=pl.lit("s"))
    sums = query("usage/location_sums", {"usage_log": log})
    a, b, c = list_locations(sums, listed, False).select("uses", "latitude", "longitude").rows()
    assert (a, c) == ((2, 7, 8), (0, 7, 8))
    assert b == pytest.approx((4, 1, -179.9), abs=1e-4)


def test_profiles_of_a_hand_worked_pattern():
    def counts(**uses):
        return [{"id": name, "count": count} for name, count in uses.items()]

    bin_counts = np.zeros((12, 2), int)
    bin_counts[4, 0], bin_counts[5, 0], bin_counts[0, 1] = 3, 1, 1
    user_patterns = pl.DataFrame(
        {
            "user_id": ["u", "v", "v"],
            "pattern_id": [0, 0, 1],
            "share": [1.0, 0.5, 0.5],
            "locations": [counts(x=3, y=1), counts(y=9), counts(z=1)],
            "apps": [counts(a=1, b=1), counts(a=4), counts(a=1)],
        }
    )
    pois = pl.DataFrame({"location_id": ["x", "y"], "category": ["home", "shop"], "tfidf": 1.0})
    apps = pl.DataFrame({"app_id": ["a", "b"], "category": ["chat", "maps"]})
    patterns = Patterns(
        Priors(*[1] * 10), bin_counts, {}, dt.date(2024, 1, 1), np.arange(bin_counts.shape[1])
    )
    profiles = profile_patterns(patterns, user_patterns, pois, apps)

    # chat is in all 3 documents and maps in 1, so their IDFs are 1 and 1 + ln 2.
    chat, maps = 0.5 + 0.5, 0.5 * (1 + math.log(2))
    hours = {"08": 3 / 8, "09": 3 / 8, "10": 1 / 8, "11": 1 / 8}
    mixes = {"home": 0.5, "shop": 0.5, "chat": chat / (chat + maps), "maps": maps / (chat + maps)}
    first = profiles.filter(pl.col("weight") > 0, pattern_id=0)
    assert dict(first.select("name", "weight").rows()) == pytest.approx(hours | mixes)
    no_pois = profiles.filter(pattern_id=1, facet="poi_category").row(0, named=True)
    assert no_pois["weight"] is None
    assert "usage.pois" in no_pois["reason"]
