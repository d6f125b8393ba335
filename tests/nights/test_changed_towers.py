import datetime as dt

import polars as pl
import pytest

from tests.support import ask, assert_same_tables, build, command, write_project

SETTINGS = """timezone = "Europe/Oslo"
shards = 1
[usage]
path = "log.csv"
locations = "towers.csv"
bin_minutes = 60
"""
HEADER = "location_id,latitude,longitude,valid_from,valid_to,site_id\n"
BEFORE = HEADER + "h1,60,10,,,home\nh2,60,10,,,home\nvan,60.1,10,,,\n"
AFTER = HEADER + (
    "h1,60,10,,2024-04-07,home\nh9,60,10,2024-04-08,,home\nh2,60,10,,,home\n"
    "van,60.1,10,,2024-04-07,\nvan,60.3,10,2024-04-08,,\n"
)
TABLES = ["usage_records", "locations", "location_load", "location_flows", "location_population"]
TABLES += ["usage_quality", "load_forecast"]


def log():
    """For two weeks two people sleep at two sectors of one site, and work at a mast on wheels."""
    rows = ["user_id,time,location_id"]
    for day in (dt.date(2024, 4, 1) + dt.timedelta(n) for n in range(14)):
        for user, home in ("ada", "h1" if day.day < 8 else "h9"), ("bo", "h2"):
            rows += [f"{user},{day} 06:00,{home}", f"{user},{day} 08:00,van"]
    return "\n".join(rows) + "\n"


def test_a_table_that_catches_up_gives_what_one_build_gives(tmp_path, without_dagster):
    nightly = write_project(tmp_path / "nightly", SETTINGS, log=log(), towers=BEFORE)
    build(nightly, *TABLES)
    write_project(nightly, SETTINGS, towers=AFTER)
    build(nightly, *TABLES)
    once = write_project(tmp_path / "once", SETTINGS, log=log(), towers=AFTER)
    build(once, *TABLES)
    assert_same_tables(nightly, once, TABLES)

    homes = "select location_id, residents from location_population where residents > 0 order by 1"
    assert ask(once, homes).rows() == [("h2", 1), ("h9", 1)]
    assert ask(once, "select location_id, uses, is_retired from locations").rows() == [
        ("h2", 14, False),
        ("h9", 14, False),
        ("van", 14, False),
        ("van@2024-04-07", 14, True),
    ]
    assert set(ask(once, "from load_forecast")["location_id"]) == {"h2", "h9", "van"}
    build(once, "predictions")
    predicted = ask(once, "from predictions where target = 'location'")
    assert set(predicted["location_id"]) == {"h2", "h9", "van"}
    hours = predicted.group_by("user_id", "time").agg(pl.sum("probability"))
    assert hours["probability"].to_list() == pytest.approx([1] * 48)
    (once / "asked.csv").write_text("query_id,user_id,time\nq,bo,2024-04-15 08:00\n")
    printed = command("predict", once, once / "asked.csv", "--target", "location", "--top", 9)
    assert {row.split(",")[2] for row in printed.split()[1:]} == {"h2", "h9", "van"}
    # Ada's home under the id that it had at each time, and then under its present one.
    (once / "asked.csv").write_text(
        "query_id,user_id,time,previous_time,previous_location_id\n"
        "old,ada,2024-04-08 08:00,2024-04-07 06:00,h1\nnew,ada,2024-04-08 08:00,2024-04-07 06:00,h9"
    )
    printed = command("predict", once, once / "asked.csv", "--target", "location", "--top", 1)
    old, new = (row.partition(",")[2] for row in printed.split()[1:])
    assert old == new
    # Half the records are at 0 km north, a quarter at 11.1 and a quarter at 33.4.
    radii = ask(once, "select radius_of_gyration_km from usage_quality").to_series()
    assert radii.to_list() == pytest.approx([13.62] * 2, abs=0.02)
