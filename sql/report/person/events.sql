-- One person's events. Times are minutes since 1970 on their own clock, and a place is its rank.
-- A correction needs the instants too, and the zone, which is given where it changes.
select
    event_id,
    case state when 'stationary' then 'stay' when 'moving' then 'trip' else 'gap' end as kind,
    epoch(local_start_time)::bigint // 60 as start,
    epoch(local_end_time)::bigint // 60 - start as clock_minutes,
    round(diary.duration_minutes)::int - clock_minutes as extra_minutes,
    round(100 * observed_minutes / nullif(diary.duration_minutes, 0))::int as observed_percent,
    round(distance_m)::int as distance_m,
    places.rank as place,
    floor(epoch(start_time))::bigint as start_s,
    floor(epoch(end_time))::bigint - start_s as seconds,
    nullif(timezone, lag(timezone) over (order by event_id)) as new_timezone
from diary
left join places using (user_id, place_id)
where user_id = $user_id
order by event_id
