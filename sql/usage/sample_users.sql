-- The records of a seeded sample of users, the same for any number of shards.
select user_id, bin_start, local_time, local_date, location_id, app_id, count
from usage_records
semi join (
    select user_id
    from (select distinct user_id from usage_records)
    order by md5($seed || ':' || user_id)
    limit $users
) using (user_id)
order by user_id, bin_start, location_id, app_id
