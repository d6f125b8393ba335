-- Whether a table's folder has as many parts as the mark of its last commit says. If not, the query fails.
(
    select if(
        count(*) filter (file like '%.parquet') = max(nullif(regexp_extract(file, 'commit-\d+-of-(\d+)$', 1), '')::int),
        true,
        error('{table} lacks some shards or files. Run whenwhere to build them.')
    )
    from glob({folder})
)
