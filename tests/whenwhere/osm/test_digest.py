import gzip
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.whenwhere.osm.extracts import MISSING, Drawing
from whenwhere.base.errors import UserError, summary_of
from whenwhere.geography import geo
from whenwhere.osm import digest, objects
from whenwhere.osm.digest import digest_extract
from whenwhere.osm.files import find_extract
from whenwhere.osm.surroundings import list_lines, list_pois, name_uncovered
from whenwhere.tables.legs import LEGS

ODD_NAME = 'Café 20 "Å, b=c" 100%20% 茶@🍵'


def town():
    drawn = Drawing()
    drawn.node(0, 0, amenity="cafe", name=ODD_NAME, old_name="Other")
    drawn.node(0, 10, shop="hairdresser")
    drawn.node(0, 20, shop="kites", name=" ")
    drawn.node(0, 30, office="lawyer")
    drawn.node(0, 40, place="village")
    for tags in ({"amenity": "bench"}, {"shop": "vacant"}, {"disused:shop": "books"}):
        drawn.node(0, 50, **tags)
    drawn.node(0, 60, railway="station")
    drawn.square(200, 0, 50, amenity="school", building="commercial")
    drawn.square(300, 0, 20, building="yes")
    drawn.way((400, 0), (400, 50), (450, 50), amenity="school")
    # A ring of two ways, one of them backwards, around a hole.
    halves = [drawn.way((900, -100), corner, (1100, 100)) for corner in ((900, 100), (1100, -100))]
    drawn.multipolygon(*halves, drawn.square(1000, 0, 150), leisure="park")
    drawn.multipolygon(halves[0], landuse="industrial")
    drawn.multipolygon(drawn.square(0, 700, 50), 999, landuse="industrial")
    island = drawn.square(-500, 0, 40)
    drawn.multipolygon(island, drawn.square(-500, 0, 200), natural="water", name="Mere")
    drawn.square(-800, 0, 30, natural="water", name="Pond")
    drawn.way((0, 0), (10, 0), MISSING, (30, 0), (40, 0), MISSING, (60, 0), highway="primary")
    drawn.way((0, 0), (5, 90), (0, 200), highway="residential", name="Mill Lane")
    drawn.way((5, 0), (5, 200), highway="footway", footway="sidewalk")
    drawn.way((9, 0), (9, 200), railway="subway", tunnel="yes")
    drawn.way((9, 0), (9, 300), railway="tram")
    drawn.way(highway="path")
    return drawn


def contents(drawn, folder):
    middle = drawn.positions((0, 0))
    return list_pois(folder, middle, 2000).collect(), list_lines(folder, middle, []).collect()


def test_nodes_closed_ways_and_multipolygons_become_pois_in_the_papers_categories(tmp_path):
    drawn = town()
    pois, _ = contents(drawn, drawn.digested(tmp_path))
    assert pois.select(pl.col("osm_id").str.head(3), "kind", "category", "name").rows() == [
        ("nod", "cafe", "entertainment", ODD_NAME),
        ("nod", "hairdresser", "residence", None),
        ("nod", "kites", "entertainment", None),
        ("nod", "office", "business", None),
        ("nod", "village", "suburb", None),
        ("way", "school", "education", None),
        ("rel", "park", "scenery", None),
    ]
    assert pois.select("latitude", "longitude").row(5) == pytest.approx(drawn.at(200, 0))
    from_the_hole = geo.points_m(pois[6]) - geo.points_m(drawn.positions((1000, 0)))
    assert 75 < np.linalg.norm(from_the_hole) < 142


def test_lines_keep_their_points_and_are_cut_where_the_extract_lacks_a_node(tmp_path):
    drawn = town()
    _, lines = contents(drawn, drawn.digested(tmp_path))
    assert sorted(lines.select("kind", pl.col("latitudes").list.len(), "name").rows()) == [
        ("coastline", 5, None),
        *[("major_road", 2, None)] * 2,
        ("railway", 2, None),
        ("street", 3, "Mill Lane"),
        ("water", 5, "Mere"),
        ("water", 5, "Pond"),
    ]
    lane = lines.filter(name="Mill Lane").select("latitudes", "longitudes").row(0)
    assert [*zip(*lane, strict=True)] == [drawn.at(0, 0), drawn.at(5, 90), drawn.at(0, 200)]
    assert lines.filter(name="Mere")["latitudes"][0].min() == drawn.at(-600, 0)[0]


