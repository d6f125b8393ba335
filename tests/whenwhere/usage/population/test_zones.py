import polars as pl
import polars_h3
import shapely

from tests.support import ask, command, write_project
from whenwhere.privacy.aggregates.release import AggregateTerms
from whenwhere.privacy.aggregates.zones import public_listing, with_zones, zones_of_locations
from whenwhere.usage.population.subscribers import machine_ids, name_unknown_types
from whenwhere.usage.population.zones import Zoning

# H3's own example: a cell of resolution 9 in San Francisco, its centre, and its parent of 6.
CELL, CENTRE, PARENT = "8928308280fffff", (37.7767, -122.4185), "86283082fffffff"
LOCATIONS = pl.DataFrame(
    [("tower", *CENTRE), (CELL, None, None), ("lost", None, None), ("tower", *CENTRE)],
    ["location_id", "latitude", "longitude"],
    orient="row",
)
CITY = pl.DataFrame({"zone_id": "city", "outline": shapely.box(-123, 37, -122, 38).wkb_hex})


def test_without_zones_a_location_is_in_its_cell_or_by_itself():
    assert Zoning(None, 6).assign(LOCATIONS).to_list() == [PARENT, PARENT, "lost", PARENT]


def test_a_release_puts_only_listed_towers_and_cells_into_polygons():
    terms = {"epsilon": 1, "delta": 1e-9, "timezone": "UTC", "bin_minutes": 30}
    towers = zones_of_locations(CITY, LOCATIONS.head(1), False, 6)
    logged = LOCATIONS.with_columns(latitude=CENTRE[0], longitude=CENTRE[1])
    zoned = with_zones(logged, towers, AggregateTerms(**terms))
    assert zoned["zone_id"].to_list() == ["city", None, None, "city"]
    polygons = zones_of_locations(CITY, None, True, 6)
    public = AggregateTerms(**terms, public=public_listing(polygons))
    far = pl.select(location_id=polars_h3.latlng_to_cell(pl.lit(1.0), pl.lit(1.0), 9, pl.String))
    cells = pl.concat([LOCATIONS[1].select("location_id"), far])
    assert with_zones(cells, polygons, public)["zone_id"].to_list() == ["city", None]
    assert public.public_zones == ["city"]


def test_types_of_device_are_known_by_their_words():
    machines = ["M2M", "IoT Device", "smart_meter", "WLAN Router", "Wearable", "ConnectedComputer"]
    people = ["Smartphone", "Mobile Phone/Feature phone", "Car phone", "non-M2M", "Composer"]
    rows = [(name, name) for name in machines + people] + [("both", "Modem"), ("both", "Handheld")]
    subscribers = pl.DataFrame(rows, ["user_id", "device_type"], orient="row")
    assert machine_ids(subscribers).to_list() == sorted(machines)
    assert ": 'Composer' (1 row), 'non-M2M' (1 row)." in name_unknown_types(subscribers)


def test_a_run_lists_the_zones_warns_of_gaps_and_forgets_a_subscriber(tmp_path, without_dagster):
    settings = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
    write_project(
        tmp_path,
        settings + 'zones = "zones.csv"\nsubscribers = "sims.csv"\n',
        log="user_id,time,location_id\n" + "".join(f"u{n},2024-01-01 10:00,t{n}\n" for n in "123"),
        zones="location_id,zone_id,population\nt1,a,50\nt2,b,\n",
        sims="user_id,device_type\n u1 ,meter\nu2,toaster\nu3,\n",
    )
    said = " ".join(command("run", tmp_path, "--select", "zones").split())
    assert ask(tmp_path, "FROM zones ORDER BY 1").rows() == [("a", None, 50), ("b", None, None)]
    for warning in ("1 location, with 33.3% of all uses: t3", "1 of 2 zones: b", "'toaster'"):
        assert warning in said
    assert "sims.csv" in command("forget", tmp_path, "u1")
    parts = [path for path in tmp_path.rglob("*.parquet") if "subscribers" in str(path.parent.name)]
    assert [pl.read_parquet(path)["user_id"].to_list() for path in parts] == [["u2"]]
