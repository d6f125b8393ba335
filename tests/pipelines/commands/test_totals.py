import pytest

from tests.support import ask, build, command, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

SETTINGS = 'timezone = "UTC"\n[usage]\npath = "log.csv"\nbin_minutes = 60\n'
LOG = "time,location_id,count,imsi\n2024-03-01 08:00,a,3,u\n2024-03-01 09:00,a,4,v\n"


@pytest.mark.usefixtures("with_catalog")
def test_a_project_follows_the_kind_of_its_log(tmp_path):
    write_project(tmp_path, SETTINGS + 'columns = { user_id = "imsi" }', log=LOG)
    build(tmp_path, "usage_records")
    write_project(tmp_path, SETTINGS + 'ignore_columns = ["imsi"]')
    build(tmp_path, "location_load")
    load = ask(tmp_path, "select uses, users from location_load")
    assert load.rows() == [(3, None), (4, None)]
    assert not any(tmp_path.glob(".whenwhere/*/usage_records/*.parquet"))
    assert "left out: it needs users" in command("status", tmp_path)
    with pytest.raises(UserError, match="patterns needs users"):
        run(Project(tmp_path), ["patterns"])
