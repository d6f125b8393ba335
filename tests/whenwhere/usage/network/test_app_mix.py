"""Affinities and predicted mixes in a town of ten offices and ten parks."""

import numpy as np
import polars as pl
import pytest

from whenwhere.resources.compute import Threads
from whenwhere.usage.network import app_mix_model
from whenwhere.usage.network.affinity import count_app_mix, measure_affinity
from whenwhere.usage.network.app_mix_model import predict_app_mix, score_app_mix

APPS = pl.DataFrame({"app_id": ["m", "p", "g"], "category": ["mail", "photos", "games"], "uses": 1})
TOWERS = [f"{kind}{number}" for kind in ("office", "park") for number in range(10)]
LOCATIONS = pl.DataFrame({"location_id": [*TOWERS, "office_new", "bare"]}).with_columns(
    latitude=pl.lit(None, pl.Float64), longitude=pl.lit(None, pl.Float64)
)
POIS = LOCATIONS.head(-1).select(
    "location_id", category=pl.col("location_id").str.extract("([a-z]+)"), tfidf=1.0
)


def town(at_office, at_park):
    """Sixty users, each with these uses of mail and photos at one office and one park."""
    return [
        (f"u{user}", f"{kind}{user % 10}", app, count)
        for user in range(60)
        for kind, counts in (("office", at_office), ("park", at_park))
        for app, count in zip("mp", counts, strict=True)
    ]


@pytest.fixture
def measure(tmp_path):
    def measure(rows, shards=1, apps=APPS, pois=POIS):
        records = pl.DataFrame(rows, ["user_id", "location_id", "app_id", "count"], orient="row")
        paths = [tmp_path / f"{shard}.parquet" for shard in range(shards)]
        for shard, path in enumerate(paths):
            records.filter(pl.col("user_id").rank("dense") % shards == shard).write_parquet(path)
        mix = count_app_mix(paths, apps, Threads(), tmp_path / "scratch")
        return mix, measure_affinity(paths, apps, pois, mix, Threads(), tmp_path / "scratch")

    return measure


def test_lift_and_support_by_hand(measure):
    _, affinity = measure(town((3, 1), (1, 3)))
    columns = ("poi_category", "app_category", "lift", "is_finding", "users", "uses", "locations")
    assert affinity.select(columns).rows() == [
        ("office", "mail", 1.5, True, 60, 180, 10),
        ("office", "photos", 0.5, False, 60, 60, 10),
        ("park", "mail", 0.5, False, 60, 60, 10),
        ("park", "photos", 1.5, True, 60, 180, 10),
    ]


def test_one_heavy_user_makes_no_finding(measure):
    everyone = [(f"u{user}", tower, "g", 1) for user in range(60) for tower in ("park0", "office0")]
    heavy = [("heavy", f"park{number}", "g", 10**6) for number in range(10)]
    _, affinity = measure(town((50, 50), (50, 50)) + everyone + heavy)
    assert affinity.filter(poi_category="park", app_category="games")["lift"].item() > 1.1
    assert not affinity["is_finding"].any()


def test_the_interval_is_that_of_resampling_users_whatever_the_shards(measure):
    random = np.random.default_rng(0)
    counts = random.integers(1, 30, (60, 2, 2))
    rows = [(*row[:3], int(n)) for row, n in zip(town((1, 1), (1, 1)), counts.flat, strict=True)]
    mix, affinity = measure(rows)
    other_mix, other_affinity = measure(rows, shards=3)
    assert mix.equals(other_mix)
    assert affinity.equals(other_affinity)

    at_office = (counts / counts.sum(axis=(1, 2), keepdims=True))[:, 0]
    sums = at_office[random.integers(60, size=(4000, 60))].sum(axis=1)
    row = affinity.row(0, named=True)
    error = (row["lift_high"] - row["lift"]) / 1.96 * row["share"] / row["lift"]
    assert error == pytest.approx((sums[:, 0] / sums.sum(axis=1)).std(), rel=0.05)


def test_a_tower_without_a_log_gets_the_mix_of_its_kind(measure):
    mix, _ = measure(town((3, 1), (1, 3)))
    mail = predict_app_mix(LOCATIONS, POIS, mix).filter(app_category="mail")
    # Offices hold 30 users' weight, against a prior of 5 with the city's mix.
    expected = pytest.approx(0.5 + 0.25 * 30 / 35)
    assert mail.select("location_id", "model", "share").tail(2).rows() == [
        ("office_new", "pois", expected),
        ("bare", "city_average", 0.5),
    ]
    from_pois, average = score_app_mix(LOCATIONS, POIS, mix, seed=0)["residual"]
    assert from_pois < 0.1 < 0.25 <= average


def test_a_tower_is_not_scored_on_its_own_log(measure):
    mix, _ = measure(town((3, 1), (1, 3)))
    unique = POIS.with_columns(category="location_id")
    from_pois, average = score_app_mix(LOCATIONS, unique, mix, seed=0)["log_loss"]
    assert from_pois == average


def test_without_pois_or_categories_the_scores_say_what_is_missing(measure):
    rows = town((3, 1), (1, 3))
    mix, affinity = measure(rows, pois=POIS.clear())
    assert affinity.is_empty()
    assert set(predict_app_mix(LOCATIONS, POIS.clear(), mix)["model"]) == {"city_average"}
    assert "usage.pois" in score_app_mix(LOCATIONS, POIS.clear(), mix, 0)["reason"][0]

    mix, affinity = measure(rows, apps=APPS.with_columns(category=pl.lit(None, pl.String)))
    assert affinity.is_empty()
    assert predict_app_mix(LOCATIONS, POIS, mix).is_empty()
    assert "usage.apps" in score_app_mix(LOCATIONS, POIS, mix, 0)["reason"][0]


def test_a_category_for_every_app_does_not_make_a_row_for_every_app(measure):
    names = [f"app{number}" for number in range(80)]
    apps = pl.DataFrame({"app_id": names, "category": names, "uses": range(1, 81)})
    mix, _ = measure([("ann", "park0", name, 1) for name in names], apps=apps)
    assert len(mix) == 51
    assert mix.filter(app_category="(rest)")["uses"].item() == 30


def test_of_too_many_kinds_of_place_the_rarest_are_left_out(measure, monkeypatch):
    mix, _ = measure(town((3, 1), (1, 3)))
    monkeypatch.setattr(app_mix_model, "_MAX_POI_CATEGORIES", 1)
    predicted = predict_app_mix(LOCATIONS, POIS, mix).filter(app_category="mail")
    models = dict(predicted.select("location_id", "model").rows())
    assert (models["office0"], models["park0"]) == ("pois", "city_average")
