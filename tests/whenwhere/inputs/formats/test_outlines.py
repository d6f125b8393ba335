import io
import json
import pickle
import sqlite3
import zipfile

import polars as pl
import pyproj
import pytest
import shapefile
import shapely

from tests.support import write_project
from tests.whenwhere.inputs.staged import USAGE, Staged
from tests.whenwhere.setup.proposed import init
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers.maps import shapefiles
from whenwhere.inputs.formats.outlines import find_layout, recognises
from whenwhere.inputs.parsing.projections import in_degrees
from whenwhere.settings import ZoneSource
from whenwhere.usage.population.zones import Zoning, list_outlines, list_zones

# Europe's equal-area grid has 52° N, 10° E here. Its official axes are in the order north, east.
EAST, NORTH = 4_321_000, 3_210_000
ESRI_WKT = pyproj.CRS.from_epsg(3035).to_wkt("WKT1_ESRI")
LOG = "user_id,time,location_id\nann,2024-01-01 10:00,t1\n"


def square(x, y, half):
    """Clockwise, as a shapefile's outer ring is."""
    corners = (-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)
    return [[x + half * dx, y + half * dy] for dx, dy in corners]


# A ring of 10 km around a hole of 2 km, and an island 20 km to the north.
RING = [square(EAST, NORTH, 5000), square(EAST, NORTH, 1000)[::-1]]
ISLAND = [square(EAST, NORTH + 20_000, 1000)]
# In the hole, 3.3 km north of it, on the island, and between the two.
PROBES = [(52, 10), (52.03, 10), (52.18, 10), (52.1, 10)]


def geojson(*features, **members):
    listed = [
        {
            "type": "Feature",
            "properties": own,
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for own, rings in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed, **members})


def shapefile_parts(population=1200, encoding="cp1252"):
    parts = {ending: io.BytesIO() for ending in ("shp", "shx", "dbf")}
    with shapefile.Writer(encoding=encoding, **parts) as writer:
        writer.field("AGS", "C", 8)
        writer.field("GEN", "C", 20)
        writer.field("EWZ", "N", 10)
        writer.poly(RING + ISLAND)
        writer.record("007", "Müden", population)
    files = {f"map.{ending}": part.getvalue() for ending, part in parts.items()}
    return files | {"map.prj": ESRI_WKT, "map.cpg": "1252"}


