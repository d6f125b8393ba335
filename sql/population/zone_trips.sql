-- The trips between each two zones, by the hour of arrival.
select
    origin_zone_id,
    zone_id as destination_zone_id,
    local_date,
    hour(local_start) as local_hour,
    sum(weight)::bigint as trips,
    count(distinct user_id) as users
from usage_stays
where origin_zone_id is not null and zone_id is not null
group by all
