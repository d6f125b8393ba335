-- For each file that was overwritten, and each date: its rows within the span of the new file,
-- the new file's rows, and those of them whose user and sensor the old file has in their own span.
with same_name as (
    from pairs where is_correction and is_same_name
),
old_days as (
    select old_id, new_id, local_date, count(*) as old_count
    from old_rows
    join same_name on old_id = file_id
    where time between new_first and new_last
    group by all
),
old_writers as (
    select file_id as old_id, writer, local_date, min(time) as first_time, max(time) as last_time
    from old_rows
    group by all
),
new_writers as (
    select
        file_id as new_id, writer, local_date,
        min(time) as first_time, max(time) as last_time, count(*) as new_count
    from new_rows
    group by all
)
select old_id, new_id, local_date, old_count, 0 as new_count, 0 as common_count
from old_days
union all
select
    same_name.old_id, new_id, new_writers.local_date, 0, sum(new_count)::bigint,
    sum(if(old_writers.old_id is null, 0, new_count))::bigint
from new_writers
join same_name using (new_id)
left join old_writers
    on old_writers.old_id = same_name.old_id and old_writers.writer = new_writers.writer
    and old_writers.local_date = new_writers.local_date
    and old_writers.first_time <= new_writers.last_time
    and old_writers.last_time >= new_writers.first_time
group by all
