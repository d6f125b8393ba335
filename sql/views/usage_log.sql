-- The staged rows whose status is `kept`. whenwhere/store/staged_log.py says the same for Polars.
select
    user_id, time, end_time, local_time, local_date,
    coalesce(location_id, '') as location_id, coalesce(app_id, '') as app_id,
    count::bigint as count, bytes, latitude, longitude, file, line
from (
    -- A log may lack some of the columns.
    from read_parquet({staged}, union_by_name = true, hive_partitioning = false)
    union all by name
    select
        null::varchar as user_id, null::varchar as location_id, null::varchar as app_id,
        null::double as latitude, null::double as longitude, null::timestamptz as end_time
    where false
)
join (select distinct file_id, local_date, file from {statuses} where status = 'kept') using (file_id, local_date)
anti join (from {statuses} where line is not null) using (file_id, line, user_id, time)
