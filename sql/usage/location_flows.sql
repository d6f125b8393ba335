-- Moves between each two locations.
select origin_id, location_id as destination_id, count(*) as moves, count(distinct user_id) as users
from usage_stays
where origin_id is not null
group by all
