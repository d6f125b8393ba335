"""A label outlasts the minute behind its id."""

import datetime as dt

import pytest

from tests.support import ask, build, write_project
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "UTC"
{}
[lifelog]
{}
[[lifelog.sources]]
path = "gps*.csv"
sensor = "location"
"""


def days(numbers, visits_the_gym):
    """At home from 6 to 9, at work from 10 to 16, and perhaps at the gym from 17 to 19."""
    stays = [(6, 9, 48.0), (10, 16, 48.1), *[(17, 19, 48.2)] * visits_the_gym]
    return "time,latitude,longitude\n" + "".join(
        f"{dt.datetime(2024, 1, day) + dt.timedelta(minutes=minute)},{latitude},2\n"
        for day in numbers
        for start, end, latitude in stays
        for minute in range(60 * start, 60 * end + 1, 10)
    )


def test_labels_keep_their_places_and_routines_through_retention(tmp_path):
    settings = SETTINGS.format("shards = 1", "")
    build(write_project(tmp_path, settings, gps1=days(range(1, 9), True)), "event_clusters")
    work, gym = ask(tmp_path, "from places where latitude > 48.05 order by latitude")["place_id"]
    (shift,) = ask(tmp_path, f"from event_clusters where place_id = {work}")["cluster_id"]
    labels = f"label,place_id,cluster_id\nMill,{work},\nGym,{gym},\nShift,,{shift}\n"
    settings = SETTINGS.format("shards = 2\nkeep_days = 7", 'labels = "labels.csv"')
    for first, visits_the_gym in ((9, False), (13, False), (17, True)):
        files = {f"gps{first}": days(range(first, first + 4), visits_the_gym)}
        write_project(tmp_path, settings, labels=labels, **files)
        assert not [w for w in run(Project(tmp_path), ["diary"]).warnings if "has the id" in w]
    assert str(ask(tmp_path, "select min(first_date) from places").item()) == "2024-01-14"
    given = "select label, latitude.round(1) from places where label_source = 'given' order by 1"
    assert ask(tmp_path, given).rows() == [("Gym", 48.2), ("Mill", 48.1)]
    routine = "select places.label from event_clusters as r join places using (place_id)"
    assert ask(tmp_path, f"{routine} where r.label = 'Shift'").item() == "Mill"
