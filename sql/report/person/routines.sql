-- One person's commonest routines.
select
    case
        when state = 'moving' then coalesce('on the way (' || label || ')', 'on the move')
        else 'at ' || coalesce(label, 'an unnamed place')
    end as doing,
    start_hour, start_spread_minutes, end_hour, end_spread_minutes, times_per_week,
    array_to_string([['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'][day] for day in weekdays], ' ') as weekdays
from event_clusters
where user_id = $user_id and state != 'unknown'
order by rank
limit 14
