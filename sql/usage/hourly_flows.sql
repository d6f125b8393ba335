-- Moves between each two locations, by the day and hour of arrival.
select
    origin_id,
    location_id as destination_id,
    if((isodow(local_date) > 5) != (local_date in (from swapped_days)), 'weekend', 'weekday') as day_type,
    hour(local_start) as local_hour,
    count(*) as moves,
    count(distinct user_id) as users
from usage_stays
where origin_id is not null
group by all
