import pytest

from whenwhere.settings.loading import parse_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project

LOG = "user_id,device_id,time,sensor,value\na,p1,2024-03-01 10:00,app,mail\n"
RAPIDS = (
    "device_id,fitbit_id,empatica_id,pid,label,platform,start_date,end_date\n"
    "p1;p2,,,a,Ann,android,2024-03-01,2024-03-20\n"
)


@pytest.mark.parametrize(
    ("name", "table", "columns"),
    [
        ("phones.csv", "user_id,device_id,from,group\na,p1,2024-03-01,x\n", {}),
        ("participants.csv", "Subject,born\na,2002-01-01\n", {"user_id": "Subject"}),
        ("list.csv", RAPIDS, {"user_id": "pid", "from": "start_date", "to": "end_date"}),
    ],
)
def test_init_tells_the_participants_from_a_log_with_the_same_ids(tmp_path, name, table, columns):
    (tmp_path / name).write_text(table)
    (tmp_path / "log.csv").write_text(LOG)
    text, left_out = init_project(tmp_path, [tmp_path], Options(timezone="UTC"))
    lifelog = parse_settings(text, "").lifelog
    assert (lifelog.participants.columns, len(lifelog.sources), left_out) == (columns, 1, [])