@pytest.mark.parametrize("name", ["a, b [1].osm.bz2", "unsorted.osm"])
def test_the_format_the_order_and_the_batches_change_nothing(tmp_path, monkeypatch, name):
    drawn, other = town(), tmp_path / "other, [1]"
    expected = contents(drawn, drawn.digested(tmp_path))
    monkeypatch.setattr(objects, "_BATCH_BYTES", 300)
    monkeypatch.setattr(digest, "_MULTIPOLYGONS_AT_ONCE", 1)
    digest_extract(drawn.write(tmp_path / name, backwards="unsorted" in name), other)
    assert sorted(path.name for path in other.iterdir()) == ["lines.parquet", "pois.parquet"]
    for ours, theirs in zip(contents(drawn, other), expected, strict=True):
        assert_frame_equal(ours, theirs, check_row_order=False)


@pytest.mark.parametrize("origin", [(69.0, 19.0), (-17.0, 179.999)])
def test_the_area_is_what_lies_around_each_of_several_towns(tmp_path, origin):
    drawn, rng = Drawing(*origin), np.random.default_rng(0)
    spots = rng.uniform((-3000, -3000), (3000, 23_000), (500, 2))
    for number, spot in enumerate(spots):
        drawn.node(*spot, shop="books", name=str(number))
    towns = (0, 0), (0, 20_000)
    found = list_pois(drawn.digested(tmp_path), drawn.positions(*towns), 1500).collect()
    is_found = np.isin(np.arange(len(spots)), found["name"].cast(int))
    distance_m = np.linalg.norm(spots[:, None] - towns, axis=2).min(axis=1)
    assert is_found[distance_m < 1500].all()
    assert distance_m[is_found].max() < 3000


def test_lines_follow_a_route_between_its_corners_but_not_a_flight(tmp_path):
    drawn = Drawing()
    for name, north, east in (("on", 15_000, 300), ("off", 15_000, 3000), ("flown", 0, 15_000)):
        drawn.way((north, east), (north + 50, east), highway="path", name=name)
    routes = [drawn.positions((0, 0), end).to_dicts() for end in ((30_000, 0), (0, 30_000))]
    legs = pl.LazyFrame(
        {"mode": ["road", "air", "walk"], "route": [*routes, None]},
        {name: LEGS.schema[name] for name in ("mode", "route")},
    )
    lines = list_lines(drawn.digested(tmp_path), drawn.positions(), [legs, legs.clear()])
    assert lines.collect()["name"].to_list() == ["on"]


def test_an_extract_that_misses_most_of_the_data_is_named(tmp_path):
    drawn = town()
    extract = digest_extract(drawn.write(tmp_path / "town.osm.pbf"), tmp_path)
    assert name_uncovered(extract, drawn.positions((0, 0), (90_000, 0))) is None
    problem = name_uncovered(extract, drawn.positions((0, 0), (90_000, 0), (0, 90_000)))
    assert problem.startswith("2 of 3 locations and places lie outside")
    assert "59.99 to 60.01" in problem
    assert "59.99" not in summary_of(problem)


@pytest.mark.parametrize(
    ("name", "spoil", "problem"),
    [
        ("a.osm.pbf", lambda _: b"", "is empty"),
        ("a.osm.pbf", lambda whole: whole[:-9], "is cut short"),
        ("a.osm.pbf", lambda whole: whole[:150] + bytes(20) + whole[170:], "damaged"),
        ("a.osm.pbf", lambda _: b"<html>404 Not Found</html>", "not an OpenStreetMap extract"),
        ("a.osm", lambda whole: whole[:-200], "is cut short"),
        ("a.osm.gz", lambda whole: whole[:-200], "is cut short"),
        ("a.osm.gz", lambda _: gzip.compress(b"a,b\n1,2\n"), "not an OpenStreetMap extract"),
        ("a.osm", lambda _: b'<osm version="0.6"/>', "has no street"),
        ("a.osm", lambda _: b'<osmChange version="0.6"/>', "history or changes"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, spoil, problem):
    path = town().write(tmp_path / name)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(UserError, match=f"{name}.*{problem}"):
        digest_extract(path, tmp_path)


def test_a_disk_without_room_is_refused_before_reading(tmp_path, monkeypatch):
    path = town().write(tmp_path / "a.osm.pbf")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=path.stat().st_size))
    with pytest.raises(UserError, match="GB free"):
        digest_extract(path, tmp_path)


@pytest.mark.parametrize(
    ("name", "problem"),
    [("no.osm.pbf", "no file"), ("a.shp", "ends in .osm.pbf"), ("s3://b/a.osm.pbf", "on disk")],
)
def test_the_setting_must_name_an_extract_on_disk(tmp_path, name, problem):
    (tmp_path / "a.shp").touch()
    with pytest.raises(UserError, match=problem):
        find_extract(tmp_path, name)
