import polars as pl
import pytest

from tests.whenwhere.osm.extracts import Drawing
from whenwhere.osm.guesses import with_guesses


@pytest.fixture(scope="module")
def guess(tmp_path_factory):
    drawn = Drawing()
    drawn.node(0, 0, shop="bakery", name="Crumbs")
    drawn.square(0, 0, 30, building="apartments", name="Elm Court")
    drawn.square(0, 0, 400, landuse="commercial", name="Block 9")
    drawn.node(1000, 0, amenity="cafe", name="Left")
    drawn.node(1000, 20, amenity="pub", name="Right")
    drawn.node(1000, -30, tourism="hotel", name="Grand")
    drawn.square(2000, 0, 60, tourism="museum", name="Old Mint")
    drawn.node(2000, 0, amenity="cafe", name="Mint Café")
    drawn.multipolygon(
        drawn.square(3000, 0, 600), drawn.square(3200, 0, 100), leisure="park", name="Common"
    )
    drawn.node(3000, 0, amenity="cafe", name="Kiosk")
    drawn.node(4000, 0, amenity="cafe")
    drawn.node(4000, 10, shop="books", name="Pages")
    drawn.node(5000, 0, amenity="cinema", name="Roxy")
    drawn.node(5000, 5, amenity="cinema", name="Roxy")
    folder = drawn.digested(tmp_path_factory.mktemp("osm"))

    def at(north, east, hours=1, nights=0, label=None):
        places = pl.concat([drawn.positions((north, east)), drawn.positions().clear(1)])
        places = places.with_columns(
            label=pl.lit(label, str), stays=2, duration_minutes=120 * hours, nights=nights
        )
        own, unplaced = with_guesses(places, folder).select("^guessed_.*$").rows()
        assert unplaced == (None, None)
        return own if any(own) else None

    return at


def test_a_venue_must_be_near_and_clearly_the_nearest(guess):
    assert guess(0, 23) == guess(-23, 0) == ("Crumbs", "bakery")
    assert guess(0, 27) is guess(-27, 0) is guess(90_000, 0) is None
    assert guess(1000, 1) == ("Left", "cafe")
    assert guess(1000, 7) is None


def test_a_venue_without_a_name_is_a_rival_and_one_mapped_twice_is_not(guess):
    assert guess(4000, 8) is guess(4000, -10) is None
    assert guess(5000, 2) == ("Roxy", "cinema")


def test_googles_id_is_no_name(guess):
    assert guess(0, 10, label="ChIJ" + "aB-_" * 6) == ("Crumbs", "bakery")


def test_a_museum_wins_over_its_cafe_but_a_park_does_not(guess):
    assert guess(2000, 0) == ("Old Mint", "museum")
    assert guess(3000, 5) == ("Kiosk", "cafe")
    assert guess(2900, 100) == ("Common", "park")
    assert guess(3200, 0) is None


def test_nobody_lives_or_spends_the_day_in_the_shop_beneath_them(guess):
    assert guess(0, 0, label="Home") is guess(0, 0, nights=1) is guess(0, 0, hours=6) is None
    assert guess(1000, -10, hours=10, nights=2) == ("Grand", "hotel")
