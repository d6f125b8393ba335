-- One person's commonest routines. One with no label of its own goes by the `place_names`.
select
    case
        when state = 'moving'
            then coalesce('on the way (' || coalesce(routines.label, origin.name || ' to ' || destination.name) || ')', 'on the move')
        when routines.label is null or routines.label in (places.label, places.name) then 'at ' || coalesce(here.name, 'an unknown place')
        else 'at ' || routines.label
    end as doing,
    start_hour, start_spread_minutes, end_hour, end_spread_minutes, times_per_week,
    array_to_string([['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'][day] for day in weekdays], ' ') as weekdays
from event_clusters as routines
left join places using (user_id, place_id)
left join place_names as here on here.id = routines.place_id
left join place_names as origin on origin.id = origin_place_id
left join place_names as destination on destination.id = destination_place_id
where user_id = $user_id and state != 'unknown'
order by routines.rank
limit 14
