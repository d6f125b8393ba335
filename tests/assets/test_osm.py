import datetime as dt
import subprocess
import sys
import tomllib
from unittest import mock

import pytest

from tests.support import MONDAY, ask, build, command, write_project
from tests.whenwhere.osm.extracts import Drawing
from whenwhere.base.errors import UserError
from whenwhere.pipelines.registry import recipes_for
from whenwhere.report.built_tables import Tables
from whenwhere.report.person_places import named_places
from whenwhere.resources.project import Project
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.store.queries import open_tables
from whenwhere.tables.lifelog import PLACES

pytestmark = pytest.mark.usefixtures("without_dagster")
START = 'timezone = "UTC"\nshards = 1\nosm = "town.osm.pbf"\n'
FAR = 50_000


def town(cafe="Beans"):
    drawn = Drawing()
    drawn.node(0, 0, shop="bakery", name="Crumbs")
    drawn.node(1000, 0, amenity="cafe", name=cafe)
    drawn.square(1100, 0, 40, amenity="school")
    drawn.way((0, 9), (1000, 9), highway="residential", name="Near Street")
    drawn.way((FAR, 9), (FAR + 99, 9), highway="residential", name="Far Street")
    return drawn


def fixes(user, *stays):
    rows = (
        (user, (MONDAY + dt.timedelta(minutes=minute)).isoformat(), *town().at(north, 0))
        for first, last, north in stays
        for minute in range(60 * first, 60 * last, 10)
    )
    return "user_id,time,latitude,longitude\n" + "".join(
        ",".join(map(str, row)) + "\n" for row in rows
    )


def test_an_operator_gets_pois_from_the_extract_until_they_give_their_own(tmp_path):
    settings = START + '[usage]\npath = "log.csv"\nlocations = "towers.csv"\npoi_radius_m = 500\n'
    towers = town().positions((0, 0), (900, 0)).with_row_index("location_id").write_csv()
    log = "user_id,time,location_id,app_id\nu,2024-01-01 10:00,0,a\n"
    write_project(tmp_path, settings, log=log, towers=towers)
    extract, tables = town().write(tmp_path / "town.osm.pbf"), ("location_features", "map_lines")
    build(tmp_path, *tables)
    counts = "select location_id, category, pois from location_features order by all"
    assert ask(tmp_path, counts).rows() == [
        ("0", "entertainment", 1),
        ("1", "education", 1),
        ("1", "entertainment", 1),
    ]
    stamp = Project(tmp_path).inputs_stamp()
    town().write(extract)
    assert Project(tmp_path).inputs_stamp() != stamp
    assert Project(tmp_path).has_unread_inputs()
    assert build(tmp_path, *tables) == set()
    town("Grounds").write(extract)
    assert build(tmp_path, *tables) == {"osm_extract", "osm_pois", *tables}
    own = "category,latitude,longitude\nmine,60,20\n"
    build(write_project(tmp_path, settings + 'pois = "pois.csv"', pois=own), *tables)
    assert ask(tmp_path, counts).rows() == [("0", "mine", 1)]
    town().write(extract)
    assert build(tmp_path, *tables) == {"osm_extract", "map_lines"}
    extract.unlink()
    with pytest.raises(UserError, match="osm: there is no file"):
        build(tmp_path, *tables)


def test_places_get_guesses_and_a_forgotten_person_leaves_no_streets(tmp_path):
    settings = START + '[[lifelog.sources]]\npath = "gps_*.csv"\nsensor = "location"\n'
    ann = fixes("ann", (0, 9, 0), (9, 10, 1000), (10, 34, 0))
    town().write(write_project(tmp_path, settings, gps_ann=ann) / "town.osm.pbf")
    build(tmp_path, "map_lines")
    places = "select label, guessed_name, guessed_kind from places order by rank"
    assert ask(tmp_path, places).rows() == [("Home", None, None), (None, "Beans", "cafe")]
    with open_tables(project := Project(tmp_path), [PLACES]) as connection:
        shown = named_places(Tables(connection, project.settings), "ann")
    assert shown.select("name", "given").rows() == [("Home", ""), ("Beans (guess)", "")]
    assert "Beans,cafe" in command("places", tmp_path, "--csv")
    write_project(tmp_path, settings, gps_bob=fixes("bob", (0, 3, FAR)))
    assert "osm_extract" not in build(tmp_path, "map_lines")
    streets = "select name from map_lines order by all"
    assert ask(tmp_path, streets)["name"].to_list() == ["Far Street", "Near Street"]
    with mock.patch("whenwhere.osm.digest.digest_extract", side_effect=AssertionError):
        command("forget", tmp_path, "bob")
    assert ask(tmp_path, streets)["name"].to_list() == ["Near Street"]


def test_streets_expire_with_their_days_also_once_the_extract_is_given_up(tmp_path):
    settings = (
        f'keep_days = 2\n{START}[[lifelog.sources]]\npath = "gps_*.csv"\nsensor = "location"\n'
    )
    town().write(write_project(tmp_path, settings, gps_1=fixes("ann", (0, 30, 0))) / "town.osm.pbf")
    build(tmp_path, "map_lines")
    without = settings.replace('osm = "town.osm.pbf"', "")
    build(write_project(tmp_path, without), "places")
    assert ask(tmp_path, "from map_lines").height
    build(write_project(tmp_path, without, gps_2=fixes("ann", (30, 100, FAR))), "places")
    with pytest.raises(UserError, match="map_lines is not built"):
        ask(tmp_path, "from map_lines")


def test_init_proposes_the_largest_extract(tmp_path):
    (tmp_path / "gps.csv").write_text(fixes("ann", (0, 1, 0)))
    town().write(tmp_path / "town.osm.pbf")
    Drawing().write(tmp_path / "empty.osm.pbf")
    text, (left_out,) = init_project(tmp_path, [tmp_path], Options(timezone="UTC"))
    assert tomllib.loads(text)["osm"] == "town.osm.pbf"
    assert "empty.osm.pbf is an OpenStreetMap extract" in left_out


def test_a_project_without_an_extract_has_none_of_its_tables_and_no_pyosmium(tmp_path):
    settings = Project(write_project(tmp_path, START + '[usage]\npath = "a.csv"')).settings
    without = recipes_for(settings.model_copy(update={"osm": None}))
    assert recipes_for(settings).keys() - without.keys() == {"osm_extract", "osm_pois", "map_lines"}
    code = "import sys, whenwhere.assets.osm.extract, whenwhere.osm.guesses; print(*sys.modules)"
    assert b"osmium" not in subprocess.check_output([sys.executable, "-c", code])
