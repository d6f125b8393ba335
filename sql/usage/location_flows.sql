-- Moves between each two locations.
select origin_id, location_id as destination_id, count(*) as moves, count(distinct user_id) as users
from record_locations
where origin_id is not null
group by all
