-- One person's places, by rank. An id is text, since it goes into a file as it is.
-- Where several places have been home, dates tell them apart.
-- `named_places` in person_places.py fills in each `name` and `unnamed` that is null.
with own as (
    select
        *,
        if(
            count(home_periods) over () > 1,
            ' (' || array_to_string([period.first_date || ' to ' || period.last_date for period in home_periods], ', ') || ')',
            null
        ) as lived
    from places
    where user_id = $user_id
)
select
    user_id, place_id, rank, guessed_name,
    place_id::varchar as id,
    case when lower(label) = 'home' then concat(label, lived) when label_source != 'name' then label else name end as name,
    if(label_source = 'given', label, '') as given,
    replace(guessed_kind, '_', ' ') as guessed_kind,
    coalesce(upper(role[1]) || role[2:] || coalesce(lived, ''), name) as unnamed,
    round(latitude, 5) as latitude, round(longitude, 5) as longitude,
    stays as visits, round(duration_minutes / 60, 1) as hours, nights, first_date, town
from own
order by rank
