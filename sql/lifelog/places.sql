-- Places as a person needs to see them for labelling. As CSV, the result is a file of labels.
with arrivals as (
    select user_id, place_id, strftime(local_start_time, '%H:00') as hour, count(*) as stays
    from events
    group by all
)
select
    user_id, place_id, label, latitude, longitude, stays,
    round(duration_minutes / 60, 1) as hours, nights, usual_arrival, first_date,
    -- A table that an earlier version stored has no towns or guesses.
    columns('^last_date$|^town$|^guessed_')
from places
join (
    select user_id, place_id, first(hour order by stays desc, hour) as usual_arrival
    from arrivals
    group by all
) using (user_id, place_id)
where coalesce(user_id = $user_id::varchar, true)
order by user_id, rank
