"""Rows of side tables that are a forgotten person's, although they are not under their id."""

from tests.support import write_project
from whenwhere.resources.compute import Threads
from whenwhere.resources.forgotten import erase, files_that_hold, keep_out
from whenwhere.resources.project import PERSONAL_SIDE_TABLES, Project

SETTINGS = """timezone = "UTC"
shards = 1
[lifelog]
{}
[[lifelog.sources]]
path = "log*.csv"
sensor = "app"
"""


def log(*users):
    return "user_id,time,value\n" + "".join(f"{user},2024-01-01 12:00,mail\n" for user in users)


def staged_lines(folder, role):
    return Project(folder).staged_files(role).valid_rows().collect()["line"].to_list()


def stage(folder):
    project = Project(folder)
    with project.lock():
        project.update_state(shards=1)
        for role in ("lifelog.participants", "lifelog.sources", *PERSONAL_SIDE_TABLES):
            project.stage(role, Threads())


def forget(folder, user):
    project = Project(folder)
    with project.lock():
        keep_out(project, [user])
        erase(project, {})


def test_labels_that_name_nobody_go_with_the_last_person(tmp_path):
    settings = SETTINGS.format('labels = "labels.csv"')
    labels = "user_id,latitude,longitude,label\n,1,1,clinic\ncyd,2,2,home\n"
    stage(write_project(tmp_path, settings, log=log("ann", "bob"), labels=labels))
    forget(tmp_path, "bob")
    assert staged_lines(tmp_path, "lifelog.labels") == [2, 3]
    forget(tmp_path, "ann")
    assert staged_lines(tmp_path, "lifelog.labels") == [3]
    stage(tmp_path)
    assert staged_lines(tmp_path, "lifelog.labels") == [3]
    assert "labels.csv" in files_that_hold(Project(tmp_path), ["ann"])
    stage(write_project(tmp_path, settings, log2=log("cyd"), labels=labels.replace("1,1", "3,3")))
    assert staged_lines(tmp_path, "lifelog.labels") == [2, 3]


def test_answers_under_a_device_go_with_whoever_held_it(tmp_path):
    people = """user_id,device_id,from,to
ann,own;bob,,
ann,shared,,2024-01-10
bob,shared,2024-01-11,
"""
    answers = [("ann", 5), ("own", 5), ("shared", 5), ("shared", 15), ("bob", 5)]
    surveys = "user_id,time,mood\n" + "".join(f"{u},2024-01-{day:02},3\n" for u, day in answers)
    settings = SETTINGS.format('participants = "people.csv"\nsurveys = "surveys.csv"')
    stage(write_project(tmp_path, settings, log=log("own"), people=people, surveys=surveys))
    forget(tmp_path, "ann")
    assert staged_lines(tmp_path, "lifelog.surveys") == [5, 6]
    stage(write_project(tmp_path, settings, surveys=surveys + "own,2024-02-01,4\n"))
    assert staged_lines(tmp_path, "lifelog.surveys") == [5, 6]


def test_corrections_that_a_page_saved_go_with_their_person(tmp_path):
    write_project(tmp_path, SETTINGS.format(""), log=log("bob"))
    span = "2025-03-01T08:00:00Z,2025-03-01T09:00:00Z,rail,2025-03-03T09:45:00.000Z"
    saved = f"user_id,start_time,end_time,mode,saved_at\nann,{span}\nbob,{span}\n"
    (tmp_path / "corrections_2025-03-03T094500Z.csv").write_text(saved)
    stage(tmp_path)
    assert staged_lines(tmp_path, "lifelog.corrections") == [2, 3]
    forget(tmp_path, "ann")
    stage(tmp_path)
    assert staged_lines(tmp_path, "lifelog.corrections") == [3]


def test_names_that_a_page_saved_go_with_their_person_and_hide_no_kept_labels(tmp_path):
    own = "user_id,latitude,longitude,label\nbob,2,2,home\n"
    stage(write_project(tmp_path, SETTINGS.format('labels = "own.csv"'), log=log("bob"), own=own))
    (tmp_path / "own.csv").unlink()
    saved = "user_id,place_id,label,saved_at\nann,5,clinic,2025-03-03T09:45:00.000Z\n"
    (tmp_path / "labels_2025-03-03T094500Z.csv").write_text(saved)
    stage(tmp_path)
    assert staged_lines(tmp_path, "lifelog.labels") == [2, 2]
    forget(tmp_path, "ann")
    stage(tmp_path)
    rows = Project(tmp_path).staged_files("lifelog.labels").valid_rows().collect()
    assert rows["label"].to_list() == ["home"]
