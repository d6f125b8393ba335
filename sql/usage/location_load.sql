-- Users, uses and bytes per location and bin.
select
    location_id, bin_start, local_time, local_date,
    count(distinct user_id) as users,
    sum(count)::bigint as uses,
    sum(bytes)::bigint as bytes
from usage_records
group by all
