-- One person's legs, numbered in time order, with their routes.
select
    row_number() over (order by event_id, leg_id) - 1 as leg,
    event_id, mode, round(duration_minutes)::int as minutes, round(distance_m)::int as distance_m, route,
    floor(epoch(start_time))::bigint as start_s
from legs
where user_id = $user_id
order by leg
