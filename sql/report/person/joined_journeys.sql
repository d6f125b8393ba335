-- One person's journeys of more than one trip, with the first and last of their events.
with own as (from journeys where user_id = $user_id)
select
    min(event_id) as first_event_id, max(event_id) as last_event_id,
    main_mode, transfers, round(wait_minutes)::int as wait_minutes, round(own.distance_m)::int as distance_m
from (select event_id, state, start_time as time from diary where user_id = $user_id)
asof join own on time >= own.start_time
where time < own.end_time
group by journey_id, main_mode, transfers, own.wait_minutes, own.distance_m
having count(*) filter (state = 'moving') > 1
order by first_event_id
