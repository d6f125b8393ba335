-- The largest flows of each slot of slots.sql, among some locations.
-- A bin of several hours has all their moves. Their users may be the same, so it has the most.
select
    24 * (day_type = 'weekend')::int + 60 * local_hour // $slot_minutes * $slot_minutes // 60 as slot,
    origin_id, destination_id, sum(moves)::bigint as moves, max(users) as users
from hourly_flows
where origin_id in (select unnest($locations)) and destination_id in (select unnest($locations))
group by slot, origin_id, destination_id
qualify row_number() over (partition by slot order by sum(moves) desc, origin_id, destination_id) <= $max_rows
order by slot, moves desc, origin_id, destination_id