def zipped(files, folder="2024/"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(folder + name, content)
    return {"map.zip": packed.getvalue()}


def geopackage(*layers):
    database = sqlite3.connect(":memory:")
    database.executescript("""
        CREATE TABLE gpkg_spatial_ref_sys
            (srs_id, organization, organization_coordsys_id, definition);
        INSERT INTO gpkg_spatial_ref_sys VALUES (9, 'epsg', 3035, '');
        CREATE TABLE gpkg_geometry_columns (table_name, column_name, geometry_type_name, srs_id);
    """)
    for name in layers:
        database.execute("INSERT INTO gpkg_geometry_columns VALUES (?, 'g', 'POLYGON', 9)", [name])
        database.execute(f"CREATE TABLE {name} (g, AGS, GEN, EWZ)")
        for shell, *holes in (RING, ISLAND):
            blob = b"GP\0\3" + bytes(4 + 32) + shapely.Polygon(shell, holes).wkb
            database.execute(f"INSERT INTO {name} VALUES (?, '007', 'Müden', 1200.0)", [blob])
    return {"map.gpkg": database.serialize()}


COLUMNS = 'columns = { zone_id = "AGS", name = "GEN", population = "EWZ" }\n'
OWN = {"AGS": "007", "GEN": "Müden", "EWZ": "1.200"}
NAMED = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3035"}}
MAPS = {
    "map.shp": shapefile_parts(),
    "map.zip": zipped(shapefile_parts()),
    "map.gpkg": geopackage("towns"),
    "map.json": {"map.json": geojson((OWN, RING), (OWN, ISLAND), crs=NAMED)},
}
MAPS["map.json.zip"] = {"map.json.zip": zipped(MAPS["map.json"] | {"about.json": "{}"})["map.zip"]}


def zoning(folder, files, path=None, keys=""):
    settings = f'{USAGE}[usage.zones]\npath = "{path or next(iter(files))}"\n{keys}'
    return Zoning(Staged(folder, settings, "usage.zones", True, log=LOG, files=files).rows, 6)


def zones_at(zoning, positions):
    rows = pl.DataFrame(positions, ["latitude", "longitude"], orient="row")
    return zoning.assign(rows.with_columns(location_id=pl.lit("t"))).to_list()


@pytest.mark.parametrize("path", MAPS)
def test_each_kind_of_map_gives_the_same_zone_even_once_it_is_gone(tmp_path, path):
    zoning(tmp_path, MAPS[path], path, COLUMNS)
    for name in MAPS[path]:
        (tmp_path / name).unlink()
    zones = pickle.loads(pickle.dumps(zoning(tmp_path, {}, path, COLUMNS)))
    assert zones.listed().rows() == [("007", "Müden", 1200)]
    assert zones_at(zones, PROBES) == [None, "007", "007", None]


def test_a_shapefile_is_read_again_when_only_its_table_changes(tmp_path):
    files = {f"maps/{name}": part for name, part in shapefile_parts().items()}
    zoning(tmp_path, files, "maps", COLUMNS)
    changed = {"maps/map.dbf": shapefile_parts(1300)["map.dbf"]}
    assert zoning(tmp_path, changed, "maps", COLUMNS).populations().rows() == [("007", 1300)]


@pytest.mark.parametrize("order", [1, -1])
def test_borders_overlaps_and_crossed_rings_have_one_answer(tmp_path, order):
    bow_tie = [[20, 0], [22, 2], [22, 0], [20, 2]]
    features = [(2.0, square(1, 1, 1)), (1, square(3, 1, 1)), (9, square(1, 1, 0.1)), (5, bow_tie)]
    text = geojson(*(({"zone_id": name}, [ring]) for name, ring in features[::order]))
    probes = [(1, 2), (1, 1), (1, 0.5), (1, 20.2), (1, 21.8), (0.2, 21), (None, None)]
    found = zones_at(zoning(tmp_path, {"map.geojson": text}), probes)
    assert found == ["1", "9", "2", "5", "5", None, None]


def test_a_zones_outline_has_all_its_parts(tmp_path):
    spiked = [[20, 0], [22, 2], [22, 0], [20, 2], [20, 5], [20, 2]]
    features = [("a", square(1, 1, 1)), ("b", spiked), ("a", square(9, 1, 0.5))]
    features.append(("a", square(3, 1, 1)))
    text = geojson(*(({"zone_id": name}, [ring]) for name, ring in features))
    zones = zoning(tmp_path, {"map.geojson": text})
    outlines = list_outlines(zones.listed(), zones.zones)
    assert outlines["zone_id"].to_list() == ["a", "b"]
    shapes = shapely.from_wkt(outlines["outline"].to_list())
    assert (shapely.area(shapes).tolist(), shapes[0].length) == ([9, 2], 12 + 4)


def test_a_cells_outline_holds_its_tower_also_at_the_date_line():
    towers = pl.DataFrame(
        {"location_id": [*"abc"], "latitude": [52.1, -16.8, None], "longitude": [5.1, 180, None]}
    )
    outlines = list_outlines(list_zones(Zoning(None, 6), towers), None)["outline"]
    near, across = sorted(shapely.from_wkt(outlines.to_list()), key=lambda c: abs(c.centroid.x))
    assert near.contains(shapely.Point(5.1, 52.1))
    assert across.intersects(shapely.MultiPoint([(180, -16.8), (-180, -16.8)]))
    assert across.area < 0.01
    assert list_outlines(list_zones(Zoning(None, 6), towers[2]), None).is_empty()


def test_a_projected_zone_may_cross_the_date_line(tmp_path):
    # The Pacific's Mercator has 150° E at 0, and 111,319.5 m to a degree on the equator.
    crs = {"properties": {"name": "EPSG:3832"}}
    text = geojson(({"zone_id": "a"}, [square(30 * 111_319.5, 0, 50_000)]), crs=crs)
    zones = zoning(tmp_path, {"map.geojson": text})
    assert zones_at(zones, [(0, 179.8), (0, -179.8), (0.1, 10)]) == ["a", "a", None]


@pytest.mark.parametrize(
    ("crs", "boxes", "area"),
    [
        # Parts across the prime meridian, and on both sides of the date line.
        ("EPSG:3857", [(-4, 43, 8, 51), (165, -22, 167, -20), (-150, -18, -149, -17)], 96 + 4 + 1),
        ("EPSG:4326", [(-185, 50, -170, 52)], 30),
        ("urn:ogc:def:crs,crs:EPSG::3857,crs:EPSG::5709", [(5, 52, 7, 53)], 2),
    ],
)
def test_a_zone_keeps_its_area_within_the_worlds_bounds(crs, boxes, area):
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    zone = shapely.MultiPolygon([shapely.box(*bounds) for bounds in boxes])
    (found,) = in_degrees([shapely.transform(zone, project, interleaved=False)], crs)
    assert found.area == pytest.approx(area)
    assert shapely.box(-180, -90, 180, 90).covers(found)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_code_page_in_the_table_counts_unless_its_text_is_utf8(encoding):
    parts = {name[3:]: part for name, part in shapefile_parts(encoding=encoding).items()}
    table = parts[".dbf"][:29] + b"\x57" + parts[".dbf"][30:]
    layer = shapefiles.read_layer("map", {".shp": parts[".shp"], ".dbf": table}, "utf-8")
    assert layer.properties["GEN"] == ["Müden"]


def without(ending):
    return {name: part for name, part in shapefile_parts().items() if name != f"map.{ending}"}


LINKED = {"type": "link", "properties": {"href": "other.prj", "type": "ogcwkt"}}
WITH_GRID = ESRI_WKT[:-1] + ',EXTENSION["PROJ4","+proj=laea +nadgrids=other.gsb"]]'
VRT = "<OGRVRTDataSource><OGRVRTLayer><SrcDataSource>log.csv</SrcDataSource></OGRVRTLayer>"
TWO_COUNTS = geojson((OWN, RING), (OWN | {"EWZ": 5}, ISLAND), crs=NAMED)
REFUSED = {
    "names no coordinate system": without("prj"),
    "lacks its .dbf": without("dbf"),
    "another encoding": without("cpg"),
    "cut short": shapefile_parts() | {"map.shp": shapefile_parts()["map.shp"][:200]},
    "needs another file": shapefile_parts() | {"map.prj": WITH_GRID},
    "feature 1: population is not a number from 0 up": shapefile_parts(-99),
    "the layers 'lands', 'towns'": geopackage("towns", "lands"),
    "no link is followed": {"map.geojson": geojson((OWN, RING), crs=LINKED)},
    "not valid GeoJSON": {"map.geojson": VRT},
    "is no GeoPackage": {"map.gpkg": VRT},
    "'007' the populations 1,200 and 5": {"map.geojson": TWO_COUNTS},
    "has degrees, but": {"map.geojson": geojson((OWN, [square(10, 52, 1)]), crs=NAMED)},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_map_that_would_be_misread_is_refused(tmp_path, message):
    with pytest.raises(UserError, match=message):
        zoning(tmp_path, REFUSED[message], keys=COLUMNS)


def test_a_layer_can_be_named(tmp_path):
    zones = zoning(tmp_path, geopackage("towns", "lands"), keys=f'layer = "towns"\n{COLUMNS}')
    assert zones.zones.height == 2


@pytest.mark.parametrize("layer", ["map", "a/map", "b/map"])
def test_each_layer_of_a_zip_can_be_named(tmp_path, layer):
    (package,) = geopackage("map").values()
    files = zipped(shapefile_parts() | {"a.gpkg": package, "b.gpkg": package}, folder="")
    (path := tmp_path / "map.zip").write_bytes(files["map.zip"])
    assert find_layout(path, ZoneSource(path=["map.zip"], layer=layer)).sheet == layer


def test_a_personal_export_with_a_map_in_it_is_still_a_lifelog(tmp_path):
    point = '<trkpt lat="52" lon="10"><time>2024-01-01T10:00:00Z</time></trkpt>'
    files = MAPS["map.gpkg"] | {"walk.gpx": f"<gpx><trk><trkseg>{point}</trkseg></trk></gpx>"}
    (source,) = init(tmp_path, zipped(files), timezone="UTC")["lifelog"]["sources"]
    assert source["format"] == "zip"


def test_a_zipped_map_whose_features_have_times_is_still_a_map(tmp_path):
    text = geojson(({"timestamp": "2024-01-01T10:00:00Z"}, [square(10, 52, 1)]))
    (path := tmp_path / "map.zip").write_bytes(zipped({"map.geojson": text})["map.zip"])
    assert recognises(path)


def test_a_table_of_zones_has_names_and_populations(tmp_path):
    table = "location_id;zone_id;name;population\nt1;a;Alt;12.500\nt2;a;;\nt3;b;x;NA\nt4;b;y;\n"
    zones = zoning(tmp_path, {"zones.csv": table})
    assert zones.listed().rows() == [("a", "Alt", 12_500), ("b", None, None)]
    write_project(tmp_path, "", zones=table + "t5;a;;7\n")
    with pytest.raises(UserError, match="'a' the populations 12,500 and 7"):
        zoning(tmp_path, {}, "zones.csv")


@pytest.mark.parametrize("path", MAPS)
def test_init_knows_maps_and_subscribers(tmp_path, path):
    subscribers = "IMSI,Terminal Type,activated\nann,M2M,2020-01-01 10:00\n"
    log = "user_id,time,location_id,app_id\nann,2024-01-01 10:00,t1,chat\n"
    usage = init(tmp_path, MAPS[path] | {"log.csv": log, "sims.csv": subscribers}, timezone="UTC")
    usage = usage["usage"]
    columns = {"zone_id": "AGS", "name": "GEN", "population": "EWZ"}
    assert usage["zones"] == {"path": f"in/{path}", "columns": columns}
    assert usage["subscribers"]["columns"] == {"user_id": "IMSI", "device_type": "Terminal Type"}
