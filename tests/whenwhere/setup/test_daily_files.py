from tests.whenwhere.setup.proposed import init
from whenwhere.setup import columns, identification


def test_a_series_is_known_by_its_header_and_another_header_is_still_noticed(tmp_path, monkeypatch):
    sampled, read_sample = [], columns.read_sample
    monkeypatch.setattr(identification, "_TABLES_SAMPLED", 3)
    monkeypatch.setattr(
        columns,
        "read_sample",
        lambda path, how: sampled.append(path.stem) or read_sample(path, how),
    )
    files = {
        f"2024-01-0{day}.csv": f"user_id,time,lat,lon\nu,2024-01-0{day} 10:00,48.8,2.3\n"
        for day in range(1, 8)
    }
    files["2024-01-08.csv"] = "user_id,time,bssid\nu,2024-01-08 10:00,aa\n"
    sources = init(tmp_path, files, timezone="UTC")["lifelog"]["sources"]
    assert sampled == ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-08"]
    assert [source["sensor"] for source in sources] == ["location", "wifi"]
