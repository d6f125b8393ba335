-- Ends the view of a sharded table, so that a query fails while shards are missing.
where (
    select if(count(*) = max(regexp_extract(file, 'of(\d+)\.parquet$', 1)::int), true, error('{table} lacks some shards. Run whenwhere to build them.'))
    from glob({shards})
)
