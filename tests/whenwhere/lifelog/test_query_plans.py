import polars as pl

from whenwhere.base.database import connect, register


def test_an_empty_first_shard_does_not_make_a_sorted_join_compare_every_pair(tmp_path):
    rows = pl.DataFrame({"user_id": "me", "time": range(1000)})
    shards = [tmp_path / f"{number}.parquet" for number in range(4)]
    for number, path in enumerate(shards):
        rows.head(1000 * (number == 2)).write_parquet(path)
    join = "from readings as a asof join readings as b using (user_id, time)"
    with connect() as connection:
        register(connection, "readings", shards)
        ((_, plan),) = connection.sql(f"explain (format json) {join}").fetchall()
    assert "ASOF_JOIN" in plan
