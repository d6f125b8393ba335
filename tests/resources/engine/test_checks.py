from dataclasses import replace

from tests.support import write_project
from whenwhere.assets.inputs import every_row_is_accounted_for
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.engine.checks import known_problems, run_checks, unchecked_shards
from whenwhere.resources.project import Project

SETTINGS = 'timezone = "UTC"\n[usage]\npath = "*.csv"\n'
LOG = "user_id,time,location_id,app_id\nu,2024-01-01,l,a\n"


def test_a_table_is_checked_again_when_its_checks_change(tmp_path):
    build = start_build(Project(write_project(tmp_path, SETTINGS, log=LOG)))
    upgraded = build.recipes["usage_files"]
    earlier = replace(upgraded, checks=(every_row_is_accounted_for,), warnings=())
    build.update(earlier, [None])
    run_checks(build, earlier, [None])
    assert (unchecked_shards(build, earlier, [None]), known_problems(build, earlier)) == ([], {})
    assert unchecked_shards(build, upgraded, [None])
