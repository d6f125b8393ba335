-- One person's commonest routines. One whose label only repeats its places' goes by the `place_names`.
with named as (select id, place_names.name, label from place_names join places on id = place_id where user_id = $user_id)
select
    case
        when state = 'moving' then coalesce('on the way (' || if(
            routines.label is null or routines.label = origin.label || ' to ' || destination.label,
            origin.name || ' to ' || destination.name,
            routines.label
        ) || ')', 'on the move')
        when routines.label is null or routines.label = here.label then 'at ' || coalesce(here.name, 'an unknown place')
        else 'at ' || routines.label
    end as doing,
    start_hour, start_spread_minutes, end_hour, end_spread_minutes, times_per_week,
    array_to_string([['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'][day] for day in weekdays], ' ') as weekdays
from event_clusters as routines
left join named as here on here.id = routines.place_id
left join named as origin on origin.id = origin_place_id
left join named as destination on destination.id = destination_place_id
where user_id = $user_id and state != 'unknown'
order by routines.rank
limit 14
