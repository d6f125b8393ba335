import datetime as dt

from tests.whenwhere.setup.proposed import init
from whenwhere.setup import columns


def test_a_series_is_known_by_its_header_and_another_header_is_still_noticed(tmp_path, monkeypatch):
    sampled, read_sample = [], columns.read_sample
    monkeypatch.setattr(
        columns,
        "read_sample",
        lambda path, how: sampled.append(path.stem) or read_sample(path, how),
    )
    days = [str(dt.date(2024, 1, 1) + dt.timedelta(n)) for n in range(34)]
    files = {f"{day}.csv": f"user_id,time,lat,lon\nu,{day} 10:00,48.8,2.3\n" for day in days}
    files["2024-02-08.csv"] = "user_id,time,bssid\nu,2024-02-08 10:00,aa\n"
    sources = init(tmp_path, files, timezone="UTC")["lifelog"]["sources"]
    assert sampled == [*days[:30], "2024-02-08"]
    assert [source["sensor"] for source in sources] == ["location", "wifi"]
