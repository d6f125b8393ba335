"""What lies under the maps."""

import json

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.report.test_odd_logs import load_of, tables_of
from whenwhere.geography.towns import with_towns
from whenwhere.report import load
from whenwhere.report.basemap import Basemap, with_basemap
from whenwhere.report.built_tables import DIARY_TABLES
from whenwhere.report.page import render
from whenwhere.tables.legs import LEGS
from whenwhere.tables.maps import MAP_LINES
from whenwhere.tables.report import REPORT

BERLIN, POTSDAM = (52.52, 13.40), (52.40, 13.06)


def positions(*spots):
    return pl.DataFrame(spots, ["latitude", "longitude"], orient="row")


def line(kind, spot, *steps):
    """From a spot, through steps in thousandths of a degree north and east."""
    latitudes, longitudes = (np.array(steps) / 1000 + spot).T.tolist()
    return {"kind": kind, "name": None, "latitudes": latitudes, "longitudes": longitudes}


def lines(*rows):
    return pl.DataFrame(rows, MAP_LINES.schema)


def drawn(rows):
    """Each line's kind and first latitude."""
    latitudes = np.cumsum(rows["points"]["+latitude"]) / 1e5
    firsts = np.cumsum([0, *rows["lines"]["points"]])[:-1]
    return [
        (rows["kinds"][k], latitudes[n]) for k, n in zip(rows["lines"]["kind"], firsts, strict=True)
    ]


def test_a_persons_page_has_no_street_of_anybody_elses():
    places = positions(BERLIN, POTSDAM).with_columns(user_id=pl.Series(["ann", "bob"]))
    legs = LEGS.schema.to_frame()
    streets = lines(*(line("street", spot, (0, 0), (1, 1)) for spot in (BERLIN, POTSDAM)))
    tables = tables_of(
        60, **dict.fromkeys(DIARY_TABLES, places) | {"legs": legs}, map_lines=streets
    )
    rows = Basemap.of_person(tables, "ann").rows(10**6)
    assert drawn(rows) == [("street", 52.52)]
    assert rows["towns"]["town"][0] == "Berlin"
    assert "OpenStreetMap" in rows["credits"][-1]


@pytest.mark.parametrize("max_bytes", [40_000, 100_000])
def test_the_main_roads_and_the_nearest_streets_stay_within_the_room(max_bytes):
    bends = np.random.default_rng(0).normal(0, 0.3, (3000, 8, 2)).cumsum(axis=1)
    north = 52.52 + np.arange(3000) / 40_000
    rows = [
        line("street", (at, 13.4), (0, 0), *steps) for at, steps in zip(north, bends, strict=True)
    ]
    far_road = line("major_road", (52.6, 13.4), (0, 0), (0, 50))
    tables = tables_of(60, locations=positions(BERLIN), map_lines=lines(*rows[::-1], far_road))
    rows = Basemap.of_network(tables).rows(max_bytes)
    assert 0.6 * max_bytes < len(json.dumps(rows, separators=(",", ":"))) < max_bytes
    road, *streets = drawn(rows)
    assert road == ("major_road", 52.6)
    assert [at for _, at in streets] == pytest.approx(north[: len(streets)], abs=1e-5)
    assert rows["isCut"]


def test_a_map_has_water_and_zones_under_it_and_towns_over_it(tmp_path, visit):
    def square(side):
        return (-side, -side), (-side, side), (side, side), (side, -side), (-side, -side)

    middle = np.mean([BERLIN, POTSDAM], axis=0)
    lake, island = line("water", middle, *square(40)), line("coastline", middle, *square(10))
    outline = "POLYGON ((13.1 52.42, 13.15 52.42, 13.15 52.5, 13.1 52.42))"
    tables = tables_of(
        60,
        locations=with_towns(
            positions(BERLIN, POTSDAM).with_columns(location_id=pl.Series([*"ab"]))
        ),
        location_load=pl.concat(load_of(60, 5).with_columns(location_id=pl.lit(n)) for n in "ab"),
        map_lines=lines(lake, island),
        zone_outlines=pl.DataFrame({"zone_id": "a", "outline": outline}),
    )
    basemap = Basemap.of_network(tables)
    assert [kind for kind, _ in drawn(basemap.rows(10**6))] == ["zone", "coastline", "water"]
    page = render("Map", REPORT.schema.to_frame(), [load.section(tables)])
    (tmp_path / "page.html").write_bytes(with_basemap(page, basemap).encode())
    page = visit(tmp_path / "page.html")
    assert page.texts(".towns span")[:2] == ["Berlin", "Potsdam"]
    assert "OpenStreetMap contributors" in page.texts(".credit")[0]

    west, east = sorted(page.marks("@map :is(.point, .named)"), key=lambda mark: mark["x"])
    ends_x = [mark["x"] + mark["width"] / 2 for mark in (west, east)]
    y = np.mean([mark["y"] + mark["height"] / 2 for mark in (west, east)])
    script = """(canvas, [xs, y]) => {
        const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
        const row = canvas.getContext("2d").getImageData(0, scale * (y - box.y), canvas.width, 1);
        return xs.map((x) => row.data[4 * Math.round(scale * (x - box.x)) + 3] > 0);
    }"""
    # On the island, in the lake and beyond it. Berlin is 0.17° east of the middle.
    xs = np.interp([0, 0.025, 0.06], [-0.17, 0.17], ends_x).tolist()
    assert page(".basemap").evaluate(script, [xs, y]) == [False, True, False]
