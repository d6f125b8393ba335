-- One person's places, by rank. An id is text, since it goes into a file as it is.
-- Where several places have been home, dates tell them apart.
with own as (
    select *, if(
        count(home_periods) over () > 1,
        ' (' || array_to_string([period.first_date || ' to ' || period.last_date for period in home_periods], ', ') || ')',
        null
    ) as lived, guessed_name || ' (guess)' as guess
    from places
    where user_id = $user_id
)
select
    place_id::varchar as id,
    coalesce(if(lower(label) = 'home', concat(label, lived), label), guess, 'Place ' || (rank + 1)) as name,
    if(label_source = 'given', label, '') as given,
    replace(guessed_kind, '_', ' ') as guessed_kind,
    coalesce(upper(role[1]) || role[2:] || coalesce(lived, ''), own.name, guess, 'Place ' || (rank + 1)) as unnamed,
    round(latitude, 5) as latitude, round(longitude, 5) as longitude,
    stays as visits, round(duration_minutes / 60, 1) as hours, nights, first_date
from own
order by rank
