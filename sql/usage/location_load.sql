-- Users, uses and bytes per location and bin. The later bins of sessions come with a count of 0.
select
    location_id, bin_start, local_time, local_date,
    count(distinct user_id) as users,
    sum(count)::bigint as uses,
    sum(bytes)::bigint as bytes
from usage_records
where location_id != ''
group by all
