-- The largest flows of each slot of slots.sql, among some locations.
select 24 * (day_type = 'weekend')::int + local_hour as slot, origin_id, destination_id, moves, users
from hourly_flows
where origin_id in (select unnest($locations)) and destination_id in (select unnest($locations))
qualify row_number() over (partition by slot order by moves desc, origin_id, destination_id) <= $max_rows
order by slot, moves desc, origin_id, destination_id
